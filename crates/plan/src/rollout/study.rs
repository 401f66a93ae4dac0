//! How the rollouts of a script end in each of its runs, and with bolder strategies if they stall.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use kubefit_model::{CollectSorted, WorkloadKind};
use kubefit_simulate::controllers::strategy::Pace;
use kubefit_simulate::{
    Cause, ControlPlane, ControllerId, End, Failing, Outcome, Outlook, Revision, State,
    StrategyFix, Trials, WorkloadId,
};

use crate::answer::{RolloutOutcome, RolloutPlan, Stall};
use crate::simulation::Strategies;

type Script<'a> = &'a (dyn Fn(&mut ControlPlane, &Strategies) -> Vec<Failing> + Sync);
/// For each rollout, how it ends in each run.
type Ends = BTreeMap<WorkloadId, BTreeMap<(usize, Outlook), RolloutPlan>>;

/// Asks the script, and tells of the rollouts that it sets off.
pub(crate) fn study(
    cp: &mut ControlPlane,
    trials: &mut Trials,
    is_change: bool,
    script: Script,
) -> (Outcome, Vec<RolloutPlan>) {
    let fresh = trials.clone();
    let (outcome, mut plans) = ask(cp, trials, is_change, script, &Strategies::new());
    if plans.iter().all(|rollout| rollout.stall.is_none()) {
        return (outcome, plans);
    }
    cp.rollback(outcome.mark);
    find_fixes(cp, &fresh, script, &mut plans);
    (ask(cp, &mut fresh.clone(), is_change, script, &Strategies::new()).0, plans)
}

fn ask(
    cp: &mut ControlPlane,
    trials: &mut Trials,
    is_change: bool,
    script: Script,
    strategies: &Strategies,
) -> (Outcome, Vec<RolloutPlan>) {
    let (ends, had) = (Mutex::new(Ends::new()), cp.added().len());
    let outcome = trials.ask(cp, &|cp| {
        let failing = script(cp, strategies);
        for plan in
            observe(cp, &failing, is_change, if is_change { 0 } else { cp.added().len() - had })
        {
            let mut ends = ends.lock().unwrap_or_else(PoisonError::into_inner);
            ends.entry(plan.id.clone()).or_default().insert(cp.trial(), plan);
        }
        failing
    });
    let ends = ends.into_inner().unwrap_or_else(PoisonError::into_inner);
    (outcome, ends.into_values().filter_map(conclude).collect())
}

fn observe(
    cp: &ControlPlane,
    failing: &[Failing],
    is_change: bool,
    added: usize,
) -> Vec<RolloutPlan> {
    let plan = |&id: &ControllerId| {
        let controller = cp.controller(id);
        let (name, replicas, pace) =
            (controller.id.clone(), controller.replicas, controller.pace()?);
        let outcome = if pace.is_held() { RolloutOutcome::Held } else { RolloutOutcome::Finishes };
        let updated = cp.members(id).count(Revision::Current, State::Ready);
        (replicas > 0).then_some((
            id,
            RolloutPlan {
                id: name,
                is_change,
                outcome,
                replicas,
                updated,
                preempted: 0,
                pace,
                added,
                stall: None,
                fix: None,
            },
        ))
    };
    let mut plans: BTreeMap<ControllerId, RolloutPlan> =
        cp.rolling().iter().filter_map(plan).collect_sorted();
    if plans.is_empty() {
        return Vec::new();
    }
    for id in cp.touched() {
        let Some(End::Preempted(by, _)) = cp.pod(id).end else { continue };
        cp.pod(by)
            .controller
            .and_then(|id| plans.get_mut(&id))
            .into_iter()
            .for_each(|rollout| rollout.preempted += 1);
    }
    for Failing { id, cause, name, is_known, .. } in failing {
        let Some(plan) = cp.pod(*id).controller.and_then(|id| plans.get_mut(&id)) else { continue };
        // The pod that others wait for says more than they do.
        if plan.stall.as_ref().is_none_or(|it| {
            matches!(*it.cause, Cause::WaitsFor(_)) && !matches!(**cause, Cause::WaitsFor(_))
        }) {
            let is_old = cp.pod(*id).revision != Revision::Current;
            plan.stall = Some(Stall {
                pod: name.clone(),
                is_old,
                is_known: *is_known,
                cause: Arc::clone(cause),
                orders: (0, 0),
            });
        }
    }
    plans.into_values().collect()
}

