//! What `plan` says.

use std::sync::Arc;

use kubefit_model::{Resources, Text};
use kubefit_place::plugins::Accelerators;
use kubefit_simulate::{Luck, Verdict, WorkloadId};

use super::note::Note;
use super::outage::{Failures, Outage, Shrink};
use super::pods::{Obstacle, PodPlan, Victim, WorkloadPlan};
use super::purchase::Purchase;
use super::rollout::RolloutPlan;
use super::{Bill, Change, KnownProblem, ScaleUp, Upgrade};

#[derive(Clone, Debug)]
pub struct Plan {
    pub verdict: Verdict,
    /// The steady workloads of `-f`, and those of `-c` with pending or preempted pods; by namespace and name.
    pub workloads: Vec<WorkloadPlan>,
    /// No workload was scaled or resized, so that `explain` sees the same pods.
    pub is_as_given: bool,
    pub outage: Option<Outage>,
    pub failures: Option<Failures>,
    pub shrink: Option<Shrink>,
    pub drains: Option<Failures>,
    pub upgrade: Option<Upgrade>,
    pub bill: Option<Bill>,
    /// Present where node autoscalers grow some pool.
    pub scale_up: Option<ScaleUp>,
    /// Present if something is applied or scaled.
    pub change: Option<Change>,
    /// Present if only the change is judged. These are in no other list.
    pub known: Option<Vec<KnownProblem>>,
    pub headroom: Vec<Headroom>,
    /// Absent from a purchase, whose packing fixes the order.
    pub luck: Option<Luck>,
    /// Those that `-f` sets off, and those that were asked about; the worst first.
    pub rollouts: Vec<RolloutPlan>,
    /// As they end up, by name.
    pub nodes: Vec<NodeUse>,
    /// Of each kind of GPU, as the nodes end up.
    pub accelerators: Vec<Accelerators>,
    /// Present if node types were given, and no node autoscaler takes them.
    pub purchase: Option<Purchase>,
    /// In the order of their kinds.
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeUse {
    pub name: Text,
    pub zone: Option<Text>,
    pub pool: Option<Text>,
    pub instance_type: Option<Text>,
    /// The node type, for a node that the plan buys.
    pub bought_as: Option<Text>,
    pub cordoned: bool,
    /// It has a `NoSchedule` or `NoExecute` taint.
    pub tainted: bool,
    pub pods: usize,
    /// How many of `pods` the plan placed.
    pub new_pods: usize,
    /// Has CPU, memory, and every other resource of `allocatable` but `pods`.
    pub requested: Resources,
    pub allocatable: Resources,
}

#[derive(Clone, Debug)]
pub struct Headroom {
    pub id: WorkloadId,
    /// Those that it has in the plan.
    pub replicas: usize,
    pub more: usize,
    /// By node autoscalers, for those.
    pub added: ScaleUp,
    /// Why the next replica gets no node; `None` if the count stopped at the limit of pods.
    pub obstacle: Option<Arc<Obstacle>>,
}

impl Plan {
    /// Every pod that had to be placed.
    pub fn pods(&self) -> impl Iterator<Item = (&WorkloadId, &PodPlan)> {
        self.workloads.iter().flat_map(|plan| plan.pods.iter().map(move |pod| (&plan.id, pod)))
    }

    pub fn victims(&self) -> impl Iterator<Item = &Victim> {
        self.pods().flat_map(|(_, pod)| &pod.victims)
    }
}
