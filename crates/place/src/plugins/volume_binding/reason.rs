//! Why a pod's PVCs keep it off a node, or off all.

use std::borrow::Cow;

use kubefit_model::{Plugin, Quantity, Text};

use crate::plugins::reason::{PluginReason, ReasonKind};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum VolumeBindingReason {
    PvcMissing(Text),
    EphemeralPvcMissing(Text),
    PvcNotOwned { claim: Text, namespace: Text, pod: Text },
    PvcLost { claim: Text, volume: Text },
    PvcDeleting(Text),
    PvcUnbound(Text),
    BoundVolumeMissing(Text),
    VolumeElsewhere(Text),
    NoVolume(Text),
    NoCapacity { claim: Text, needs: Quantity, free: Quantity },
}

impl PluginReason for VolumeBindingReason {
    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin::VolumeBinding)
    }

    fn kind(&self) -> ReasonKind {
        ReasonKind::Storage
    }

    fn message(&self) -> Cow<'static, str> {
        match self {
            Self::PvcMissing(claim) => {
                format!("persistentvolumeclaim \"{claim}\" not found").into()
            }
            Self::EphemeralPvcMissing(claim) => Cow::Owned(format!(
                "waiting for ephemeral volume controller to create the persistentvolumeclaim \
                 \"{claim}\""
            )),
            Self::PvcNotOwned { claim, namespace, pod } => Cow::Owned(format!(
                "PVC {namespace}/{claim} was not created for pod {namespace}/{pod} (pod is not \
                 owner)"
            )),
            Self::PvcLost { claim, volume } => Cow::Owned(format!(
                "persistentvolumeclaim \"{claim}\" bound to non-existent persistentvolume \
                 \"{volume}\""
            )),
            Self::PvcDeleting(claim) => {
                format!("persistentvolumeclaim \"{claim}\" is being deleted").into()
            }
            Self::PvcUnbound(_) => "pod has unbound immediate PersistentVolumeClaims".into(),
            Self::BoundVolumeMissing(_) => {
                "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)".into()
            }
            Self::VolumeElsewhere(_) => {
                "node(s) didn't match PersistentVolume's node affinity".into()
            }
            Self::NoVolume(_) => "node(s) didn't find available persistent volumes to bind".into(),
            Self::NoCapacity { .. } => "node(s) did not have enough free storage".into(),
        }
    }

    fn detail(&self) -> String {
        match self {
            Self::PvcMissing(claim) => format!("the claim {claim} does not exist"),
            Self::EphemeralPvcMissing(claim) => {
                format!("the ephemeral claim {claim} is not made yet")
            }
            Self::PvcNotOwned { claim, .. } => {
                format!("the ephemeral claim {claim} is another pod's")
            }
            Self::PvcLost { claim, volume } => {
                format!("the claim {claim} lost its volume {volume}")
            }
            Self::PvcDeleting(claim) => format!("the claim {claim} is being deleted"),
            Self::PvcUnbound(claim) => {
                format!("the claim {claim} is unbound, and does not wait for a pod to be bound")
            }
            Self::BoundVolumeMissing(volume) => format!("the volume {volume} does not exist"),
            Self::VolumeElsewhere(volume) => format!("cannot reach the volume {volume}"),
            Self::NoVolume(claim) => {
                format!("no volume for the claim {claim} exists or can be made here")
            }
            Self::NoCapacity { claim, needs, free } => {
                let (needs, free) = Quantity::show_apart(*needs, *free, "storage");
                format!("needs {needs} of storage for the claim {claim}, {free} free")
            }
        }
    }

    fn scarce(&self) -> Option<&str> {
        match self {
            Self::NoVolume(_) => Some("volumes"),
            Self::NoCapacity { .. } => Some("storage capacity"),
            _ => None,
        }
    }
}
