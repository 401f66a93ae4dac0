//! What kube-scheduler hears of a node that refuses a pod, and its count of those.

use std::mem::Discriminant;

use hashbrown::HashMap;
use kubefit_model::{Plugin, Text};

use super::rule::{Objections, View};
use super::setup::Rules;
use crate::state::NodeId;
use crate::{Changes, Reason};

/// The reasons of the first plugin that refuses a node; none if all consent.
#[derive(Clone, Default)]
pub(crate) struct Objection {
    pub reasons: Vec<Reason>,
    pub woken_by: Changes,
}

/// How many nodes gave each wording, with the nearest miss as its example.
#[derive(Default)]
pub(crate) struct ReasonCounts {
    by_wording: HashMap<(Discriminant<Reason>, Option<Text>), (Reason, usize)>,
    pub woken_by: Changes,
}

impl Objection {
    /// Asks the rules about a node, in place of what this held.
    pub(super) fn hear(&mut self, rules: &Rules, view: View<'_>, node: NodeId) {
        self.reasons.clear();
        for (_, filter) in &rules.filters {
            filter.check(view, node, &mut Objections::kept_in(&mut self.reasons));
            let Some(first) = self.reasons.first() else { continue };
            // Only these two plugins give every reason that they have.
            if !matches!(first.plugin(), Some(Plugin::NodeResourcesFit | Plugin::VolumeBinding)) {
                self.reasons.truncate(1);
            }
            self.woken_by = filter.woken_by();
            return;
        }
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
    pub fn add(&mut self, objection: &Objection) {
        self.woken_by |= objection.woken_by;
        for reason in &objection.reasons {
            let (example, nodes) =
                self.by_wording.entry(reason.wording()).or_insert_with(|| (reason.clone(), 0));
            *nodes += 1;
            if is_nearer_miss(reason, example) {
                *example = reason.clone();
            }
        }
    }

    pub fn into_sorted(self) -> Vec<(Reason, usize)> {
        let mut reasons: Vec<(Reason, usize)> = self.by_wording.into_values().collect();
        reasons.sort();
        reasons
    }
}

/// A total order, so that the example that is kept does not depend on the nodes' order.
fn is_nearer_miss(reason: &Reason, other: &Reason) -> bool {
    match reason {
        Reason::Insufficient { .. } | Reason::NoCapacity { .. } => reason > other,
        _ => reason < other,
    }
}
