//! Why a pod that needs another size does not get it yet.

use std::fmt;

use kubefit_model::{Resources, Text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Wait {
    PodLevelResources,
    QosClass,
    Bounded,
    Forbidden(String),
    Quota(Text, Text),
    Static,
    NewDefaults,
    NodeLacks(Text, Resources),
    Neighbours,
    Kubelet,
    Deferred,
    Infeasible,
    Stuck,
    OldPodLimit,
    OnlyShrinks,
    Refused(String),
    /// It would lose the CPUs that it has to itself.
    PinnedCpus(Text, u64),
    /// An earlier write was not made, and is not repeated yet.
    Retry,
    DryRun,
    NoController,
    NoWebhook,
    Requirements,
    SameSize,
    Capped,
    FutileEviction,
    FewReplicas(u32),
    Pdb(Text),
    Turn,
    NoNode(String),
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PodLevelResources => "it has pod-level resources",
            Self::QosClass => "its QoS class would change",
            Self::Bounded => "its limits, maxAllowed or a LimitRange allow no more",
            Self::Forbidden(why) => return write!(f, "the new size would be refused: {why}"),
            Self::Quota(name, resource) => {
                return write!(f, "ResourceQuota {name:?} does not allow that much {resource}");
            }
            Self::Static => "it is a static pod",
            Self::NewDefaults => "a resize would also give it the defaults of a LimitRange",
            Self::NodeLacks(node, lacks) => {
                let lacks = lacks.iter().map(|(name, it)| format!("{} {name}", it.show(name)));
                return write!(f, "node {node:?} lacks {}", Vec::from_iter(lacks).join(" and "));
            }
            Self::Neighbours => "its neighbours are shrinking to make room",
            Self::Kubelet => "the kubelet has not finished its last resize",
            Self::Deferred => "the kubelet has deferred its resize",
            Self::Infeasible => "the kubelet finds its resize infeasible",
            Self::Stuck => "its resize has been in progress for an hour",
            Self::OldPodLimit => {
                "it was resized while it was down, which left the pod's own memory limit as it was"
            }
            Self::OnlyShrinks => "no running pod is evicted just to shrink it",
            Self::PinnedCpus(node, lacks) => {
                return write!(f, "node {node:?} lacks {lacks} CPUs to pin near its own");
            }
            Self::Refused(why) => return write!(f, "the API server refused: {why}"),
            Self::Retry => "the last write will be tried again",
            Self::DryRun => "this is a dry run",
            Self::NoController => "no controller would replace it",
            Self::NoWebhook => "the webhook would not size its replacement",
            Self::Requirements => "its evictionRequirements do not hold",
            Self::SameSize => "its replacement would get no better size",
            Self::Capped => "no eligible node could give its replacement what it has now",
            Self::FutileEviction => "the last replacement came with the old size",
            Self::FewReplicas(least) => {
                return write!(f, "it has fewer replicas than minReplicas ({least})");
            }
            Self::Pdb(name) => return write!(f, "PodDisruptionBudget {name:?} protects it"),
            Self::Turn => "other pods are being replaced, or are not ready",
            Self::NoNode(why) => return write!(f, "no node would take its replacement: {why}"),
        })
    }
}
