//! The highest usage of the last minutes, hours and days, over all replicas.
//!
//! Only periods that have a sample count, so that a gap in the metrics ages nothing.

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use crate::{DAY, HOUR};

const STEP: i64 = 300;
/// Whole days, and the one that is under way.
const WEEK: usize = 7 + 1;
const FORTNIGHT: usize = 14 + 1;
const SWING_HOURS: usize = 3;
/// Memory is kept in KiB, so that it fits 32 bits.
pub(crate) const KIB: u64 = 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Peaks {
    cpu_by_step: Periods<STEP, 12>,
    /// Only which days have samples is read.
    cpu_by_day: Periods<DAY, FORTNIGHT>,
    memory_by_step: Periods<STEP, 1>,
    memory_by_hour: Periods<HOUR, 24>,
    /// Each hour's lowest step, taken from `u32::MAX` so that the lowest is the highest.
    memory_dips: Periods<HOUR, SWING_HOURS>,
    memory_by_day: Periods<DAY, FORTNIGHT>,
}

/// The highest value in each of the last `COUNT` periods of `LENGTH` seconds, the newest last.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Periods<const LENGTH: i64, const COUNT: usize> {
    /// The number of the newest period, from 1970 on.
    newest: u32,
    values: ArrayVec<u32, COUNT>,
}

impl<const LENGTH: i64, const COUNT: usize> Periods<LENGTH, COUNT> {
    /// A late value counts for the newest period. Returns whether it begins one.
    fn raise(&mut self, time: i64, value: u32) -> bool {
        match self.values.last_mut() {
            Some(last) if time / LENGTH <= self.newest.into() => {
                *last = value.max(*last);
                false
            }
            _ => {
                if self.values.is_full() {
                    self.values.remove(0);
                }
                self.values.push(value);
                self.newest = (time / LENGTH) as u32;
                true
            }
        }
    }

    /// Raises a recent period, unless the value may have been counted. Gaps take no place, so its
    /// period is kept where it would be without any, or later.
    fn backfill(&mut self, time: i64, value: u32) -> bool {
        let age = usize::try_from(i64::from(self.newest) - time / LENGTH).unwrap_or(0);
        if age >= COUNT {
            return false;
        }
        let from = self.values.len().saturating_sub(age + 1);
        let since = &mut self.values[from..];
        let is_higher = since.iter().max().is_some_and(|highest| value > *highest);
        if is_higher {
            since[0] = value;
        }
        is_higher
    }

    /// The start and the value of the newest period, if `time` is beyond it.
    fn closed_by(&self, time: i64) -> Option<(i64, u32)> {
        let start = i64::from(self.newest) * LENGTH;
        Some((start, *self.values.last().filter(|_| time >= start + LENGTH)?))
    }

    fn last(&self, count: usize) -> &[u32] {
        &self.values[self.values.len().saturating_sub(count)..]
    }

    fn highest(&self, count: usize) -> u64 {
        self.last(count).iter().copied().max().unwrap_or(0).into()
    }
}

fn kibibytes(bytes: u64) -> u32 {
    bytes.div_ceil(KIB).try_into().unwrap_or(u32::MAX)
}

impl Peaks {
    /// Returns whether it begins a step, and a day.
    pub fn add_cpu(&mut self, time: i64, millis: u64) -> (bool, bool) {
        let millis = millis.try_into().unwrap_or(u32::MAX);
        (self.cpu_by_step.raise(time, millis), self.cpu_by_day.raise(time, millis))
    }

    /// Returns whether it begins a step.
    pub fn add_memory(&mut self, time: i64, bytes: u64) -> bool {
        let kib = kibibytes(bytes);
        // By steps, or the gap between a large replica and a small one would pass for a swing.
        if let Some((start, last)) = self.memory_by_step.closed_by(time) {
            self.memory_dips.raise(start, u32::MAX - last);
        }
        self.memory_by_hour.raise(time, kib);
        self.memory_by_day.raise(time, kib);
        self.memory_by_step.raise(time, kib)
    }

    /// Returns whether no period since then was as high.
    pub fn backfill_memory(&mut self, time: i64, bytes: u64) -> bool {
        let kib = kibibytes(bytes);
        self.memory_by_day.backfill(time, kib) | self.memory_by_hour.backfill(time, kib)
    }

    /// Stands in for days that were not seen, and ages like one.
    pub fn inherit_memory(&mut self, bytes: u64) {
        self.memory_by_day.raise(0, (bytes / KIB).try_into().unwrap_or(u32::MAX));
    }

    pub fn cpu_of_the_hour(&self) -> u64 {
        self.cpu_by_step.highest(usize::MAX)
    }

    pub fn memory_of_the_day(&self) -> u64 {
        self.memory_by_hour.highest(usize::MAX) * KIB
    }

    pub fn memory_of_the_week(&self) -> u64 {
        self.memory_by_day.highest(WEEK) * KIB
    }

    pub fn memory_of_the_fortnight(&self) -> u64 {
        self.memory_by_day.highest(FORTNIGHT) * KIB
    }

    /// From the lowest to the highest of the last few hours.
    pub fn memory_swing(&self) -> u64 {
        let dip = u64::from(u32::MAX) - self.memory_dips.highest(SWING_HOURS);
        let lowest = dip.min(self.memory_by_step.highest(1));
        self.memory_by_hour.highest(SWING_HOURS).saturating_sub(lowest) * KIB
    }

    /// At most so many seconds have samples of CPU, up to two weeks.
    pub fn cpu_coverage(&self) -> i64 {
        self.cpu_by_day.values.len().max(1) as i64 * DAY
    }

    /// About how many seconds have samples of memory.
    pub fn memory_coverage(&self) -> i64 {
        match self.memory_by_day.values.len() as i64 {
            ..=2 if !self.memory_by_hour.values.is_full() => {
                self.memory_by_hour.values.len() as i64 * HOUR
            }
            days => days * DAY,
        }
    }

    pub fn has_seen_a_day(&self) -> bool {
        self.memory_by_hour.values.is_full() || self.cpu_by_day.values.len() > 2
    }
}
