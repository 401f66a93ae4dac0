//! The three forms that a plugin takes once it is prepared for a pod.

use kubefit_model::{Node, Pod, Quantity, Resources, Text};

use super::objection::ReasonCounts;
use super::probe::{Probe, ProbeId};
use crate::state::{NodeId, NodeSet, State};
use crate::{Changes, Placement, Reason};

/// The total of a node that has been ruled out. Adding to it changes nothing.
pub(crate) const OUT: f64 = f64::NEG_INFINITY;

/// What a plugin may read.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub state: &'a State,
    pub(super) probes: &'a [Probe],
    /// Requests to take off the node in question, for pods that might be evicted.
    pub lifted: Option<&'a Resources>,
}

/// What a filter's verdict depends on, and so how often it must be asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// Only the traits that it declared: asked once for each class of nodes.
    Traits,
    /// Anything of that one node: asked again when the node is touched.
    Node,
    /// Only its probes, or the cluster as a whole: asked of each cell, for each pod.
    Neighbours,
}

/// Where a filter puts its reasons. It makes them only if someone will read them.
pub(crate) struct Objections<'a> {
    any: bool,
    kept: Option<&'a mut Vec<Reason>>,
}

pub(crate) trait Filter: Send {
    fn scope(&self) -> Scope;

    /// The changes that can turn its refusal of a node into consent.
    fn queueing_hint(&self) -> Changes;

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>);

    fn passes(&self, view: View<'_>, node: NodeId) -> bool {
        let mut objections = Objections { any: false, kept: None };
        self.check(view, node, &mut objections);
        !objections.any
    }

    /// False only if it refuses every node of the block.
    fn may_pass_any(&self, _view: View<'_>, _block: usize) -> bool {
        true
    }

    /// Sets to [`OUT`] the total of each node that fails; `totals` starts at the node `first`.
    fn sweep(&self, view: View<'_>, first: usize, totals: &mut [f64]) {
        for (node, total) in (first as u32..).zip(totals) {
            if *total != OUT && !self.passes(view, NodeId(node)) {
                *total = OUT;
            }
        }
    }

    /// Adds what the node lacks of each resource that pods could give back.
    fn list_shortfalls<'a>(
        &'a self,
        _view: View<'_>,
        _node: NodeId,
        _all: &mut Vec<(&'a Text, Quantity)>,
    ) {
    }

    /// Takes the nodes that it refuses out of `open`, and counts their reasons.
    fn count_refusals(&self, view: View<'_>, open: &mut NodeSet, counts: &mut ReasonCounts) {
        counts.count_each(self, view, open);
    }

    /// Adds what the pod takes, beside room, if it goes to `node`.
    fn reserve(&self, _view: View<'_>, _node: NodeId, _pod: &Pod, _placement: &mut Placement) {}
}

/// A score from 0 to 100 that depends on one node alone.
pub(crate) trait NodeScore: Send {
    /// Adds `weight` times the score to `totals`, which starts at the node `first`.
    fn add(&self, state: &State, first: usize, weight: f64, totals: &mut [f64]);
}

/// Feasible nodes that a relative score cannot tell apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Peers {
    pub example: NodeId,
    pub count: usize,
}

/// A score from 0 to 100 that depends on which other nodes are feasible.
pub(crate) trait RelativeScore: Send {
    /// All that it reads of a node's traits, other than through its probes.
    fn signature(&self, _node: &Node) -> i64 {
        0
    }

    fn score(&self, view: View<'_>, peers: &[Peers], scores: &mut [i64]);
}

impl<'a> View<'a> {
    pub fn node(&self, id: NodeId) -> &'a Node {
        self.state.nodes.node(id)
    }

    pub fn probe(&self, id: ProbeId) -> &'a Probe {
        &self.probes[id.0]
    }
}

impl<'a> Objections<'a> {
    pub(super) fn kept_in(reasons: &'a mut Vec<Reason>) -> Self {
        Self { any: false, kept: Some(reasons) }
    }

    pub fn raise(&mut self, reason: impl FnOnce() -> Reason) {
        self.any = true;
        if let Some(kept) = &mut self.kept {
            kept.push(reason());
        }
    }
}
