//! The answer of `size`, as plain data.

use std::collections::BTreeMap;

use kubefit_model::{ContainerId, Size, StableSort};
use kubefit_size::{Contender, Grounds, Intervals, Policy, Recommendation, Score, Trace};

use super::answer::{Resizing, Saving, Sizing};
use super::prices::Prices;
use crate::answer::{Note, Plan};

#[derive(Clone, Debug)]
pub struct Advice {
    pub policy: Policy,
    /// In the order of their ids.
    pub containers: Vec<ContainerAdvice>,
    /// With `-f`, `-c` or `--live`.
    pub sizing: Option<Sizing>,
    pub prices: Option<Prices>,
    pub replay: Option<Replay>,
    /// A server left some of the usage out.
    pub is_partial: bool,
    /// The usage over time, where it was kept for drawing.
    pub traces: BTreeMap<ContainerId, Trace>,
    /// In the order of their kinds, with those of the sizing and of its plan.
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug)]
pub struct ContainerAdvice {
    pub id: ContainerId,
    pub recommendation: Recommendation,
    /// No limit should be lower.
    pub needed_limits: Size,
    pub grounds: Grounds,
}

/// A backtest, summed over containers.
#[derive(Clone, Debug)]
pub struct Replay {
    pub intervals: Intervals,
    /// How many containers were scored. Every contender is scored on the same ones.
    pub containers: usize,
    pub scores: Vec<(Contender, Score)>,
}

impl Advice {
    pub fn fit(&self) -> Option<&Plan> {
        self.sizing.as_ref()?.fit.as_ref()
    }

    /// By namespace, with the money a month, the largest first. Empty without prices.
    pub fn savings(&self) -> Vec<(&str, Saving, f64)> {
        let Some((sizing, prices)) = self.sizing.as_ref().zip(self.prices) else {
            return Vec::new();
        };
        let all = sizing.saved_by_namespace.iter();
        let mut all =
            Vec::from_iter(all.map(|(name, it)| (name.as_str(), *it, prices.a_month(*it))));
        all.stable_sort_by(|a, b| b.2.total_cmp(&a.2));
        all
    }

    pub fn resizing(&self, container: &ContainerAdvice) -> Option<&Resizing> {
        self.sizing.as_ref()?.containers.get(&container.id)
    }
}

impl ContainerAdvice {
    pub fn is_short_for(&self, policy: Policy) -> bool {
        policy.finds_thin(&self.grounds.basis)
    }

    /// From its first sample to its last, whatever lies between.
    pub fn is_young_for(&self, policy: Policy) -> bool {
        policy.finds_short(self.grounds.basis.seconds())
    }

    /// The millicores and bytes of `size`, but for a resource that has no samples.
    pub fn known(&self, size: Size) -> [Option<u64>; 2] {
        let basis = &self.grounds.basis;
        [basis.has_cpu.then_some(size.cpu_millis), basis.has_memory.then_some(size.memory_bytes)]
    }
}
