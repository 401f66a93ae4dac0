//! The loop that owns the scheduler: watches go in, writes come out.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use kubefit_place::scheduler::{Decision, Event, Scheduler};
use tokio::sync::mpsc;
use tokio::task::yield_now;
use tokio::time::sleep_until;

use super::metrics::Metrics;
use super::writer::Writer;
use crate::watch::{ReleaseTracker, Update};

/// Batches of updates that may wait for the loop before the watches do.
pub(super) const WAITING_BATCHES: usize = 256;
/// Refusals take no room among the writes, so they alone could keep the loop from its events.
const DECISIONS_PER_TURN: usize = 512;
/// The same thread renews the lease.
const LONGEST_TURN: Duration = Duration::from_millis(100);

pub(super) struct Driver {
    pub scheduler: Scheduler,
    pub writer: Writer,
    pub updates: mpsc::Receiver<Vec<Update>>,
    /// Nothing is decided until these have all been listed again.
    pub outdated_kinds: usize,
    pub releases: ReleaseTracker,
    pub metrics: Metrics,
}

impl Driver {
    /// Reads until this many more lists are complete.
    pub async fn sync(&mut self, mut unsynced: usize) {
        while unsynced > 0
            && let Some(batch) = self.updates.recv().await
        {
            unsynced -= batch.iter().filter(|update| matches!(update, Update::Synced)).count();
            self.observe(batch);
            self.metrics.count_pending(&self.scheduler);
        }
    }

    /// Keeps up with the cluster, and decides nothing.
    pub async fn stand_by(&mut self) -> Infallible {
        while let Some(batch) = self.updates.recv().await {
            self.observe(batch);
            self.metrics.count_pending(&self.scheduler);
        }
        std::future::pending().await
    }

    pub async fn run(&mut self) {
        tracing::info!("scheduling");
        let mut batches = Vec::new();
        loop {
            let now = Instant::now();
            let is_current = self.outdated_kinds == 0;
            let has_more = is_current && self.decide(now);
            self.metrics.count_pending(&self.scheduler);
            self.writer.start_events(now);
            let retry =
                self.scheduler.next_deadline().filter(|_| is_current && self.writer.has_room(now));
            let deadline = retry.into_iter().fold(self.writer.next_deadline(now), Instant::min);
            tokio::select! {
                _ = self.updates.recv_many(&mut batches, WAITING_BATCHES) => {}
                () = self.writer.answers(|event, now| self.scheduler.observe(event, now)) => {}
                () = sleep_until(deadline.into()) => {}
                () = yield_now(), if has_more => {}
            }
            // Whatever ended the wait, decisions are made on all that has arrived.
            batches.extend(std::iter::from_fn(|| self.updates.try_recv().ok()));
            batches.drain(..).for_each(|batch| self.observe(batch));
        }
    }

    /// Returns whether it stopped with both room and decisions left.
    fn decide(&mut self, now: Instant) -> bool {
        self.writer.start_overdue_events(now);
        for _ in 0..DECISIONS_PER_TURN {
            // A pod is placed only when its binding can start, so that a pod of higher priority
            // never finds itself behind a line of bindings.
            let started = Instant::now();
            let decision = self.writer.has_room(now).then(|| self.scheduler.next_decision(now));
            let (decision, took) = (decision.flatten(), started.elapsed());
            self.metrics.collect(&mut self.scheduler, took);
            let Some(decision) = decision else {
                return self.writer.has_room(now) && self.scheduler.pending_counts().active > 0;
            };
            if let Decision::Bind { pod, node } = &decision {
                self.metrics.chose(took);
                tracing::debug!(pod = format!("{}/{}", pod.namespace, pod.name), %node, "binding");
            }
            self.writer.start(decision, now);
            if started - now > LONGEST_TURN {
                break;
            }
        }
        true
    }

    fn observe(&mut self, batch: Vec<Update>) {
        let now = Instant::now();
        for update in batch {
            if let Some(release) = self.releases.observe(&update) {
                self.scheduler.observe(Event::Release(release), now);
            }
            match update {
                Update::Changed(object) => self.scheduler.observe(Event::Changed(object), now),
                Update::Deleted(key) => self.scheduler.observe(Event::Deleted(key), now),
                Update::Outdated => self.outdated_kinds += 1,
                Update::Relisted => {
                    self.outdated_kinds -= 1;
                    if self.outdated_kinds == 0 {
                        self.scheduler.observe(Event::Relisted, now);
                    }
                }
                Update::Unreadable(..)
                | Update::Version(_)
                | Update::Synced
                | Update::Interrupted
                | Update::Resumed => {}
            }
        }
    }

    /// Starts nothing new but the events that are owed.
    pub async fn finish_writes(&mut self) {
        loop {
            let now = Instant::now();
            while let Some(notice) = self.scheduler.next_notice() {
                self.writer.start(notice, now);
            }
            self.writer.start_events(now);
            if self.writer.is_idle() {
                return;
            }
            let deadline = self.writer.next_deadline(now);
            tokio::select! {
                () = self.writer.answers(|event, now| self.scheduler.observe(event, now)) => {}
                () = sleep_until(deadline.into()) => {}
            }
        }
    }
}
