//! Tells why a pod has no node.
//!
//! One new node rewords the refusal of every waiting pod. So a pod's first refusal is told at once,
//! and rewordings share a small allowance, in which a pod's latest replaces any before it.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::time::Instant;

use foldhash::fast::FixedState;
use hashbrown::HashMap;

use super::{Condition, News, Notice, Observation, Pending, PodId, Scheduler, TokenBucket};

pub(super) const REWORDINGS_PER_SECOND: u32 = 20;
pub(super) const REWORDINGS_AT_ONCE: u32 = 100;

pub(super) struct Rewordings {
    /// `None` for one that was withdrawn, whose pod is still in `order`.
    messages: HashMap<PodId, Option<String>>,
    order: VecDeque<PodId>,
    allowance: TokenBucket,
}

impl Rewordings {
    pub fn new() -> Self {
        let allowance = TokenBucket::new(REWORDINGS_PER_SECOND.into(), REWORDINGS_AT_ONCE);
        Self { messages: HashMap::new(), order: VecDeque::new(), allowance }
    }

    fn offer(&mut self, id: PodId, message: String) {
        if self.messages.insert(id, Some(message)).is_none() {
            self.order.push_back(id);
        }
    }

    pub fn withdraw(&mut self, id: PodId) {
        if let Some(message) = self.messages.get_mut(&id) {
            *message = None;
        }
    }

    fn next(&mut self, now: Instant) -> Option<(PodId, String)> {
        loop {
            let &id = self.order.front()?;
            if self.messages[&id].is_some() && !self.allowance.try_take(now) {
                return None;
            }
            self.order.pop_front();
            if let Some(message) = self.messages.remove(&id).flatten() {
                return Some((id, message));
            }
        }
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.order.front().and(self.allowance.next_token())
    }
}

fn fingerprint(message: &str) -> u64 {
    FixedState::default().hash_one(message)
}

impl Scheduler {
    pub(super) fn report_refusal(&mut self, id: PodId, message: String) {
        let Pending { profile, history, .. } = &self.pending[id];
        self.observations.push(Observation::Unschedulable { profile: profile.name.clone() });
        let told = history.as_ref().and_then(|history| history.told_refusal);
        if told.is_some_and(|told| told != fingerprint(&message)) {
            self.rewordings.offer(id, message);
        } else {
            self.tell(id, "Unschedulable", message);
        }
    }

    pub(super) fn report_error(&mut self, id: PodId, message: String, now: Instant) {
        let Pending { profile, history, .. } = &self.pending[id];
        if let Some(history) = history {
            let took = now - history.last_attempt;
            self.observations.push(Observation::Error { profile: profile.name.clone(), took });
        }
        self.tell(id, "SchedulerError", message);
    }

    pub(super) fn report_rewording(&mut self, now: Instant) {
        if let Some((id, message)) = self.rewordings.next(now) {
            self.tell(id, "Unschedulable", message);
        }
    }

    fn tell(&mut self, id: PodId, reason: &'static str, message: String) {
        if let Some(history) = &mut self.pending[id].history {
            history.told_refusal = (reason == "Unschedulable").then(|| fingerprint(&message));
        }
        self.rewordings.withdraw(id);
        self.conditions.want(id, Condition { reason, message: message.clone() });
        self.announce(id, News::Failed { message });
    }

    pub(super) fn announce(&mut self, id: PodId, news: News) {
        let Pending { pod, profile, .. } = &self.pending[id];
        self.notices.push_back(Notice { pod: pod.into(), scheduler: profile.name.clone(), news });
    }
}
