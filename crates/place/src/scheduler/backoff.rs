//! How long each pod waits after a failure.

use std::time::{Duration, Instant};

use hashbrown::HashMap;

use super::PodId;

pub(super) struct Backoff {
    initial: Duration,
    max: Duration,
    entries: HashMap<PodId, Entry>,
}

#[derive(Clone, Copy)]
struct Entry {
    delay: Duration,
    until: Instant,
}

impl Backoff {
    pub fn new(initial: Duration, max: Duration) -> Self {
        // A configuration may name centuries, which an `Instant` cannot hold.
        let max = max.min(Duration::from_secs(u32::MAX.into()));
        Self { initial: initial.min(max), max, entries: HashMap::new() }
    }

    /// Counts a failure, and returns when the wait for it ends.
    pub fn fail(&mut self, pod: PodId, now: Instant) -> Instant {
        // Idleness counts from the end of the wait. Counted from the failure, a pod that
        // had waited the maximum would always start again from the initial delay.
        let delay = match self.entries.get(&pod) {
            Some(last) if now <= last.until + self.max => (last.delay * 2).min(self.max),
            _ => self.initial,
        };
        let until = now + delay;
        self.entries.insert(pod, Entry { delay, until });
        until
    }

    pub fn forget(&mut self, pod: PodId) {
        self.entries.remove(&pod);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn delays(backoff: &mut Backoff, now: &mut Instant, failures: usize) -> Vec<u64> {
        let mut fail = || {
            let delay = backoff.fail(0, *now) - *now;
            *now += delay + Duration::from_millis(5);
            delay.as_secs()
        };
        (0..failures).map(|_| fail()).collect()
    }

    #[test]
    fn doubles_up_to_the_maximum_and_stays_there() {
        let mut backoff = Backoff::new(SECOND, 10 * SECOND);
        assert_eq!(delays(&mut backoff, &mut Instant::now(), 7), [1, 2, 4, 8, 10, 10, 10]);
    }

    #[test]
    fn an_entry_expires_once_idle_for_longer_than_the_maximum() {
        let (mut backoff, mut now) = (Backoff::new(SECOND, 10 * SECOND), Instant::now());
        delays(&mut backoff, &mut now, 2);
        now += 9 * SECOND;
        assert_eq!(delays(&mut backoff, &mut now, 1), [4]);
        now += 10 * SECOND;
        assert_eq!(delays(&mut backoff, &mut now, 2), [1, 2]);
    }

    #[test]
    fn pods_back_off_apart_and_start_afresh_once_forgotten() {
        let (mut backoff, mut now) = (Backoff::new(SECOND, 10 * SECOND), Instant::now());
        delays(&mut backoff, &mut now, 3);
        assert_eq!(backoff.fail(1, now), now + SECOND);
        backoff.forget(0);
        assert_eq!(backoff.fail(0, now), now + SECOND);
    }

    #[test]
    fn an_endless_maximum_does_not_overflow() {
        let (mut backoff, now) = (Backoff::new(SECOND, Duration::MAX), Instant::now());
        let last = (0..100).map(|_| backoff.fail(0, now)).last();
        assert_eq!(last, Some(now + u32::MAX * SECOND));
    }
}