fn conclude(runs: BTreeMap<(usize, Outlook), RolloutPlan>) -> Option<RolloutPlan> {
    let mut orders: BTreeMap<usize, bool> = BTreeMap::new();
    runs.iter()
        .for_each(|((trial, _), it)| *orders.entry(*trial).or_default() |= it.stall.is_some());
    let (is_sure, preempted) = (
        runs.values().all(|rollout| rollout.stall.is_some()),
        runs.values().map(|rollout| rollout.preempted).max()?,
    );
    // Where it stalls even at its best, that cause is the one to tell.
    let rank = |((_, outlook), it): &((usize, Outlook), RolloutPlan)| {
        (it.stall.is_none(), *outlook == Outlook::Worst, it.updated)
    };
    let (_, mut worst) = runs.into_iter().min_by_key(rank)?;
    if let Some(stall) = &mut worst.stall {
        stall.orders = (orders.values().filter(|it| **it).count(), orders.len());
        worst.outcome = if is_sure { RolloutOutcome::Stalls } else { RolloutOutcome::CannotTell };
    }
    Some(RolloutPlan { preempted, ..worst })
}

/// All that stall try their strategies together, so that the runs do not multiply with them.
fn find_fixes(cp: &mut ControlPlane, trials: &Trials, script: Script, plans: &mut [RolloutPlan]) {
    let stalled = plans.iter().filter(|rollout| rollout.stall.is_some());
    let mut left: BTreeMap<WorkloadId, Vec<StrategyFix>> =
        stalled.map(|rollout| (rollout.id.clone(), bolder(rollout))).collect_sorted();
    // The boldest goes first: where it fails, no strategy is to blame.
    let mut is_boldest = true;
    while left.values().any(|it| !it.is_empty()) {
        let next = left.iter().filter_map(|(id, all)| {
            Some((id.clone(), *if is_boldest { all.first() } else { all.last() }?))
        });
        let (outcome, tried) = ask(cp, &mut trials.clone(), false, script, &next.collect());
        cp.rollback(outcome.mark);
        let mut is_settled = !is_boldest;
        for plan in tried.iter().filter(|rollout| rollout.stall.is_some()) {
            let Some(all) = left.get_mut(&plan.id).filter(|it| !it.is_empty()) else { continue };
            all.truncate(if is_boldest { 0 } else { all.len() - 1 });
            is_settled = false;
        }
        if is_settled {
            break;
        }
        is_boldest = false;
    }
    plans
        .iter_mut()
        .for_each(|plan| plan.fix = left.get(&plan.id).and_then(|it| it.last().copied()));
}

/// The smallest change is last.
fn bolder(RolloutPlan { id, pace, replicas, .. }: &RolloutPlan) -> Vec<StrategyFix> {
    let (surge, unavailable) = match *pace {
        Pace::Rolling { surge, unavailable } => (surge, unavailable),
        Pace::Ordinals { partition: 0, .. } => return vec![StrategyFix::DeleteAll],
        _ => return Vec::new(),
    };
    let (mut fixes, mut more, is_daemon) =
        (Vec::new(), 0, id.workload_kind() == Some(WorkloadKind::DaemonSet));
    while unavailable + more <= *replicas {
        let raised = (unavailable + more) as u32;
        // A DaemonSet may have only one of the two.
        fixes.extend(
            (more > 0 && !(is_daemon && surge > 0)).then_some(StrategyFix::Unavailable(raised)),
        );
        fixes.extend(
            (surge > 0 && raised > 0).then_some(StrategyFix::UnavailableWithoutSurge(raised)),
        );
        more += (more / 2).max(1);
    }
    fixes.extend(
        (id.workload_kind() == Some(WorkloadKind::Deployment)).then_some(StrategyFix::Recreate),
    );
    fixes.reverse();
    fixes
}
