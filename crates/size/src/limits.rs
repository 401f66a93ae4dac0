//! What a container's limits must be for it to be neither throttled nor killed.

use kubefit_model::{Resource, Size};
use serde::{Deserialize, Serialize};

use crate::scaled;
use crate::{DAY, MIB, MOST, plus_percent};

/// In percent. A sample of CPU is a mean, which hides bursts.
const CPU_MARGIN: u64 = 20;
const MEMORY_MARGIN: u64 = 10;
/// In percent of a limit: a peak here was cut off by it. One further above had another limit.
const AT_THE_LIMIT: std::ops::RangeInclusive<u64> = 95..=125;
/// For so long, throttling or a kill under an unknown limit is taken to be under the present one.
const RECENT: i64 = 7 * DAY;

/// Nothing here ever falls. The fields are part of the stored format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Demand {
    /// By resource: the highest sample of all.
    pub peak: [u64; 2],
    /// By resource: what the limits that were hit call for.
    needed: [u64; 2],
    /// By resource: when it was last throttled or killed under a limit that is not known.
    hit: [Option<i64>; 2],
}

impl Demand {
    /// Returns whether it is the highest.
    pub fn add(&mut self, resource: Resource, amount: u64) -> bool {
        let peak = &mut self.peak[resource as usize];
        std::mem::replace(peak, amount.min(MOST).max(*peak)) != *peak
    }

    pub fn add_hit(&mut self, resource: Resource, time: i64) {
        let hit = &mut self.hit[resource as usize];
        *hit = Some(time).max(*hit);
    }

    /// One step over the limit, however often it is killed under it.
    pub fn add_kill(&mut self, limit: u64, bump: OomBump) {
        self.raise(Size::new(0, bump.limit_after(limit)));
    }

    pub fn raise(&mut self, limits: Size) {
        for resource in Resource::ALL {
            let needed = &mut self.needed[resource as usize];
            *needed = resource.of(limits).min(MOST).max(*needed);
        }
    }

    /// Settles what the usage so far calls for, before the limits change.
    pub fn settle(&mut self, present: Size, now: i64) {
        self.raise(Size::each(|resource| {
            self.after_hitting(resource, resource.of(present), now, None)
        }));
        self.hit = [None; 2];
    }

    /// A limit of zero in `present` is none. Up to `raised`, the usage ran under lower ones.
    pub fn needed(&self, present: Size, now: i64, raised: Option<i64>) -> Size {
        Size::each(|resource| {
            let at = resource as usize;
            let hit = self.after_hitting(resource, resource.of(present), now, raised);
            with_margin(resource, self.peak[at]).max(self.needed[at]).max(hit)
        })
    }

    /// A limit hides the demand above it, so one that was hit grows by a large step.
    fn after_hitting(&self, resource: Resource, limit: u64, now: i64, raised: Option<i64>) -> u64 {
        let (limit, peak, hit) =
            (limit.min(MOST), self.peak[resource as usize], self.hit[resource as usize]);
        let Some(percent) = (peak * 100).checked_div(limit) else { return 0 };
        let is_lately = |time: Option<i64>| time.is_some_and(|time| now - time < RECENT);
        let (is_reached, is_recent) =
            (AT_THE_LIMIT.contains(&percent), is_lately(hit) && hit > raised);
        match resource {
            Resource::Cpu if is_reached || is_recent => (2 * limit).max(limit + 100),
            Resource::Memory if is_reached => (limit + limit / 2).next_multiple_of(MIB),
            Resource::Memory if is_recent => OomBump::default().limit_after(limit),
            // A raised limit has a week to show how much of it is needed.
            _ if hit.is_some() || is_lately(raised) => limit,
            _ => 0,
        }
    }

    pub fn is_sound(&self) -> bool {
        self.peak.iter().chain(&self.needed).all(|amount| *amount <= MOST)
            && self.hit.iter().flatten().all(|time| crate::TIMES.contains(time))
    }
}

impl OomBump {
    /// The memory limit that follows a kill under this one.
    pub fn limit_after(self, limit: u64) -> u64 {
        with_margin(Resource::Memory, self.needed(limit))
    }
}

fn with_margin(resource: Resource, amount: u64) -> u64 {
    match resource {
        Resource::Cpu => plus_percent(amount, CPU_MARGIN),
        Resource::Memory => plus_percent(amount, MEMORY_MARGIN).next_multiple_of(MIB),
    }
}

/// How much more a container needs than it had when it was killed: the larger of the two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OomBump {
    pub ratio: f64,
    pub least_bytes: u64,
}

impl OomBump {
    pub(crate) fn needed(self, had: u64) -> u64 {
        scaled(had, self.ratio).max(had.saturating_add(self.least_bytes)).min(MOST)
    }
}
