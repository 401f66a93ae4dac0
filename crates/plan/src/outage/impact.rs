//! A failure, as each workload's users meet it.

use std::collections::BTreeMap;

use kubefit_model::{HOSTNAME_LABEL, StableSort, WorkloadKind};
use kubefit_place::Reason;
use kubefit_place::plugins::{SpreadReason, VolumeBindingReason, VolumeZoneReason};
use kubefit_simulate::{Cause, ControlPlane, End, Failing, PodId, State, WorkloadId};

use crate::answer::{Harm, Impact};

/// The worst first. Workloads that go on as before are left out.
pub(super) fn impacts(cp: &ControlPlane, failing: &[Failing], is_zone: bool) -> Vec<Impact> {
    let mut lost: BTreeMap<WorkloadId, Vec<PodId>> = BTreeMap::new();
    for id in cp.touched().into_iter().filter(|&id| {
        !cp.is_new(id) && matches!(cp.pod(id).end, Some(End::Evicted | End::Preempted(..)))
    }) {
        lost.entry(cp.workload_of(id)).or_default().push(id);
    }
    let failure = |id: &PodId| {
        failing.binary_search_by_key(&cp.latest(*id), |it| it.id).ok().map(|at| &failing[at])
    };
    let impact = |(workload, pods): (WorkloadId, Vec<PodId>)| {
        let (down, controller) =
            (Vec::from_iter(pods.iter().filter_map(failure)), cp.pod(pods[0]).controller);
        let left = controller.map_or(0, |id| cp.members(id).among(&[State::Ready]).count());
        let is_service =
            controller.is_some_and(|id| cp.controller(id).kind != Some(WorkloadKind::Job));
        let harm = match cp.broken_budget(pods[0]) {
            _ if down.is_empty() => {
                (is_service && (1..=pods.len()).contains(&left)).then_some(Harm::Interrupted)?
            }
            _ if left == 0 => Harm::Down,
            Some(budget) => Harm::BelowBudget(budget.clone()),
            None => Harm::Degraded,
        };
        let waits_for_zone =
            is_zone && !down.is_empty() && down.iter().all(|it| is_held_to_zone(&it.cause));
        Some(Impact { harm, workload, replicas: left + down.len(), left, waits_for_zone })
    };
    let mut impacts = Vec::from_iter(lost.into_iter().filter_map(impact));
    impacts.stable_sort_by(|a, b| a.harm.cmp(&b.harm));
    impacts
}

fn is_held_to_zone(cause: &Cause) -> bool {
    let is_about_zones = |(reason, _): &(Reason, usize)| match reason {
        Reason::Spread(SpreadReason::Skew { key, .. }) => key != HOSTNAME_LABEL,
        other => matches!(
            other,
            Reason::VolumeBinding(VolumeBindingReason::VolumeElsewhere(_))
                | Reason::VolumeZone(VolumeZoneReason::OtherZone { .. })
        ),
    };
    cause
        .refusal()
        .map_or(matches!(cause, Cause::WaitsFor(_)), |it| it.reasons.iter().any(is_about_zones))
}
