//! Makes room for a pod by choosing pods of lower priority to evict, as kube-scheduler does.
//!
//! kube-scheduler compares a sample of the nodes. Here all are compared, and a node is passed over
//! unexamined when even its least important pod would be a worse victim than those found so far.

mod answer;
mod budgets;
mod victims;

use std::cmp::Reverse;

use kubefit_model::Pod;

pub use answer::{NoPreemption, Preemption};

use crate::nominations::Nominations;
use crate::search::{Attempt, ReasonCounts};
use crate::state::{NodeId, PodId, State};
use budgets::Allowances;
use victims::{Victim, start_time};

/// What evicting a node's victims would cost. Each field counts only where those before it tie.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Harm {
    budget_violations: usize,
    highest_priority: i32,
    /// Each shifted above zero, so that one more victim never makes it smaller.
    sum_of_priorities: i64,
    victims: usize,
    /// When the most important victim started: the later, the less work is lost.
    started: Reverse<i64>,
    luck: Reverse<u16>,
}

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
    Err(NoPreemption::NoCandidate {
        nodes: refusal.nodes,
        hopeless: refusal.nodes - refusal.yielding_nodes,
        without_victims: refusal.yielding_nodes.saturating_sub(failed),
        woken_by: failures.woken_by,
        reasons: failures.into_sorted(),
    })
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
    let priority = attempt.pod.priority();
    let outranked = |state: &State, node| -> Vec<PodId> {
        let pods = state.nodes.slot(node).pods.iter().copied();
        pods.filter(|&id| state.pods.pod(id).priority() < priority).collect()
    };
    let state = &*attempt.state;
    let at_best = |node| {
        let alone = |&id: &PodId| Harm::of(state, node, [(state.pods.pod(id), false)]);
        let least = state.nodes.slot(node).pods.iter().filter_map(alone).min()?;
        (least.highest_priority < priority).then_some((least, node))
    };
    let mut prospects: Vec<(Harm, NodeId)> = state.nodes.ids().filter_map(at_best).collect();
    prospects.sort_unstable();

    let mut allowances = Allowances::default();
    let mut best: Option<(Harm, NodeId, Vec<Victim>)> = None;
    for (at_best, node) in prospects {
        if best.as_ref().is_some_and(|(harm, ..)| *harm <= at_best) {
            break;
        }
        if !attempt.objection(node, None).may_yield() {
            continue;
        }
        match victims::select(attempt, &mut allowances, node, &outranked(attempt.state, node)) {
            Ok(victims) => {
                let pods = victims.iter().map(|it| (&it.pod, it.violated_budget.is_some()));
                if let Some(harm) = Harm::of(attempt.state, node, pods)
                    && best.as_ref().is_none_or(|(least, ..)| harm < *least)
                {
                    best = Some((harm, node, victims));
                }
            }
            Err(objection) => {
                failures.add(&objection);
                *failed += 1;
            }
        }
    }
    best.map(|(_, node, victims)| (node, victims))
}

impl Harm {
    /// Of victims given most important first, each with whether it violates a budget.
    fn of<'a>(
        state: &State,
        node: NodeId,
        victims: impl IntoIterator<Item = (&'a Pod, bool)>,
    ) -> Option<Self> {
        let mut victims = victims.into_iter().peekable();
        let &(first, _) = victims.peek()?;
        let mut harm = Self {
            budget_violations: 0,
            highest_priority: first.priority(),
            sum_of_priorities: 0,
            victims: 0,
            started: Reverse(start_time(first)),
            luck: Reverse(state.nodes.luck()[node.index()]),
        };
        for (victim, violates) in victims {
            harm.budget_violations += usize::from(violates);
            harm.sum_of_priorities += i64::from(victim.priority()) - i64::from(i32::MIN);
            harm.victims += 1;
        }
        Some(harm)
    }
}
