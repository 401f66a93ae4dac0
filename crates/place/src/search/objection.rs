//! Why a node refuses a pod, and the counts of those reasons for kube-scheduler's message.

use std::mem::Discriminant;

use hashbrown::HashMap;
use kubefit_model::{Plugin, StableSort, Text};

use super::extension_points::{Filter, Objections, View};
use super::setup::Plugins;
use crate::plugins::VolumeBindingReason;
use crate::state::{NodeId, NodeSet, Partition};
use crate::{Changes, Reason};

/// The reasons of the first plugin that refuses a node; none if all pass.
#[derive(Clone, Default)]
pub(crate) struct Objection {
    pub reasons: Vec<Reason>,
    pub queueing_hint: Changes,
}

/// How many nodes gave each reason, with the nearest miss as its example.
#[derive(Default)]
pub(crate) struct ReasonCounts {
    by_group: HashMap<(Discriminant<Reason>, Text), (Reason, usize)>,
    pub queueing_hint: Changes,
    /// How many nodes gave only reasons that evicting pods might overcome.
    pub yielding_nodes: usize,
}

impl Objection {
    /// Asks the plugins about a node, in place of what this held.
    pub(super) fn ask(&mut self, plugins: &Plugins, view: View<'_>, node: NodeId) {
        self.reasons.clear();
        plugins.filters.iter().find(|(_, filter)| self.ask_filter(&**filter, view, node));
    }

    /// Says whether the filter refuses the node.
    fn ask_filter(
        &mut self,
        filter: &(impl Filter + ?Sized),
        view: View<'_>,
        node: NodeId,
    ) -> bool {
        self.reasons.clear();
        filter.check(view, node, &mut Objections::kept_in(&mut self.reasons));
        let Some(first) = self.reasons.first() else { return false };
        // Only these two plugins give every reason that they have.
        if !matches!(first.plugin(), Some(Plugin::NodeResourcesFit | Plugin::VolumeBinding)) {
            self.reasons.truncate(1);
        }
        self.queueing_hint = filter.queueing_hint();
        true
    }

    pub fn refuses(&self) -> bool {
        !self.reasons.is_empty()
    }

    /// Whether removing pods from the node might overcome it.
    pub fn may_yield(&self) -> bool {
        self.reasons.iter().all(Reason::may_yield_to_preemption)
    }
}

impl ReasonCounts {
    /// Counts one objection for that many nodes.
    pub fn add(&mut self, objection: &Objection, nodes: usize) {
        self.queueing_hint |= objection.queueing_hint;
        self.yielding_nodes += nodes * usize::from(objection.may_yield());
        objection.reasons.iter().for_each(|reason| self.add_reason(reason, nodes));
    }

    pub fn add_reason(&mut self, reason: &Reason, nodes: usize) {
        let (example, count) =
            self.by_group.entry(reason.group()).or_insert_with(|| (reason.clone(), 0));
        *count += nodes;
        if is_nearer_miss(reason, example) {
            *example = reason.clone();
        }
    }

    /// Asks the filter about each node, and takes those that it refuses out of `open`.
    pub fn count_each(
        &mut self,
        filter: &(impl Filter + ?Sized),
        view: View<'_>,
        open: &mut NodeSet,
    ) {
        let mut objection = Objection::default();
        open.retain(|node| {
            let refuses = objection.ask_filter(filter, view, node);
            if refuses {
                self.add(&objection, 1);
            }
            !refuses
        });
    }

    /// Counts the refusals of a filter that reads only labels and taints, by one node of each class.
    pub(super) fn count_classes(
        &mut self,
        filter: &dyn Filter,
        view: View<'_>,
        partition: &Partition,
        open: &mut NodeSet,
    ) {
        let mut objection = Objection::default();
        for (class, &example) in partition.examples.iter().enumerate() {
            if !objection.ask_filter(filter, view, example) {
                continue;
            }
            let mut nodes = 0;
            for &(block, bits) in partition.blocks(class) {
                nodes += (open.blocks[block] & bits).count_ones() as usize;
                open.blocks[block] &= !bits;
            }
            if nodes > 0 {
                self.add(&objection, nodes);
            }
        }
    }

    pub fn into_sorted(self) -> Vec<(Reason, usize)> {
        let mut reasons: Vec<(Reason, usize)> = self.by_group.into_values().collect();
        reasons.stable_sort();
        reasons
    }
}

/// A total order, so that the example that is kept does not depend on the nodes' order.
fn is_nearer_miss(reason: &Reason, other: &Reason) -> bool {
    match reason {
        Reason::Insufficient(_) | Reason::VolumeBinding(VolumeBindingReason::NoCapacity { .. }) => {
            reason > other
        }
        _ => reason < other,
    }
}
