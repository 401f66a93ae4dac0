//! The numbers of VPA's recommender with its default flags.

use kubefit_model::Size;

use super::Recommendation;
use crate::buckets::{CPU, MEMORY};
use crate::{DAY, History, MIB, MOST, scaled};

const POD_FLOOR: Size = Size::new(25, 250 * MIB);
const MARGIN: f64 = 0.15;
const SAMPLES_A_DAY: f64 = 1440.0;
/// VPA's updater resizes a pod whose requests are off by this much, both resources summed.
const DRIFT: f64 = 0.1;

pub(super) fn estimate(history: &History) -> Recommendation {
    let with_margin = |share| {
        let usage = percentile(history, share);
        usage.saturating_add(times(usage, MARGIN))
    };
    let span = history.cpu_span.map_or(0, |(first, last)| last - first);
    let days = (span as f64 / DAY as f64).min(history.cpu_samples as f64 / SAMPLES_A_DAY);
    let doubt = 1.0 + 0.001 / days;
    Recommendation {
        target: with_margin(0.9),
        lower_bound: times(with_margin(0.5), 1.0 / (doubt * doubt)),
        upper_bound: times(with_margin(0.95), 1.0 + 1.0 / days),
    }
}

/// The usage behind the target.
pub(super) fn usual(history: &History) -> Size {
    percentile(history, 0.9)
}

pub(super) fn floor(containers: usize) -> Size {
    times(POD_FLOOR, 1.0 / containers.max(1) as f64)
}

pub(super) fn has_drifted(held: Size, target: Size) -> bool {
    let off = |held: u64, target: u64| held.abs_diff(target).min(MOST) as f64 / held.max(1) as f64;
    off(held.cpu_millis, target.cpu_millis) + off(held.memory_bytes, target.memory_bytes) >= DRIFT
}

fn percentile(history: &History, share: f64) -> Size {
    Size::new(
        history.cpu.percentile(share).map_or(0, |bucket| CPU.end(bucket)),
        history.memory.percentile(share).map_or(0, |bucket| MEMORY.end(bucket)),
    )
}

fn times(size: Size, factor: f64) -> Size {
    Size::new(scaled(size.cpu_millis, factor), scaled(size.memory_bytes, factor))
}
