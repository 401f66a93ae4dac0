//! What becomes of each workload's pods.

use std::sync::Arc;

use kubefit_model::Text;
use kubefit_place::{Reason, Refusal};
use kubefit_simulate::{Cause, WorkloadId};

#[derive(Clone, Debug)]
pub struct WorkloadPlan {
    pub id: WorkloadId,
    pub change: WorkloadChange,
    /// Pods that stay on their nodes.
    pub kept: usize,
    /// Pods that leave their nodes, to scale down or to be replaced.
    pub removed: usize,
    /// Pods that leave their nodes for pods of higher priority.
    pub preempted: usize,
    /// The pods that had to be placed, in the order of their names; then those that replace victims.
    pub pods: Vec<PodPlan>,
}

/// What `-f` does to a workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkloadChange {
    /// Nothing: it is only in `-c`, and has pending pods.
    Pending,
    /// Nothing: it is only in `-c`, and loses pods to preemption.
    Preempted,
    /// Nothing: it is only in `-c`, and loses pods to a drain or a failure.
    Moved,
    Created,
    Unchanged,
    /// The same template, and another number of pods.
    Scaled,
    /// Another template.
    Replaced,
}

#[derive(Clone, Debug)]
pub struct PodPlan {
    pub name: Text,
    /// Its node, or why it has none. Replicas that fail alike share one obstacle.
    pub outcome: Result<Text, Arc<Obstacle>>,
    /// The pods that it preempts, the most important first.
    pub victims: Vec<Victim>,
}

/// A running pod that is preempted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Victim {
    pub workload: WorkloadId,
    /// The pod's name; its namespace is the workload's.
    pub name: Text,
    /// A PodDisruptionBudget of that namespace that does not allow the eviction.
    pub violated_budget: Option<Text>,
    /// `None` for a pod without a controller, which is lost.
    pub replacement: Option<Replacement>,
}

/// The pod that a victim's controller makes in its stead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    pub name: Text,
    pub node: Option<Text>,
}

/// Why a pod does not run.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub cause: Arc<Cause>,
    /// False where the pod might run after all; a note then says why.
    pub sure: bool,
    /// It is there without the change too.
    pub is_known: bool,
    /// Where nodes may be bought: why one more of each type would not take it.
    pub objections: Option<Vec<(Text, Reason)>>,
}

impl Obstacle {
    /// Where the scheduler's rules refused the pod on the nodes: the reasons, with their numbers.
    pub fn refusal(&self) -> Option<&Arc<Refusal>> {
        self.cause.refusal().filter(|_| self.objections.is_none())
    }
}
