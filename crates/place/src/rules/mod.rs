//! kube-scheduler's plugins, one to a file.
//!
//! Each has a `prepare` that reads the pod and adds to the [`Setup`] the filters and scores that
//! have something to say about it. A pod without host ports, say, gets no port filter.

mod allocation;
mod balanced_allocation;
mod image_locality;
mod inter_pod_affinity;
mod node_affinity;
mod node_name;
mod node_ports;
mod node_resources_fit;
mod node_unschedulable;
mod node_volume_limits;
pub(crate) mod numa_alignment;
mod pod_topology_spread;
mod taint_toleration;
mod volume_binding;
mod volume_restrictions;
mod volume_zone;

use kubefit_model::{Plugin, Pod, Profile};

use crate::search::Setup;
use crate::state::State;
use crate::{Changes, Reason};

pub(crate) fn prepare(plugin: Plugin, setup: &mut Setup<'_>) {
    match plugin {
        Plugin::NodeUnschedulable => node_unschedulable::prepare(setup),
        Plugin::NodeName => node_name::prepare(setup),
        Plugin::TaintToleration => taint_toleration::prepare(setup),
        Plugin::NodeAffinity => node_affinity::prepare(setup),
        Plugin::NodePorts => node_ports::prepare(setup),
        Plugin::NodeResourcesFit => node_resources_fit::prepare(setup),
        Plugin::VolumeRestrictions => volume_restrictions::prepare(setup),
        Plugin::NodeVolumeLimits => node_volume_limits::prepare(setup),
        Plugin::VolumeBinding => volume_binding::prepare(setup),
        Plugin::VolumeZone => volume_zone::prepare(setup),
        Plugin::PodTopologySpread => pod_topology_spread::prepare(setup),
        Plugin::InterPodAffinity => inter_pod_affinity::prepare(setup),
        Plugin::NodeResourcesBalancedAllocation => balanced_allocation::prepare(setup),
        Plugin::ImageLocality => image_locality::prepare(setup),
    }
}

/// What stops a pod before any plugin sees it, and what could lift that.
pub(crate) fn outside_plugins(
    state: &State,
    pod: &Pod,
    profile: &Profile,
) -> Vec<(Reason, Changes)> {
    let (spec, mut blockers) = (pod.spec(), Vec::new());
    if profile.gates && !spec.scheduling_gates.is_empty() {
        blockers.push((Reason::Gated(spec.scheduling_gates.clone()), Changes::empty()));
    }
    if !spec.resource_claims.is_empty() {
        blockers.push((Reason::ResourceClaims(spec.resource_claims.clone()), Changes::empty()));
    }
    if state.nodes.count() == 0 {
        blockers.push((Reason::NoNodes, Changes::NODE_ADDED));
    }
    blockers
}

/// Rescales scores so that the highest is 100.
fn scale_to_highest(scores: &mut [i64]) {
    let highest = scores.iter().copied().max().unwrap_or(0).max(1);
    scores.iter_mut().for_each(|score| *score = 100 * *score / highest);
}
