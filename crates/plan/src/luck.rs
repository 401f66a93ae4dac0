//! kube-scheduler's order and tie-breaks vary, so an outcome counts only if other orders share it.

use std::collections::BTreeMap;

use kubefit_model::Text;

use crate::arrival::Arrival;
use crate::batch::Batch;
use crate::certainty::settle;
use crate::notes::Notes;
use crate::queue::Tried;
use crate::scene::Scene;
use crate::{NoteKind, WorkloadId};

const MOST_TRIALS: usize = 20;
/// For the other orders of one question, in pods placed on a small cluster: about half a second.
const BUDGET: usize = 150_000;
/// A pass over so many nodes costs as much as placing a pod.
const NODES_A_UNIT: usize = 500;
/// These two look at each node by itself.
const NODES_A_UNIT_OF_PREEMPTION: usize = 10;
const NODES_A_UNIT_OF_RESEEDING: usize = 20;

/// How the plan's pods fared in the orders that were tried.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Luck {
    pub tried: usize,
    /// Those in which no pod was surely refused.
    pub succeeded: usize,
    /// If only some did, the pod that was refused most often.
    pub at_risk: Option<(WorkloadId, Text)>,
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

    pub fn once(self) -> Self {
        Self { orders: 1, ..self }
    }

    pub fn has_second_order(self, scene: &Scene, pods: usize) -> bool {
        self.others(scene, pods, 0) > 0
    }

    /// How many orders beside the usual one there is work left for.
    fn others(self, scene: &Scene, pods: usize, preemptions: usize) -> usize {
        let nodes = scene.world.cluster.node_count();
        let placing = pods * (1 + nodes / NODES_A_UNIT);
        let preempting = preemptions * nodes.div_ceil(NODES_A_UNIT_OF_PREEMPTION);
        let cost = placing + preempting + nodes.div_ceil(NODES_A_UNIT_OF_RESEEDING);
        if pods == 0 { 0 } else { (self.budget / cost).min(self.orders - 1) }
    }

    pub fn is_cut_short(self, luck: &Luck) -> bool {
        luck.tried < self.orders
    }

    /// Places the scene's batch for good in the usual order, having tried others.
    pub fn settle(self, scene: &mut Scene) -> (Vec<Tried>, Luck) {
        let pods = scene.batch.pods.len();
        let attempt = |Scene { world, existing, batch, .. }: &mut Scene| {
            let tries = settle(world, existing, batch);
            (Draw::of(batch, &tries), tries)
        };
        let (luck, mut tries) = self.run(scene, pods, attempt);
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

    /// Runs `attempt`, which places about so many `pods`, in each order. Only the usual one lasts.
    pub fn run<T>(
        self,
        scene: &mut Scene,
        pods: usize,
        mut attempt: impl FnMut(&mut Scene) -> (Draw, T),
    ) -> (Luck, T) {
        // A mark costs memory, so it is opened only if there may be a second order.
        let mark = self.has_second_order(scene, pods).then(|| scene.world.cluster.mark());
        let (draw, outcome) = attempt(scene);
        let others = self.others(scene, pods, draw.preemptions);
        match mark {
            Some(mark) if others > 0 => scene.world.cluster.rollback(mark),
            _ => {
                mark.into_iter().for_each(|mark| scene.world.cluster.commit(mark));
                return (Luck::of(&[draw]), outcome);
            }
        }
        let mut draws = Vec::new();
        for trial in 1..=others {
            let seed = fastrand::Rng::with_seed(self.seed ^ trial as u64).u64(..);
            scene.world.arrival = Arrival::of_trial(trial, seed);
            scene.world.cluster.reseed(seed);
            let mark = scene.world.cluster.mark();
            draws.push(attempt(scene).0);
            scene.world.cluster.rollback(mark);
        }
        scene.world.arrival = Arrival::ByName;
        scene.world.cluster.reseed(self.seed);
        let (draw, outcome) = attempt(scene);
        draws.push(draw);
        (Luck::of(&draws), outcome)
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
    fn of(draws: &[Draw]) -> Self {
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
