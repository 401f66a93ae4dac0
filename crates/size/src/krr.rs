//! The default rule of Robusta's KRR, for comparison: over two weeks, the 95th percentile of CPU,
//! and the peak of memory plus 15%.

use std::collections::{BTreeMap, VecDeque};

use kubefit_model::Size;

use crate::{DAY, History, MIB, scaled};

const FLOOR: Size = Size::new(10, 100 * MIB);
const DAYS: i64 = 14;
/// Samples are rounded to this many bits, within 1%, so that their counts stay few.
const PRECISION: u32 = 7;

type Counts = BTreeMap<u64, u64>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Krr {
    days: VecDeque<(i64, Counts)>,
    counts: Counts,
    samples: u64,
}

impl Krr {
    pub fn add_cpu(&mut self, time: i64, millis: u64) {
        let day = time / DAY;
        while let Some((_, counts)) = self.days.pop_front_if(|(old, _)| *old < day - DAYS) {
            for (millis, count) in counts {
                self.samples -= count;
                self.counts.entry(millis).and_modify(|all| *all -= count);
            }
        }
        if self.days.back().is_none_or(|(newest, _)| *newest < day) {
            self.days.push_back((day, Counts::new()));
        }
        let step = 1 << millis.max(1).ilog2().saturating_sub(PRECISION - 1);
        let rounded = millis.saturating_add(step / 2) / step * step;
        for counts in self.days.back_mut().map(|it| &mut it.1).into_iter().chain([&mut self.counts])
        {
            *counts.entry(rounded).or_default() += 1;
        }
        self.samples += 1;
    }

    pub fn request(&self, history: &History) -> Size {
        let mut above = 0;
        let percentile = self.counts.iter().rev().find(|&(_, count)| {
            above += count;
            above * 20 > self.samples
        });
        let memory = scaled(history.peaks.memory_of_the_fortnight(), 1.15);
        Size::new(percentile.map_or(0, |(&millis, _)| millis), memory).max(FLOOR)
    }
}
