//! Why a pod does not run, as data. `report` words it.

use std::sync::Arc;

use kubefit_model::{Quantity, Requirement, Taint, Text};
use kubefit_place::plugins::Insufficient;
use kubefit_place::{Changes, Reason, ReasonKind, Refusal};

use crate::notes::Unknown;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// With the changes after which another try is worth it, and why each pool adds no node for it.
    Unschedulable(Arc<Refusal>, Changes, Arc<[(Text, PoolReason)]>),
    /// It names this node, whose kubelet refuses it.
    NamedNode(Text, Arc<Refusal>),
    /// It names its node, and this claim waits for a scheduler.
    ClaimBypassed(Text),
    /// With what kube-scheduler would say meanwhile.
    Unknown(Unknown, Option<Arc<Refusal>>),
    /// In the API server's words.
    Invalid(String),
    Quota(Denial),
    /// It uses what this feature gate guards, which is off.
    GateOff(&'static str),
    /// The level that its namespace enforces, and the check that it fails.
    PodSecurity(Text, &'static str),
    /// The key on which its node selector contradicts its namespace's.
    NodeSelectorConflict(Text),
    /// The critical class for which its namespace has no quota.
    CriticalClass(Text),
    NameTaken(Text),
    /// Its StatefulSet waits for this pod to be ready.
    WaitsFor(Text),
    /// It is not ready, and its controller waits for it.
    Unready,
    /// This pod, which it waits for or is, never ends, as that node is unreachable.
    NeverEnds(Text, Text),
    Unreachable(Text),
    OtherSystem(Text),
    /// The claim, and the node on which another pod holds it.
    Attached(Text, Text),
    TiedToNode(Text),
    NoController,
    JobFails,
    Pdbs(Vec<Text>, Blocked),
}

/// Why a node autoscaler adds no node to a pool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PoolReason {
    Idle,
    /// The input has pods of its autoscaler, and none runs.
    AutoscalerDown,
    /// The pod selects nodes by name, which Karpenter does not serve.
    NodeName,
    Expendable,
    NoTypes,
    Taint(Taint),
    /// Of the pod.
    Requirement(Requirement),
    Volume(Option<Requirement>),
    /// The zone, or the like, that has failed.
    Down(Text),
    /// A resource, and the most of it that any type has beside the daemons.
    TooLarge(Option<(Text, Quantity)>),
    Port(u16),
    Topology(Text),
    MinValues(Text, usize),
    Limit(Text, Quantity),
}

impl PoolReason {
    pub(crate) fn may_depend_on_types(&self) -> bool {
        matches!(
            self,
            Self::NoTypes
                | Self::Requirement(_)
                | Self::Volume(_)
                | Self::Down(_)
                | Self::TooLarge(_)
        )
    }
}

/// Why PodDisruptionBudgets refuse an eviction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocked {
    NoneAllowed,
    EarlierPodsDown,
    NoScale,
    Several,
}

/// A ResourceQuota's refusal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denial {
    pub quota: Text,
    pub is_of_claim: bool,
    /// The resources that it wants stated, each with the containers that do not.
    pub unstated: Vec<(Text, Vec<Text>)>,
    pub exceeded: Vec<Excess>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excess {
    pub resource: Text,
    pub requested: Quantity,
    pub used: Quantity,
    pub hard: Quantity,
}

impl Cause {
    /// Whether it would be the same in any order of the pods.
    pub(crate) fn is_fixed(&self) -> bool {
        let is_hopeless = |(reason, _): &(Reason, usize)| match reason {
            Reason::Insufficient(Insufficient { needs, allocatable, .. }) => needs > allocatable,
            other => other.kind() == ReasonKind::Node,
        };
        match self {
            Self::Unschedulable(.., pools)
                if pools
                    .iter()
                    .any(|it| matches!(it.1, PoolReason::Limit(..) | PoolReason::Topology(_))) =>
            {
                false
            }
            Self::Unschedulable(refusal, ..) | Self::NamedNode(_, refusal) => {
                refusal.blocker.as_ref().is_none_or(|reason| reason.kind() == ReasonKind::Node)
                    && refusal.reasons.iter().all(is_hopeless)
            }
            Self::Invalid(_)
            | Self::GateOff(_)
            | Self::PodSecurity(..)
            | Self::NodeSelectorConflict(_)
            | Self::CriticalClass(_) => true,
            Self::NoController | Self::TiedToNode(_) | Self::NameTaken(_) => true,
            Self::Pdbs(_, blocked) => *blocked != Blocked::EarlierPodsDown,
            _ => false,
        }
    }

    /// Where the scheduler's plugins refused the pod: the reasons, with their numbers.
    pub fn refusal(&self) -> Option<&Arc<Refusal>> {
        match self {
            Self::Unschedulable(refusal, ..) | Self::NamedNode(_, refusal) => Some(refusal),
            _ => None,
        }
    }
}
