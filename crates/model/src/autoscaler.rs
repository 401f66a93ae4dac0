//! VerticalPodAutoscalers: what their owners ask for.

mod status;

pub use self::status::*;
use crate::{CPU, MEMORY, OwnAnnotations, Owner, Quantity, Resources, Text};

pub const DEFAULT_RECOMMENDER: &str = "default";
/// Names the sizing policy of one VerticalPodAutoscaler, after our prefix.
pub const POLICY_ANNOTATION: &str = "policy";

/// A VerticalPodAutoscaler.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Autoscaler {
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
    pub version: u64,
    pub generation: i64,
    /// `creationTimestamp` in Unix seconds, or zero.
    pub created: i64,
    pub target: Target,
    /// Read them with [`Autoscaler::is_served_by`].
    pub recommenders: Vec<Text>,
    pub annotations: OwnAnnotations,
    pub update: UpdatePolicy,
    /// Read them with [`Autoscaler::container_policy`].
    pub containers: Vec<ContainerPolicy>,
    /// The fields that it sets and kubefit does not act on, in order.
    pub ignored: Vec<Text>,
    /// Why a policy could not be read. The mode is then [`UpdateMode::Off`].
    pub fault: Option<String>,
    pub status: AutoscalerStatus,
}

/// The workload that an autoscaler points at. All is empty where there is none.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    pub api_version: Text,
    pub kind: Text,
    pub name: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UpdatePolicy {
    pub mode: UpdateMode,
    pub min_replicas: Option<u32>,
    pub evict_after_oom_seconds: Option<u32>,
    /// All must hold for an eviction.
    pub eviction_requirements: Vec<EvictionRequirement>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UpdateMode {
    Off,
    Initial,
    #[default]
    Recreate,
    InPlaceOrRecreate,
    InPlace,
}

/// Holds if the target of any of the resources has moved that way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EvictionRequirement {
    pub resources: Vec<Text>,
    pub change: TargetChange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetChange {
    HigherThanRequests,
    LowerThanRequests,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ContainerPolicy {
    /// `*` stands for every container without a policy of its own.
    pub name: Text,
    /// `mode: Off`.
    pub off: bool,
    pub min_allowed: Resources,
    pub max_allowed: Resources,
    /// Read it with [`ContainerPolicy::controls`].
    pub controlled: Option<Vec<Text>>,
    /// `controlledValues: RequestsOnly`.
    pub requests_only: bool,
    /// `oomBumpUpRatio`: 1.2 is 1200 thousandths.
    pub oom_bump_ratio: Option<Quantity>,
    /// `oomMinBumpUp`.
    pub oom_min_bump: Option<Quantity>,
}

impl Autoscaler {
    /// The value of [`POLICY_ANNOTATION`], as written.
    pub fn policy(&self) -> Option<&Text> {
        self.annotations.get(POLICY_ANNOTATION).filter(|name| !name.is_empty())
    }

    pub fn is_served_by(&self, recommender: &str) -> bool {
        match self.recommenders.as_slice() {
            [] => recommender == DEFAULT_RECOMMENDER,
            named => named.iter().any(|name| name == recommender),
        }
    }

    /// A container's own policy replaces that of `*` whole.
    pub fn container_policy(&self, container: &str) -> Option<&ContainerPolicy> {
        let named = |name: &str| self.containers.iter().find(|policy| policy.name == name);
        named(container).or_else(|| named("*"))
    }

    pub fn controls(&self, container: &str, resource: &str) -> bool {
        self.container_policy(container).unwrap_or(&ContainerPolicy::default()).controls(resource)
    }
}

impl Target {
    /// As the objects that it controls name it.
    pub fn as_owner(&self) -> Owner {
        let group = self.api_version.split_once('/').map_or("", |(group, _)| group);
        Owner { group: group.into(), kind: self.kind.clone(), name: self.name.clone() }
    }
}

impl UpdateMode {
    pub(crate) const NAMES: &[(&str, Self)] = &[
        ("Off", Self::Off),
        ("Initial", Self::Initial),
        ("Recreate", Self::Recreate),
        ("InPlaceOrRecreate", Self::InPlaceOrRecreate),
        ("InPlace", Self::InPlace),
        ("Auto", Self::Recreate),
    ];

    pub fn resizes_in_place(self) -> bool {
        matches!(self, Self::InPlaceOrRecreate | Self::InPlace)
    }

    pub fn evicts(self) -> bool {
        matches!(self, Self::Recreate | Self::InPlaceOrRecreate)
    }
}

impl TargetChange {
    pub(crate) const NAMES: &[(&str, Self)] = &[
        ("TargetHigherThanRequests", Self::HigherThanRequests),
        ("TargetLowerThanRequests", Self::LowerThanRequests),
    ];
}

impl ContainerPolicy {
    /// Each with its value of `off`.
    pub(crate) const MODES: &[(&str, bool)] = &[("Auto", false), ("Off", true)];
    /// Each with its value of `requests_only`.
    pub(crate) const CONTROLLED_VALUES: &[(&str, bool)] =
        &[("RequestsAndLimits", false), ("RequestsOnly", true)];

    pub fn controls(&self, resource: &str) -> bool {
        let is_listed = |names: &Vec<Text>| names.iter().any(|name| name == resource);
        !self.off
            && matches!(resource, CPU | MEMORY)
            && self.controlled.as_ref().is_none_or(is_listed)
    }
}
