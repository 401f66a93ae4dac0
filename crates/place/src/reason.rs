//! Why a pod may not go to a node. Each plugin's file defines and words its own reasons.

use std::fmt;
use std::mem::{Discriminant, discriminant};

use kubefit_model::{HostPort, Plugin, Taint, Text};

use crate::Misalignment;
use crate::plugins::{
    AttachLimit, Cordoned, DeviceReason, DriverMissing, FeatureMissing, Insufficient,
    InterPodReason, KeptForGang, NodeAffinityReason, OtherNodeNamed, PluginReason, ReasonKind,
    SpreadReason, UnqueuedReason, VolumeBindingReason, VolumeInUse, VolumeZoneReason,
};

/// It displays as kube-scheduler words it; [`Reason::detail`] says more.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    Unqueued(UnqueuedReason),
    Cordoned,
    OtherNodeNamed(OtherNodeNamed),
    Taint(Taint),
    NodeAffinity(NodeAffinityReason),
    PortInUse(HostPort),
    Insufficient(Insufficient),
    VolumeRestrictions(VolumeInUse),
    DriverMissing(DriverMissing),
    AttachLimit(AttachLimit),
    VolumeBinding(VolumeBindingReason),
    VolumeZone(VolumeZoneReason),
    Spread(SpreadReason),
    InterPodAffinity(InterPodReason),
    FeatureMissing(FeatureMissing),
    Misaligned(Box<Misalignment>),
    Devices(Box<DeviceReason>),
    KeptForGang(KeptForGang),
}

impl Reason {
    fn own(&self) -> &dyn PluginReason {
        match self {
            Self::Cordoned => &Cordoned,
            Self::Unqueued(reason) => reason,
            Self::OtherNodeNamed(reason) => reason,
            Self::Taint(reason) => reason,
            Self::NodeAffinity(reason) => reason,
            Self::PortInUse(reason) => reason,
            Self::Insufficient(reason) => reason,
            Self::VolumeRestrictions(reason) => reason,
            Self::AttachLimit(reason) => reason,
            Self::DriverMissing(reason) => reason,
            Self::FeatureMissing(reason) => reason,
            Self::VolumeBinding(reason) => reason,
            Self::VolumeZone(reason) => reason,
            Self::Spread(reason) => reason,
            Self::InterPodAffinity(reason) => reason,
            Self::Misaligned(reason) => &**reason,
            Self::Devices(reason) => &**reason,
            Self::KeptForGang(reason) => reason,
        }
    }

    pub fn plugin(&self) -> Option<Plugin> {
        self.own().plugin()
    }

    pub fn kind(&self) -> ReasonKind {
        self.own().kind()
    }

    pub fn detail(&self) -> String {
        self.own().detail()
    }

    pub fn scarce(&self) -> Option<&str> {
        self.own().scarce()
    }

    pub(crate) fn may_yield_to_preemption(&self) -> bool {
        self.own().may_yield_to_preemption()
    }

    /// Equal for two reasons if and only if their nodes are counted together.
    pub fn group(&self) -> (Discriminant<Self>, Text) {
        (discriminant(self), self.own().group())
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.own().message())
    }
}
