//! Would a rolling update finish? Those that `-f` sets off are part of the plan. Each workload's
//! next one runs alone on the finished plan, and is undone.

mod study;

use std::collections::BTreeSet;
use std::sync::Arc;

use kubefit_model::{CollectSorted, StableSort, Workload, WorkloadKind};
use kubefit_simulate::controllers::strategy::Pace;
use kubefit_simulate::load::Maker;
use kubefit_simulate::{
    ControlPlane, Failing, Remark, Trials, Unknown, WorkloadId, mark_known, run,
};

pub(crate) use self::study::study;
use crate::answer::{RolloutOutcome, RolloutPlan};
use crate::question::MAX_PODS;
use crate::scaling::scalable;
use crate::simulation::{Simulation, Strategies, apply};

/// Pods stepped for notes that nobody asked for, beyond which only a rollout's first pod is tried.
const UNASKED_STEPS: usize = 2_000;

/// Adds the next rollouts if they are asked for, and otherwise notes those of `-f` that would
/// stall. `failing` are the plan's own pods.
pub(crate) fn add_next(
    simulation: &mut Simulation,
    trials: &Trials,
    plans: &mut Vec<RolloutPlan>,
    is_asked: bool,
    failing: &[Failing],
) {
    let cp = &mut simulation.cp;
    let mut subjects: BTreeSet<WorkloadId> = match is_asked {
        true => cp.controllers().map(|(_, it)| it.id.clone()).collect_sorted(),
        // Beside pods that do not fit at all, every rollout would stall.
        false if failing.iter().any(|it| it.cause.refusal().is_some()) => BTreeSet::new(),
        false => simulation.steps.makers.iter().map(Maker::id).collect_sorted(),
    };
    plans
        .iter()
        .filter(|rollout| rollout.outcome != RolloutOutcome::Finishes)
        .for_each(|rollout| _ = subjects.remove(&rollout.id));
    let subjects = Vec::from_iter(subjects);
    if is_asked {
        let ends = trials.each(cp, subjects.len(), &|cp, trials, at| {
            let (next, _) = next_revision(cp, &subjects[at], true)?;
            let (outcome, found) =
                study(cp, trials, false, &|cp, strategies| roll_out(cp, &next, strategies));
            cp.rollback(outcome.mark);
            cp.notes.absorb(outcome.notes);
            Some((outcome.is_refused, found))
        });
        for (is_refused, found) in ends.into_iter().flatten() {
            simulation.is_refused |= is_refused;
            plans.extend(found);
        }
    } else {
        note_next_stalls(cp, trials, &subjects);
    }
    plans.stable_sort_by(|a, b| {
        (a.outcome, &a.id, !a.is_change).cmp(&(b.outcome, &b.id, !b.is_change))
    });
    for plan in plans.iter() {
        cp.notes.add(Remark::Rollout);
        if plan.outcome == RolloutOutcome::Stalls {
            note_stall(cp, plan);
        }
        if plan.preempted > 0 {
            cp.notes.about(Remark::RolloutPreempts, plan.id.clone());
        }
    }
}

fn roll_out(cp: &mut ControlPlane, next: &Maker, strategies: &Strategies) -> Vec<Failing> {
    apply(cp, next, strategies);
    let (mut failing, controller) = (run(cp), cp.find_controller(&next.id()));
    failing.retain(|failing| cp.pod(failing.id).controller == controller);
    mark_known(cp, "rollout", failing)
}

fn note_next_stalls(cp: &mut ControlPlane, trials: &Trials, subjects: &[WorkloadId]) {
    let (mut trials, mut steps_left) = (trials.shared(subjects.len()), UNASKED_STEPS);
    for id in subjects {
        let Some((next, replicas)) = next_revision(cp, id, false) else { continue };
        let last_turn = (replicas > steps_left).then_some(2);
        steps_left = steps_left.saturating_sub(replicas);
        let failing = trials.glance(cp, &|cp| {
            cp.options().last_turn = last_turn;
            roll_out(cp, &next, &Strategies::new())
        });
        if failing.iter().all(|it| last_turn.is_some() && it.cause.refusal().is_none()) {
            continue;
        }
        let (outcome, found) =
            study(cp, &mut trials, false, &|cp, strategies| roll_out(cp, &next, strategies));
        cp.rollback(outcome.mark);
        if let Some(plan) = found.iter().find(|rollout| rollout.stall.is_some()) {
            note_stall(cp, plan);
            // Running pods do not show a change in what placement does not read.
            if matches!((&next, cp.facts.stored.get(id)), (Maker::Workload(new), Some(old)) if new.rollout.releases(&old.rollout))
            {
                cp.doubt(Unknown::Resumed, id);
            }
        }
    }
}

/// With a template that differs in nothing that placement reads, and with its replicas. Unasked,
/// only one that must surge is worth a look.
pub(crate) fn next_revision(
    cp: &mut ControlPlane,
    id: &WorkloadId,
    is_asked: bool,
) -> Option<(Maker, usize)> {
    use WorkloadKind::{DaemonSet, Deployment, Rollout, StatefulSet};
    let kind = id
        .workload_kind()
        .filter(|it| matches!(it, Deployment | StatefulSet | DaemonSet | Rollout))?;
    let controller = cp.controller(cp.find_controller(id)?);
    let (replicas, object) = (controller.replicas, controller.object.clone());
    let pace = object.as_ref().map(|workload| Pace::of(workload, replicas));
    let is_inferred = !cp.facts.stored.contains_key(id)
        && object.as_ref().is_none_or(|workload| workload.template_hash.is_none());
    if replicas == 0
        || !is_asked && (is_inferred || !matches!(pace, Some(Pace::Rolling { unavailable: 0, .. })))
    {
        return None;
    }
    if kind == DaemonSet && !matches!(pace, Some(Pace::Rolling { surge: 1.., .. })) {
        cp.notes.add(Remark::DaemonSetRollouts);
        return None;
    }
    if is_inferred || replicas as u64 > MAX_PODS {
        cp.doubt(if is_inferred { Unknown::AbsentStrategy } else { Unknown::TooManyReplicas }, id);
    }
    // Each strategy of an Argo Rollout starts with a surge, so it stalls where the default does.
    let workload = match object {
        _ if replicas as u64 > MAX_PODS || is_inferred && kind != Rollout => return None,
        Some(object) => object,
        None => scalable(cp, id).ok()?,
    };
    let mut next = Workload { replicas: Some(replicas as u32), ..(*workload).clone() };
    next.template.labels.set("kubefit/revision", "next");
    Some((Maker::Workload(Arc::new(next)), replicas))
}

fn note_stall(cp: &mut ControlPlane, plan: &RolloutPlan) {
    let remark =
        Remark::RolloutStalls(plan.is_change, plan.outcome == RolloutOutcome::Stalls, plan.fix);
    cp.notes.about(remark, plan.id.clone());
}
