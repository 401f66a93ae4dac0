//! What the engine says about a pod.

use std::fmt;

use kubefit_model::{Plugin, Text};

use crate::{Changes, Reason};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    pub node: Text,
    /// What must happen to the pod's unbound claims before it can be bound there.
    pub volumes: Vec<VolumeChoice>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VolumeChoice {
    Bind { claim: Text, volume: Text },
    Provision { claim: Text },
}

/// Why no node takes a pod. It displays as kube-scheduler words it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub nodes: usize,
    /// What refused the pod before any node was tried.
    pub blocker: Option<Reason>,
    /// An example of each reason that a node's first failing rule gave, and on how many nodes.
    pub reasons: Vec<(Reason, usize)>,
    pub(crate) woken_by: Changes,
}

/// Every node's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Survey {
    /// In name order.
    pub nodes: Vec<NodeVerdict>,
    pub refusal: Option<Refusal>,
    pub best: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeVerdict {
    pub name: Text,
    /// In the order that the rules run; empty if the pod fits.
    pub reasons: Vec<Reason>,
    /// Weighted, for a node that the pod fits.
    pub scores: Vec<(Plugin, i64)>,
}

impl VolumeChoice {
    pub fn claim(&self) -> &Text {
        match self {
            Self::Bind { claim, .. } | Self::Provision { claim } => claim,
        }
    }
}

impl Refusal {
    /// The changes after which the pod might fit. No other change can help it.
    pub fn woken_by(&self) -> Changes {
        self.woken_by
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let causes = match &self.blocker {
            Some(blocker) if blocker.plugin().is_none() => return blocker.fmt(f),
            Some(blocker) => blocker.to_string(),
            None => {
                let counted = |(reason, nodes): &(Reason, usize)| format!("{nodes} {reason}");
                let mut causes: Vec<String> = self.reasons.iter().map(counted).collect();
                causes.sort();
                causes.join(", ")
            }
        };
        write!(f, "0/{} nodes are available: {causes}.", self.nodes)
    }
}
