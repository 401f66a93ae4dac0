//! kube-scheduler's order and tie-breaks vary, so an outcome counts only if other orders share it.

use std::collections::BTreeMap;

use kubefit_model::{CPU, MEMORY, Pod, Text};

use crate::certainty::settle;
use crate::notes::Notes;
use crate::queue::Tried;
use crate::scene::{Batch, Group, Scene};
use crate::{NoteKind, WorkloadId};

const MOST_TRIALS: usize = 20;
/// For the other orders of one question, in pods placed on a small cluster: about half a second.
const BUDGET: usize = 150_000;
/// A pass over so many nodes costs as much as placing a pod.
const NODES_A_UNIT: usize = 500;
/// Preemption looks at pods, not columns.
const NODES_A_UNIT_OF_PREEMPTION: usize = 5;

/// How the plan's pods fared in the orders that were tried.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Luck {
    pub tried: usize,
    /// Those in which no pod was surely refused.
    pub succeeded: usize,
    /// If only some did, the pod that was refused most often.
    pub at_risk: Option<(WorkloadId, Text)>,
}

/// How pods of equal priority reach the scheduler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Arrival {
    #[default]
    ByName,
    /// It scatters small pods over the room that large ones need.
    SmallestFirst,
    LargestFirst,
    WorkloadsShuffled(u64),
    PodsShuffled(u64),
}

/// How many orders to try, and the work left for it.
#[derive(Clone, Copy)]
pub(crate) struct Lottery {
    seed: u64,
    orders: usize,
    budget: usize,
}

/// What one order came to.
pub(crate) struct Draw {
    /// The pods that were surely refused.
    pub refused: Vec<(WorkloadId, Text)>,
    pub preemptions: usize,
}

impl Lottery {
    pub fn new(seed: u64, asked: Option<usize>) -> Self {
        let budget = if asked.is_some() { usize::MAX } else { BUDGET };
        Self { seed, orders: asked.unwrap_or(MOST_TRIALS), budget }
    }

    /// For one of `parts` like questions.
    pub fn shared(self, parts: usize) -> Self {
        Self { budget: self.budget / parts.max(1), ..self }
    }

    pub fn is_cut_short(self, luck: &Luck) -> bool {
        luck.tried < self.orders
    }

    /// Places the scene's batch in other orders, and then for good in the usual one.
    pub fn settle(self, scene: &mut Scene) -> (Vec<Tried>, Luck) {
        let pods = scene.batch.pods.len();
        let mut draws = self.draw(scene, pods, |Scene { world, existing, batch, .. }| {
            let tries = settle(world, existing, batch);
            Draw::of(batch, &tries)
        });
        let mut tries = settle(&mut scene.world, &scene.existing, &mut scene.batch);
        draws.push(Draw::of(&scene.batch, &tries));
        let luck = Luck::of(&draws);
        luck.note("The pods fit", &mut scene.notes);
        if luck.at_risk.is_some() {
            tries.iter_mut().for_each(Tried::unsure);
        } else if self.is_cut_short(&luck) && pods > 1 {
            let cause = format!(
                "The budget of work allowed {} of {} orders of the pods; --trials {1} tries all",
                luck.tried, self.orders
            );
            scene.notes.add(NoteKind::NotChecked, cause);
        }
        (tries, luck)
    }

    /// Runs `attempt`, which places about so many `pods`, in each order but the usual, and undoes it.
    pub fn draw(
        self,
        scene: &mut Scene,
        pods: usize,
        mut attempt: impl FnMut(&mut Scene) -> Draw,
    ) -> Vec<Draw> {
        let nodes = scene.world.cluster.node_count();
        let reseeding = nodes.div_ceil(NODES_A_UNIT / 25);
        let (mut cost, mut left) = (pods * (1 + nodes / NODES_A_UNIT) + reseeding, self.budget);
        let mut draws = Vec::new();
        for trial in (1..self.orders).take_while(|_| pods > 0) {
            let Some(rest) = left.checked_sub(cost) else { break };
            let seed = fastrand::Rng::with_seed(self.seed ^ trial as u64).u64(..);
            scene.world.arrival = match trial {
                1 => Arrival::SmallestFirst,
                2 => Arrival::LargestFirst,
                _ if trial % 2 == 1 => Arrival::WorkloadsShuffled(seed),
                _ => Arrival::PodsShuffled(seed),
            };
            scene.world.cluster.reseed(seed);
            let mark = scene.world.cluster.mark();
            let draw = attempt(scene);
            scene.world.cluster.rollback(mark);
            let preempting = draw.preemptions * nodes.div_ceil(NODES_A_UNIT_OF_PREEMPTION);
            (left, cost) = (rest.saturating_sub(preempting), cost.max(preempting));
            draws.push(draw);
        }
        if !draws.is_empty() {
            scene.world.arrival = Arrival::ByName;
            scene.world.cluster.reseed(self.seed);
        }
        draws
    }
}

