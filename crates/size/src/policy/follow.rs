//! Requests that track the load, for pods that are resized in place.
//!
//! CPU follows the last hour. Memory follows the last day, with more headroom while it swings, but
//! never far above the week's peak.

use kubefit_model::{Size, Tuning};

use super::{Grounds, Measure, Recommendation, vpa};
use crate::{History, plus_percent};

const CPU_MARGIN: u64 = 10;
const MEMORY_MARGIN: u64 = 15;
const SWINGS_OF_HEADROOM: u64 = 3;
const MOST_OVER_THE_WEEK: u64 = 10;
/// How far above the target a request may stay.
const CPU_SLACK: u64 = 30;
const MEMORY_SLACK: u64 = 10;

pub(super) fn estimate(history: &History, tuning: &Tuning) -> Recommendation {
    let (own, peaks) = (from_peaks(history, tuning), &history.peaks);
    if peaks.has_seen_a_day() { own } else { own.max(vpa::estimate(history, tuning)) }
}

fn from_peaks(History { peaks, .. }: &History, tuning: &Tuning) -> Recommendation {
    let (cpu_peak, memory_peak) = (peaks.cpu_of_the_hour(), peaks.memory_of_the_day());
    let cpu = plus_percent(cpu_peak, tuning.cpu_margin.map_or(CPU_MARGIN, u64::from));
    let margin = |usual| tuning.memory_margin.map_or(usual, u64::from);
    let wanted = plus_percent(memory_peak, margin(MEMORY_MARGIN))
        + SWINGS_OF_HEADROOM * peaks.memory_swing();
    let week = peaks.memory_of_the_week().max(memory_peak);
    let memory = wanted.min(plus_percent(week, margin(MOST_OVER_THE_WEEK)));
    Recommendation {
        target: Size::new(cpu, memory),
        lower_bound: Size::new(cpu_peak, memory_peak.midpoint(memory)),
        upper_bound: Size::new(plus_percent(cpu, CPU_SLACK), plus_percent(memory, MEMORY_SLACK)),
    }
}

pub(super) fn grounds(history: &History, tuning: &Tuning, mut grounds: Grounds) -> Grounds {
    let (own, target) = (from_peaks(history, tuning).target, estimate(history, tuning).target);
    if own.cpu_millis == target.cpu_millis {
        grounds.cpu = (Measure::PeakOfTheHour, history.peaks.cpu_of_the_hour());
    }
    if own.memory_bytes == target.memory_bytes {
        grounds.memory = (Measure::PeakOfTheDay, history.peaks.memory_of_the_day());
    }
    grounds
}
