//! Polling with a deadline.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Long enough for a busy machine: only a failing test waits it out.
const PATIENCE: Duration = Duration::from_secs(90);

/// Polls until `check` gives a value. `what` completes "gave up waiting for".
#[track_caller]
pub fn wait_for<T>(what: &str, check: impl FnMut() -> Option<T>) -> T {
    wait_within(PATIENCE, what, check)
}

#[track_caller]
pub fn wait_until(what: &str, mut check: impl FnMut() -> bool) {
    wait_for(what, || check().then_some(()));
}

#[track_caller]
pub fn wait_within<T>(limit: Duration, what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + limit;
    let mut pause = Duration::from_millis(2);
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what} after {limit:?}");
        sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}
