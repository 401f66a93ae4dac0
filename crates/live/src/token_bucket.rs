//! The `qps` and `burst` of a client connection.

use std::time::{Duration, Instant};

use kubefit_model::Connection;

pub struct TokenBucket {
    /// The time in which one token is earned; zero for no limit.
    interval: Duration,
    /// The time in which all tokens but one are earned.
    slack: Duration,
    full_at: Instant,
}

impl TokenBucket {
    pub fn new(connection: &Connection, now: Instant) -> Self {
        let interval = match f64::from(connection.qps) {
            qps if qps > 0.0 => Duration::from_secs_f64(qps.recip().min(86_400.0)),
            _ => Duration::ZERO,
        };
        Self { interval, slack: interval * connection.burst.saturating_sub(1), full_at: now }
    }

    /// When the next token comes; `None` if there is one now.
    pub fn empty_until(&self, now: Instant) -> Option<Instant> {
        (self.full_at > now + self.slack).then(|| self.full_at - self.slack)
    }

    pub fn take(&mut self, now: Instant) {
        self.full_at = self.full_at.max(now) + self.interval;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bucket(qps: f32, burst: u32, now: Instant) -> TokenBucket {
        TokenBucket::new(&Connection { kubeconfig: None, qps, burst }, now)
    }

    fn drain(bucket: &mut TokenBucket, now: Instant) -> usize {
        let take =
            |_: &usize| bucket.empty_until(now).is_none().then(|| bucket.take(now)).is_some();
        (0..1000).take_while(take).count()
    }

    #[test]
    fn allows_a_burst_and_then_the_rate() {
        let now = Instant::now();
        let mut bucket = bucket(50.0, 100, now);
        assert_eq!(drain(&mut bucket, now), 100);
        assert_eq!(bucket.empty_until(now), Some(now + Duration::from_millis(20)));
        assert_eq!(drain(&mut bucket, now + Duration::from_secs(1)), 50);
        assert_eq!(drain(&mut bucket, now + Duration::from_secs(3600)), 100);
    }

    #[test]
    fn a_negative_rate_means_no_limit() {
        let now = Instant::now();
        assert_eq!(drain(&mut bucket(-1.0, 1, now), now), 1000);
    }
}
