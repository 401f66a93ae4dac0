//! Jobs, and one run of a CronJob.

use kubefit_model::{OnDisruption, Workload, WorkloadKind};

use super::template::{Pattern, same_template};
use super::{departures, pods};
use crate::control_plane::ControlPlane;
use crate::notes::{Remark, Unknown};
use crate::record::{ControllerId, Revision};

pub(super) fn wanted(cp: &ControlPlane, id: Option<ControllerId>, workload: &Workload) -> usize {
    let old = id.and_then(|it| cp.controller(it).object.as_deref());
    let job = workload.job.clone().unwrap_or_default();
    let completions = job.completions.map(|count| count as usize);
    let parallelism = workload.replicas.or_else(|| old?.replicas).unwrap_or(1) as usize;
    let at_once = parallelism.min(completions.unwrap_or(usize::MAX));
    if workload.kind == WorkloadKind::CronJob || workload.hook.is_some() {
        return at_once;
    }
    let same = old.map(|old| same_template(old, workload));
    if job.suspended
        || job.finished
        || same == Some(true)
            && old.and_then(|workload| workload.job.as_ref()).is_some_and(|job| job.finished)
    {
        return 0;
    }
    let Some(id) = id else { return at_once };
    let pattern = Pattern::new(&workload.template, &workload.template.spec, Some(workload));
    let succeeded = cp.controller(id).succeeded.iter();
    match succeeded
        .filter(|&&it| same.unwrap_or_else(|| pattern.made(&cp.pod(it).pod.shape)))
        .count()
    {
        0 => at_once,
        done => at_once.min(
            completions.map_or_else(|| cp.members(id).count_live(), |all| all.saturating_sub(done)),
        ),
    }
}

pub(super) fn begin(cp: &mut ControlPlane, id: ControllerId) {
    let (controller, live) = (cp.controller(id), cp.members(id).live(Revision::Current));
    let replicas = controller.replicas;
    if controller.kind == Some(WorkloadKind::Job)
        && controller.object.iter().flat_map(|workload| &workload.job).any(|job| job.suspended)
    {
        cp.notes.about(Remark::SuspendedJobs, controller.id.clone());
    }
    cp.work.rolling.retain(|it| *it != id);
    departures::delete(cp, id, Revision::Outdated, cp.members(id).live(Revision::Outdated));
    departures::delete(cp, id, Revision::Current, live.saturating_sub(replicas));
    pods::add(cp, id, replicas.saturating_sub(live));
}

/// Whether the Job goes on once one more of its pods has been disrupted.
pub(super) fn survives_loss(cp: &mut ControlPlane, id: ControllerId) -> bool {
    cp.controller_mut(id).failures += 1;
    let controller = cp.controller(id);
    let (name, lost) = (controller.id.clone(), controller.failures);
    let Some(job) = controller.object.as_ref().and_then(|workload| workload.job.clone()) else {
        return cp.hopes(Unknown::JobFailure, &name);
    };
    if cp.facts.has_old_snapshot && controller.goal.is_none() {
        return cp.hopes(Unknown::OldSnapshot("the backoff limits of Jobs"), &name);
    }
    match job.on_disruption {
        OnDisruption::Ignore => true,
        OnDisruption::Fail => false,
        OnDisruption::DependsOnExitCode => cp.hopes(Unknown::JobFailure, &name),
        OnDisruption::Count => match job.backoff_limit_per_index {
            _ if job.failed.saturating_add(lost) > job.backoff_limit => false,
            Some(0) => false,
            // Which indexes the failures were of is unknown.
            Some(limit) if job.failed >= limit => cp.hopes(Unknown::JobFailure, &name),
            _ => true,
        },
    }
}
