//! Why a pod may not go to a node: in kube-scheduler's words, and with the numbers.

use std::fmt;
use std::mem::{Discriminant, discriminant};

use kubefit_model::{HostPort, PODS, Plugin, Quantity, Requirement, Taint, Text};

use crate::Misalignment;

/// It displays as kube-scheduler words it; [`Reason::detail`] says more.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    NoNodes,
    Gated(Vec<Text>),
    ResourceClaims(Vec<Text>),
    Cordoned,
    OtherNodeNamed(Text),
    Taint(Taint),
    /// `unmet` is absent where the pod gives several alternatives.
    NodeAffinity {
        unmet: Option<Requirement>,
        in_node_selector: bool,
    },
    NotANamedNode,
    AffinityConflict,
    EnforcedAffinity,
    PortInUse(HostPort),
    Insufficient {
        resource: Text,
        needs: Quantity,
        free: Quantity,
        allocatable: Quantity,
    },
    DiskInUse(Text),
    ClaimInUse(Text),
    AttachLimit {
        driver: Text,
        limit: u32,
        attached: u32,
        needs: u32,
    },
    ClaimMissing(Text),
    EphemeralClaimMissing(Text),
    ClaimNotOwned {
        claim: Text,
        namespace: Text,
        pod: Text,
    },
    ClaimLost {
        claim: Text,
        volume: Text,
    },
    ClaimDeleting(Text),
    ClaimUnbound(Text),
    VolumeMissing(Text),
    /// The same fault as [`Reason::VolumeMissing`], found node by node and worded otherwise.
    BoundVolumeMissing(Text),
    VolumeElsewhere(Text),
    NoVolume(Text),
    NoCapacity {
        claim: Text,
        needs: Quantity,
        free: Quantity,
    },
    VolumeZone {
        volume: Text,
        key: Text,
    },
    SpreadLabelMissing(Text),
    Skew {
        key: Text,
        skew: i32,
        max_skew: i32,
    },
    /// This and the next two hold the topology key.
    PodAffinity(Text),
    PodAntiAffinity(Text),
    Repelled(Text),
    Misaligned(Box<Misalignment>),
}

impl Reason {
    /// `None` for what stops a pod before the plugins see it, and for what only a kubelet checks.
    pub fn plugin(&self) -> Option<Plugin> {
        use Reason::*;
        Some(match self {
            NoNodes | Gated(_) | ResourceClaims(_) | Misaligned(_) => return None,
            Cordoned => Plugin::NodeUnschedulable,
            OtherNodeNamed(_) => Plugin::NodeName,
            Taint(_) => Plugin::TaintToleration,
            NodeAffinity { .. } | NotANamedNode | AffinityConflict | EnforcedAffinity => {
                Plugin::NodeAffinity
            }
            PortInUse(_) => Plugin::NodePorts,
            Insufficient { .. } => Plugin::NodeResourcesFit,
            DiskInUse(_) | ClaimInUse(_) => Plugin::VolumeRestrictions,
            AttachLimit { .. } => Plugin::NodeVolumeLimits,
            ClaimMissing(_)
            | EphemeralClaimMissing(_)
            | ClaimNotOwned { .. }
            | ClaimLost { .. } => Plugin::VolumeBinding,
            ClaimDeleting(_) | ClaimUnbound(_) | BoundVolumeMissing(_) => Plugin::VolumeBinding,
            VolumeElsewhere(_) | NoVolume(_) | NoCapacity { .. } => Plugin::VolumeBinding,
            VolumeMissing(_) | VolumeZone { .. } => Plugin::VolumeZone,
            SpreadLabelMissing(_) | Skew { .. } => Plugin::PodTopologySpread,
            PodAffinity(_) | PodAntiAffinity(_) | Repelled(_) => Plugin::InterPodAffinity,
        })
    }

    /// Whether evicting pods from the node could remove it.
    pub(crate) fn may_yield_to_preemption(&self) -> bool {
        use Reason::*;
        match self {
            Insufficient { resource, needs, allocatable, .. } => {
                resource == PODS || needs <= allocatable
            }
            PortInUse(_) | DiskInUse(_) | ClaimInUse(_) | AttachLimit { .. } => true,
            Skew { .. } | PodAntiAffinity(_) | Repelled(_) => true,
            Misaligned(it) => !it.is_hopeless,
            _ => false,
        }
    }

