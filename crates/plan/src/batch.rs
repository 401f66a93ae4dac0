//! The pods that a plan has to place, by workload.

use std::ops::Range;
use std::sync::Arc;

use kubefit_model::{Pod, Workload};

use crate::gaps::Gap;
use crate::victims::Eviction;
use crate::{Change, WorkloadId};

/// Pods to place. A run appends the successors of its victims, each in a group of its own.
#[derive(Default)]
pub(crate) struct Batch {
    pub groups: Vec<Group>,
    pub pods: Vec<Candidate>,
    pub evictions: Vec<Eviction>,
}

#[derive(Clone)]
pub(crate) struct Group {
    pub id: WorkloadId,
    pub change: Change,
    pub kept: usize,
    pub removed: usize,
    /// In [`Batch::pods`].
    pub pods: Range<usize>,
    /// Each new pod is made only once the one before it runs.
    pub ordered: bool,
    /// As `-f` leaves it, if its rollout can be stepped.
    pub workload: Option<Arc<Workload>>,
}

#[derive(Clone)]
pub(crate) struct Candidate {
    pub pod: Pod,
    /// It is pending in `-c`.
    pub exists: bool,
    pub hindrance: Option<Arc<Hindrance>>,
}

pub(crate) enum Hindrance {
    /// The pod would never be created, as this sentence tells.
    Forbidden(String),
    Gap(Gap),
}

impl Batch {
    /// Drops what a run added.
    pub fn reset(&mut self) {
        self.evictions.clear();
        while let Some(group) = self.groups.pop_if(|group| group.change == Change::Preempted) {
            self.pods.truncate(group.pods.start);
        }
    }
}

impl Group {
    pub fn new(id: WorkloadId, change: Change, pods: Range<usize>) -> Self {
        Self { id, change, kept: 0, removed: 0, pods, ordered: false, workload: None }
    }
}

impl Candidate {
    /// It is new and not forbidden, so that quotas count it.
    pub fn is_to_be_made(&self) -> bool {
        !self.exists && !self.is_forbidden()
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(self.hindrance.as_deref(), Some(Hindrance::Forbidden(_)))
    }
}
