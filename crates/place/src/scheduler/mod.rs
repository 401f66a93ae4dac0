//! The live scheduler's decisions, as a state machine with no I/O and no clock.
//!
//! Its driver passes on what happens with [`Scheduler::observe`], asks for
//! [`Scheduler::next_decision`] whenever it has room for a write, and otherwise sleeps until
//! [`Scheduler::next_deadline`].

mod attempt;
mod backoff;
mod binding;
mod conditions;
mod eviction;
mod extenders;
mod gangs;
mod messages;
mod observations;
mod pre_bind;
mod queue;
mod relist;
mod reports;
mod rivals;
#[cfg(test)]
mod tests;
mod token_bucket;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use hashbrown::HashMap;
use kubefit_model::{Key, Kind, Object, Pod, Profile, SchedulerConfig, ShapePool, Text};
use slab::Slab;

use self::attempt::History;
use self::backoff::Backoff;
use self::binding::Assumption;
use self::conditions::Conditions;
use self::extenders::Extenders;
use self::gangs::Gangs;
pub use self::messages::*;
pub use self::observations::{Observation, PendingCounts};
use self::pre_bind::{Waits, Write};
use self::queue::{Place, Queue, Rank};
use self::reports::Rewordings;
use self::rivals::Rivals;
pub use self::token_bucket::TokenBucket;
use crate::Cluster;

/// Bindings go ahead of conditions, but node autoscalers act on conditions, so those get a share.
const BINDINGS_PER_CONDITION: u32 = 3;
/// A refusal that is only reworded makes no decision, and one event can wake every pod.
const MOST_QUIET_ATTEMPTS: usize = 256;

/// An index into [`Scheduler::pending`].
type PodId = usize;

pub struct Scheduler {
    cluster: Cluster,
    profiles: Vec<Arc<Profile>>,
    shapes: ShapePool,
    /// The pods of our profiles that the watch has not shown on a node.
    pending: Slab<Pending>,
    ids: HashMap<(Text, Text), PodId>,
    queue: Queue,
    backoff: Backoff,
    conditions: Conditions,
    rewordings: Rewordings,
    waits: Waits,
    rivals: Rivals,
    gangs: Gangs,
    extenders: Extenders,
    /// Other decisions that are due.
    writes: VecDeque<Decision>,
    /// Victims still to be deleted, each with the pod that it makes way for.
    evictions: VecDeque<(PodId, PodRef)>,
    /// When to look for bindings that were acknowledged, and that the watch has not shown.
    next_audit: Option<Instant>,
    notices: VecDeque<Notice>,
    observations: Vec<Observation>,
    bindings_in_a_row: u32,
}

struct Pending {
    pod: Pod,
    profile: Arc<Profile>,
    rank: Rank,
    assumption: Option<Box<Assumption>>,
    /// Present from its first attempt on.
    history: Option<Box<History>>,
}

impl Scheduler {
    pub fn new(config: &SchedulerConfig, seed: u64) -> Self {
        let mut cluster = Cluster::new(seed);
        cluster.assume_every_pod_is_seen();
        Self {
            cluster,
            profiles: config.profiles.clone(),
            shapes: ShapePool::default(),
            pending: Slab::new(),
            ids: HashMap::new(),
            queue: Queue::new(),
            backoff: Backoff::new(config.initial_backoff, config.max_backoff),
            conditions: Conditions::default(),
            rewordings: Rewordings::new(),
            waits: Waits::default(),
            rivals: Rivals::default(),
            gangs: Gangs::default(),
            extenders: Extenders::default(),
            writes: VecDeque::new(),
            evictions: VecDeque::new(),
            next_audit: None,
            notices: VecDeque::new(),
            observations: Vec::new(),
            bindings_in_a_row: 0,
        }
    }

