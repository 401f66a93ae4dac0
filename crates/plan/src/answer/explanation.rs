//! What `explain` says of one pod.

use std::sync::Arc;

use kubefit_model::{Resources, Text};
use kubefit_place::{NoPreemption, NodeVerdict, Refusal};
use kubefit_simulate::{Cause, Verdict, WorkloadId};

use super::note::Note;
use super::pods::Victim;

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
    /// Why no node takes it as it is, and why preemption does not help either.
    pub refusal: Option<(Arc<Refusal>, Option<NoPreemption>)>,
    /// Present if it does not run.
    pub cause: Option<Arc<Cause>>,
    /// `refusal` is what kube-scheduler would say.
    pub quotes_scheduler: bool,
    /// Of a pod that has a node: a container that waits, and its reason.
    pub waiting: Option<(Text, Text)>,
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
