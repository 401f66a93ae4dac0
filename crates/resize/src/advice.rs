//! What has been published for a VPA, in the form that pods are sized from.

use std::num::NonZeroU64;

use kubefit_model::{Size, Text};
use kubefit_size::Policy;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Advice {
    pub policy: Policy,
    /// Only those with samples, and whose mode is not `Off`.
    pub containers: Vec<ContainerAdvice>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ContainerAdvice {
    pub name: Text,
    /// By resource, within `resourcePolicy` and the cap. `None` for one to leave alone: it has
    /// no samples, is not controlled, or is a HorizontalPodAutoscaler's.
    pub ranges: [Option<Range>; 2],
    /// By resource: `maxAllowed`, or the cap where that holds.
    pub most: [Option<NonZeroU64>; 2],
    /// By resource: it needs more than any eligible node has.
    pub is_capped: [bool; 2],
    /// Its history is not thin.
    pub may_shrink: bool,
    /// Its metrics are neither stale nor missing.
    pub is_current: bool,
    pub needed_limits: Size,
    pub keeps_limits: bool,
}

/// In millicores or bytes. A request between the bounds is good enough.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Range {
    pub lower: u64,
    pub target: u64,
    pub upper: u64,
}

impl Advice {
    pub fn container(&self, name: &str) -> Option<&ContainerAdvice> {
        self.containers.iter().find(|advice| advice.name == name)
    }
}

impl Range {
    pub fn max(self, other: Self) -> Self {
        Self {
            lower: self.lower.max(other.lower),
            target: self.target.max(other.target),
            upper: self.upper.max(other.upper),
        }
    }

    pub fn map(self, change: impl Fn(u64) -> u64) -> Self {
        Self { lower: change(self.lower), target: change(self.target), upper: change(self.upper) }
    }
}
