//! Trades a little latency for much CPU, and only while there is a backlog.
//!
//! A wake-up costs system calls and cold caches, far more than the one reply that causes it. So
//! while the API server has plenty of our requests to work on, the thread naps before it looks
//! for replies; each read, write and poll then carries dozens of frames.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

const LISTING_NAP: Duration = Duration::from_millis(3);
const LONGEST_NAP: Duration = Duration::from_millis(40);

/// With fewer requests in flight than this, every reply is handled at once.
const BACKLOG: usize = 32;

#[derive(Clone, Default)]
pub struct Pacing {
    nap_micros: Arc<AtomicU64>,
}

impl Pacing {
    pub fn runtime(&self) -> std::io::Result<Runtime> {
        let nap_micros = Arc::clone(&self.nap_micros);
        let nap = move || match nap_micros.load(Ordering::Relaxed) {
            0 => {}
            micros => std::thread::sleep(Duration::from_micros(micros)),
        };
        Builder::new_current_thread().enable_all().event_interval(1024).on_thread_park(nap).build()
    }

    /// A list arrives in thousands of small pieces, and is of no use before its end.
    pub fn while_listing(&self) {
        self.set(LISTING_NAP);
    }

    pub fn while_watching(&self) {
        self.set(Duration::ZERO);
    }

    /// Naps last a part of the time that a request takes, so the API server never runs dry.
    pub fn while_writing(&self, in_flight: usize, round_trip: Duration) {
        self.set(if in_flight < BACKLOG {
            Duration::ZERO
        } else {
            LONGEST_NAP.min(round_trip / 3)
        });
    }

    fn set(&self, nap: Duration) {
        self.nap_micros.store(nap.as_micros() as u64, Ordering::Relaxed);
    }
}
