//! What the input does not tell about a pod, and the pod as it would be if that went well.

use std::sync::Arc;

use kubefit_model::{DEFAULT_SCHEDULER, GroupApi, Pod, PodVolume};

use crate::control_plane::ControlPlane;
use crate::controllers::only_node;
use crate::notes::Unknown;
use crate::record::PodId;

/// These differ from the default only in their scores, and their configuration is not public.
pub(super) const GKE_SCHEDULERS: [&str; 2] =
    ["gke.io/optimize-utilization-scheduler", "gke.io/default-scheduler"];

/// In the worst case of any of these, the pod gets no node.
pub fn gaps(cp: &ControlPlane, id: PodId) -> Vec<Unknown> {
    let (pod, facts, mut gaps) = (&cp.pod(id).pod, &cp.facts, Vec::new());
    let (spec, scheduler) = (pod.spec(), pod.spec().scheduler());
    if cp.pod(id).is_stored {
        let recorded = facts.unexplained.get(&(pod.namespace().clone(), pod.name.clone()));
        gaps.extend(recorded.cloned().map(Unknown::RecordedRefusal));
    }
    if !spec.scheduling_gates.is_empty() && facts.profile(pod).gates {
        gaps.push(Unknown::Gates(spec.scheduling_gates.clone()));
    }
    gaps.extend(claim_gap(cp, pod).into_iter().chain(group_gap(cp, pod)));
    let is_known = scheduler == DEFAULT_SCHEDULER
        || GKE_SCHEDULERS.contains(&scheduler)
        || facts.config.profile(scheduler).is_some();
    if pod.node.is_none() && !is_known {
        gaps.push(Unknown::Scheduler(scheduler.into()));
    }
    if let Some(node) = only_node(pod).filter(|node| cp.cluster.node(node).is_none()) {
        gaps.push(Unknown::Missing("node", node.clone()));
    }
    gaps.extend(spec.volumes.iter().filter_map(|volume| volume_gap(cp, pod, volume)));
    gaps
}

fn claim_gap(cp: &ControlPlane, pod: &Pod) -> Option<Unknown> {
    let has_claims = !pod.spec().resource_claims.is_empty();
    let (kind, name) = has_claims.then(|| cp.cluster.missing_for_claims(pod))??;
    Some(Unknown::Missing(kind, name))
}

fn group_gap(cp: &ControlPlane, pod: &Pod) -> Option<Unknown> {
    let key = pod.shape.group().filter(|_| pod.node.is_none())?;
    match cp.cluster.pod_group(&key) {
        _ if key.name.is_empty() => {
            Some(Unknown::SchedulingGroup("a group that is no PodGroup".into()))
        }
        None => Some(Unknown::Missing("PodGroup", key.name)),
        Some(group) => {
            let mut lacks = Vec::from_iter(group.unsupported.iter().map(|(what, _)| what.as_str()));
            if lacks.is_empty() && group.api == GroupApi::Volcano {
                lacks.extend(cp.facts.default_queue.as_deref());
            }
            (!lacks.is_empty()).then(|| Unknown::SchedulingGroup(lacks.join(" and ")))
        }
    }
}

fn volume_gap(
    ControlPlane { cluster, .. }: &ControlPlane,
    pod: &Pod,
    volume: &PodVolume,
) -> Option<Unknown> {
    let name = volume.claim_name(&pod.name)?;
    let Some(claim) = cluster.claim(pod.namespace(), &name) else {
        return Some(Unknown::Missing("PersistentVolumeClaim", name));
    };
    match (&claim.spec.volume, claim.class()) {
        _ if claim.lost || claim.deleting => None,
        (Some(name), _) => cluster
            .volume(name)
            .is_none()
            .then(|| Unknown::Missing("PersistentVolume", name.clone())),
        (None, "") => None,
        (None, class) => cluster
            .storage_class(class)
            .is_none()
            .then(|| Unknown::Missing("StorageClass", class.into())),
    }
}

/// The pod without what its gaps hide. If even this does not fit, the pod surely does not.
pub fn stand_in(cp: &ControlPlane, pod: &Pod) -> Pod {
    let mut stand_in = pod.clone();
    let spec = &mut Arc::make_mut(&mut stand_in.shape).spec;
    spec.scheduling_gates.clear();
    if claim_gap(cp, pod).is_some() {
        spec.resource_claims.clear();
    }
    spec.group
        .take_if(|_| pod.shape.group().is_some_and(|key| cp.cluster.pod_group(&key).is_none()));
    spec.volumes.retain(|volume| volume_gap(cp, pod, volume).is_none());
    stand_in
}
