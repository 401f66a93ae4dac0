//! Compares another scheduler's decisions with kubefit's, with no I/O and no clock.
//!
//! Events are replayed in order, and each decision is judged on the cluster as it was just before.
//! Where the answers differ, the replay waits for [`LAG`], to learn what was still on its way to
//! us, and then tries the other views that the real scheduler may have had.

mod case;
mod findings;
mod history;
mod replay;
#[cfg(test)]
mod tests;
mod views;
mod waiting;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kubefit_model::{Key, Object, Pod, Profile, Release, SchedulerConfig, ShapePool};

use self::case::Case;
pub use self::findings::*;
use self::history::History;
use self::views::Views;
use self::waiting::Waiting;

/// How far one watch is taken to run behind another, at most.
pub const LAG: Duration = Duration::from_secs(3);
/// How long a decision may take to show, and how long watches take to recover from an outage.
const MEMORY: Duration = Duration::from_secs(60);
/// Bounds both the events that wait and the changes that are remembered.
const MOST_EVENTS: usize = 100_000;

#[derive(Debug)]
pub enum Event {
    Changed(Object),
    Deleted(Key),
    Release(Release),
    /// Every kind has been listed. Sent once.
    Synced,
    /// One watch has failed. Each is followed by a `Resumed` of its own.
    Interrupted,
    Resumed,
}

pub struct Shadow {
    profiles: Vec<Arc<Profile>>,
    shapes: ShapePool,
    /// Not yet replayed, each with the time of its arrival.
    events: VecDeque<(Event, Instant)>,
    replayed: u64,
    history: History,
    waiting: Waiting,
    summary: Summary,
    synced: Option<Instant>,
    broken_watches: usize,
    /// When a watch last failed or recovered, even if the replay has not got there.
    disturbed: Option<Instant>,
    /// The first event shows a decision that cannot be judged until then.
    stalled_until: Option<Instant>,
    is_closed: bool,
}

/// The replay must wait until then.
struct Stall(Instant);

impl Shadow {
    pub fn new(config: &SchedulerConfig, seed: u64) -> Self {
        Self {
            profiles: config.profiles.clone(),
            shapes: ShapePool::default(),
            events: VecDeque::new(),
            replayed: 0,
            history: History::new(seed),
            waiting: Waiting::default(),
            summary: Summary::default(),
            synced: None,
            broken_watches: 0,
            disturbed: None,
            stalled_until: None,
            is_closed: false,
        }
    }

    pub fn observe(&mut self, mut event: Event, now: Instant) {
        match &mut event {
            Event::Changed(Object::Pod(pod)) => self.shapes.share(&mut pod.shape),
            Event::Interrupted | Event::Resumed => self.disturbed = Some(now),
            _ => {}
        }
        self.events.push_back((event, now));
    }

    /// Replays events up to the next that there is something to say about.
    pub fn next_finding(&mut self, now: Instant) -> Option<Finding> {
        let is_pressed = self.is_closed || self.events.len() > MOST_EVENTS;
        if self.stalled_until.is_some_and(|until| now < until) && !is_pressed {
            return None;
        }
        self.stalled_until = None;
        loop {
            let (event, time) = self.events.pop_front()?;
            let decision = self.decision_in(&event);
            let comparison = match &decision {
                Some((pod, theirs)) => self.judge(pod, theirs, &event, time, now),
                None => Ok(None),
            };
            let comparison = match comparison {
                Ok(comparison) => comparison,
                Err(Stall(until)) => {
                    self.events.push_front((event, time));
                    self.stalled_until = Some(until);
                    return None;
                }
            };
            let unhandled = self.replay(event, time, decision);
            if let Some(finding) = comparison.map(Finding::Compared).or(unhandled) {
                self.summary.count(&finding);
                return Some(finding);
            }
        }
    }

    /// When there will be more to say without any event, once `next_finding` has run dry.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.stalled_until
    }

    /// No more events will come, so nothing waits for them.
    pub fn close(&mut self) {
        self.is_closed = true;
    }

    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    fn judge(
        &mut self,
        key: &Key,
        theirs: &Decision,
        event: &Event,
        time: Instant,
        now: Instant,
    ) -> Result<Option<Comparison>, Stall> {
        let Some(waiter) = self.waiting.get(key) else { return Ok(None) };
        let (Some(profile), Event::Changed(bearer)) = (&waiter.profile, event) else {
            return Ok(None);
        };
        let conclude = |ours, outcome| {
            let (pod, profile, theirs) = (key.clone(), profile.name.clone(), theirs.clone());
            Ok(Some(Comparison { pod, profile, theirs, ours, outcome }))
        };
        let is_in_step = self.broken_watches == 0 && self.events.len() < MOST_EVENTS;
        let Some(synced) = self.synced.filter(|_| is_in_step) else {
            return conclude(None, Outcome::Missed);
        };
        let History { cluster, changes, overflowed, .. } = &mut self.history;
        let case = Case { pod: &waiter.pod, profile, theirs };
        let (ours, outcome) = case.compare(cluster);
        let excused = match outcome {
            Outcome::Outranked => Outcome::Feasible,
            Outcome::Disagree => Outcome::Timing,
            _ => return conclude(Some(ours), outcome),
        };
        let is_blind = self.disturbed.is_some_and(|it| time < it + MEMORY)
            || (waiter.is_inherited && time < synced + LAG)
            || overflowed.is_some_and(|it| it + LAG >= waiter.since.time && time < it + MEMORY);
        let is_early = now < time + LAG;
        if is_blind || (is_early && self.is_closed) {
            return conclude(Some(ours), excused);
        } else if is_early {
            return Err(Stall(time + LAG));
        }

        let mut views = Views::default();
        views.look_back(waiter, changes, cluster);
        let ahead = self.events.iter().take_while(|(_, arrived)| *arrived <= time + LAG);
        views.look_ahead(&bearer.key(), waiter, &self.waiting, ahead);
        let earlier = waiter.earlier.as_ref().filter(|(_, until)| time < *until + LAG);
        let earlier = earlier.map(|(shape, _)| Pod { shape: shape.clone(), ..waiter.pod.clone() });
        let is_explained = match outcome {
            // Any change at all can move a score.
            Outcome::Outranked => !views.is_empty() || earlier.is_some(),
            _ => std::iter::once(&waiter.pod)
                .chain(&earlier)
                .any(|pod| Case { pod, ..case }.is_explained(cluster, &views)),
        };
        conclude(Some(ours), if is_explained { excused } else { outcome })
    }
}