    /// Equal for two of a node's reasons if and only if they are counted together.
    pub(crate) fn wording(&self) -> (Discriminant<Self>, Option<Text>) {
        match self {
            Self::Insufficient { resource, .. } => (discriminant(self), Some(resource.clone())),
            _ => (discriminant(self), None),
        }
    }

    /// The particulars that kube-scheduler leaves out.
    pub fn detail(&self) -> String {
        use Reason::*;
        match self {
            NoNodes => "the cluster has no nodes".into(),
            Gated(gates) => format!("held by the scheduling gate {}", gates.join(", ")),
            ResourceClaims(claims) => {
                format!("needs the resource claim {}, which is not modelled", claims.join(", "))
            }
            Cordoned => "cordoned".into(),
            OtherNodeNamed(node) => format!("nodeName is {node}"),
            Taint(taint) => format!("taint {taint} is not tolerated"),
            NodeAffinity { unmet: Some(unmet), in_node_selector: true } => {
                format!("nodeSelector needs {unmet}")
            }
            NodeAffinity { unmet: Some(unmet), .. } => format!("node affinity needs {unmet}"),
            NodeAffinity { unmet: None, .. } => "matches no term of the node affinity".into(),
            NotANamedNode => "node affinity names other nodes".into(),
            AffinityConflict => "node affinity asks for two node names at once".into(),
            EnforcedAffinity => "outside the scheduler profile's addedAffinity".into(),
            PortInUse(port) => {
                let protocol = format!("{:?}", port.protocol).to_uppercase();
                format!("host port {}/{protocol} is taken", port.port)
            }
            Insufficient { resource, allocatable, .. } if resource == PODS => {
                format!("at its limit of {} pods", allocatable.units())
            }
            Insufficient { resource, needs, free, allocatable } => {
                let (needs, free) =
                    Quantity::show_apart(*needs, (*free).max(Quantity::ZERO), resource);
                if *allocatable == Quantity::ZERO {
                    return format!("needs {needs} {resource}, has none");
                }
                format!("needs {needs} {resource}, {free} free")
            }
            DiskInUse(disk) => format!("another pod here uses the disk {disk}"),
            ClaimInUse(claim) => format!("another pod uses the ReadWriteOncePod claim {claim}"),
            AttachLimit { driver, limit, attached, needs } => {
                format!("needs {needs} more {driver} volume(s), {attached} of {limit} attached")
            }
            ClaimMissing(claim) => format!("the claim {claim} does not exist"),
            EphemeralClaimMissing(claim) => format!("the ephemeral claim {claim} is not made yet"),
            ClaimNotOwned { claim, .. } => format!("the ephemeral claim {claim} is another pod's"),
            ClaimLost { claim, volume } => format!("the claim {claim} lost its volume {volume}"),
            ClaimDeleting(claim) => format!("the claim {claim} is being deleted"),
            ClaimUnbound(claim) => {
                format!("the claim {claim} is unbound, and does not wait for a pod to be bound")
            }
            VolumeMissing(volume) | BoundVolumeMissing(volume) => {
                format!("the volume {volume} does not exist")
            }
            VolumeElsewhere(volume) => format!("cannot reach the volume {volume}"),
            NoVolume(claim) => {
                format!("no volume for the claim {claim} exists or can be made here")
            }
            NoCapacity { claim, needs, free } => {
                let (needs, free) = Quantity::show_apart(*needs, *free, "storage");
                format!("needs {needs} of storage for the claim {claim}, {free} free")
            }
            VolumeZone { volume, key } => format!("the volume {volume} is in another {key}"),
            SpreadLabelMissing(key) => format!("lacks the label {key}, which the pod spreads over"),
            Skew { key, skew, max_skew } => {
                format!("skew over {key} would be {skew}, at most {max_skew} is allowed")
            }
            PodAffinity(key) => format!("no pod that it must join is in this {key}"),
            PodAntiAffinity(key) => format!("a pod that it must avoid is in this {key}"),
            Repelled(key) => format!("a pod in this {key} has anti-affinity to it"),
            Misaligned(it) => it.to_string(),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Reason::*;
        let words = match self {
            NoNodes => "no nodes available to schedule pods",
            Gated(gates) => &format!("waiting for scheduling gates: [{}]", gates.join(" ")),
            ResourceClaims(_) => "pod has resource claims, which kubefit does not allocate",
            Cordoned => "node(s) were unschedulable",
            OtherNodeNamed(_) => "node(s) didn't match the requested node name",
            Taint(_) => "node(s) had untolerated taint(s)",
            NodeAffinity { .. } => "node(s) didn't match Pod's node affinity/selector",
            NotANamedNode => "node(s) didn't satisfy plugin(s) [NodeAffinity]",
            AffinityConflict => "pod affinity terms conflict",
            EnforcedAffinity => "node(s) didn't match scheduler-enforced node affinity",
            PortInUse(_) => "node(s) didn't have free ports for the requested pod ports",
            Insufficient { resource, .. } if resource == PODS => "Too many pods",
            Insufficient { resource, .. } => &format!("Insufficient {resource}"),
            DiskInUse(_) => "node(s) had no available disk",
            ClaimInUse(_) => {
                "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access \
                 mode already in-use by another pod"
            }
            AttachLimit { .. } => "node(s) exceed max volume count",
            ClaimMissing(claim) => &format!("persistentvolumeclaim \"{claim}\" not found"),
            EphemeralClaimMissing(claim) => &format!(
                "waiting for ephemeral volume controller to create the persistentvolumeclaim \
                 \"{claim}\""
            ),
            ClaimNotOwned { claim, namespace, pod } => &format!(
                "PVC {namespace}/{claim} was not created for pod {namespace}/{pod} (pod is not \
                 owner)"
            ),
            ClaimLost { claim, volume } => &format!(
                "persistentvolumeclaim \"{claim}\" bound to non-existent persistentvolume \
                 \"{volume}\""
            ),
            ClaimDeleting(claim) => &format!("persistentvolumeclaim \"{claim}\" is being deleted"),
            ClaimUnbound(_) => "pod has unbound immediate PersistentVolumeClaims",
            VolumeMissing(volume) => &format!("persistentvolume \"{volume}\" not found"),
            BoundVolumeMissing(_) => {
                "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
            }
            VolumeElsewhere(_) => "node(s) didn't match PersistentVolume's node affinity",
            NoVolume(_) => "node(s) didn't find available persistent volumes to bind",
            NoCapacity { .. } => "node(s) did not have enough free storage",
            VolumeZone { .. } => "node(s) had no available volume zone",
            SpreadLabelMissing(_) => {
                "node(s) didn't match pod topology spread constraints (missing required label)"
            }
            Skew { .. } => "node(s) didn't match pod topology spread constraints",
            PodAffinity(_) => "node(s) didn't match pod affinity rules",
            PodAntiAffinity(_) => "node(s) didn't match pod anti-affinity rules",
            Repelled(_) => "node(s) didn't satisfy existing pods anti-affinity rules",
            Misaligned(it) => &format!("node(s) could not align the pod (nearest: {it})"),
        };
        f.write_str(words)
    }
}

/// What a reason depends on, and so what could overcome it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReasonKind {
    /// The node or the pod as they are, whatever else runs.
    Node,
    Room,
    /// Some other pod, on the node or in its domain.
    Neighbour,
    /// The want of other pods, which may yet come.
    Company,
    Storage,
}

