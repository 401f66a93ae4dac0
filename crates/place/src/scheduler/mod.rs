//! The live scheduler's decisions, as a state machine with no I/O and no clock.
//!
//! Its driver passes on what happens with [`Scheduler::observe`], asks for
//! [`Scheduler::next_decision`] whenever it has room for a write, and otherwise sleeps until
//! [`Scheduler::next_deadline`].

mod backoff;
mod binding;
mod conditions;
mod messages;
mod observations;
mod queue;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use hashbrown::HashMap;
use kubefit_model::{Key, Kind, Object, Pod, Profile, SchedulerConfig, ShapePool, Text};
use slab::Slab;

use self::backoff::Backoff;
use self::binding::Assumption;
use self::conditions::Conditions;
pub use self::messages::*;
pub use self::observations::{Observation, PendingCounts};
use self::queue::{Place, Queue, Rank};
use crate::{Changes, Cluster, Placement, VolumeChoice};

/// Bindings go ahead of conditions, but node autoscalers act on conditions, so those get a share.
const BINDINGS_PER_CONDITION: u32 = 3;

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
    notices: VecDeque<Notice>,
    observations: Vec<Observation>,
    bindings_in_a_row: u32,
}

struct Pending {
    pod: Pod,
    profile: Arc<Profile>,
    rank: Rank,
    assumption: Option<Box<Assumption>>,
}

impl Scheduler {
    pub fn new(config: &SchedulerConfig, seed: u64) -> Self {
        Self {
            cluster: Cluster::new(seed),
            profiles: config.profiles.clone(),
            shapes: ShapePool::default(),
            pending: Slab::new(),
            ids: HashMap::new(),
            queue: Queue::default(),
            backoff: Backoff::new(config.initial_backoff, config.max_backoff),
            conditions: Conditions::default(),
            notices: VecDeque::new(),
            observations: Vec::new(),
            bindings_in_a_row: 0,
        }
    }

    pub fn observe(&mut self, event: Event, now: Instant) {
        match event {
            Event::Changed(Object::Pod(pod)) => self.pod_changed(pod),
            Event::Changed(object) => self.queue.wake(self.cluster.put(object)),
            Event::Deleted(key) => self.deleted(&key),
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

    /// Tries at most one pod, so the driver decides how long to go on without looking up.
    pub fn next_decision(&mut self, now: Instant) -> Option<Decision> {
        loop {
            if let Some(notice) = self.next_notice() {
                return Some(notice);
            }
            if self.bindings_in_a_row >= BINDINGS_PER_CONDITION
                && let Some(record) = self.next_record(now)
            {
                return Some(record);
            }
            let Some(id) = self.queue.pop(now) else { return self.next_record(now) };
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
        self.queue.next_deadline().into_iter().chain(self.conditions.next_deadline()).min()
    }

    fn next_record(&mut self, now: Instant) -> Option<Decision> {
        self.bindings_in_a_row = 0;
        self.conditions.next(now, |id| &self.pending[id].pod).map(Decision::Record)
    }

    fn attempt(&mut self, id: PodId, now: Instant) -> Option<Decision> {
        let Pending { pod, profile, rank, .. } = &self.pending[id];
        if pod.terminating || (profile.gates && !pod.spec().scheduling_gates.is_empty()) {
            return None; // Its next update queues it again.
        }
        let (message, woken_by) = match self.cluster.choose(pod, profile) {
            Ok(placement) => match unwritten_volume(&placement) {
                None => return Some(self.assume(id, placement)),
                Some(message) => (message, Changes::STORAGE),
            },
            Err(refusal) => (refusal.to_string(), refusal.woken_by()),
        };
        self.observations.push(Observation::Unschedulable { profile: profile.name.clone() });
        self.queue.put(id, *rank, Place::Waiting { woken_by, until: self.backoff.fail(id, now) });
        self.report_failure(id, "Unschedulable", message);
        None
    }

    fn report_failure(&mut self, id: PodId, reason: &'static str, message: String) {
        self.conditions.want(id, Condition { reason, message: message.clone() });
        self.announce(id, News::Failed { message });
    }

    fn announce(&mut self, id: PodId, news: News) {
        let Pending { pod, profile, .. } = &self.pending[id];
        self.notices.push_back(Notice { pod: pod.into(), scheduler: profile.name.clone(), news });
    }

    fn pod_changed(&mut self, mut pod: Pod) {
        self.shapes.share(&mut pod.shape);
        let name = (pod.namespace().clone(), pod.name.clone());
        if let Some(&id) = self.ids.get(&name) {
            if self.pending[id].pod.uid == pod.uid && !pod.is_finished() {
                if pod.node.is_none() {
                    return self.update_pending(id, pod);
                }
                self.confirm(id, &pod);
            }
            self.drop_pending(&name);
        }
        if pod.node.is_some() {
            return self.queue.wake(self.cluster.put(pod));
        }
        // After a relist, this may be the only sign that a bound pod of the same name has gone.
        self.queue.wake(self.cluster.remove(&pod.key()));
        let profile = self.profiles.iter().find(|profile| profile.name == pod.spec().scheduler());
        if let Some(profile) = profile.filter(|_| !pod.is_finished()).cloned() {
            let rank = self.queue.rank(pod.priority(), pod.created);
            let id = self.pending.insert(Pending { pod, profile, rank, assumption: None });
            self.ids.insert(name, id);
            self.queue.put(id, rank, Place::Active);
        }
    }

    /// An assumption stands: the update may have been made before the binding.
    fn update_pending(&mut self, id: PodId, pod: Pod) {
        let entry = &mut self.pending[id];
        let is_reshaped = entry.pod.shape != pod.shape;
        entry.pod = pod;
        self.conditions.review(id);
        if is_reshaped && entry.assumption.is_none() {
            if self.queue.contains(id) {
                self.queue.wake_pod(id);
            } else {
                self.queue.put(id, entry.rank, Place::Active);
            }
        }
    }

    fn deleted(&mut self, key: &Key) {
        if key.kind == Kind::Pod {
            self.drop_pending(&(key.namespace.clone(), key.name.clone()));
        }
        self.queue.wake(self.cluster.remove(key));
    }

    fn drop_pending(&mut self, name: &(Text, Text)) {
        let Some(id) = self.ids.remove(name) else { return };
        self.roll_back(id);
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

/// Why a pod that fits cannot be bound, if one of its claims would have to be written first.
fn unwritten_volume(placement: &Placement) -> Option<String> {
    let (VolumeChoice::Bind { claim, .. } | VolumeChoice::Provision { claim }) =
        placement.volumes.first()?;
    Some(format!(
        "persistentvolumeclaim \"{claim}\" waits for its first consumer, and kubefit does not \
         bind or provision volumes. Bind the claim, or use another scheduler for this pod."
    ))
}
