//! Which pod is tried next. A pod is in at most one place, so it has at most one retry pending.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Instant;

use hashbrown::HashMap;

use super::{PendingCounts, PodId, TokenBucket};
use crate::Changes;

/// Bounds the work that a stream of changes can make of pods that are still backing off.
pub(super) const EARLY_RETRIES_PER_SECOND: u32 = 500;
pub(super) const EARLY_RETRIES_AT_ONCE: u32 = 2000;

pub(super) struct Queue {
    places: HashMap<PodId, (Rank, Place)>,
    active: BTreeSet<(Rank, PodId)>,
    woken: BTreeSet<(Rank, PodId)>,
    /// The ends of the backoffs of woken and delayed pods.
    timers: BTreeSet<(Instant, PodId)>,
    /// Waiting pods, grouped by what wakes them. Groups are few, however many pods wait.
    waiting: Vec<(Changes, BTreeSet<PodId>)>,
    early_retries: TokenBucket,
    gated: usize,
    arrivals: u64,
    newest: i64,
}

/// The lowest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    priority: Reverse<i32>,
    created: i64,
    arrival: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Place {
    Active,
    Gated,
    /// Refused, and not worth trying until something changes.
    Waiting {
        queueing_hint: Changes,
        until: Instant,
    },
    /// Worth trying, and backing off only for as long as other pods are active.
    Woken {
        until: Instant,
    },
    /// Failed with an error, or gives way to another scheduler, so it serves its whole time.
    Delayed {
        until: Instant,
    },
}

impl Queue {
    pub fn new() -> Self {
        Self {
            places: HashMap::new(),
            active: BTreeSet::new(),
            woken: BTreeSet::new(),
            timers: BTreeSet::new(),
            waiting: Vec::new(),
            early_retries: TokenBucket::new(EARLY_RETRIES_PER_SECOND.into(), EARLY_RETRIES_AT_ONCE),
            gated: 0,
            arrivals: 0,
            newest: 0,
        }
    }

    /// Creation times count in seconds; within one, pods keep the order in which they were seen.
    pub fn rank(&mut self, priority: i32, created: i64) -> Rank {
        self.arrivals += 1;
        self.newest = self.newest.max(created);
        Rank { priority: Reverse(priority), created, arrival: self.arrivals }
    }

    /// Behind every pod of that priority seen so far.
    pub fn last_rank(&mut self, priority: i32) -> Rank {
        self.rank(priority, self.newest)
    }

    pub fn put(&mut self, pod: PodId, rank: Rank, place: Place) {
        self.remove(pod);
        self.places.insert(pod, (rank, place));
        match place {
            Place::Active => {
                self.active.insert((rank, pod));
            }
            Place::Gated => self.gated += 1,
            Place::Waiting { queueing_hint, .. } => {
                match self.waiting.iter_mut().find(|(changes, _)| *changes == queueing_hint) {
                    Some((_, pods)) => drop(pods.insert(pod)),
                    None => self.waiting.push((queueing_hint, [pod].into())),
                }
            }
            Place::Woken { until } => {
                self.woken.insert((rank, pod));
                self.timers.insert((until, pod));
            }
            Place::Delayed { until } => {
                self.timers.insert((until, pod));
            }
        }
    }

    pub fn remove(&mut self, pod: PodId) {
        let Some((rank, place)) = self.places.remove(&pod) else { return };
        match place {
            Place::Active => {
                self.active.remove(&(rank, pod));
            }
            Place::Gated => self.gated -= 1,
            Place::Waiting { .. } => self.waiting.retain_mut(|(_, pods)| {
                pods.remove(&pod);
                !pods.is_empty()
            }),
            Place::Woken { until } | Place::Delayed { until } => {
                self.woken.remove(&(rank, pod));
                self.timers.remove(&(until, pod));
            }
        }
    }

    /// Wakes the pods that these changes could help.
    pub fn wake(&mut self, changes: Changes) {
        while let Some(at) = self.waiting.iter().position(|(by, _)| by.intersects(changes)) {
            for pod in self.waiting.swap_remove(at).1 {
                self.wake_pod(pod);
            }
        }
    }

    pub fn wake_pod(&mut self, pod: PodId) {
        if let Some(&(rank, Place::Waiting { until, .. })) = self.places.get(&pod) {
            self.put(pod, rank, Place::Woken { until });
        }
    }

    pub fn pop(&mut self, now: Instant) -> Option<PodId> {
        while let Some(&(_, pod)) = self.timers.first().filter(|(until, _)| *until <= now) {
            self.put(pod, self.places[&pod].0, Place::Active);
        }
        let early = || self.woken.first().filter(|_| self.early_retries.try_take(now));
        let &(_, pod) = self.active.first().or_else(early)?;
        self.remove(pod);
        Some(pod)
    }

    pub fn counts(&self) -> PendingCounts {
        let (active, backoff) = (self.active.len(), self.timers.len());
        let unschedulable = self.places.len() - active - backoff - self.gated;
        PendingCounts { active, backoff, unschedulable, gated: self.gated }
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        let early = self.woken.first().and(self.early_retries.next_token());
        self.timers.first().map(|&(until, _)| until).into_iter().chain(early).min()
    }
}
