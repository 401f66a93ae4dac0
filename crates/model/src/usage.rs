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

/// Containers' states by number, which get their samples a group of containers at a time. Where all
/// take turns, fetching each state from memory for one sample costs several times the work on it.
pub struct Batches<S, F> {
    states: Vec<Option<S>>,
    /// By group, in the order of their coming.
    held: Vec<Vec<Held>>,
    add: F,
}

/// A sample without a kill, in half the bytes: their number sets the speed.
struct Held {
    time: i64,
    replica: ReplicaId,
    amounts: [u64; 2],
    is_measured: [bool; 2],
    throttled: bool,
    member: u8,
}

impl<S, F: FnMut(&mut S, &Sample)> Batches<S, F> {
    /// Few enough for their states to stay in a core's cache.
    const GROUP: usize = 64;
    /// Samples, in a group and in all: about 30 MiB.
    const MOST_HELD: [usize; 2] = [80 * Self::GROUP, 800_000];

    pub fn new(add: F) -> Self {
        Self { states: Vec::new(), held: Vec::new(), add }
    }

    /// In place of any state that the container had.
    pub fn open(&mut self, container: usize, state: S) {
        self.states.resize_with(self.states.len().max(container + 1), || None);
        self.held.resize_with(self.states.len().div_ceil(Self::GROUP), Vec::new);
        self.flush(container / Self::GROUP);
        self.states[container] = Some(state);
    }

    /// For a container that has been opened.
    #[inline]
    pub fn push(&mut self, container: usize, sample: Sample) {
        let Sample { time, replica, cpu_millis, memory_bytes, oom_kill, throttled } = sample;
        let (group, member) = (container / Self::GROUP, (container % Self::GROUP) as u8);
        if oom_kill.is_some() {
            self.flush(group);
            return self.states[container].iter_mut().for_each(|state| (self.add)(state, &sample));
        }
        let amounts = [cpu_millis, memory_bytes];
        let (amounts, is_measured) =
            (amounts.map(Option::unwrap_or_default), amounts.map(|it| it.is_some()));
        self.held[group].push(Held { time, replica, amounts, is_measured, throttled, member });
        let ([in_group, in_all], count) = (Self::MOST_HELD, self.held[group].len());
        if count >= in_group || count * self.held.len() >= in_all {
            self.flush(group);
        }
    }

    pub fn finish(mut self) -> Vec<Option<S>> {
        (0..self.held.len()).for_each(|group| self.flush(group));
        self.states
    }

    fn flush(&mut self, group: usize) {
        for &Held { time, replica, amounts, is_measured, throttled, member } in &self.held[group] {
            let [cpu_millis, memory_bytes] =
                [0, 1].map(|at| is_measured[at].then_some(amounts[at]));
            let sample =
                Sample { time, replica, cpu_millis, memory_bytes, oom_kill: None, throttled };
            let state = &mut self.states[group * Self::GROUP + usize::from(member)];
            state.iter_mut().for_each(|state| (self.add)(state, &sample));
        }
        self.held[group].clear();
    }
}
