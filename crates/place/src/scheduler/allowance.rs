//! A steady rate with room for a burst, on the caller's clock.

use std::time::{Duration, Instant};

pub(super) struct Allowance {
    interval: Duration,
    /// How far spending may run ahead of the rate.
    credit: Duration,
    paid_off_at: Option<Instant>,
}

impl Allowance {
    pub fn new(per_second: u32, burst: u32) -> Self {
        let interval = Duration::from_secs(1) / per_second;
        Self { interval, credit: interval * (burst - 1), paid_off_at: None }
    }

    pub fn take(&mut self, now: Instant) -> bool {
        let paid_off_at = self.paid_off_at.map_or(now, |at| at.max(now));
        let is_granted = paid_off_at <= now + self.credit;
        if is_granted {
            self.paid_off_at = Some(paid_off_at + self.interval);
        }
        is_granted
    }

    /// When [`Self::take`] will succeed, once it has failed.
    pub fn next_grant(&self) -> Option<Instant> {
        self.paid_off_at?.checked_sub(self.credit)
    }
}
