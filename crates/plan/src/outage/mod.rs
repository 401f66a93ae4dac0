//! Nodes that are drained, fail or are given up, once all else in the plan is in place.

mod each;
mod evacuation;
mod selection;
mod shrink;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{StableSort, Text};
use kubefit_simulate::{ControlPlane, Remark, State, Topic, Trials, Unknown, Verdict, WorkloadId};

use self::evacuation::{clear, moves};
use self::selection::Selection;
pub(crate) use self::selection::select;
use crate::answer::{Failures, Move, Outage, Shrink, WorkloadChange, WorkloadPlan};
use crate::listing::{count_kept, unchanged};
use crate::question::NodeType;
use crate::simulation::Simulation;

#[derive(Default)]
pub(crate) struct OutageResults {
    pub outage: Option<Outage>,
    pub failures: Option<Failures>,
    pub shrink: Option<Shrink>,
}

/// Where the plan's pods land decides which of them an outage hits. So this runs the plan in each
/// order, takes the nodes away, and undoes both. It is asked before the plan itself.
pub(crate) fn depends_on_landing(
    Simulation { cp, steps, .. }: &mut Simulation,
    trials: &Trials,
    nodes: &Selection,
) -> bool {
    let is_idle =
        |cp: &ControlPlane| steps.is_empty() && cp.pods().all(|(_, it)| it.state != State::Pending);
    if nodes.sizes.is_empty() && nodes.domains.is_empty() || is_idle(cp) {
        return false;
    }
    let outcome = trials.regardless_of_room().ask(cp, &mut |cp| {
        steps.run(cp);
        if cp.touched().is_empty() {
            return Vec::new();
        }
        let mark = cp.mark();
        let mut failing = clear(cp, &nodes.drained, &nodes.failed);
        for (_, domain) in &nodes.domains {
            let mark = cp.mark();
            failing.extend(each::fail(cp, domain));
            cp.rollback(mark);
        }
        cp.rollback(mark);
        failing
    });
    cp.rollback(outcome.mark);
    for ((kind, topic), subjects) in outcome.notes.finish() {
        match topic {
            Topic::Unknown(luck @ Unknown::Luck(..)) => {
                subjects.into_iter().for_each(|id| cp.notes.unknown(kind, luck.clone(), id))
            }
            Topic::Remark(Remark::FewOrders(tried, _)) => cp.notes.add(Remark::FewLandings(tried)),
            _ => {}
        }
    }
    outcome.luck.at_risk.is_some()
}

/// Leaves the cluster as a drain, a failure or a shrink leaves it. Each single failure comes on
/// top. `is_luck` says that with the plan's pods on other nodes, it would have gone well.
pub(crate) fn simulate(
    simulation: &mut Simulation,
    trials: &Trials,
    nodes: &Selection,
    types: &[NodeType],
    is_luck: bool,
    plans: &mut Vec<WorkloadPlan>,
) -> OutageResults {
    let (cp, mut results) = (&mut simulation.cp, OutageResults::default());
    if !nodes.sizes.is_empty() {
        let outcome = trials.clone().ask(cp, &mut |cp| clear(cp, &nodes.drained, &nodes.failed));
        let is_refused = outcome.is_refused && !is_luck;
        let moves = moves(cp, &outcome, is_refused);
        let verdict = if is_luck { Verdict::CannotTell } else { outcome.verdict() };
        cp.commit(outcome.mark);
        cp.notes.absorb(outcome.notes);
        list_moves(cp, plans, &moves);
        simulation.is_refused |= is_refused;
        results.outage = Some(Outage {
            verdict,
            drained: nodes.drained.clone(),
            failed: nodes.failed.clone(),
            moves,
        });
    } else if nodes.shrinks {
        let (shrink, moves) = shrink::shrink(cp, trials, types);
        if !shrink.removed.is_empty() && plans.iter().any(|it| !it.pods.is_empty()) {
            cp.notes.add(Remark::ShrinkStart);
        }
        list_moves(cp, plans, &moves);
        // What is left on a node that goes is its DaemonSet pods.
        let gone: HashSet<&Text> = shrink.removed.iter().map(|removal| &removal.node).collect();
        plans.iter_mut().for_each(|plan| {
            plan.pods.retain(|it| !it.outcome.as_ref().is_ok_and(|node| gone.contains(node)))
        });
        drop(gone);
        results.shrink = Some(shrink);
    }
    if let Some(unit) = &nodes.unit {
        nodes.unlabelled.iter().for_each(|it| {
            cp.notes.about(Remark::Unlabelled(unit.clone()), WorkloadId::named(it.clone()))
        });
        let failures = each::fail_each(cp, trials, unit, &nodes.domains, is_luck);
        simulation.is_refused |= failures.verdict() == Verdict::DoesNotFit;
        results.failures = Some(failures);
    }
    results
}

/// A pod that the plan had placed is listed once, with the node that it ends up on.
fn list_moves(cp: &ControlPlane, plans: &mut Vec<WorkloadPlan>, moves: &[Move]) {
    let mut added = Vec::new();
    for moves in moves.chunk_by(|a, b| a.workload == b.workload) {
        let id = &moves[0].workload;
        let plan = match plans.binary_search_by(|it| it.id.cmp(id)) {
            Ok(at) => &mut plans[at],
            Err(_) => {
                added.push(unchanged(id.clone(), WorkloadChange::Moved));
                added.last_mut().expect("it was just added")
            }
        };
        let listed: HashMap<_, _> = plan.pods.iter().map(|it| it.name.clone()).zip(0..).collect();
        for Move { pod, .. } in moves {
            match listed.get(&pod.name) {
                Some(&at) => {
                    plan.pods[at].outcome = pod.outcome.clone();
                    plan.pods[at].victims.extend(pod.victims.iter().cloned());
                }
                None => plan.pods.push(pod.clone()),
            }
        }
    }
    plans.extend(added);
    plans.stable_sort_by(|a, b| a.id.cmp(&b.id));
    count_kept(cp, plans);
}
