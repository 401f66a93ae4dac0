//! What a plan says about one rollout.

use crate::WorkloadId;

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
    /// Where it ends and why, in whole sentences.
    pub message: String,
    /// The smallest change of strategy that was tried and finishes, as an imperative.
    pub fix: Option<String>,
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
