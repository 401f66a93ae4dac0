//! One try at finding a pod a node, and what is remembered from one try to the next.

use std::sync::Arc;
use std::time::Instant;

use kubefit_model::{Pod, Text};

use super::queue::Place;
use super::{Decision, Pending, PodId, PodRef, Scheduler};
use crate::{Placement, Refusal};

pub(super) struct History {
    pub attempts: u32,
    pub first_attempt: Instant,
    pub last_attempt: Instant,
    /// The node on which room is kept for the pod. Its status follows this.
    pub nomination: Option<Text>,
    /// The pods chosen to make way for it.
    pub victims: Vec<PodRef>,
    /// The nodes on which a provisioner has given up.
    pub shunned: Vec<Text>,
    /// A hash of the refusal that the user last heard of.
    pub told_refusal: Option<u64>,
    /// When it first waited for another scheduler.
    pub first_gave_way: Option<Instant>,
}

pub(super) fn recorded_nomination(pod: &Pod) -> Option<&Text> {
    pod.attempt.as_ref()?.nominated_node.as_ref()
}

impl Pending {
    /// Until we have tried the pod, the word of the scheduler before us stands.
    pub fn nomination(&self) -> Option<&Text> {
        match &self.history {
            Some(history) => history.nomination.as_ref(),
            None => recorded_nomination(&self.pod),
        }
    }

    pub fn is_gated(&self) -> bool {
        self.profile.gates && !self.pod.spec().scheduling_gates.is_empty()
    }

    fn count_attempt(&mut self, now: Instant) {
        let history = self.history.get_or_insert_with(|| {
            Box::new(History {
                attempts: 0,
                first_attempt: now,
                last_attempt: now,
                nomination: recorded_nomination(&self.pod).cloned(),
                victims: Vec::new(),
                shunned: Vec::new(),
                told_refusal: None,
                first_gave_way: None,
            })
        });
        (history.attempts, history.last_attempt) = (history.attempts.saturating_add(1), now);
    }
}

impl Scheduler {
    pub(super) fn attempt(&mut self, id: PodId, now: Instant) -> Option<Decision> {
        let entry = &mut self.pending[id];
        if entry.pod.terminating {
            return None;
        }
        entry.count_attempt(now);
        let refusal = match self.choose(id) {
            Ok(placement) if self.gives_way(id, &placement.node, now) => return None,
            Ok(placement) => return self.assume(id, placement, now),
            Err(refusal) => refusal,
        };
        // Room that was kept while it gave way is of no more use.
        self.keep_room(id);
        let (mut message, mut queueing_hint) = (refusal.to_string(), refusal.queueing_hint());
        let (sentence, also_woken_by) = self.preempt(id);
        if !sentence.is_empty() {
            message = [message, sentence].join(" ");
        }
        queueing_hint |= also_woken_by;
        let place = Place::Waiting { queueing_hint, until: self.backoff.fail(id, now) };
        self.queue.put(id, self.pending[id].rank, place);
        self.report_refusal(id, message);
        None
    }

    fn choose(&mut self, id: PodId) -> Result<Placement, Arc<Refusal>> {
        let Pending { pod, profile, history, .. } = &mut self.pending[id];
        // Ties do not break at random, so a node that failed would otherwise be chosen for ever.
        if let Some(history) = history.as_mut().filter(|history| !history.shunned.is_empty()) {
            let nodes = self.cluster.survey(pod, profile).nodes.into_iter();
            let best = nodes
                .filter(|node| node.reasons.is_empty() && !history.shunned.contains(&node.name))
                .max_by_key(|node| node.scores.iter().map(|(_, score)| score).sum::<i64>());
            match best {
                // A pod's nominated node is tried first.
                Some(node) => self.queue.wake(self.cluster.nominate(pod, Some(&node.name))),
                None => history.shunned.clear(),
            }
        }
        self.cluster.choose(pod, profile)
    }

    /// For a pod that has been tried.
    pub(super) fn nominate(&mut self, id: PodId, node: Option<Text>) {
        if let Some(history) =
            self.pending[id].history.as_mut().filter(|history| history.nomination != node)
        {
            history.nomination = node;
            self.conditions.review(id);
            self.keep_room(id);
        }
    }

    /// Brings the engine's nomination into line with the pod's.
    pub(super) fn keep_room(&mut self, id: PodId) {
        let entry = &self.pending[id];
        let node = entry.nomination().filter(|_| !entry.pod.terminating && !entry.is_gated());
        self.queue.wake(self.cluster.nominate(&entry.pod, node));
    }
}
