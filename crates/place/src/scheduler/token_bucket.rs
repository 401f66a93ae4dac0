//! A steady rate with room for a burst, on the caller's clock.

use std::time::{Duration, Instant};

pub struct TokenBucket {
    /// The time in which one token is earned; zero for no limit.
    interval: Duration,
    /// The time in which all tokens but one are earned.
    slack: Duration,
    full_at: Option<Instant>,
}

impl TokenBucket {
    /// A negative rate means no limit.
    pub fn new(per_second: f64, burst: u32) -> Self {
        let interval = match per_second {
            rate if rate > 0.0 => Duration::from_secs_f64(rate.recip().min(86_400.0)),
            _ => Duration::ZERO,
        };
        Self { interval, slack: interval * burst.saturating_sub(1), full_at: None }
    }

    /// When the next token comes; `None` if there is one now.
    pub fn empty_until(&self, now: Instant) -> Option<Instant> {
        self.next_token().filter(|at| *at > now)
    }

    /// It may be in the past.
    pub(super) fn next_token(&self) -> Option<Instant> {
        self.full_at?.checked_sub(self.slack)
    }

    pub(super) fn try_take(&mut self, now: Instant) -> bool {
        self.empty_until(now).is_none().then(|| self.take(now)).is_some()
    }

    pub fn take(&mut self, now: Instant) {
        self.full_at = Some(self.full_at.map_or(now, |at| at.max(now)) + self.interval);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drain(bucket: &mut TokenBucket, now: Instant) -> usize {
        (0..1000).take_while(|_| bucket.try_take(now)).count()
    }

    #[test]
    fn allows_a_burst_and_then_the_rate() {
        let now = Instant::now();
        let mut bucket = TokenBucket::new(50.0, 100);
        assert_eq!(drain(&mut bucket, now), 100);
        assert_eq!(bucket.empty_until(now), Some(now + Duration::from_millis(20)));
        assert_eq!(drain(&mut bucket, now + Duration::from_secs(1)), 50);
        assert_eq!(drain(&mut bucket, now + Duration::from_secs(3600)), 100);
    }

    #[test]
    fn a_negative_rate_means_no_limit() {
        let now = Instant::now();
        assert_eq!(drain(&mut TokenBucket::new(-1.0, 1), now), 1000);
    }
}
