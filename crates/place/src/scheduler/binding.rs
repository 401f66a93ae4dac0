//! From a chosen node to a bound pod: assume, then confirm or roll back.
//!
//! Room is given back only when the pod is known not to be on the node. Were it given back on
//! any error, a binding whose reply was lost would share its room with the next pod.

use std::time::{Duration, Instant};

use kubefit_model::{Key, Kind, Pod, Text};

use super::queue::Place;
use super::{
    Decision, Effect, Finding, News, Observation, Pending, PodId, PodRef, Scheduler, WriteError,
};
use crate::{ClaimChoice, Cluster, Placement};

/// The API server abandons a write after 34 seconds.
pub(super) const WRITE_LIFETIME: Duration = Duration::from_secs(35);
/// How long the watch may take to show an acknowledged binding, before the pod is read.
const AUDIT_AFTER: Duration = Duration::from_secs(30);

pub(super) struct Assumption {
    node: Text,
    stage: Stage,
    /// Until then, a request whose reply was lost could still bind the pod.
    in_doubt_until: Option<Instant>,
    /// A relist has shown that the node lacks the room, or the pod its volumes or devices.
    is_refuted: bool,
}

impl Assumption {
    fn may_bind(&self, cluster: &Cluster) -> bool {
        !self.is_refuted && cluster.node(&self.node).is_some()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Its claims, or those of its gang, do not all have their volumes and devices yet.
    PreBind,
    Binding,
    /// The binding may have been applied; the pod is to be read.
    Unsure,
    /// The pod is to be bound to this node, where its volumes are or a lost request may put it.
    Due,
    /// Only the watch's confirmation is missing.
    Accepted {
        at: Instant,
    },
    /// Accepted so long ago, and still not shown by the watch, that the pod is to be read.
    Overdue,
}

impl Scheduler {
    /// There is nothing to bind yet if the pod must wait for volumes or devices.
    pub(super) fn assume(
        &mut self,
        id: PodId,
        placement: Placement,
        now: Instant,
    ) -> Option<Decision> {
        self.reserve(id, &placement);
        if !(placement.volumes.is_empty() && placement.claims.is_empty()) {
            self.pre_bind(id, placement, now);
            return None;
        }
        let entry = &mut self.pending[id];
        entry.assumption.as_mut()?.stage = Stage::Binding;
        Some(entry.binding(placement.node))
    }

    pub(super) fn reserve(&mut self, id: PodId, placement: &Placement) {
        let entry = &mut self.pending[id];
        self.queue.remove(id);
        self.queue.wake(self.cluster.assume(entry.pod.clone(), placement));
        self.conditions.forget(id);
        self.rewordings.withdraw(id);
        if let Some(history) = &mut entry.history {
            history.victims.clear();
        }
        let (node, stage) = (placement.node.clone(), Stage::PreBind);
        entry.assumption =
            Some(Box::new(Assumption { node, stage, in_doubt_until: None, is_refuted: false }));
    }

    /// Gives back the room of a pod for which no binding has been sent.
    pub(super) fn leave_before_binding(&mut self, id: PodId) {
        if self.pending[id].assumption.as_ref().is_some_and(|it| it.stage == Stage::PreBind) {
            self.roll_back(id);
            self.queue.put(id, self.pending[id].rank, Place::Active);
        }
    }

    /// Whether a request whose reply was lost could still bind a pod.
    pub fn has_binding_in_doubt(&self, now: Instant) -> bool {
        let mut assumptions = self.pending.iter().filter_map(|(_, it)| it.assumption.as_ref());
        assumptions.any(|it| it.in_doubt_until.is_some_and(|until| now < until))
    }

    pub(super) fn bind_when_due(&mut self, id: PodId) {
        let entry = &mut self.pending[id];
        if let Some(assumption) = &mut entry.assumption {
            assumption.stage = Stage::Due;
            self.queue.put(id, entry.rank, Place::Active);
        }
    }

    /// The next step for an assumed pod whose turn has come; `None` if it is not assumed.
    pub(super) fn resume(&mut self, id: PodId) -> Option<Decision> {
        let entry = &mut self.pending[id];
        let (pod, assumption) = (PodRef::from(&entry.pod), entry.assumption.as_mut()?);
        if assumption.stage == Stage::Due && assumption.may_bind(&self.cluster) {
            assumption.stage = Stage::Binding;
            let node = assumption.node.clone();
            return Some(entry.binding(node));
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
            assumption.stage = Stage::Accepted { at: now };
            let node = assumption.node.clone();
            self.next_audit.get_or_insert(now + AUDIT_AFTER);
            self.conditions.forget(id);
            return self.report_scheduled(id, node, now);
        };
        assumption.stage = Stage::Unsure;
        if effect == Effect::Lost {
            assumption.in_doubt_until = Some(now + WRITE_LIFETIME);
        }
        let had_no_effect = matches!(effect, Effect::Refused | Effect::Deferred);
        if had_no_effect && assumption.in_doubt_until.is_none() {
            // The rest of its gang may be bound, so its room is kept for it.
            let node = assumption.node.clone();
            if self.pending[id].pod.spec().group.is_some() {
                self.nominate(id, Some(node));
            } else if effect == Effect::Refused {
                self.nominate(id, None);
            }
            self.roll_back(id);
        }
        let message = format!("running Bind plugin \"DefaultBinder\": {message}");
        self.report_error(id, message, now);
        self.delay(id, now);
    }

