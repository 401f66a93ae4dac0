//! The pods of other schedulers, and the wait before taking room that they may be given.
//!
//! No scheduler sees another's choice until it is bound, and the kubelet rejects the pod that comes
//! second. kube-scheduler does not wait for us, so we wait for it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use kubefit_model::{Pod, PodShape, Profile, ShapePool, Text};

use super::queue::Place;
use super::{Pending, PodId, Scheduler};

/// How long another scheduler may take over its next pod before it is no longer waited for.
const PATIENCE: Duration = Duration::from_secs(2);
/// From a pod's first wait to its last, however many pods the others have.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// Taken off both by the scheduler whose name sorts first, so that two kubefits take turns.
const HEAD_START: Duration = Duration::from_secs(1);
/// Replicas come one after another, so a pod that was just bound stands for the next.
const NEXT_REPLICA_WITHIN: Duration = Duration::from_millis(300);
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(100);
/// A pod made this many seconds before the newest is not about to be bound.
const OLD_AFTER: i64 = 30;
/// Of each scheduler's pending pods, only the latest are looked at.
const MOST_LOOKED_AT: usize = 256;

type Name = (Text, Text);

#[derive(Default)]
pub(super) struct Rivals {
    schedulers: BTreeMap<Text, Rival>,
    /// Each pending pod's scheduler, and its key in [`Rival::pending`].
    index: HashMap<Name, (Text, u64)>,
    arrivals: u64,
    /// The latest `creationTimestamp` of any pod, which stands for the API server's clock.
    newest: i64,
    shapes: ShapePool,
    /// Their configuration is unknown.
    profile: Arc<Profile>,
}

/// Another scheduler.
struct Rival {
    pending: BTreeMap<u64, Contender>,
    first_seen: Instant,
    /// When it last bound or refused a pod.
    acted: Option<Instant>,
    last_bound: Option<(Arc<PodShape>, Instant)>,
}

struct Contender {
    shape: Arc<PodShape>,
    seen: Instant,
    /// `None` if its spec has changed since, as when a gate is lifted.
    created: Option<i64>,
}

impl Rivals {
    pub fn pod_changed(&mut self, pod: &Pod, name: &Name, is_ours: bool, now: Instant) {
        self.newest = self.newest.max(pod.created);
        let is_refused = pod.attempt.as_ref().is_some_and(|it| {
            // The API server itself writes this reason, and leaves it when the gates are lifted.
            !matches!(it.reason.as_str(), "" | "SchedulingGated")
        });
        let is_decided = pod.node.is_some() || is_refused;
        if is_decided
            && let Some((scheduler, arrival)) = self.index.get(name)
            && let Some(rival) = self.schedulers.get_mut(scheduler)
        {
            rival.acted = Some(now);
            if pod.node.is_some() {
                rival.last_bound =
                    rival.pending.get(arrival).map(|contender| (contender.shape.clone(), now));
            }
        }
        let is_gated = !pod.spec().scheduling_gates.is_empty();
        if is_ours || is_decided || is_gated || pod.terminating || pod.is_finished() {
            self.forget(name);
        } else if !self.index.contains_key(name) {
            self.add(pod, name, now);
        }
    }

    fn add(&mut self, pod: &Pod, name: &Name, now: Instant) {
        let mut shape = PodShape::clone(&pod.shape);
        // Its scheduler does not see the room that we keep, and its claims are not ours to bind.
        shape.spec.priority = Some(i32::MAX);
        shape.spec.volumes.clear();
        shape.spec.resource_claims.clear();
        shape.spec.group = None;
        let mut shape = Arc::new(shape);
        self.shapes.share(&mut shape);
        let scheduler = Text::new(pod.spec().scheduler());
        let rival = self.schedulers.entry(scheduler.clone()).or_insert_with(|| Rival {
            pending: BTreeMap::new(),
            first_seen: now,
            acted: None,
            last_bound: None,
        });
        self.arrivals += 1;
        let created = (pod.generation <= 1).then_some(pod.created);
        rival.pending.insert(self.arrivals, Contender { shape, seen: now, created });
        self.index.insert(name.clone(), (scheduler, self.arrivals));
    }

