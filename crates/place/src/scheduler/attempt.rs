//! One try at finding a pod a node, and what is remembered from one try to the next.

use std::sync::Arc;
use std::time::Instant;

use kubefit_model::{Key, Pod, Text};

use super::queue::Place;
use super::{Advice, Decision, Pending, PodId, PodRef, Scheduler};
use crate::{Changes, Placement, Refusal};

pub(super) struct History {
    pub attempts: u32,
    pub first_attempt: Instant,
    pub last_attempt: Instant,
    /// The node on which room is kept for the pod. Its status follows this.
    pub nomination: Option<Text>,
    /// The pods chosen to make way for it.
    pub victims: Vec<PodRef>,
    /// The claims whose devices it has asked to give back, each at the version that the write needs.
    pub given_back: Vec<(Key, u64)>,
    /// The nodes on which a provisioner has given up.
    pub shunned: Vec<Text>,
    /// A hash of the refusal that the user last heard of.
    pub told_refusal: Option<u64>,
    /// When it first waited for another scheduler.
    pub first_gave_way: Option<Instant>,
    /// From its extenders, until its next try.
    pub advice: Option<Advice>,
    /// They are also offered the nodes that victims, or the rest of its gang, could open.
    pub asks_widely: bool,
    /// Those of such nodes that they last passed.
    pub passed: Vec<Text>,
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

    pub fn count_attempt(&mut self, now: Instant) {
        let history = self.history.get_or_insert_with(|| {
            Box::new(History {
                attempts: 0,
                first_attempt: now,
                last_attempt: now,
                nomination: recorded_nomination(&self.pod).cloned(),
                victims: Vec::new(),
                given_back: Vec::new(),
                shunned: Vec::new(),
                told_refusal: None,
                first_gave_way: None,
                advice: None,
                asks_widely: false,
                passed: Vec::new(),
            })
        });
        (history.attempts, history.last_attempt) = (history.attempts.saturating_add(1), now);
    }
}

impl Scheduler {
    pub(super) fn attempt(&mut self, id: PodId, now: Instant) -> Option<Decision> {
        if self.pending[id].pod.terminating {
            return None;
        }
        self.warn_of_group(id);
        if self.is_giving_back(id) {
            self.give_back(id);
            self.back_off(id, now);
            return None;
        }
        if let Some(key) = self.cluster.gang_of(&self.pending[id].pod) {
            self.attempt_gang(id, &key, now);
            return None;
        }
        self.pending[id].count_attempt(now);
        let advice = self.pending[id].take_advice();
        let refusal = match self.choose(id) {
            Ok(_) if !self.pending[id].advisers().is_empty() => {
                let placement = self.follow_advice(id, advice, now)?;
                return self.assume(id, placement, now);
            }
            Ok(placement) if self.gives_way(id, &placement.node, now) => return None,
            Ok(placement) => return self.assume(id, placement, now),
            Err(refusal) => refusal,
        };
        // Room that was kept while it gave way is of no more use.
        self.keep_room(id);
        // Devices that it can give back go before any pod does.
        let is_stranded = !self.cluster.stranded_claims(&self.pending[id].pod, &refusal).is_empty();
        let (sentence, also_woken_by) = if is_stranded {
            Default::default()
        } else {
            self.preempt(id, &self.pending[id].pod.clone(), advice)
        };
        let message = format!("{refusal} {sentence}").trim_end().into();
        self.refuse(id, &refusal, message, refusal.queueing_hint() | also_woken_by, now);
        None
    }

    pub(super) fn refuse(
        &mut self,
        id: PodId,
        refusal: &Refusal,
        message: String,
        queueing_hint: Changes,
        now: Instant,
    ) {
        let stranded = self.cluster.stranded_claims(&self.pending[id].pod, refusal);
        let until = self.backoff.fail(id, now);
        // Nothing would wake it if taking the devices back failed.
        let place = if stranded.is_empty() {
            Place::Waiting { queueing_hint, until }
        } else {
            Place::Delayed { until }
        };
        let stranded = Vec::from_iter(stranded.iter().map(|claim| (claim.key(), claim.version)));
        if let Some(history) = &mut self.pending[id].history {
            history.given_back = stranded;
        }
        self.give_back(id);
        self.queue.put(id, self.pending[id].rank, place);
        self.report_refusal(id, message);
    }

    fn give_back(&mut self, id: PodId) {
        let claims = self.pending[id].history.iter().flat_map(|history| &history.given_back);
        self.writes
            .extend(claims.map(|(key, version)| Decision::Deallocate(key.clone(), *version)));
    }

    /// Until such a claim changes, the write may still land, and take the devices of a pod that is bound.
    pub(super) fn is_giving_back(&self, id: PodId) -> bool {
        let mut claims = self.pending[id].history.iter().flat_map(|history| &history.given_back);
        claims.any(|(key, version)| {
            self.cluster.stored_claim(key).is_some_and(|claim| claim.version == *version)
        })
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
