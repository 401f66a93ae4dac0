//! Brings each pending pod's `PodScheduled` condition and nomination up to date, with few writes.
//!
//! A write is guarded by the pod's version, so one write a version is all that can succeed. A
//! later message waits for the watch to show the next version, and replaces any that waited before.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use super::attempt::recorded_nomination;
use super::{Condition, Effect, Pending, PodId, Record};

const RETRY_AFTER: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Conditions {
    states: HashMap<PodId, State>,
    /// Pods to look at. An entry that has become pointless is dropped when its turn comes.
    due: VecDeque<PodId>,
    retries: VecDeque<(Instant, PodId)>,
}

#[derive(Default)]
struct State {
    wanted: Option<Condition>,
    /// The version of the pod on which a write was started.
    spent_version: Option<u64>,
    is_due: bool,
}

impl Conditions {
    pub fn want(&mut self, id: PodId, condition: Condition) {
        self.states.entry(id).or_default().wanted = Some(condition);
        self.review(id);
    }

    /// Call when the pod has a new version or a new nomination.
    pub fn review(&mut self, id: PodId) {
        let state = self.states.entry(id).or_default();
        if !state.is_due {
            state.is_due = true;
            self.due.push_back(id);
        }
    }

    pub fn forget(&mut self, id: PodId) {
        self.states.remove(&id);
    }

    pub fn write_failed(&mut self, id: PodId, record: Record, effect: Effect, now: Instant) {
        let Some(state) = self.states.get_mut(&id) else { return };
        if state.spent_version != Some(record.pod.version) {
            return; // A later write has superseded it.
        }
        match effect {
            Effect::Refused => state.spent_version = None,
            Effect::Outdated => {
                state.wanted = state.wanted.take().or(record.condition);
                self.review(id);
            }
            Effect::Deferred | Effect::Unknown | Effect::Lost => {
                state.wanted = state.wanted.take().or(record.condition);
                state.spent_version = None;
                self.retries.push_back((now + RETRY_AFTER, id));
            }
        }
    }

    pub fn next<'a>(
        &mut self,
        now: Instant,
        pod_of: impl Fn(PodId) -> &'a Pending,
    ) -> Option<Record> {
        while let Some((_, id)) = self.retries.pop_front_if(|(at, _)| *at <= now) {
            if self.states.contains_key(&id) {
                self.review(id);
            }
        }
        while let Some(id) = self.due.pop_front() {
            let record = self.states.get_mut(&id).and_then(|state| state.start_write(pod_of(id)));
            if record.is_some() {
                return record;
            }
        }
        None
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.retries.front().map(|&(at, _)| at)
    }
}

impl State {
    fn start_write(&mut self, entry: &Pending) -> Option<Record> {
        let pod = &entry.pod;
        self.is_due = false;
        if self.spent_version == Some(pod.version) {
            return None;
        }
        let recorded = pod.attempt.as_deref().filter(|attempt| !attempt.reason.is_empty());
        let condition = self.wanted.take().filter(|condition| {
            !recorded.is_some_and(|recorded| {
                // An API server that does not track generations drops the field.
                [0, pod.generation].contains(&recorded.observed_generation)
                    && recorded.reason == condition.reason
                    && recorded.message == condition.message
            })
        });
        let nomination = (entry.nomination() != recorded_nomination(pod))
            .then(|| entry.nomination().cloned().unwrap_or_default());
        if condition.is_none() && nomination.is_none() {
            return None;
        }
        self.spent_version = Some(pod.version);
        let (generation, is_transition) = (pod.generation, recorded.is_none());
        Some(Record { pod: pod.into(), condition, nomination, generation, is_transition })
    }
}