    pub fn forget(&mut self, name: &Name) {
        if let Some((scheduler, arrival)) = self.index.remove(name)
            && let Some(rival) = self.schedulers.get_mut(&scheduler)
        {
            rival.pending.remove(&arrival);
            if rival.pending.is_empty() && rival.acted.is_none() {
                self.schedulers.remove(&scheduler);
            }
        }
    }

    /// The pods that may be bound at any moment, for a pod of `ours` that has `waited` so far.
    fn imminent(&self, ours: &str, waited: Duration, now: Instant) -> Vec<&Arc<PodShape>> {
        let mut shapes = Vec::new();
        for (name, rival) in &self.schedulers {
            let head_start = if ours < name.as_str() { HEAD_START } else { Duration::ZERO };
            let is_recent = |then: Instant| now + head_start < then + PATIENCE;
            let is_absent = rival.acted.is_none() && !is_recent(rival.first_seen);
            if is_absent || waited + head_start >= LONGEST_WAIT {
                continue;
            }
            let is_working = rival.acted.is_some_and(is_recent);
            let latest = rival.pending.values().rev().take(MOST_LOOKED_AT);
            let fresh = latest
                .take_while(|contender| is_working || is_recent(contender.seen))
                .filter(|contender| {
                    contender.created.is_none_or(|created| created + OLD_AFTER >= self.newest)
                });
            let next = rival.last_bound.iter().filter(|(_, at)| now < *at + NEXT_REPLICA_WITHIN);
            shapes.extend(
                fresh.map(|contender| &contender.shape).chain(next.map(|(shape, _)| shape)),
            );
        }
        shapes
    }
}

impl Scheduler {
    /// Puts the pod off, and says so, if another scheduler may be giving out its room on `node`.
    pub(super) fn gives_way(&mut self, id: PodId, node: &Text, now: Instant) -> bool {
        if !self.is_contested(id, node, now) {
            return false;
        }
        let Pending { pod, rank, history, .. } = &mut self.pending[id];
        if let Some(history) = history {
            history.first_gave_way.get_or_insert(now);
            // It is an attempt only once it has a result.
            history.attempts -= 1;
        }
        // Our own pods of lower priority must not take the room meanwhile.
        self.queue.wake(self.cluster.nominate(pod, Some(node)));
        self.queue.put(id, *rank, Place::Delayed { until: now + LOOK_AGAIN_AFTER });
        true
    }

    /// Whether the pod would no longer fit, once the node had its share of the others' pods.
    fn is_contested(&mut self, id: PodId, node: &Text, now: Instant) -> bool {
        let Pending { pod, profile, history, .. } = &self.pending[id];
        let since = history.as_ref().and_then(|it| it.first_gave_way).unwrap_or(now);
        let shapes = self.rivals.imminent(&profile.name, now - since, now);
        if shapes.is_empty() {
            return false;
        }
        let cluster = &mut self.cluster;
        // Schedulers spread their pods, though not quite evenly.
        let share = shapes.len().div_ceil(cluster.node_count().max(1)) + 1;
        let mark = cluster.mark();
        let (mut placed, mut misfit) = (0, None);
        for shape in shapes {
            if placed == share || misfit.is_some_and(|it| Arc::ptr_eq(it, shape)) {
                continue;
            }
            // No real name has a slash.
            let name = format!("rival/{placed}").into();
            let rival = Pod { name, shape: shape.clone(), ..Pod::default() };
            match cluster.try_on(node, &rival, &self.rivals.profile) {
                Some(placement) => {
                    _ = cluster.assume(rival, &placement);
                    placed += 1;
                }
                None => misfit = Some(shape),
            }
        }
        let is_contested = placed > 0 && cluster.try_on(node, pod, profile).is_none();
        cluster.rollback(mark);
        is_contested
    }
}
