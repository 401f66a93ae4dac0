//! What the input lacks that could overturn an answer about devices.

use std::sync::Arc;

use kubefit_model::{Feature, Kind, Pod};
use kubefit_place::plugins::DeviceReason;
use kubefit_place::{Placement, Reason, Refusal};

use super::could_run;
use super::unknowns::lacking;
use crate::{ControlPlane, DeviceDoubt, PodId, Unknown, WorkloadId};

pub(super) fn review_placement(cp: &mut ControlPlane, id: PodId, placement: &Placement) {
    if placement.claims.is_empty() {
        return;
    }
    cp.work.is_contested = true;
    let holds_or_taints = |kind: &Kind| {
        matches!(kind, Kind::ResourceClaim | Kind::ResourceSlice | Kind::DeviceTaintRule)
    };
    let mut doubts = lacking(cp, &|_, kind, _| holds_or_taints(kind));
    // Devices that several nodes reach may be held from any of them.
    let is_local = placement.claims.iter().all(|it| it.allocation.only_node().is_some());
    let unclaimed =
        cp.facts.unclaimed_nodes.iter().find(|node| !is_local || **node == placement.node);
    doubts.extend(unclaimed.map(|node| {
        (Unknown::ResourceClaims(DeviceDoubt::Unclaimed(node.clone())), cp.subject(id))
    }));
    doubts.into_iter().for_each(|(unknown, subject)| cp.doubt(unknown, &subject));
}

/// What could give a refused pod its devices.
pub(super) fn excuses(
    cp: &mut ControlPlane,
    id: PodId,
    pod: &Pod,
    refusal: &Refusal,
) -> Vec<(Unknown, WorkloadId)> {
    let reasons = refusal.blocker.iter().chain(refusal.reasons.iter().map(|(reason, _)| reason));
    let reasons = Vec::from_iter(
        reasons.filter_map(|it| if let Reason::Devices(it) = it { Some(&**it) } else { None }),
    );
    let is_short = reasons.iter().any(|it| matches!(it, DeviceReason::Short(_)));
    let adds_nodes =
        cp.facts.buys_nodes || !cp.facts.pools.is_empty() && !cp.work.options.forbids_scale_up;
    let unsure = reasons.iter().find(|it| !it.is_sure());
    let doubts = [
        unsure.map(|&it| DeviceDoubt::Unsettled(Reason::from(it.clone()).detail())),
        (is_short && !cp.cluster.has_resource_slices()).then_some(DeviceDoubt::NoSlices),
        (adds_nodes && (is_short || !pod.spec().resource_claims.is_empty()))
            .then_some(DeviceDoubt::NewNodes),
    ];
    let mut all = Vec::from_iter(
        doubts.into_iter().flatten().map(|it| (Unknown::ResourceClaims(it), cp.subject(id))),
    );
    all.extend(lacking(cp, &|_, kind, _| {
        is_short && matches!(kind, Kind::ResourceSlice | Kind::ResourceClaim)
    }));
    all.extend(unknown_class(cp, id, pod));
    all
}

/// What may hide a DeviceClass that serves the pod's extended resources, if it lacks nothing else.
fn unknown_class(cp: &mut ControlPlane, id: PodId, pod: &Pod) -> Option<(Unknown, WorkloadId)> {
    let found = match cp.facts.has_old_snapshot {
        _ if !cp.cluster.release().has(Feature::DeviceClassResources) => return None,
        true => (Unknown::OldSnapshot("the DeviceClasses"), cp.subject(id)),
        false => lacking(cp, &|_, kind, _| *kind == Kind::DeviceClass).pop()?,
    };
    let mut served = pod.clone();
    let spec = &mut Arc::make_mut(&mut served.shape).spec;
    for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
        container.requests =
            container.requests.iter().filter(|(name, _)| !name.contains('/')).collect();
    }
    (served.shape != pod.shape && could_run(cp, &served)).then_some(found)
}
