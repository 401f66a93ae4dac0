//! What containers have used, and the sizes that they are given.

use std::collections::BTreeMap;
use std::hash::Hasher;

use fnv::FnvHasher;

use crate::{CPU, MEMORY, Quantity, Resources, Text};

/// One container of a workload, in all its replicas. Parts that the source lacks are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContainerId {
    pub namespace: Text,
    /// As the source spells it: `web` or `Deployment/web`.
    pub workload: Text,
    pub container: Text,
}

/// Stands for a pod's name. It is stored in checkpoints, so the hash must never change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReplicaId(pub u64);

/// What one replica of a container used at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// In Unix seconds.
    pub time: i64,
    pub replica: ReplicaId,
    pub cpu_millis: Option<u64>,
    pub memory_bytes: Option<u64>,
    /// It was killed for want of memory when it had this many bytes; zero if that is unknown.
    pub oom_kill: Option<u64>,
    /// Its CPU limit held it back in a notable share of its periods since the last sample. Such a
    /// sample may have no amounts.
    pub throttled: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Size {
    pub cpu_millis: u64,
    pub memory_bytes: u64,
}

/// One of the two that are sized. Its amounts are millicores or bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Cpu,
    Memory,
}

impl Resource {
    pub const ALL: [Self; 2] = [Self::Cpu, Self::Memory];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => CPU,
            Self::Memory => MEMORY,
        }
    }

    /// The least by which two amounts are made to differ: a millicore, or a mebibyte.
    pub fn step(self) -> u64 {
        [1, 1 << 20][self as usize]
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

impl ReplicaId {
    pub fn of(pod: &str) -> Self {
        let mut hasher = FnvHasher::default();
        hasher.write(pod.as_bytes());
        Self(hasher.finish())
    }
}

impl Size {
    pub const fn new(cpu_millis: u64, memory_bytes: u64) -> Self {
        Self { cpu_millis, memory_bytes }
    }

    pub fn each(mut amount: impl FnMut(Resource) -> u64) -> Self {
        Self::new(amount(Resource::Cpu), amount(Resource::Memory))
    }

    /// What is absent is zero.
    pub fn of(resources: &Resources) -> Self {
        Self::each(|resource| resource.among(resources).unwrap_or(0))
    }

    /// The larger amount of each resource.
    pub fn max(self, other: Self) -> Self {
        Self::new(self.cpu_millis.max(other.cpu_millis), self.memory_bytes.max(other.memory_bytes))
    }

    pub fn saturating_add(self, other: Self) -> Self {
        Self::new(
            self.cpu_millis.saturating_add(other.cpu_millis),
            self.memory_bytes.saturating_add(other.memory_bytes),
        )
    }

    /// Whether it has at least as much of both resources.
    pub fn covers(self, other: Self) -> bool {
        self.max(other) == self
    }
}

/// What was read of each container's usage, folded into an `S`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage<S> {
    pub containers: BTreeMap<ContainerId, S>,
    /// What was skipped or chosen, as sentences for the user.
    pub notes: Vec<String>,
    /// A server marked a reply as partial, so peaks may be missing.
    pub is_partial: bool,
}
