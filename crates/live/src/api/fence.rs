//! The moment after which a leader may send nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// Unlike `Instant`'s clock, this one runs on while the machine is suspended.
#[cfg(target_os = "linux")]
const CLOCK: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const CLOCK: ClockId = ClockId::Monotonic;

const NEVER: u64 = u64::MAX;

/// Open until it is given a deadline. Its users compare that with the clock themselves: after a
/// freeze, they may well run before any timer does.
#[derive(Clone)]
pub struct Fence {
    deadline_nanos: Arc<AtomicU64>,
}

#[derive(Debug, thiserror::Error)]
#[error("the lease's renew deadline has passed")]
pub struct Closed;

impl Default for Fence {
    fn default() -> Self {
        Self { deadline_nanos: Arc::new(NEVER.into()) }
    }
}

impl Fence {
    /// The time on the clock that deadlines are set by.
    pub fn now() -> Duration {
        clock_gettime(CLOCK).try_into().unwrap_or_default()
    }

    pub fn close_at(&self, deadline: Duration) {
        let nanos = deadline.as_nanos().try_into().unwrap_or(NEVER);
        self.deadline_nanos.store(nanos, Ordering::Relaxed);
    }

    pub fn time_left(&self) -> Duration {
        match self.deadline_nanos.load(Ordering::Relaxed) {
            NEVER => Duration::MAX,
            nanos => Duration::from_nanos(nanos).saturating_sub(Self::now()),
        }
    }

    pub fn check(&self) -> Result<(), Closed> {
        if self.time_left().is_zero() { Err(Closed) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;
    use crate::api::{Call, Client, Failure};

    #[tokio::test]
    async fn a_throttled_request_is_not_sent_again_past_the_deadline() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let fence = Fence::default();
        let client = Client::fenced(
            &crate::api::Server::new(kube::Config::new(url.parse().unwrap())).unwrap(),
            fence.clone(),
        )
        .unwrap();
        std::thread::spawn(move || {
            for status in ["429 Too Many Requests", "201 Created"] {
                let (mut stream, _) = listener.accept().unwrap();
                BufReader::new(&stream).read_until(b'}', &mut Vec::new()).unwrap();
                fence.close_at(Fence::now());
                let headers = "Retry-After: 0\r\nConnection: close\r\nContent-Length: 0";
                write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n").unwrap();
            }
        });
        let result = client.call(&Call::post("/binding".into(), &serde_json::json!({}))).await;
        assert!(matches!(result, Err(Failure::NotSent(cause)) if cause == Closed.to_string()));
    }
}
