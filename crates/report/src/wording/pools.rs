//! Why node autoscalers add no node for a pod.

use kubefit_model::{NODES, Text};
use kubefit_plan::PoolReason;

use super::worded::{Worded, first_few};

/// Empty where there are no pools.
pub(super) fn refusals(pools: &[(Text, PoolReason)]) -> Option<String> {
    let each = pools.iter().map(|(pool, reason)| format!("{pool} ({})", reason.message()));
    (!pools.is_empty())
        .then(|| format!("No pool adds a node for it: {}.", first_few(each, pools.len())))
}

/// A clause about the pool.
impl Worded for PoolReason {
    fn message(&self) -> String {
        match self {
            Self::Idle => "it is not ready, or does not grow".into(),
            Self::AutoscalerDown => "no pod of its autoscaler runs".into(),
            Self::NodeName => "Karpenter adds no node for a pod that selects nodes by name".into(),
            Self::Expendable => "it grows for no priority below -10".into(),
            Self::NoTypes => "no type meets its requirements".into(),
            Self::Taint(taint) => format!("its taint {taint} is not tolerated"),
            Self::Requirement(unmet) => format!("it offers no node with {unmet}"),
            Self::Volume(Some(unmet)) => {
                format!("it offers no node with {unmet}, which a volume needs")
            }
            Self::Volume(None) => "no volume for the pod is within reach of a new node".into(),
            Self::Down(domain) => format!("{domain} is down"),
            Self::TooLarge(Some((resource, room))) => format!(
                "its types have at most {} {resource} beside their daemons",
                room.show(resource)
            ),
            Self::TooLarge(None) => "no one of its types has all that the pod requests".into(),
            Self::Port(port) => format!("a daemon holds the host port {port}"),
            Self::Topology(key) => {
                format!("it offers no {key} that the pod's spread or affinity allows")
            }
            Self::MinValues(key, least) => {
                format!("minValues asks for {least} values of {key}, and fewer suit the pod")
            }
            Self::Limit(resource, most) if resource == NODES => format!(
                "it is at its limit of {}",
                crate::text::words::count(most.units() as usize, "node")
            ),
            Self::Limit(resource, most) => {
                format!("it would exceed its limit of {} {resource}", most.show(resource))
            }
        }
    }
}
