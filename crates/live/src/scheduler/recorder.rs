//! Which events are still to be written. A repeat adds to a series, and makes no new event.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use jiff::Timestamp;
use kubefit_model::Text;
use kubefit_place::scheduler::{News, Notice};

use super::event::{EventWrite, Occurrence};
use crate::event::Series;

/// Beyond this many unwritten events, new ones are dropped.
const MOST_WAITING: usize = 50_000;
const MOST_TRIES: u8 = 12;
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// A series ends and is refreshed as in client-go, so that it looks the same to its readers.
const SERIES_ENDS_AFTER: Duration = Duration::from_secs(6 * 60);
const SERIES_REFRESH: Duration = Duration::from_secs(30 * 60);
const SWEEP_EVERY: Duration = Duration::from_secs(60);

pub struct Recorder {
    /// Each with the time at which it was queued.
    waiting: VecDeque<(Instant, EventWrite)>,
    /// Each with the time at which it is due.
    retries: VecDeque<(Instant, EventWrite)>,
    /// The latest failure of each pod, by UID.
    failures: HashMap<Text, Failure>,
    next_sweep: Instant,
    latest: Timestamp,
    dropped: u64,
}

struct Failure {
    first: Arc<Occurrence>,
    series: Series,
    written_count: u32,
    seen_at: Instant,
    written_at: Instant,
}

impl Recorder {
    pub fn new(now: Instant) -> Self {
        Self {
            waiting: VecDeque::new(),
            retries: VecDeque::new(),
            failures: HashMap::new(),
            next_sweep: now + SWEEP_EVERY,
            latest: Timestamp::UNIX_EPOCH,
            dropped: 0,
        }
    }

    pub fn record(&mut self, notice: Notice, now: Instant, time: Timestamp) {
        if let Some(failure) = self.failures.get_mut(&notice.pod.uid)
            && failure.first.notice.news == notice.news
        {
            failure.series = Series { count: failure.series.count.saturating_add(1), last: time };
            failure.seen_at = now;
            if failure.series.count == 2 {
                let write = failure.flush(now);
                self.enqueue(write, now);
            }
            return;
        }
        if let Some(mut ended) = self.failures.remove(&notice.pod.uid) {
            self.enqueue(ended.flush(now), now);
        }
        // An event is named after its time, so no two may share one.
        self.latest = time.max(self.latest + Duration::from_nanos(1));
        let first = Arc::new(Occurrence { notice, time: self.latest });
        if matches!(first.notice.news, News::Failed { .. }) {
            let series = Series { count: 1, last: time };
            let (first, uid) = (Arc::clone(&first), first.notice.pod.uid.clone());
            let failure =
                Failure { first, series, written_count: 1, seen_at: now, written_at: now };
            self.failures.insert(uid, failure);
        }
        self.enqueue(Some(EventWrite { first, series: None, tries: 0 }), now);
    }

    pub fn retry(&mut self, mut write: EventWrite, now: Instant) {
        write.tries += 1;
        if write.tries < MOST_TRIES {
            self.retries.push_back((now + RETRY_AFTER, write));
        } else {
            self.dropped += 1;
        }
    }

    /// Queues the retries and the series that are due.
    pub fn advance(&mut self, now: Instant) {
        while let Some((_, write)) = self.retries.pop_front_if(|(due, _)| *due <= now) {
            self.enqueue(Some(write), now);
        }
        if now < self.next_sweep {
            return;
        }
        self.next_sweep = now + SWEEP_EVERY;
        let mut writes = Vec::new();
        self.failures.retain(|_, failure| {
            let has_ended = now >= failure.seen_at + SERIES_ENDS_AFTER;
            if has_ended || now >= failure.written_at + SERIES_REFRESH {
                writes.push(failure.flush(now));
            }
            !has_ended
        });
        writes.into_iter().for_each(|write| self.enqueue(write, now));
        if self.dropped > 0 {
            let count = std::mem::take(&mut self.dropped);
            tracing::warn!("dropped {count} events that could not be written in time");
        }
    }

    pub fn next_deadline(&self) -> Instant {
        self.retries.front().map_or(self.next_sweep, |&(due, _)| due.min(self.next_sweep))
    }

    pub fn waiting_since(&self) -> Option<Instant> {
        self.waiting.front().map(|&(since, _)| since)
    }

    pub fn next_write(&mut self) -> Option<EventWrite> {
        self.waiting.pop_front().map(|(_, write)| write)
    }

    fn enqueue(&mut self, write: Option<EventWrite>, now: Instant) {
        match write {
            Some(_) if self.waiting.len() >= MOST_WAITING => self.dropped += 1,
            Some(write) => self.waiting.push_back((now, write)),
            None => {}
        }
    }
}

impl Failure {
    /// The write that brings the count up to date, if it is behind.
    fn flush(&mut self, now: Instant) -> Option<EventWrite> {
        (self.written_count < self.series.count).then(|| {
            (self.written_count, self.written_at) = (self.series.count, now);
            EventWrite { first: Arc::clone(&self.first), series: Some(self.series), tries: 0 }
        })
    }
}

#[cfg(test)]
mod tests {
    use kubefit_place::scheduler::PodRef;

    use super::*;

    fn fail(recorder: &mut Recorder, message: &str, now: Instant) {
        let pod = PodRef { namespace: "ns".into(), name: "p".into(), uid: "u".into(), version: 1 };
        let news = News::Failed { message: message.into() };
        recorder.record(Notice { pod, scheduler: "s".into(), news }, now, Timestamp::UNIX_EPOCH);
    }

    fn counts(recorder: &mut Recorder) -> Vec<u32> {
        let count = |write: EventWrite| write.series.map_or(1, |series| series.count);
        std::iter::from_fn(|| recorder.next_write()).map(count).collect()
    }

    #[test]
    fn a_series_is_written_when_it_starts_and_when_it_ends() {
        let now = Instant::now();
        let mut recorder = Recorder::new(now);
        (0..50).for_each(|_| fail(&mut recorder, "full", now));
        assert_eq!(counts(&mut recorder), [1, 2]);
        recorder.advance(now + SERIES_ENDS_AFTER);
        assert_eq!(counts(&mut recorder), [50]);
        assert!(recorder.failures.is_empty());
    }

    #[test]
    fn another_message_ends_the_series_and_makes_a_new_event() {
        let now = Instant::now();
        let mut recorder = Recorder::new(now);
        for message in ["full", "full", "full", "tainted"] {
            fail(&mut recorder, message, now);
        }
        assert_eq!(counts(&mut recorder), [1, 2, 3, 1]);
    }

    #[test]
    fn the_backlog_is_bounded() {
        let now = Instant::now();
        let mut recorder = Recorder::new(now);
        (0..MOST_WAITING + 7).for_each(|n| fail(&mut recorder, &n.to_string(), now));
        assert_eq!((counts(&mut recorder).len(), recorder.dropped), (MOST_WAITING, 7));
    }

    #[test]
    fn a_failed_write_is_retried_later_but_not_for_ever() {
        let mut now = Instant::now();
        let mut recorder = Recorder::new(now);
        fail(&mut recorder, "full", now);
        let mut tries = 0;
        while let Some(write) = recorder.next_write() {
            tries += 1;
            recorder.retry(write, now);
            assert_eq!(recorder.waiting_since(), None);
            now += RETRY_AFTER;
            recorder.advance(now);
        }
        assert_eq!(tries, MOST_TRIES);
    }
}
