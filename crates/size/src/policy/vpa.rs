//! The numbers of VPA's recommender with its default flags.

use kubefit_model::{Resource, Size, Tuning};

use super::{Grounds, Measure, Recommendation};
use crate::buckets::{CPU, MEMORY};
use crate::{DAY, History, MIB, MOST, scaled};

const POD_FLOOR: Size = Size::new(25, 250 * MIB);
/// In hundredths of a percent.
const PERCENTILE: u16 = 9000;
const MARGIN: u16 = 15;
const SAMPLES_A_DAY: f64 = 1440.0;
/// VPA's updater resizes a pod whose requests are off by this much, both resources summed.
const DRIFT: f64 = 0.1;

pub(super) fn estimate(history: &History, tuning: &Tuning) -> Recommendation {
    let margins = [tuning.cpu_margin, tuning.memory_margin].map(|it| it.unwrap_or(MARGIN));
    let with_margin = |usage: Size| {
        let margin = |resource: Resource| {
            scaled(resource.of(usage), f64::from(margins[resource as usize]) / 100.0)
        };
        usage.saturating_add(Size::each(margin))
    };
    let usual = usual(history, tuning);
    let span = history.cpu_span.map_or(0, |(first, last)| last - first);
    let days = (span as f64 / DAY as f64).min(history.cpu_samples as f64 / SAMPLES_A_DAY);
    let doubt = 1.0 + 0.001 / days;
    Recommendation {
        target: with_margin(usual),
        lower_bound: times(with_margin(percentile(history, 0.5)), 1.0 / (doubt * doubt)),
        upper_bound: times(with_margin(percentile(history, 0.95).max(usual)), 1.0 + 1.0 / days),
    }
}

/// The usage behind the target.
fn usual(history: &History, tuning: &Tuning) -> Size {
    let share = f64::from(tuning.cpu_percentile.unwrap_or(PERCENTILE)) / 10_000.0;
    Size { cpu_millis: percentile(history, share).cpu_millis, ..percentile(history, 0.9) }
}

pub(super) fn grounds(history: &History, tuning: &Tuning) -> Grounds {
    let (usual, percentile) = (usual(history, tuning), tuning.cpu_percentile.unwrap_or(PERCENTILE));
    Grounds {
        cpu: (Measure::CpuPercentile(percentile), usual.cpu_millis),
        memory: (Measure::MemoryPercentile, usual.memory_bytes),
        basis: history.basis(),
    }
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
