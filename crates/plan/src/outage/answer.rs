//! What becomes of the pods of nodes that are drained or fail.

use kubefit_model::Text;

use crate::{PodPlan, Verdict, WorkloadId};

#[derive(Clone, Debug)]
pub struct Outage {
    /// "Fits" if every pod that must leave runs again elsewhere.
    pub verdict: Verdict,
    pub drained: Vec<Text>,
    pub failed: Vec<Text>,
    /// By workload and name.
    pub moves: Vec<Move>,
}

/// A pod that must leave its node, for the outage or for a pod that preempts it.
#[derive(Clone, Debug)]
pub struct Move {
    pub workload: WorkloadId,
    /// Under its own name, with the node of its replacement.
    pub pod: PodPlan,
    pub from: Text,
    pub fate: Fate,
    /// The budgets of its namespace that block its eviction.
    pub budgets: Vec<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Moved,
    /// Its replacement gets no node.
    Stuck,
    /// It has no controller.
    Lost,
    /// It cannot be evicted, and stays.
    Blocked,
}

/// Every single failure of one sort.
#[derive(Clone, Debug)]
pub struct Failures {
    /// `node`, `zone` or a label.
    pub unit: String,
    /// Worst first.
    pub cases: Vec<Failure>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    /// The node, the zone, or the label's value.
    pub name: Text,
    pub nodes: usize,
    pub verdict: Verdict,
    pub moved: usize,
    /// The pods that are stuck or lost.
    pub casualties: Vec<Move>,
}

impl Fate {
    /// As the JSON output spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Moved => "moved",
            Self::Stuck => "stuck",
            Self::Lost => "lost",
            Self::Blocked => "blocked",
        }
    }

    pub fn count(self, moves: &[Move]) -> usize {
        moves.iter().filter(|it| it.fate == self).count()
    }
}

impl Outage {
    pub(super) fn preempts(&self) -> bool {
        self.moves.iter().any(|it| !it.pod.victims.is_empty())
    }
}

impl Failures {
    pub fn verdict(&self) -> Verdict {
        self.cases.first().map_or(Verdict::Fits, |worst| worst.verdict)
    }
}

impl Verdict {
    pub(super) fn severity(self) -> u8 {
        match self {
            Self::Fits => 0,
            Self::CannotTell => 1,
            Self::DoesNotFit => 2,
        }
    }

    pub(super) fn or_worse(self, other: Self) -> Self {
        std::cmp::max_by_key(self, other, |it| it.severity())
    }
}
