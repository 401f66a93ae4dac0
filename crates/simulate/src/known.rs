//! What goes wrong without a change too, and so is not held against it.

use std::collections::{BTreeMap, BTreeSet};

use kubefit_model::Text;

use crate::notes::Unknown;
use crate::owners::WorkloadId;

#[derive(Clone, Debug, Default)]
pub struct Known {
    /// This is the run without the change.
    pub is_learning: bool,
    /// This is the run with it.
    pub is_in_use: bool,
    /// By what was asked: how many of a workload's pods fail, and whether any other is ready.
    pub(crate) failures: BTreeMap<(Text, WorkloadId), (usize, bool)>,
    /// Those whose budget allows no eviction.
    pub(crate) held: BTreeSet<WorkloadId>,
    doubts: BTreeSet<(Unknown, WorkloadId)>,
}

impl Known {
    /// A doubt about a kind or a node, or about what cannot be read, bears on every pod.
    pub fn add_doubt(&mut self, unknown: Unknown, subject: WorkloadId) {
        if unknown != Unknown::Unreadable
            && (subject.kind == "Pod" || subject.workload_kind().is_some())
        {
            self.doubts.insert((unknown, subject));
        }
    }

    pub fn has_doubt(&self, unknown: &Unknown, subject: &WorkloadId) -> bool {
        !self.doubts.is_empty() && self.doubts.contains(&(unknown.clone(), subject.clone()))
    }
}
