//! What the engine says about a pod.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use kubefit_model::{ClaimSpec, DeviceAllocation, Plugin, Requirement, StableSort, Text};

use crate::plugins::RequestMapping;
use crate::{Changes, Reason};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    pub node: Text,
    /// What must happen to the pod's unbound claims before it can be bound there.
    pub volumes: Vec<VolumeChoice>,
    pub claims: Vec<ClaimChoice>,
}

/// A ResourceClaim to reserve for the pod, with the devices that it has or is to get.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClaimChoice {
    pub claim: Text,
    pub spec: Arc<ClaimSpec>,
    pub allocation: Arc<DeviceAllocation>,
    /// Only of the claim for the pod's extended resources, which the scheduler makes.
    pub mappings: Vec<RequestMapping>,
}

/// How far a gang came.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GangShortfall {
    pub group: Text,
    /// How many members must run together, and how many could, those with a node included.
    pub needs: usize,
    pub fit: usize,
    /// The topology domain in which most did.
    pub domain: Option<Requirement>,
    /// The member that the refusal is about.
    pub next: Text,
    /// The nodes of the pending members that fitted.
    pub fitting: BTreeMap<Text, Text>,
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
    /// An example of each reason that a node's first failing plugin gave, and on how many nodes.
    pub reasons: Vec<(Reason, usize)>,
    pub(crate) queueing_hint: Changes,
    /// How many nodes refuse for reasons that evicting pods might overcome.
    pub(crate) yielding_nodes: usize,
    pub gang: Option<Arc<GangShortfall>>,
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
    /// In the order that the plugins run; empty if the pod fits.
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
    pub fn queueing_hint(&self) -> Changes {
        self.queueing_hint
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(GangShortfall { group, needs, fit, domain, next, .. }) = self.gang.as_deref() {
            let within =
                domain.as_ref().map(|domain| format!(" within {domain}")).unwrap_or_default();
            write!(
                f,
                "The PodGroup {group} needs {needs} pods at once, and {fit} fit{within}. For {next}: "
            )?;
        }
        match &self.blocker {
            Some(blocker) if blocker.plugin().is_none() => blocker.fmt(f),
            Some(blocker) => write!(f, "0/{} nodes are available: {blocker}.", self.nodes),
            None => {
                // kube-scheduler's words do not tell one taint or one label from another.
                let mut counts = BTreeMap::<String, usize>::new();
                for (reason, nodes) in &self.reasons {
                    *counts.entry(reason.to_string()).or_default() += nodes;
                }
                write_counts(
                    f,
                    self.nodes,
                    counts.iter().map(|(message, nodes)| (message as _, *nodes)),
                )
            }
        }
    }
}

/// kube-scheduler's sentence for so many nodes that refuse for each cause.
pub(crate) fn write_counts<'a>(
    f: &mut fmt::Formatter<'_>,
    nodes: usize,
    causes: impl Iterator<Item = (&'a dyn fmt::Display, usize)>,
) -> fmt::Result {
    let given = causes.filter(|&(_, nodes)| nodes > 0);
    let mut causes: Vec<String> = given.map(|(cause, nodes)| format!("{nodes} {cause}")).collect();
    causes.stable_sort();
    write!(f, "0/{nodes} nodes are available: {}.", causes.join(", "))
}
