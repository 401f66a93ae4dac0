//! kube-scheduler's plugins, each in one file with its reasons and their wording.
//!
//! Each has a `prepare` that reads the pod and adds to the `Setup` the filters and scores that
//! have something to say about it. A pod without host ports, say, gets no port filter.

mod allocation;
mod balanced_allocation;
mod curve;
pub(crate) mod dynamic_resources;
pub(crate) mod fragmentation;
mod image_locality;
mod inter_pod_affinity;
pub(crate) mod kept_for_gang;
mod node_affinity;
mod node_declared_features;
mod node_name;
mod node_ports;
mod node_resources_fit;
mod node_unschedulable;
mod node_volume_limits;
pub(crate) mod numa_alignment;
mod pod_topology_spread;
mod reason;
mod taint_toleration;
mod unqueued;
mod volume_binding;
mod volume_restrictions;
mod volume_zone;

use kubefit_model::Plugin;

pub use self::dynamic_resources::{DeviceReason, RequestMapping};
pub use self::fragmentation::Accelerators;
pub use self::inter_pod_affinity::InterPodReason;
pub use self::kept_for_gang::KeptForGang;
pub use self::node_affinity::NodeAffinityReason;
pub use self::node_declared_features::FeatureMissing;
pub use self::node_name::OtherNodeNamed;
pub use self::node_resources_fit::Insufficient;
pub(crate) use self::node_unschedulable::Cordoned;
pub use self::node_volume_limits::{AttachLimit, DriverMissing};
pub use self::pod_topology_spread::SpreadReason;
pub(crate) use self::reason::PluginReason;
pub use self::reason::ReasonKind;
pub(crate) use self::taint_toleration::without_unknown_tolerations;
pub use self::unqueued::UnqueuedReason;
pub(crate) use self::unqueued::outside_plugins;
pub use self::volume_binding::VolumeBindingReason;
pub use self::volume_restrictions::VolumeInUse;
pub use self::volume_zone::VolumeZoneReason;
use crate::search::Setup;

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
        Plugin::DynamicResources => dynamic_resources::prepare(setup),
        Plugin::Fragmentation => fragmentation::prepare(setup),
        Plugin::ImageLocality => image_locality::prepare(setup),
        Plugin::NodeDeclaredFeatures => node_declared_features::prepare(setup),
    }
}

/// Rescales scores so that the highest is 100.
fn scale_to_highest(scores: &mut [i64]) {
    let highest = scores.iter().copied().max().unwrap_or(0).max(1);
    scores.iter_mut().for_each(|score| *score = 100 * *score / highest);
}
