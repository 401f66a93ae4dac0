//! What the scheduler tells of its own work, for metrics.

use std::time::Duration;

use kubefit_model::Text;

use super::Scheduler;

/// The pods that have no node yet, under kube-scheduler's names for its queues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PendingCounts {
    pub active: usize,
    pub backoff: usize,
    pub unschedulable: usize,
    pub gated: usize,
}

/// What the metrics count: the results of attempts, and their costs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Observation {
    /// `took` runs from the choice of a node, and `since_first_attempt` from the first try.
    Scheduled {
        profile: Text,
        took: Duration,
        attempts: u32,
        since_first_attempt: Duration,
    },
    /// A refusal happens within one call, which only the driver can time.
    Unschedulable {
        profile: Text,
    },
    Error {
        profile: Text,
        took: Duration,
    },
    /// A search for victims; `None` if it found none.
    Preemption {
        victims: Option<usize>,
    },
}

impl Scheduler {
    pub fn pending_counts(&self) -> PendingCounts {
        let counts = self.queue.counts();
        PendingCounts { active: counts.active + self.extenders.ready(), ..counts }
    }

    /// They pile up until they are taken.
    pub fn drain_observations(&mut self) -> impl Iterator<Item = Observation> {
        self.observations.drain(..)
    }
}
