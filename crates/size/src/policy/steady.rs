//! One request for weeks: a high percentile of CPU and the peak of memory over the last two, and
//! never less than VPA's estimate.

use kubefit_model::{Size, Tuning};

use super::{Grounds, Measure, Recommendation, vpa};
use crate::buckets::CPU;
use crate::{History, plus_percent};

/// In hundredths of a percent.
const PERCENTILE: u16 = 9500;
const MARGIN: u16 = 10;
/// How far above the target a request may stay.
const SLACK: u64 = 30;

pub(super) fn estimate(history: &History, tuning: &Tuning) -> Recommendation {
    let (usage, usual) = (usage(history, tuning), vpa::estimate(history, tuning));
    let target = with_margin(usage, tuning).max(usual.target);
    let slack = Size::each(|resource| plus_percent(resource.of(target), SLACK));
    let upper_bound =
        if history.peaks.has_seen_a_day() { slack } else { slack.max(usual.upper_bound) };
    // A margin that was asked for is not one to be used up.
    let lower_bound = Size::each(|resource| {
        let margin = [tuning.cpu_margin, tuning.memory_margin][resource as usize];
        plus_percent(resource.of(usage), margin.unwrap_or(0).saturating_sub(MARGIN).into())
    });
    Recommendation { target, lower_bound: lower_bound.max(usual.lower_bound), upper_bound }
}

pub(super) fn grounds(history: &History, tuning: &Tuning, mut grounds: Grounds) -> Grounds {
    let (usage, usual) = (usage(history, tuning), vpa::estimate(history, tuning).target);
    let own = with_margin(usage, tuning);
    if own.cpu_millis >= usual.cpu_millis {
        let percentile = tuning.cpu_percentile.unwrap_or(PERCENTILE);
        grounds.cpu = (Measure::CpuPercentile(percentile), usage.cpu_millis);
    }
    if own.memory_bytes >= usual.memory_bytes {
        let measure = match history.is_peak_inherited() {
            true => Measure::InheritedPeak,
            false => Measure::PeakOfTheFortnight,
        };
        grounds.memory = (measure, usage.memory_bytes);
    }
    grounds
}

fn with_margin(usage: Size, tuning: &Tuning) -> Size {
    let margins = [tuning.cpu_margin, tuning.memory_margin].map(|it| it.unwrap_or(MARGIN));
    Size::each(|resource| plus_percent(resource.of(usage), margins[resource as usize].into()))
}

/// A short burst of CPU only slows a container down, but one of memory can kill it. The histogram
/// that halves each day follows a rise that is too new to show in two weeks.
fn usage(history: &History, tuning: &Tuning) -> Size {
    let share = f64::from(tuning.cpu_percentile.unwrap_or(PERCENTILE)) / 10_000.0;
    let bucket = history.since_v2.cpu.percentile(share).max(history.cpu.percentile(share));
    Size::new(bucket.map_or(0, |bucket| CPU.end(bucket)), history.peaks.memory_of_the_fortnight())
}
