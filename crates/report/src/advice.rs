//! The answer of `size`, as plain data.

use kubefit_model::{ContainerId, Size};
use kubefit_plan::Note;
use kubefit_size::{Contender, Grounds, Policy, Recommendation, Score};

#[derive(Clone, Debug)]
pub struct Advice {
    pub policy: Policy,
    /// In the order of their ids.
    pub containers: Vec<ContainerAdvice>,
    pub replay: Option<Replay>,
    /// In the order of their kinds.
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug)]
pub struct ContainerAdvice {
    pub id: ContainerId,
    pub recommendation: Recommendation,
    pub grounds: Grounds,
}

/// A backtest, summed over containers.
#[derive(Clone, Debug)]
pub struct Replay {
    /// The seconds between decisions.
    pub every: i64,
    /// How many containers were scored. Every contender is scored on the same ones.
    pub containers: usize,
    pub scores: Vec<(Contender, Score)>,
}

impl ContainerAdvice {
    /// The millicores and bytes of `size`, but for a resource that has no samples.
    pub fn known(&self, size: Size) -> [Option<u64>; 2] {
        let basis = &self.grounds.basis;
        [basis.has_cpu.then_some(size.cpu_millis), basis.has_memory.then_some(size.memory_bytes)]
    }
}

pub(crate) fn contender_name(contender: Contender) -> &'static str {
    match contender {
        Contender::Policy(policy) => policy.name(),
        Contender::Krr => "krr",
        Contender::Current => "current",
    }
}
