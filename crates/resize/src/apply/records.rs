//! What is remembered of pods and their controllers between passes.

use std::mem::Discriminant;
use std::time::Duration;

use super::waiting::Wait;

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(super) struct Record {
    pub resize: Pause,
    pub eviction: Pause,
    /// From lowering its memory limits, which the kubelet could not do.
    pub lower_limits: Pause,
    /// Since when its status has differed from its spec.
    pub resizing_since: Option<Duration>,
    /// When no node would last take its replacement.
    pub unplaced: Option<Duration>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Controller {
    /// Zero if it states none.
    pub replicas: usize,
    /// Its pods go to the node in its template, past the scheduler.
    pub names_node: bool,
}

/// The kinds of reason that have been given since a pod began to wait.
pub(super) type Said = Vec<Discriminant<Wait>>;

/// A time without another try, which doubles with each setback.
#[derive(Default)]
pub(super) struct Pause {
    latest: Option<(Duration, Wait)>,
    setbacks: u32,
}

impl Pause {
    pub fn start(&mut self, why: Wait, now: Duration) {
        self.setbacks += 1;
        self.latest = Some((now, why));
    }

    /// A pod that is being killed waits minutes where others wait hours.
    pub fn check(&self, now: Duration, is_urgent: bool) -> Result<(), Wait> {
        let Some((since, why)) = &self.latest else { return Ok(()) };
        let doublings = self.setbacks - 1;
        let length = match why {
            Wait::Retry => MINUTE / 4 * (1 << doublings.min(5)),
            _ if is_urgent => MINUTE * (1 << doublings.min(10)),
            _ => HOUR * (1 << doublings.min(5)),
        };
        if now < *since + length { Err(why.clone()) } else { Ok(()) }
    }
}
