//! The loop that owns the shadow: watches go in, findings come out.

use std::time::{Duration, Instant};

use kubefit_place::shadow::{Event, LAG, Shadow};
use tokio::sync::mpsc;
use tokio::task::yield_now;
use tokio::time::{sleep_until, timeout};

use super::report::Report;
use crate::operations::Service;
use crate::watch::{ReleaseTracker, Update};

/// Batches of updates that may wait for the loop before the watches do.
pub(super) const WAITING_BATCHES: usize = 256;
/// Judging pauses this often, since an event's time of arrival is evidence.
const TURN: Duration = Duration::from_millis(20);
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
const SUMMARY_EVERY: Duration = Duration::from_secs(60);

pub(super) struct Driver {
    shadow: Shadow,
    report: Report,
    releases: ReleaseTracker,
    updates: mpsc::Receiver<Vec<Update>>,
    /// The kinds that are still being listed.
    unsynced: usize,
    last_turn: Instant,
    has_more: bool,
}

impl Driver {
    pub fn new(
        shadow: Shadow,
        report: Report,
        releases: ReleaseTracker,
        updates: mpsc::Receiver<Vec<Update>>,
        kinds: usize,
    ) -> Self {
        Self {
            shadow,
            report,
            releases,
            updates,
            unsynced: kinds,
            last_turn: Instant::now(),
            has_more: false,
        }
    }

    pub async fn run(mut self, service: &Service) {
        tokio::select! {
            () = self.work(service) => {}
            () = service.stopped() => {}
        }
        // A decision that is in doubt gets its full hearing, if there is time.
        let hearing = async {
            while self.has_more || self.shadow.next_deadline().is_some() {
                self.turn().await;
            }
        };
        let _ = timeout(LAG, hearing).await;
        self.shadow.close();
        let limit = Instant::now() + LONGEST_SLEEP;
        self.judge(limit);
        self.report.summarise(self.shadow.summary());
    }

    async fn work(&mut self, service: &Service) {
        while self.unsynced > 0 {
            self.turn().await;
        }
        service.health.set_synced();
        tracing::info!("shadowing");
        loop {
            let summary_due = Instant::now() + SUMMARY_EVERY;
            while self.last_turn < summary_due {
                self.turn().await;
            }
            self.report.summarise(self.shadow.summary());
        }
    }

    async fn turn(&mut self) {
        let latest = self.last_turn + LONGEST_SLEEP;
        let deadline = self.shadow.next_deadline().map_or(latest, |it| it.min(latest));
        let mut batches = Vec::new();
        tokio::select! {
            _ = self.updates.recv_many(&mut batches, WAITING_BATCHES) => {}
            () = sleep_until(deadline.into()) => {}
            () = yield_now(), if self.has_more => {}
        }
        batches.extend(std::iter::from_fn(|| self.updates.try_recv().ok()));
        let now = Instant::now();
        // While the process was frozen or starved, its watches were as good as down.
        if self.unsynced == 0 && now > self.last_turn + LAG {
            self.shadow.observe(Event::Interrupted, now);
            self.shadow.observe(Event::Resumed, now);
        }
        self.last_turn = now;
        batches.into_iter().flatten().for_each(|update| self.observe(update, now));
        self.judge(now + TURN);
    }

    fn observe(&mut self, update: Update, now: Instant) {
        if let Some(release) = self.releases.observe(&update) {
            self.shadow.observe(Event::Release(release), now);
        }
        let event = match update {
            Update::Changed(object) => Event::Changed(object),
            Update::Deleted(key) => Event::Deleted(key),
            Update::Unreadable(..) | Update::Version(_) | Update::Outdated | Update::Relisted => {
                return;
            }
            Update::Interrupted => Event::Interrupted,
            Update::Resumed => Event::Resumed,
            Update::Synced => {
                self.unsynced -= 1;
                if self.unsynced > 0 {
                    return;
                }
                Event::Synced
            }
        };
        self.shadow.observe(event, now);
    }

    /// The shadow's clock stands at the last reading of the watches.
    fn judge(&mut self, limit: Instant) {
        self.has_more = false;
        while !self.has_more
            && let Some(finding) = self.shadow.next_finding(self.last_turn)
        {
            self.report.tell(&finding);
            self.has_more = Instant::now() >= limit;
        }
    }
}
