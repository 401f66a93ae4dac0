//! The loop that owns the autoscaler: watches, usage and new pods go in, writes come out.

use std::convert::Infallible;
use std::time::{Duration, SystemTime};

use kubefit_model::{Key, Kind, Object};
use kubefit_resize::{Autoscaler, Event};
use kubefit_size::AutoscalerId;
use tokio::sync::{mpsc, watch};

use super::stock_vpa::StockVpaObjects;
use super::webhook::Admission;
use super::writer::Writer;
use crate::operations::log_state;
use crate::watch::{ReleaseTracker, Update};

/// Takes the events that no watch brings, and keeps them in order.
pub type News = mpsc::Sender<Vec<Event>>;

#[derive(Clone, Copy, Default)]
pub struct Progress {
    /// How many lists have been read to their end.
    pub lists: usize,
    /// It has been told to stop, and has nothing left to write.
    pub is_flushed: bool,
}

pub struct Driver {
    pub autoscaler: Autoscaler,
    pub writer: Writer,
    pub updates: mpsc::Receiver<Vec<Update>>,
    pub news: mpsc::Receiver<Vec<Event>>,
    pub admissions: mpsc::Receiver<Admission>,
    pub stock_vpa_objects: watch::Sender<StockVpaObjects>,
    pub progress: watch::Sender<Progress>,
    pub releases: ReleaseTracker,
    pub interrupted_watches: usize,
    pub is_stopping: bool,
}

impl Driver {
    pub async fn run(&mut self) -> Infallible {
        loop {
            tokio::select! {
                Some(Admission { pod, sizes }) = self.admissions.recv() => {
                    // The API server may have stopped waiting.
                    let _ = sizes.send(self.autoscaler.size_new_pod(&pod));
                }
                Some(batch) = self.updates.recv() => self.update(batch),
                Some(events) = self.news.recv() => {
                    self.catch_up();
                    events.into_iter().for_each(|event| self.hear(event));
                }
                answer = self.writer.answer() => self.autoscaler.observe(answer, now()),
            }
            self.catch_up();
            self.decide();
            if self.is_stopping && self.writer.in_flight.is_empty() && self.autoscaler.is_flushed()
            {
                self.progress.send_modify(|it| it.is_flushed = true);
            }
        }
    }

    /// Whatever ended the wait, decisions are made on all that has arrived.
    fn catch_up(&mut self) {
        while let Ok(batch) = self.updates.try_recv() {
            self.update(batch);
        }
    }

    fn decide(&mut self) {
        while self.writer.has_room()
            && let Some(decision) = self.autoscaler.next_decision(now())
        {
            if let Some(answer) = self.writer.start(decision) {
                self.autoscaler.observe(answer, now());
            }
        }
    }

    fn hear(&mut self, event: Event) {
        if matches!(event, Event::Stopping) {
            self.is_stopping = true;
            log_state(|| self.autoscaler.digest());
        }
        if matches!(event, Event::Pass) && self.interrupted_watches > 0 {
            return tracing::warn!("deciding nothing until the watches are back");
        }
        self.autoscaler.observe(event, now());
    }

    fn update(&mut self, batch: Vec<Update>) {
        let now = now();
        for update in batch {
            if let Some(release) = self.releases.observe(&update) {
                self.autoscaler.observe(Event::Release(release), now);
            }
            match update {
                Update::Changed(object) => {
                    self.stock_vpa_objects.send_if_modified(|it| it.changed(&object));
                    if let Object::Autoscaler(it) = &object {
                        self.writer.versions.insert(id(&object.key()), it.version);
                    }
                    self.autoscaler.observe(Event::Changed(object), now);
                }
                Update::Deleted(key) => {
                    self.stock_vpa_objects.send_if_modified(|it| it.deleted(&key));
                    if key.kind == Kind::Autoscaler {
                        self.writer.versions.remove(&id(&key));
                    }
                    self.autoscaler.observe(Event::Deleted(key), now);
                }
                Update::Unreadable(key, cause) => {
                    self.autoscaler.observe(Event::Unreadable(key, cause), now);
                }
                Update::Synced => self.progress.send_modify(|it| it.lists += 1),
                Update::Interrupted => self.interrupted_watches += 1,
                Update::Resumed => self.interrupted_watches -= 1,
                Update::Version(_) | Update::Outdated | Update::Relisted => {}
            }
        }
    }
}

fn id(key: &Key) -> AutoscalerId {
    AutoscalerId { namespace: key.namespace.clone(), name: key.name.clone() }
}

pub fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub async fn tell(news: &News, events: impl Into<Vec<Event>>) {
    // The receiver goes only when the process is stopping.
    let _ = news.send(events.into()).await;
}