impl Draw {
    fn of(batch: &Batch, tries: &[Tried]) -> Self {
        let pods = batch.groups.iter().flat_map(|it| it.pods.clone().map(move |at| (&it.id, at)));
        let refused = pods.filter(|(_, at)| tries[*at].outcome.as_ref().is_err_and(|it| it.sure));
        Self {
            refused: refused
                .map(|(id, at)| (id.clone(), batch.pods[at].pod.name.clone()))
                .collect(),
            preemptions: tries.iter().filter(|tried| tried.preempted).count(),
        }
    }
}

impl Luck {
    pub(crate) fn of(draws: &[Draw]) -> Self {
        let succeeded = draws.iter().filter(|draw| draw.refused.is_empty()).count();
        let mut refusals = BTreeMap::new();
        for pod in draws.iter().filter(|_| succeeded > 0).flat_map(|draw| &draw.refused) {
            *refusals.entry(pod).or_insert(0) += 1;
        }
        let at_risk = refusals.into_iter().max_by_key(|(_, times)| *times);
        Self { tried: draws.len(), succeeded, at_risk: at_risk.map(|(pod, _)| pod.clone()) }
    }

    /// A doubt, if it is a matter of luck. `outcome` is what happens in the orders that succeed.
    pub(crate) fn note(&self, outcome: &str, notes: &mut Notes) {
        let Some((workload, pod)) = &self.at_risk else { return };
        let cause = format!(
            "{outcome} in only {} of {} orders and tie-breaks that the scheduler might take. \
             Most at risk",
            self.succeeded, self.tried
        );
        notes.about(NoteKind::Doubt, cause, format!("Pod {}/{pod}", workload.namespace));
    }
}

impl Arrival {
    /// The batch's pods, each with its group. A group's pods keep their order.
    pub fn order(self, batch: &Batch) -> Vec<(&Group, usize)> {
        let first = |group: &Group| &batch.pods[group.pods.start].pod;
        let mut groups: Vec<_> = batch.groups.iter().filter(|it| !it.pods.is_empty()).collect();
        groups.sort_by_key(|group| (&first(group).name, &group.id));
        match self {
            Self::ByName | Self::PodsShuffled(_) => {}
            Self::SmallestFirst | Self::LargestFirst => {
                let sizes: Vec<_> = groups.iter().map(|group| size(first(group))).collect();
                let largest = [0, 1].map(|at| sizes.iter().map(|it| it[at]).fold(1.0, f64::max));
                let shares = sizes.iter().map(|it| it[0] / largest[0] + it[1] / largest[1]);
                let mut sized: Vec<_> = shares.zip(groups).collect();
                let sign = if self == Self::SmallestFirst { 1.0 } else { -1.0 };
                sized.sort_by(|a, b| (sign * a.0).total_cmp(&(sign * b.0)));
                groups = sized.into_iter().map(|(_, group)| group).collect();
            }
            Self::WorkloadsShuffled(seed) => fastrand::Rng::with_seed(seed).shuffle(&mut groups),
        }
        let mut left: Vec<_> = groups.iter().map(|group| group.pods.clone()).collect();
        let turns = left.iter().enumerate();
        let mut turns: Vec<usize> =
            turns.flat_map(|(at, it)| it.clone().map(move |_| at)).collect();
        if let Self::PodsShuffled(seed) = self {
            fastrand::Rng::with_seed(seed).shuffle(&mut turns);
        }
        turns.into_iter().filter_map(|at| Some((groups[at], left[at].next()?))).collect()
    }
}

fn size(pod: &Pod) -> [f64; 2] {
    let requests = pod.shape.requests();
    [CPU, MEMORY].map(|name| requests.amount(name).millis() as f64)
}
