//! Nodes that are drained, fail or are given up, once all else in the plan is in place.

mod allowances;
mod answer;
mod closure;
mod doubts;
mod each;
mod evacuation;
mod selection;
mod shrink;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{Resources, Text};

pub use answer::{Failure, Failures, Fate, Move, Outage};
use evacuation::{Evacuator, draw};
pub use shrink::{Removal, Shrink};

use crate::certainty::settle;
use crate::expand::Existing;
use crate::luck::{Lottery, Luck};
use crate::plan::untouched;
use crate::queue::Tried;
use crate::scene::Scene;
use crate::{Change, Error, NodeType, NoteKind, Plan, Verdict};

/// As the user wrote them.
#[derive(Clone, Debug, Default)]
pub struct Outages {
    pub drain: Vec<String>,
    /// Each a node's name, or `label=value`.
    pub fail: Vec<String>,
    /// `node`, `zone` or a label.
    pub fail_each: Option<String>,
    /// Remove every node that the pods can do without.
    pub shrink: bool,
}

#[derive(Default)]
pub(crate) struct Aftermath {
    outage: Option<Outage>,
    failures: Option<Failures>,
    shrink: Option<(Shrink, Vec<Move>)>,
    /// What the closed nodes offered while they were open.
    sizes: HashMap<Text, Resources>,
}

impl Outages {
    pub(crate) fn takes_nodes_down(&self) -> bool {
        !self.drain.is_empty() || !self.fail.is_empty() || self.fail_each.is_some()
    }

    pub(crate) fn moves_pods(&self) -> bool {
        self.takes_nodes_down() || self.shrink
    }

    /// Where the batch's pods land decides which of them an outage hits. So this places them in
    /// each order, strikes, and undoes both. The batch must not have been placed yet.
    pub(crate) fn luck(&self, scene: &mut Scene, lottery: Lottery) -> Luck {
        let placed = scene.batch.pods.len();
        if placed == 0 || !self.takes_nodes_down() {
            return Luck::default();
        }
        let pods = placed + scene.existing.pods.len();
        let work = placed + pods * (1 + usize::from(self.shrink));
        // Without a share of the budget for a second order, the first would be wasted.
        let luck = match lottery.has_second_order(scene, work) {
            true => self.strike_in_each_order(scene, lottery, work),
            false => Luck { tried: 1, ..Luck::default() },
        };
        luck.note("The plan survives this", &mut scene.notes);
        if luck.at_risk.is_none() && lottery.is_cut_short(&luck) {
            let cause = format!(
                "The budget of work allowed the outage to meet {} of the ways in which the new \
                 pods may land; --trials sets how many to try",
                luck.tried
            );
            scene.notes.add(NoteKind::NotChecked, cause);
        }
        luck
    }

    fn strike_in_each_order(&self, scene: &mut Scene, lottery: Lottery, work: usize) -> Luck {
        let notes = std::mem::take(&mut scene.notes);
        let (luck, ()) = lottery.run(scene, work, |scene| {
            let mark = scene.world.cluster.mark();
            let tries = settle(&mut scene.world, &scene.existing, &mut scene.batch);
            let aftermath = self.strike(scene, &tries, &[], lottery.once()).unwrap_or_default();
            scene.world.cluster.rollback(mark);
            let casualties =
                aftermath.failures.iter().flat_map(|it| &it.cases).flat_map(|it| &it.casualties);
            (draw(aftermath.outage.iter().flat_map(|it| &it.moves).chain(casualties)), ())
        });
        scene.batch.reset();
        scene.notes = notes;
        luck
    }

