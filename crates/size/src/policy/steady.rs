//! One request for weeks: the peaks of the last two, and never less than VPA's estimate.

use kubefit_model::Size;

use super::{Grounds, Measure, Recommendation, plus_percent, vpa};
use crate::History;

const MARGIN: u64 = 10;
/// How far above the target a request may stay.
const SLACK: u64 = 30;

pub(super) fn estimate(history: &History) -> Recommendation {
    let plus = |size: Size, percent| {
        Size::new(plus_percent(size.cpu_millis, percent), plus_percent(size.memory_bytes, percent))
    };
    let (peaks, usual) = (peaks(history), vpa::estimate(history));
    let target = plus(peaks, MARGIN).max(usual.target);
    let upper_bound = match history.peaks.has_seen_a_day() {
        true => plus(target, SLACK),
        false => plus(target, SLACK).max(usual.upper_bound),
    };
    Recommendation { target, lower_bound: peaks.max(usual.lower_bound), upper_bound }
}

pub(super) fn grounds(history: &History, mut grounds: Grounds) -> Grounds {
    let (peaks, usual) = (peaks(history), vpa::estimate(history).target);
    if plus_percent(peaks.cpu_millis, MARGIN) >= usual.cpu_millis {
        grounds.cpu = (Measure::BusiestHalfHour, peaks.cpu_millis);
    }
    if plus_percent(peaks.memory_bytes, MARGIN) >= usual.memory_bytes {
        let measure = match history.is_peak_inherited() {
            true => Measure::InheritedPeak,
            false => Measure::PeakOfTheFortnight,
        };
        grounds.memory = (measure, peaks.memory_bytes);
    }
    grounds
}

/// A short burst of CPU only slows a container down, but one of memory can kill it.
fn peaks(history: &History) -> Size {
    Size::new(history.peaks.busiest_half_hour(), history.peaks.memory_of_the_fortnight())
}
