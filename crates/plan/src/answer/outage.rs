//! What becomes of the pods of nodes that are drained or fail.

use kubefit_model::{DisruptionMark, Resources, Text};
use kubefit_simulate::{Verdict, WorkloadId};

use super::ScaleUp;
use super::note::Note;
use super::pods::PodPlan;

#[derive(Clone, Debug)]
pub struct Outage {
    /// "Fits" if every pod that must leave runs again elsewhere.
    pub verdict: Verdict,
    pub drained: Vec<Text>,
    pub failed: Vec<Text>,
    /// By workload and name.
    pub moves: Vec<Move>,
    pub impacts: Vec<Impact>,
}

/// What a failure does to one workload.
#[derive(Clone, Debug)]
pub struct Impact {
    pub harm: Harm,
    pub workload: WorkloadId,
    pub replicas: usize,
    /// Those that run once the cluster has settled.
    pub left: usize,
    /// The others are held to the zone that failed, by their volumes or their spread.
    pub waits_for_zone: bool,
}

/// The worst first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    Down,
    BelowBudget(Text),
    Degraded,
    /// It loses every replica, and all of them are made again.
    Interrupted,
}

impl Harm {
    /// As the JSON output spells it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Down => "down",
            Self::BelowBudget(_) => "below-budget",
            Self::Degraded => "degraded",
            Self::Interrupted => "interrupted",
        }
    }
}

/// Some nodes, each replaced by a new one like it.
#[derive(Clone, Debug)]
pub struct Upgrade {
    pub verdict: Verdict,
    pub nodes: usize,
    pub surge: usize,
    pub replaced: usize,
    /// The node at which it hangs.
    pub stop: Option<(Text, Stay)>,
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
    pub pdbs: Vec<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Moved,
    /// Its replacement gets no node.
    Stuck,
    /// Nothing makes it again.
    Lost,
    /// It cannot be evicted, or never ends.
    Blocked,
}

/// Every single failure of one sort, or every single drain.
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
    /// The pods that are stuck, lost or blocked.
    pub casualties: Vec<Move>,
    pub impacts: Vec<Impact>,
    pub added: ScaleUp,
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
        moves.iter().filter(|moved| moved.fate == self).count()
    }
}

impl Failures {
    pub fn verdict(&self) -> Verdict {
        self.cases.first().map_or(Verdict::Fits, |worst| worst.verdict)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Shrink {
    /// In the order in which to drain and delete them.
    pub removed: Vec<Removal>,
    /// The others, each with the reason why it stays.
    pub kept: Vec<(Text, Stay)>,
}

#[derive(Clone, Debug)]
pub struct Removal {
    pub node: Text,
    pub zone: Option<Text>,
    pub instance_type: Option<Text>,
    pub allocatable: Resources,
    /// That of the node type of its instance type.
    pub price: Option<f64>,
    pub moved: usize,
}

impl Shrink {
    pub fn saved(&self) -> Resources {
        let mut sum = Resources::default();
        self.removed.iter().for_each(|removal| sum.add(&removal.allocatable));
        sum
    }

    /// `None` unless every node that goes has a price.
    pub fn saved_price(&self) -> Option<f64> {
        self.removed
            .iter()
            .map(|removal| removal.price)
            .reduce(|sum, it| Some(sum? + it?))
            .flatten()
    }
}

#[derive(Clone, Debug)]
pub enum Stay {
    ControlPlane,
    /// The node or the pod that has it.
    Mark(WorkloadId, DisruptionMark),
    /// Of this group.
    MinSize(Text, usize),
    Preempts,
    Pod(Box<Move>),
    Doubt(Note),
}