    /// Leaves the cluster as `drain`, `fail` or `shrink` leave it. Each single failure comes on top.
    pub(crate) fn strike(
        &self,
        scene: &mut Scene,
        tries: &[Tried],
        types: &[NodeType],
        lottery: Lottery,
    ) -> Result<Aftermath, Error> {
        let mut aftermath = Aftermath::default();
        let cluster = &scene.world.cluster;
        let failed = selection::failed(cluster, &self.fail)?;
        let mut drained = selection::drained(cluster, &self.drain)?;
        drained.retain(|node| failed.binary_search(node).is_err());
        let closed = drained.iter().chain(&failed).filter_map(|name| cluster.node(name));
        aftermath.sizes =
            closed.map(|it| (it.node.name.clone(), it.node.allocatable.clone())).collect();

        if !aftermath.sizes.is_empty() {
            let evacuator = Evacuator::new(scene, tries).sparing_unborn(&scene.batch);
            let (outage, notes) = evacuator.clear(scene, lottery, &drained, &failed);
            scene.notes.absorb(notes);
            aftermath.outage = Some(outage);
        } else if self.shrink {
            aftermath.shrink = Some(shrink::shrink(scene, tries, types, lottery));
        }
        if let Some(unit) = &self.fail_each {
            let is_open = |node: &Text| !aftermath.sizes.contains_key(node);
            aftermath.failures =
                Some(each::fail_each(scene, tries, lottery, unit, &is_open, !self.shrink)?);
        }
        Ok(aftermath)
    }
}

impl Aftermath {
    /// With the plan's pods on other nodes, it would have gone well.
    pub fn doubt(&mut self) {
        let outage = self.outage.iter_mut().map(|it| (&mut it.verdict, &mut it.moves));
        let cases = self.failures.iter_mut().flat_map(|it| &mut it.cases);
        for (verdict, moves) in outage.chain(cases.map(|it| (&mut it.verdict, &mut it.casualties)))
        {
            moves.iter_mut().for_each(Move::unsure);
            if *verdict == Verdict::DoesNotFit {
                *verdict = Verdict::CannotTell;
            }
        }
    }

    pub fn add_to(self, plan: &mut Plan, existing: &Existing) {
        if let Some((shrink, moves)) = self.shrink {
            list_moves(plan, &moves, existing);
            // What is left on a node that goes is its DaemonSet pods.
            let gone: HashSet<&Text> = shrink.removed.iter().map(|it| &it.node).collect();
            for workload in &mut plan.workloads {
                workload
                    .pods
                    .retain(|it| !it.outcome.as_ref().is_ok_and(|node| gone.contains(node)));
            }
            drop(gone);
            plan.shrink = Some(shrink);
        }
        if let Some(outage) = &self.outage {
            list_moves(plan, &outage.moves, existing);
            for node in &mut plan.nodes {
                if let Some(size) = self.sizes.get(&node.name) {
                    node.allocatable = size.clone();
                }
            }
            plan.verdict = plan.verdict.or_worse(outage.verdict);
        }
        if let Some(failures) = &self.failures {
            plan.verdict = plan.verdict.or_worse(failures.verdict());
        }
        (plan.outage, plan.failures) = (self.outage, self.failures);
    }
}

/// A pod that the plan had placed is listed once, with the node that it ends up on.
fn list_moves(plan: &mut Plan, moves: &[Move], existing: &Existing) {
    let mut added = Vec::new();
    for moves in moves.chunk_by(|a, b| a.workload == b.workload) {
        let id = &moves[0].workload;
        let workload = match plan.workloads.binary_search_by(|it| it.id.cmp(id)) {
            Ok(at) => &mut plan.workloads[at],
            Err(_) => {
                added.push(untouched(existing, id, Change::Moved));
                added.last_mut().expect("it was just added")
            }
        };
        let listed: HashMap<_, _> =
            workload.pods.iter().map(|it| it.name.clone()).zip(0..).collect();
        for Move { pod, .. } in moves {
            match listed.get(&pod.name) {
                Some(&at) => {
                    workload.pods[at].outcome = pod.outcome.clone();
                    workload.pods[at].victims.extend(pod.victims.iter().cloned());
                }
                None => {
                    workload.kept = workload.kept.saturating_sub(1);
                    workload.pods.push(pod.clone());
                }
            }
        }
    }
    plan.workloads.extend(added);
    plan.workloads.sort_by(|a, b| a.id.cmp(&b.id));
}