impl Reason {
    pub fn kind(&self) -> ReasonKind {
        match self {
            Self::NoNodes
            | Self::Gated(_)
            | Self::ResourceClaims(_)
            | Self::Cordoned
            | Self::OtherNodeNamed(_)
            | Self::Taint(_)
            | Self::NodeAffinity { .. }
            | Self::NotANamedNode
            | Self::AffinityConflict
            | Self::EnforcedAffinity
            | Self::SpreadLabelMissing(_) => ReasonKind::Node,
            Self::Insufficient { .. } | Self::Misaligned(_) => ReasonKind::Room,
            Self::PortInUse(_)
            | Self::DiskInUse(_)
            | Self::ClaimInUse(_)
            | Self::AttachLimit { .. }
            | Self::PodAntiAffinity(_)
            | Self::Repelled(_) => ReasonKind::Neighbour,
            Self::Skew { .. } | Self::PodAffinity(_) => ReasonKind::Company,
            Self::ClaimMissing(_)
            | Self::EphemeralClaimMissing(_)
            | Self::ClaimNotOwned { .. }
            | Self::ClaimLost { .. }
            | Self::ClaimDeleting(_)
            | Self::ClaimUnbound(_)
            | Self::VolumeMissing(_)
            | Self::BoundVolumeMissing(_)
            | Self::VolumeElsewhere(_)
            | Self::NoVolume(_)
            | Self::NoCapacity { .. }
            | Self::VolumeZone { .. } => ReasonKind::Storage,
        }
    }
}
