//! What has been published for a VPA, in the form that pods are sized from.

use std::num::NonZeroU64;

use kubefit_model::{CPU, MEMORY, Quantity, Resources, Size, Text};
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
    /// By [`Resource`], within `resourcePolicy` and the cap. `None` for one to leave alone: it has
    /// no samples, is not controlled, or is a HorizontalPodAutoscaler's.
    pub ranges: [Option<Range>; 2],
    /// By [`Resource`]: `maxAllowed`, or the cap where that holds.
    pub most: [Option<NonZeroU64>; 2],
    /// By [`Resource`]: it needs more than any eligible node has.
    pub is_capped: [bool; 2],
    /// There is a day of history.
    pub may_shrink: bool,
    /// Its metrics are neither stale nor missing.
    pub is_current: bool,
    /// The week's peak plus a margin, in bytes.
    pub least_memory_limit: u64,
}

/// In millicores or bytes. A request between the bounds is good enough.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Range {
    pub lower: u64,
    pub target: u64,
    pub upper: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resource {
    Cpu,
    Memory,
}

impl Advice {
    pub fn container(&self, name: &str) -> Option<&ContainerAdvice> {
        self.containers.iter().find(|it| it.name == name)
    }
}

impl Range {
    pub fn map(self, change: impl Fn(u64) -> u64) -> Self {
        Self { lower: change(self.lower), target: change(self.target), upper: change(self.upper) }
    }
}

impl Resource {
    pub const ALL: [Self; 2] = [Self::Cpu, Self::Memory];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => CPU,
            Self::Memory => MEMORY,
        }
    }

    pub fn of(self, size: Size) -> u64 {
        match self {
            Self::Cpu => size.cpu_millis,
            Self::Memory => size.memory_bytes,
        }
    }

    pub fn among(self, resources: &Resources) -> Option<u64> {
        let quantity = resources.get(self.name())?;
        let amount = match self {
            Self::Cpu => quantity.millicores().0,
            Self::Memory => quantity.bytes().0,
        };
        Some(amount.max(0).unsigned_abs())
    }

    pub fn quantity(self, amount: u64) -> Quantity {
        match self {
            Self::Cpu => Quantity::from_millis(amount.into()),
            Self::Memory => Quantity::from_units(amount.into()),
        }
    }
}
