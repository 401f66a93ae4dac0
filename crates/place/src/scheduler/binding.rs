//! From a chosen node to a bound pod: assume, then confirm or roll back.
//!
//! Room is given back only when the pod is known not to be on the node. Were it given back on
//! any error, a binding whose reply was lost would share its room with the next pod.

use std::time::{Duration, Instant};

use kubefit_model::Pod;

use super::queue::Place;
use super::{Decision, Effect, Finding, News, PodId, PodRef, Scheduler, WriteError};
use crate::Placement;

/// The API server abandons a write after 34 seconds.
const WRITE_LIFETIME: Duration = Duration::from_secs(35);

pub(super) struct Assumption {
    /// The pod as it was put into the cluster.
    pod: Pod,
    placement: Placement,
    stage: Stage,
    /// Until then, a request whose reply was lost could still bind the pod.
    in_doubt_until: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Binding,
    /// The binding may have been applied; the pod is to be read.
    Unsure,
    /// The pod is not bound yet, but a lost request may bind it: only the same node is safe.
    Repeat,
    /// Only the watch's confirmation is missing.
    Accepted,
}

impl Scheduler {
    pub(super) fn assume(&mut self, id: PodId, placement: Placement) -> Decision {
        let entry = &mut self.pending[id];
        let pod = entry.pod.clone();
        self.queue.wake(self.cluster.assume(pod.clone(), &placement));
        self.conditions.forget(id);
        let decision = Decision::Bind { pod: (&pod).into(), node: placement.node.clone() };
        let assumption = Assumption { pod, placement, stage: Stage::Binding, in_doubt_until: None };
        entry.assumption = Some(Box::new(assumption));
        decision
    }

    /// The next step for an assumed pod whose turn has come; `None` if it is not assumed.
    pub(super) fn resume(&mut self, id: PodId) -> Option<Decision> {
        let entry = &mut self.pending[id];
        let (pod, assumption) = (PodRef::from(&entry.pod), entry.assumption.as_mut()?);
        let node = &assumption.placement.node;
        if assumption.stage == Stage::Repeat && self.cluster.node(node).is_some() {
            assumption.stage = Stage::Binding;
            return Some(Decision::Bind { pod, node: node.clone() });
        }
        Some(Decision::Verify(pod))
    }

    pub(super) fn binding_answered(
        &mut self,
        id: PodId,
        result: Result<(), WriteError>,
        now: Instant,
    ) {
        let Some(assumption) = &mut self.pending[id].assumption else { return };
        let Err(WriteError { effect, message }) = result else {
            assumption.stage = Stage::Accepted;
            let node = assumption.placement.node.clone();
            self.conditions.forget(id);
            return self.announce(id, News::Scheduled { node });
        };
        assumption.stage = Stage::Unsure;
        if effect == Effect::Lost {
            assumption.in_doubt_until = Some(now + WRITE_LIFETIME);
        }
        let had_no_effect = matches!(effect, Effect::Refused | Effect::Deferred);
        if had_no_effect && assumption.in_doubt_until.is_none() {
            self.roll_back(id);
        }
        let message = format!("running Bind plugin \"DefaultBinder\": {message}");
        self.report_failure(id, "SchedulerError", message);
        self.delay(id, now);
    }

    pub(super) fn verified(&mut self, id: PodId, finding: Finding, now: Instant) {
        let entry = &mut self.pending[id];
        let Some(assumption) = &mut entry.assumption else { return };
        match finding {
            Finding::Settled => {}
            Finding::Unreadable => self.delay(id, now),
            Finding::Unbound if assumption.in_doubt_until.is_some_and(|until| now < until) => {
                assumption.stage = Stage::Repeat;
                if self.cluster.node(&assumption.placement.node).is_some() {
                    self.queue.put(id, entry.rank, Place::Active);
                } else {
                    self.delay(id, now);
                }
            }
            Finding::Unbound => {
                self.queue.put(id, entry.rank, Place::Active);
                self.roll_back(id);
            }
        }
    }

    /// The watch shows the pod on a node.
    pub(super) fn confirm(&mut self, id: PodId, bound: &Pod) {
        let is_ours = |it: &mut Box<Assumption>| bound.node.as_ref() == Some(&it.placement.node);
        if let Some(assumption) = self.pending[id].assumption.take_if(is_ours)
            && assumption.stage != Stage::Accepted
        {
            self.announce(id, News::Scheduled { node: assumption.placement.node });
        }
    }

    pub(super) fn roll_back(&mut self, id: PodId) {
        if let Some(assumption) = self.pending[id].assumption.take() {
            self.queue.wake(self.cluster.forget(&assumption.pod, &assumption.placement));
        }
    }

    /// The pod also loses its turn, so that pods whose bindings keep failing starve no others.
    fn delay(&mut self, id: PodId, now: Instant) {
        let entry = &mut self.pending[id];
        entry.rank = self.queue.last_rank(entry.pod.priority());
        self.queue.put(id, entry.rank, Place::Delayed { until: self.backoff.fail(id, now) });
    }
}
