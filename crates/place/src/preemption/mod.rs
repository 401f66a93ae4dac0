//! Makes room for a pod by choosing pods of lower priority to evict, as kube-scheduler does.
//!
//! kube-scheduler compares a sample of the nodes. Here all are compared, and a node is passed over
//! unexamined when the least harm that it could do is no less than the best found so far.
//! Where only requests matter that bound is exact, so one node is examined.
//!
//! On a node, every pod of lower priority is lifted off, and each that can is put back, the most
//! important first. Pods that matter only through their requests are lifted by arithmetic.

mod answer;
mod harm;
mod pdbs;
mod prospects;
mod victims;

use kubefit_model::Pod;

pub use answer::{NoPreemption, Preemption};

use crate::nominations::Nominations;
use crate::search::{Attempt, ReasonCounts};
use crate::state::{NodeId, start_time};
use harm::Harm;
use pdbs::Allowances;
use prospects::Prospect;
pub(crate) use prospects::Prospects;
use victims::Victim;

pub(crate) fn preempt(
    mut attempt: Attempt<'_>,
    nominations: &Nominations,
) -> Result<Preemption, NoPreemption> {
    let pod = attempt.pod;
    let Err(refusal) = attempt.choose() else { return Err(NoPreemption::NotTried) };
    if refusal.blocker.as_ref().is_some_and(|blocker| blocker.plugin().is_none()) {
        return Err(NoPreemption::NotTried);
    }

    if pod.spec().never_preempts {
        return Err(NoPreemption::Never);
    }
    if refusal.blocker.is_none() && are_victims_leaving(&mut attempt) {
        return Err(NoPreemption::VictimsLeaving);
    }
    if let Some(known) = attempt.known_failure() {
        return Err(known);
    }
    let (mut failures, mut failed) = (ReasonCounts::default(), 0);
    let outranks_any = attempt.state.pods.lowest_priority().is_some_and(|it| it < pod.priority());
    if refusal.yielding_nodes > 0
        && outranks_any
        && let Some((node, victims)) = least_harmful(&mut attempt, &mut failures, &mut failed)
    {
        let node = attempt.state.nodes.node(node).name.clone();
        let loses = |it: &&Pod| it.node.as_ref() == Some(&node) && it.priority() < pod.priority();
        let displaced = nominations.iter().filter(loses).map(Pod::key).collect();
        let (victims, violated_budgets): (Vec<_>, Vec<_>) =
            victims.into_iter().map(|victim| (victim.pod, victim.violated_budget)).unzip();
        let budget_violations = violated_budgets.iter().flatten().count();
        return Ok(Preemption { node, victims, budget_violations, violated_budgets, displaced });
    }
    let failure = NoPreemption::NoCandidate {
        nodes: refusal.nodes,
        hopeless: refusal.nodes - refusal.yielding_nodes,
        without_victims: refusal.yielding_nodes.saturating_sub(failed),
        queueing_hint: failures.queueing_hint,
        reasons: failures.into_sorted(),
    };
    attempt.remember_failure(&failure);
    Err(failure)
}

fn are_victims_leaving(attempt: &mut Attempt<'_>) -> bool {
    let priority = attempt.pod.priority();
    let is_leaving = |pod: &Pod| pod.terminating && pod.preempted && pod.priority() < priority;
    attempt.nominated.is_some_and(|node| {
        attempt.state.pods_on(node).any(is_leaving) && attempt.objection(node, None).may_yield()
    })
}

/// Counts in `failures` and `failed` the nodes that would refuse the pod even without victims.
fn least_harmful(
    attempt: &mut Attempt<'_>,
    failures: &mut ReasonCounts,
    failed: &mut usize,
) -> Option<(NodeId, Vec<Victim>)> {
    let (entangled, mut known) = (attempt.entangled_nodes(), attempt.take_prospects());
    known.update(attempt);

    let mut allowances = Allowances::default();
    let mut examine = |attempt: &mut Attempt<'_>, node: NodeId, is_too_full: bool| {
        if !attempt.objection(node, None).may_yield() {
            return None;
        }
        let outcome = match is_too_full && !entangled[node.index()] {
            true => Err(victims::objection_without(attempt, node)),
            false => victims::select(attempt, &mut allowances, node),
        };
        outcome
            .inspect_err(|objection| failures.add(objection, 1))
            .inspect_err(|_| *failed += 1)
            .ok()
    };
    let mut examined = Vec::new();
    let mut best: Option<(Harm, NodeId, Vec<Victim>)> = None;
    while let Some((node, prospect)) = known.take_below(best.as_ref().map(|(harm, ..)| *harm)) {
        if let Prospect::Roughly(_) = prospect {
            known.refine(attempt, node, !entangled[node.index()]);
            continue;
        }
        examined.push((node, prospect));
        let Some(victims) = examine(attempt, node, false) else { continue };
        let violations = victims.iter().filter(|it| it.violated_budget.is_some()).count();
        let pods = victims.iter().map(|victim| (victim.pod.priority(), start_time(&victim.pod)));
        if let Some(harm) = Harm::of(pods, violations, attempt.state.nodes.luck()[node.index()])
            && best.as_ref().is_none_or(|(least, ..)| harm < *least)
        {
            best = Some((harm, node, victims));
        }
    }
    // What these say matters only for the message that there is no candidate.
    if best.is_none() {
        let too_full = known.iter().filter(|(_, prospect)| *prospect == Prospect::TooFull);
        too_full.for_each(|(node, _)| _ = examine(attempt, node, true));
    }
    examined.into_iter().for_each(|(node, prospect)| known.set(node, prospect));
    attempt.keep_prospects(known);
    best.map(|(_, node, victims)| (node, victims))
}

impl Prospects {
    fn update(&mut self, attempt: &mut Attempt<'_>) {
        attempt.state.update_by_priority();
        let (state, priority) = (&*attempt.state, attempt.pod.priority());
        // A nominee comes without a touch.
        let nodes =
            [state.nodes_changed_since(self.weighed_at), attempt.nominated_nodes()].concat();

        self.weighed_at = Some((state.nodes.clock(), state.pdbs.epoch));
        nodes.iter().for_each(|&node| self.set(node, Prospect::None));
        attempt.for_each_shortfall(&nodes, |state, node, shortfalls| {
            let (node_pods, luck) = (state.by_priority.of(node), state.nodes.luck()[node.index()]);
            if let Some(harm) = Harm::roughly(node_pods, priority, shortfalls, luck) {
                self.set(node, Prospect::Roughly(harm));
            }
        });
    }

    fn refine(&mut self, attempt: &mut Attempt<'_>, node: NodeId, only_requests_matter: bool) {
        let priority = attempt.pod.priority();
        attempt.for_each_shortfall(&[node], |state, node, shortfalls| {
            let (node_pods, luck) = (state.by_priority.of(node), state.nodes.luck()[node.index()]);
            let harm = Harm::at_least(node_pods, priority, shortfalls, only_requests_matter, luck);
            self.set(node, harm.map_or(Prospect::TooFull, Prospect::AtLeast));
        });
    }
}
