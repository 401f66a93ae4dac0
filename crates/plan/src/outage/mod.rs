//! Nodes that are drained, fail or are given up, once all else in the plan is in place.

pub(crate) mod each;
mod evacuation;
mod impact;
mod selection;
pub(crate) mod shrink;
pub(crate) mod upgrade;

use hashbrown::HashMap;
use kubefit_model::{StableSort, Text};
use kubefit_simulate::{ControlPlane, Remark, State, Topic, Trials, Unknown, Verdict, WorkloadId};

pub(crate) use self::evacuation::{clear, moves};
pub(crate) use self::selection::{Selection, labelled, pinned, select};
use crate::answer::{Bill, Failures, Move, Outage, Shrink, Upgrade, WorkloadChange, WorkloadPlan};
use crate::bill;
use crate::listing::{count_kept, unchanged};
use crate::question::Asks;
use crate::simulation::Simulation;

#[derive(Default)]
pub(crate) struct OutageResults {
    pub outage: Option<Outage>,
    pub failures: Option<Failures>,
    pub shrink: Option<Shrink>,
    pub drains: Option<Failures>,
    pub upgrade: Option<Upgrade>,
    pub bill: Option<Bill>,
}

impl Selection {
    /// Those that are tried one at a time.
    pub fn events(&self) -> impl Iterator<Item = (each::Event, &selection::Domain)> {
        let failures = self.domains.iter().map(|domain| (each::fail as each::Event, domain));
        failures.chain(self.each_drained.iter().map(|domain| (each::drain as each::Event, domain)))
    }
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
    if nodes.sizes.is_empty() && nodes.domains.is_empty() && nodes.each_drained.is_empty()
        || is_idle(cp)
    {
        return false;
    }
    let outcome = trials.regardless_of_room().ask(cp, &|cp| {
        steps.run(cp);
        if cp.touched().is_empty() {
            return Vec::new();
        }
        let mark = cp.mark();
        let mut failing = clear(cp, "outage", &nodes.drained, &nodes.failed);
        for (event, domain) in nodes.events() {
            let mark = cp.mark();
            failing.extend(event(cp, domain));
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
    asks: &Asks,
    is_luck: bool,
    plans: &mut Vec<WorkloadPlan>,
) -> OutageResults {
    let (cp, types, mut results) =
        (&mut simulation.cp, &simulation.types, OutageResults::default());
    if !nodes.sizes.is_empty() {
        let outcome =
            trials.clone().ask(cp, &|cp| clear(cp, "outage", &nodes.drained, &nodes.failed));
        let is_refused = outcome.is_refused && !is_luck;
        let moves = moves(cp, &outcome, is_refused);
        let impacts = impact::impacts(cp, &outcome.failing, nodes.failed.is_zone());
        let verdict = if is_luck { Verdict::CannotTell } else { outcome.verdict() };
        cp.commit(outcome.mark);
        cp.notes.absorb(outcome.notes);
        list_moves(cp, plans, &moves);
        simulation.is_refused |= is_refused;
        results.outage = Some(Outage {
            verdict,
            drained: nodes.drained.clone(),
            failed: nodes.failed.nodes.clone(),
            moves,
            impacts,
        });
    } else if asks.outages.shrink || asks.bill {
        let now = bill::cost(cp, &types.prices);
        let (shrink, mut moves) = shrink::shrink(cp, trials, &types.prices);
        results.bill = asks.bill.then(|| bill::lower(cp, trials, types, now, &shrink, &mut moves));
        evacuation::join_repeated(&mut moves);
        if !shrink.removed.is_empty() && plans.iter().any(|it| !it.pods.is_empty()) {
            cp.notes.add(Remark::ShrinkStart);
        }
        list_moves(cp, plans, &moves);
        // What is left on a node that goes is its DaemonSet pods.
        let is_gone = |node: &Text| !node.is_empty() && cp.cluster.node(node).is_none();
        plans
            .iter_mut()
            .for_each(|plan| plan.pods.retain(|it| !it.outcome.as_ref().is_ok_and(is_gone)));
        results.shrink = Some(shrink).filter(|_| !asks.bill);
    }
    if let Some(unit) = &asks.outages.fail_each {
        nodes.unlabelled.iter().for_each(|it| {
            cp.notes.about(Remark::Unlabelled(unit.clone()), WorkloadId::named(it.clone()))
        });
        let failures = each::try_each(cp, trials, each::fail, unit, &nodes.domains, is_luck);
        simulation.is_refused |= failures.verdict() == Verdict::DoesNotFit;
        results.failures = Some(failures);
    }
    if asks.outages.drain_each {
        let drains = each::try_each(cp, trials, each::drain, "node", &nodes.each_drained, is_luck);
        simulation.is_refused |= drains.verdict() == Verdict::DoesNotFit;
        results.drains = Some(drains);
    }
    if !asks.outages.replace.is_empty() {
        let upgrade = upgrade::replace(cp, trials, &nodes.replaced, asks.outages.surge);
        simulation.is_refused |= upgrade.verdict == Verdict::DoesNotFit;
        results.upgrade = Some(upgrade);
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