    pub(super) fn verified(&mut self, id: PodId, finding: Finding, now: Instant) {
        let entry = &mut self.pending[id];
        let Some(assumption) = &mut entry.assumption else { return };
        match finding {
            Finding::Settled => {}
            Finding::Unreadable => self.delay(id, now),
            Finding::Unbound if assumption.in_doubt_until.is_some_and(|until| now < until) => {
                assumption.stage = Stage::Due;
                if assumption.may_bind(&self.cluster) {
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

    /// Holds the choice of a node against new lists. Once a binding may have been sent, the room is
    /// still given back only after the pod has been read.
    pub(super) fn review_assumption(&mut self, id: PodId, now: Instant) {
        let Pending { pod, profile, rank, assumption, .. } = &mut self.pending[id];
        let Some(assumption) = assumption else { return };
        let mark = self.cluster.mark();
        self.cluster.remove(&pod.key());
        let placement = self.cluster.try_on(&assumption.node, pod, profile);
        self.cluster.rollback(mark);
        let is_reserved = |choice: &ClaimChoice| {
            let key = Key::new(Kind::ResourceClaim, pod.namespace().clone(), choice.claim.clone());
            self.cluster.stored_claim(&key).is_some_and(|claim| claim.is_reserved_for(pod))
        };
        assumption.is_refuted = placement
            .as_ref()
            .is_none_or(|it| !it.volumes.is_empty() || !it.claims.iter().all(is_reserved));
        match assumption.stage {
            Stage::PreBind if placement.is_some() => {
                assumption.is_refuted = false;
                self.doubt_writes(id, now);
            }
            Stage::PreBind => {
                self.queue.put(id, *rank, Place::Active);
                self.roll_back(id);
            }
            Stage::Accepted { .. } => {
                assumption.stage = Stage::Overdue;
                self.queue.put(id, *rank, Place::Active);
            }
            Stage::Binding | Stage::Unsure | Stage::Due | Stage::Overdue => {}
        }
    }

    /// A watch that has fallen silent would leave an acknowledged binding assumed for ever.
    pub(super) fn audit_bindings(&mut self, now: Instant) {
        if self.next_audit.take_if(|at| *at <= now).is_none() {
            return;
        }
        for (id, entry) in &mut self.pending {
            let Some(assumption) = &mut entry.assumption else { continue };
            match assumption.stage {
                Stage::Accepted { at } if at + AUDIT_AFTER <= now => {
                    assumption.stage = Stage::Overdue;
                    self.queue.put(id, entry.rank, Place::Active);
                }
                Stage::Accepted { .. } => self.next_audit = Some(now + AUDIT_AFTER),
                _ => {}
            }
        }
    }

    /// The watch shows the pod on a node.
    pub(super) fn confirm(&mut self, id: PodId, bound: &Pod, now: Instant) {
        let is_ours =
            |assumption: &mut Box<Assumption>| bound.node.as_ref() == Some(&assumption.node);
        if let Some(assumption) = self.pending[id].assumption.take_if(is_ours)
            && !matches!(assumption.stage, Stage::Accepted { .. } | Stage::Overdue)
        {
            self.report_scheduled(id, assumption.node, now);
        }
    }

    fn report_scheduled(&mut self, id: PodId, node: Text, now: Instant) {
        if let Pending { profile, history: Some(history), .. } = &self.pending[id] {
            self.observations.push(Observation::Scheduled {
                profile: profile.name.clone(),
                took: now - history.last_attempt,
                attempts: history.attempts,
                since_first_attempt: now - history.first_attempt,
            });
        }
        self.announce(id, News::Scheduled { node });
    }

    /// A nominated pod keeps its nomination.
    pub(super) fn roll_back(&mut self, id: PodId) {
        self.unreserve(id);
        self.reject_gang(id);
        let entry = &mut self.pending[id];
        if entry.assumption.take().is_some() {
            self.queue.wake(self.cluster.remove(&entry.pod.key()));
            self.keep_room(id);
        }
    }

    /// The pod also loses its turn, so that pods whose bindings keep failing starve no others.
    pub(super) fn delay(&mut self, id: PodId, now: Instant) {
        let entry = &mut self.pending[id];
        entry.rank = self.queue.last_rank(entry.pod.priority());
        self.back_off(id, now);
    }

    /// It keeps its rank, and is tried again once its backoff ends, whatever happens meanwhile.
    pub(super) fn back_off(&mut self, id: PodId, now: Instant) {
        self.queue.put(
            id,
            self.pending[id].rank,
            Place::Delayed { until: self.backoff.fail(id, now) },
        );
    }
}
