//! Objects that change a pod on its way in, or decide which pods belong together.

use crate::{Labels, Resources, Text, Toleration};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Namespace {
    pub name: Text,
    pub version: u64,
    /// Always includes [`crate::NAMESPACE_NAME_LABEL`].
    pub labels: Labels,
    /// Only its node selectors, and those that steer Linkerd's injection.
    pub annotations: Labels,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Service {
    pub namespace: Text,
    pub name: Text,
    pub version: u64,
    pub selector: Labels,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LimitRange {
    pub namespace: Text,
    pub name: Text,
    pub version: u64,
    pub limits: Vec<LimitRule>,
}

/// With its own defaults filled in: `max` stands for a missing default limit, and so on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LimitRule {
    pub scope: LimitScope,
    pub min: Resources,
    pub max: Resources,
    pub default_limits: Resources,
    pub default_requests: Resources,
    pub max_limit_to_request: Resources,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LimitScope {
    #[default]
    Container,
    Pod,
    Pvc,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RuntimeClass {
    pub name: Text,
    pub version: u64,
    pub overhead: Resources,
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PriorityClass {
    pub name: Text,
    pub version: u64,
    pub value: i32,
    pub is_default: bool,
    pub never_preempts: bool,
}
