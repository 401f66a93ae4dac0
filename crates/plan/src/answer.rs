//! The answers, as plain data. Names in them are the user's text, unescaped.

use std::fmt;
use std::sync::Arc;

use kubefit_model::{Resources, Text};
use kubefit_place::{NodeVerdict, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Fits,
    DoesNotFit,
    CannotTell,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub verdict: Verdict,
    /// The steady workloads of `-f`, and those of `-c` with pending or preempted pods; by namespace and name.
    pub workloads: Vec<WorkloadPlan>,
    /// No workload was scaled or resized, so that `explain` sees the same pods.
    pub is_as_given: bool,
    pub outage: Option<crate::Outage>,
    pub failures: Option<crate::Failures>,
    pub shrink: Option<crate::Shrink>,
    pub headroom: Vec<crate::Headroom>,
    /// Absent from a purchase, whose packing fixes the order.
    pub luck: Option<crate::Luck>,
    /// Those that `-f` sets off, and those that were asked about; the worst first.
    pub rollouts: Vec<crate::RolloutPlan>,
    /// As they end up, by name.
    pub nodes: Vec<NodeUse>,
    /// Present if node types were given.
    pub purchase: Option<crate::Purchase>,
    /// In the order of [`NoteKind`].
    pub notes: Vec<Note>,
}

/// A controller, or a bare pod. It shows as `Deployment/web`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadId {
    pub namespace: Text,
    pub name: Text,
    pub kind: Text,
}

#[derive(Clone, Debug)]
pub struct WorkloadPlan {
    pub id: WorkloadId,
    pub change: Change,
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
pub enum Change {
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

/// Why a pod has no node.
#[derive(Clone, Debug)]
pub struct Obstacle {
    /// In kube-scheduler's words, where it would have any.
    pub message: String,
    /// Present where the scheduler's rules refused the pod: the reasons, with their numbers.
    pub refusal: Option<Arc<Refusal>>,
    /// False where the pod might fit after all; a [`NoteKind::Doubt`] then says why.
    pub sure: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeUse {
    pub name: Text,
    pub zone: Option<Text>,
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

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Note {
    pub kind: NoteKind,
    /// One or two sentences on one line, with a full stop.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NoteKind {
    /// It could change the verdict, so that "fits" becomes "cannot tell".
    Doubt,
    /// Worth knowing beside the verdict, such as whether one run of a CronJob would fit.
    Finding,
    Assumed,
    NotChecked,
}

#[derive(Clone, Debug)]
pub struct Explanation {
    /// For this pod, and the pods that are made again because of its preemption.
    pub verdict: Verdict,
    pub workload: WorkloadId,
    /// The pod's name; its namespace is the workload's.
    pub pod: Text,
    pub standing: Standing,
    pub requests: Resources,
    /// The node that it would get now, by preemption if no node can take it as it is.
    pub node: Option<Text>,
    /// The pods that it preempts, then those that their replacements preempt in turn.
    pub victims: Vec<Victim>,
    /// In kube-scheduler's words when no node fits; otherwise a sentence that names the node.
    pub message: String,
    /// `message` is what kube-scheduler would say, and not a sentence of kubefit's.
    pub quotes_scheduler: bool,
    /// By name, before any preemption. Empty for a pod that never reaches a node, such as one that admission rejects.
    pub nodes: Vec<NodeVerdict>,
    /// Smallest first. Empty when it fits without preemption.
    pub fixes: Vec<Fix>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// `-f` would create it.
    Proposed,
    /// It waits in `-c`, where a scheduler may have recorded why.
    Pending { recorded: Option<String> },
    /// It is on this node, and was lifted off to be asked again.
    Running { node: Text },
}

/// Changes that, made together, let the pod fit. It was tried on the engine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    /// Each is an imperative without a full stop: "lower the cpu request from 2 to 1.24".
    pub steps: Vec<String>,
    /// Where the pod then lands.
    pub node: Text,
}

/// Bad input or usage. Any help follows on a line of its own.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "{workload} brings the plan to {pods} pods, and the limit is {limit}\n  \
         help: check its replicas"
    )]
    TooManyPods { workload: String, pods: u64, limit: u64 },
    #[error("the input has {nodes} nodes, and the limit is {limit}")]
    TooManyNodes { nodes: usize, limit: usize },
    #[error("no pod or workload is named {target:?}{}", help("did you mean", near, "?"))]
    UnknownTarget { target: String, near: Vec<String> },
    #[error(
        "no pod or workload named {target:?} was found, but pods could not be listed\n  \
         help: read the cluster with the right to list pods"
    )]
    UnlistedTarget { target: String },
    #[error("{target:?} names more than one thing{}", help("write", choices, ""))]
    AmbiguousTarget { target: String, choices: Vec<String> },
    #[error(
        "the usage of {workload:?} could belong to {}\n  \
         help: choose a namespace with -n, or give the usage a namespace, or a kind as in \
         Deployment/web",
        choices.join(" or ").escape_debug()
    )]
    AmbiguousUsage { workload: String, choices: Vec<String> },
    #[error("{flag} {given:?} matches no node{}", help("did you mean", near, "?"))]
    NoSuchNode { flag: &'static str, given: String, near: Vec<String> },
    #[error("{workload} cannot be scaled: {cause}")]
    NotScalable { workload: String, cause: &'static str },
    #[error("{workload} has no pod to explain: {cause}")]
    NoPods { workload: String, cause: &'static str },
}

fn help(lead: &str, choices: &[String], end: &str) -> String {
    if choices.is_empty() {
        return String::new();
    }
    format!("\n  help: {lead} {}{end}", choices.join(" or "))
}

impl Verdict {
    /// As the JSON output spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fits => "fits",
            Self::DoesNotFit => "does-not-fit",
            Self::CannotTell => "cannot-tell",
        }
    }
}

impl Plan {
    /// Every pod that had to be placed.
    pub fn pods(&self) -> impl Iterator<Item = (&WorkloadId, &PodPlan)> {
        self.workloads.iter().flat_map(|it| it.pods.iter().map(move |pod| (&it.id, pod)))
    }

    pub fn victims(&self) -> impl Iterator<Item = &Victim> {
        self.pods().flat_map(|(_, pod)| &pod.victims)
    }
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}