    pub fn observe(&mut self, event: Event, now: Instant) {
        match event {
            Event::Changed(Object::Pod(pod)) => self.pod_changed(pod, now),
            Event::Changed(Object::PodGroup(group)) => {
                let key = group.key();
                self.queue.wake(self.cluster.put(Object::PodGroup(group)));
                self.group_changed(&key);
            }
            Event::Changed(object) => {
                let key = (!self.waits.is_empty()).then(|| object.key());
                self.queue.wake(self.cluster.put(object));
                key.inspect(|key| self.review_followers(key, now));
            }
            Event::Deleted(key) => self.deleted(&key, now),
            Event::Release(release) => self.queue.wake(self.cluster.set_release(release)),
            Event::Relisted => self.relisted(now),
            Event::VolumeWritten(pod, write, result) => {
                self.write_answered(self.id_of(&pod), Write::Volume(write), result, now)
            }
            Event::ClaimWritten(pod, write, result) => {
                self.write_answered(self.id_of(&pod), Write::Claim(write), result, now)
            }
            Event::Advised(pod, advice) => self.advised(&pod, advice, now),
            Event::Evicted(eviction, result) => self.eviction_answered(eviction, result, now),
            Event::Bound(pod, result) => {
                if let Some(id) = self.id_of(&pod) {
                    self.binding_answered(id, result, now);
                }
            }
            Event::Verified(pod, finding) => {
                if let Some(id) = self.id_of(&pod) {
                    self.verified(id, finding, now);
                }
            }
            Event::NotRecorded(record, error) => {
                if let Some(id) = self.id_of(&record.pod) {
                    self.conditions.write_failed(id, record, error.effect, now);
                }
            }
        }
    }

    /// Tries only a few pods, so the driver decides how long to go on without looking up. After
    /// `None`, it asks again at once if pods are still active.
    pub fn next_decision(&mut self, now: Instant) -> Option<Decision> {
        self.expire_waits(now);
        self.audit_bindings(now);
        let mut attempts = 0;
        loop {
            if self.notices.is_empty() {
                self.report_rewording(now);
            }
            if let Some(notice) = self.next_notice() {
                return Some(notice);
            }
            if self.bindings_in_a_row >= BINDINGS_PER_CONDITION
                && let Some(record) = self.next_record(now)
            {
                return Some(record);
            }
            let write = self.writes.pop_front().or_else(|| self.next_eviction());
            if let Some(write) = write.or_else(|| self.next_pre_bind_write()) {
                self.bindings_in_a_row += 1;
                return Some(write);
            }
            let id = (attempts < MOST_QUIET_ATTEMPTS).then(|| self.next_pod(now));
            let Some(id) = id.flatten() else { return self.next_record(now) };
            attempts += 1;
            if let Some(decision) = self.resume(id).or_else(|| self.attempt(id, now)) {
                self.bindings_in_a_row += 1;
                return Some(decision);
            }
        }
    }

    /// Only the announcements that are owed, for a driver that is stopping.
    pub fn next_notice(&mut self) -> Option<Decision> {
        self.notices.pop_front().map(Decision::Announce)
    }

    /// When there will be more to decide without any event, once `next_decision` has run dry.
    pub fn next_deadline(&self) -> Option<Instant> {
        let deadlines = [
            self.queue.next_deadline(),
            self.conditions.next_deadline(),
            self.rewordings.next_deadline(),
            self.waits.next_deadline(),
            self.gangs.next_deadline(),
            self.next_audit,
        ];
        deadlines.into_iter().flatten().min()
    }

    /// See [`Cluster::digest`].
    pub fn digest(&mut self) -> Vec<String> {
        let waiting = self.pending.iter().map(|(_, it)| it.pod.clone()).collect();
        self.cluster.digest(&self.profiles.first().cloned().unwrap_or_default(), waiting)
    }

    fn next_pod(&mut self, now: Instant) -> Option<PodId> {
        while let Some(id) = self.next_urgent(now).or_else(|| self.extenders.next()) {
            if self.pending[id].assumption.is_none() {
                self.queue.remove(id);
                return Some(id);
            }
        }
        self.queue.pop(now)
    }

