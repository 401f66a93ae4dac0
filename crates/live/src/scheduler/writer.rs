//! Carries out decisions, within the limits on rate and concurrency.

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kubefit_model::Connection;
use kubefit_place::scheduler::{Decision, Event, TokenBucket};
use tokio::task::{JoinError, JoinSet};

use super::event::EventWrite;
use super::extenders::Extenders;
use super::recorder::Recorder;
use super::{claims, requests};
use crate::api::Client;
use crate::pacing::Pacing;

/// The API server allows 100 streams on a connection.
const MOST_IN_FLIGHT: usize = 96;

/// Events take only the room that decisions leave, until they have waited this long.
const EVENT_PATIENCE: Duration = Duration::from_secs(30);

pub struct Writer {
    client: Arc<Client>,
    extenders: Arc<Extenders>,
    /// How many of those in flight are with extenders. They take none of the API server's room.
    extended: usize,
    pacing: Pacing,
    /// Each gives the time at which it started.
    in_flight: JoinSet<(Instant, Answer)>,
    round_trip: Duration,
    tokens: TokenBucket,
    event_tokens: TokenBucket,
    recorder: Recorder,
}

enum Answer {
    Decision(Option<Event>),
    Extender(Event),
    Event { retry: Option<EventWrite> },
}

impl Writer {
    pub fn new(
        client: Arc<Client>,
        extenders: Extenders,
        connection: &Connection,
        pacing: Pacing,
        now: Instant,
    ) -> Self {
        Self {
            client,
            extenders: Arc::new(extenders),
            extended: 0,
            pacing,
            in_flight: JoinSet::new(),
            round_trip: Duration::ZERO,
            tokens: TokenBucket::new(connection.qps.into(), connection.burst),
            event_tokens: TokenBucket::new(connection.qps.into(), connection.burst),
            recorder: Recorder::new(now),
        }
    }

    fn writing(&self) -> usize {
        self.in_flight.len() - self.extended
    }

    pub fn has_room(&self, now: Instant) -> bool {
        self.writing() < MOST_IN_FLIGHT && self.tokens.empty_until(now).is_none()
    }

    pub fn start(&mut self, decision: Decision, now: Instant) {
        let client = Arc::clone(&self.client);
        match decision {
            Decision::Announce(notice) => self.recorder.record(notice, now, Timestamp::now()),
            Decision::Bind { pod, node } => {
                self.spawn(async move { Some(requests::bind(&client, pod, node).await) }, now);
            }
            Decision::Verify(pod) => {
                self.spawn(async move { Some(requests::verify(&client, pod).await) }, now);
            }
            Decision::WriteVolume(pod, write) => {
                let request =
                    async move { Some(requests::write_volume(&client, pod, write).await) };
                self.spawn(request, now);
            }
            Decision::WriteClaim(pod, write) => {
                if write.allocates {
                    self.tokens.take(now);
                }
                self.spawn(async move { Some(claims::reserve(&client, pod, write).await) }, now);
            }
            Decision::Deallocate(claim, version) => {
                self.spawn(async move { claims::deallocate(&client, claim, version).await }, now);
            }
            Decision::Admit(group) => {
                self.spawn(async move { requests::admit(&client, group).await }, now)
            }
            Decision::Extend(pod, call) => {
                let extenders = Arc::clone(&self.extenders);
                self.tokens.take(now);
                self.extended += 1;
                self.in_flight.spawn(async move {
                    (now, Answer::Extender(extenders.call(pod, *call).await))
                });
            }
            Decision::Evict(eviction) => {
                self.tokens.take(now); // It makes two requests.
                self.spawn(async move { requests::evict(&client, eviction).await }, now);
            }
            Decision::Record(record) => {
                self.spawn(async move { requests::record(&client, record).await }, now);
            }
        }
    }

    /// Call before starting decisions, so that a long backlog cannot hold events back for ever.
    pub fn start_overdue_events(&mut self, now: Instant) {
        let share = (MOST_IN_FLIGHT - self.writing()).div_ceil(2);
        for _ in 0..share {
            if self.recorder.waiting_since().is_some_and(|since| now > since + EVENT_PATIENCE) {
                self.start_event(now);
            }
        }
    }

    /// Fills the room that decisions have left.
    pub fn start_events(&mut self, now: Instant) {
        self.recorder.advance(now);
        while self.writing() < MOST_IN_FLIGHT && self.start_event(now) {}
        self.pacing.while_writing(self.writing(), self.round_trip);
    }

    /// When the passing of time alone will let something start.
    pub fn next_deadline(&self, now: Instant) -> Instant {
        let for_events = self.recorder.waiting_since().and(self.event_tokens.empty_until(now));
        let tokens = for_events.into_iter().chain(self.tokens.empty_until(now));
        tokens.fold(self.recorder.next_deadline(), Instant::min)
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty() && self.recorder.waiting_since().is_none()
    }

    /// Waits for a request to end, and passes on the answers of all that have.
    pub async fn answers(&mut self, mut observe: impl FnMut(Event, Instant)) {
        let Some(first) = self.in_flight.join_next().await else {
            return std::future::pending().await;
        };
        let (now, mut next) = (Instant::now(), Some(first));
        while let Some(ended) = next {
            if let Some(event) = self.finish(ended, now) {
                observe(event, now);
            }
            next = self.in_flight.try_join_next();
        }
    }

    fn finish(
        &mut self,
        ended: Result<(Instant, Answer), JoinError>,
        now: Instant,
    ) -> Option<Event> {
        let (started, answer) =
            ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        if !matches!(answer, Answer::Extender(_)) {
            self.round_trip = (self.round_trip * 15 + (now - started)) / 16;
        }
        match answer {
            Answer::Extender(event) => {
                self.extended -= 1;
                Some(event)
            }
            Answer::Decision(event) => event,
            Answer::Event { retry } => {
                self.recorder.retry(retry?, now);
                None
            }
        }
    }

    fn spawn(
        &mut self,
        request: impl Future<Output = Option<Event>> + Send + 'static,
        now: Instant,
    ) {
        self.tokens.take(now);
        // Boxed, so that tokio's task code is compiled once for all requests.
        let task: Pin<Box<dyn Future<Output = _> + Send>> =
            Box::pin(async move { (now, Answer::Decision(request.await)) });
        self.in_flight.spawn(task);
    }

    fn start_event(&mut self, now: Instant) -> bool {
        if self.event_tokens.empty_until(now).is_some() {
            return false;
        }
        let Some(write) = self.recorder.next_write() else { return false };
        self.event_tokens.take(now);
        let client = Arc::clone(&self.client);
        self.in_flight
            .spawn(async move { (now, Answer::Event { retry: write.send(&client).await }) });
        true
    }
}
