//! What a plan says about one rollout.

use std::sync::Arc;

use kubefit_model::Text;
use kubefit_simulate::controllers::strategy::Pace;
use kubefit_simulate::{Cause, StrategyFix, WorkloadId};

#[derive(Clone, Debug)]
pub struct RolloutPlan {
    pub id: WorkloadId,
    /// It rolls out a change of `-f`. Otherwise it is the next one, of a like template.
    pub is_change: bool,
    pub outcome: RolloutOutcome,
    pub replicas: usize,
    /// How many pods of the new revision run where it ends.
    pub updated: usize,
    /// The most pods that it preempted in any order that was tried.
    pub preempted: usize,
    pub pace: Pace,
    /// The nodes that autoscalers add on the way, for a next rollout.
    pub added: usize,
    /// Where it ends in the worst order, if it stalls in any.
    pub stall: Option<Stall>,
    /// The smallest change of strategy that was tried and finishes.
    pub fix: Option<StrategyFix>,
}

#[derive(Clone, Debug)]
pub struct Stall {
    /// The pod that it waits for.
    pub pod: Text,
    pub is_old: bool,
    pub is_known: bool,
    pub cause: Arc<Cause>,
    /// In how many orders it stalls, of how many.
    pub orders: (usize, usize),
}

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RolloutOutcome {
    Stalls,
    CannotTell,
    /// Old pods stay until someone acts.
    Held,
    Finishes,
}

impl RolloutOutcome {
    /// As the JSON output spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stalls => "stalls",
            Self::CannotTell => "cannot-tell",
            Self::Held => "held",
            Self::Finishes => "finishes",
        }
    }
}