    fn next_record(&mut self, now: Instant) -> Option<Decision> {
        self.bindings_in_a_row = 0;
        self.conditions.next(now, |id| &self.pending[id]).map(Decision::Record)
    }

    fn pod_changed(&mut self, mut pod: Pod, now: Instant) {
        self.shapes.share(&mut pod.shape);
        let name = (pod.namespace().clone(), pod.name.clone());
        let is_ours = self.profiles.iter().any(|profile| profile.name == pod.spec().scheduler());
        self.rivals.pod_changed(&pod, &name, is_ours, now);
        if let Some(&id) = self.ids.get(&name) {
            if self.pending[id].pod.uid == pod.uid && !pod.is_finished() {
                if pod.node.is_none() {
                    return self.update_pending(id, pod);
                }
                self.confirm(id, &pod, now);
            }
            self.drop_pending(&name);
        }
        if pod.node.is_some() {
            let group = pod.shape.group();
            self.queue.wake(self.cluster.put(pod));
            return group.iter().for_each(|key| self.review_gang(key));
        }
        // After a relist, this may be the only sign that a bound pod of the same name has gone.
        self.queue.wake(self.cluster.remove(&pod.key()));
        let profile = self.profiles.iter().find(|profile| profile.name == pod.spec().scheduler());
        if let Some(profile) = profile.filter(|_| !pod.is_finished()).cloned() {
            let rank = self.queue.rank(pod.priority(), pod.created);
            let id = self.pending.insert(Pending {
                pod,
                profile,
                rank,
                assumption: None,
                history: None,
            });
            self.ids.insert(name, id);
            self.join_gang(id);
            self.enqueue(id);
            self.keep_room(id);
        }
    }

    /// An assumption stands: the update may have been made before the binding.
    fn update_pending(&mut self, id: PodId, pod: Pod) {
        let entry = &mut self.pending[id];
        let is_reshaped = entry.pod.shape != pod.shape;
        let was_gated = entry.is_gated();
        if is_reshaped && entry.pod.shape.group() != pod.shape.group() {
            self.leave_before_binding(id);
            self.leave_gang(id);
            self.pending[id].pod = pod;
            self.join_gang(id);
        } else {
            entry.pod = pod;
        }
        let entry = &self.pending[id];
        if entry.history.is_some() {
            self.conditions.review(id);
        }
        if entry.pod.terminating {
            self.leave_before_binding(id);
        }
        self.keep_room(id);
        if was_gated {
            self.enqueue(id);
        } else if is_reshaped {
            self.queue.wake_pod(id);
        }
    }

    fn enqueue(&mut self, id: PodId) {
        let entry = &self.pending[id];
        self.queue.put(id, entry.rank, if entry.is_gated() { Place::Gated } else { Place::Active });
    }

    fn deleted(&mut self, key: &Key, now: Instant) {
        if key.kind == Kind::Pod {
            let name = (key.namespace.clone(), key.name.clone());
            self.rivals.forget(&name);
            self.drop_pending(&name);
        }
        self.queue.wake(self.cluster.remove(key));
        self.review_followers(key, now);
    }

    fn drop_pending(&mut self, name: &(Text, Text)) {
        let Some(id) = self.ids.remove(name) else { return };
        self.roll_back(id);
        self.leave_gang(id);
        self.extenders.forget(id, self.pending[id].rank);
        self.rewordings.withdraw(id);
        self.queue.remove(id);
        self.backoff.forget(id);
        self.conditions.forget(id);
        self.pending.remove(id);
    }

    fn id_of(&self, pod: &PodRef) -> Option<PodId> {
        let id = *self.ids.get(&(pod.namespace.clone(), pod.name.clone()))?;
        (self.pending[id].pod.uid == pod.uid).then_some(id)
    }
}
