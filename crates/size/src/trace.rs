//! An outline of a container's usage over time, of bounded size however many samples come.

use kubefit_model::Sample;

const MOST_STEPS: i64 = 200;

/// Steps are aligned to the epoch and double in length as needed, so order does not matter.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// A step is a minute, doubled this often.
    doublings: u32,
    /// By number. A step without samples is absent.
    pub steps: Vec<Interval>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Interval {
    pub number: i64,
    /// Of CPU and of memory.
    pub levels: [Level; 2],
}

/// The samples of all replicas in one step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Level {
    pub peak: u64,
    pub samples: u64,
    sum: u64,
}

impl Trace {
    pub fn add(&mut self, sample: &Sample) {
        let level = |amount: Option<u64>| {
            amount.map_or_else(Level::default, |it| Level { peak: it, samples: 1, sum: it })
        };
        let levels = [sample.cpu_millis, sample.memory_bytes].map(level);
        let step = Interval { number: sample.time.div_euclid(60) >> self.doublings, levels };
        match self.steps.binary_search_by_key(&step.number, |it| it.number) {
            Ok(at) => self.steps[at].absorb(&step),
            Err(at) => self.steps.insert(at, step),
        }
        while self.span() > MOST_STEPS {
            self.doublings += 1;
            self.steps.iter_mut().for_each(|step| step.number >>= 1);
            self.steps.dedup_by(|later, earlier| {
                let same = later.number == earlier.number;
                if same {
                    earlier.absorb(later);
                }
                same
            });
        }
    }

    /// The steps from the first to the last, with those that are absent.
    pub fn span(&self) -> i64 {
        let ends = self.steps.first().zip(self.steps.last());
        ends.map_or(0, |(first, last)| last.number - first.number + 1)
    }

    /// When a step begins, in Unix seconds.
    pub fn start_of(&self, number: i64) -> i64 {
        (number << self.doublings).saturating_mul(60)
    }
}

impl Interval {
    fn absorb(&mut self, other: &Self) {
        for (level, other) in self.levels.iter_mut().zip(other.levels) {
            level.peak = level.peak.max(other.peak);
            level.samples += other.samples;
            level.sum = level.sum.saturating_add(other.sum);
        }
    }
}

impl Level {
    pub fn mean(&self) -> u64 {
        self.sum.checked_div(self.samples).unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trace(minutes: impl Iterator<Item = i64>) -> Trace {
        let mut trace = Trace::default();
        for minute in minutes {
            let cpu_millis = Some(if minute == 777 { 900 } else { 10 });
            trace.add(&Sample { time: minute * 60, cpu_millis, ..Sample::default() });
        }
        trace
    }

    #[test]
    fn a_long_history_is_bounded_and_keeps_its_peak_in_any_order() {
        let steps = trace(0..50_000).steps;
        assert_eq!(steps.len(), 196);
        assert_eq!((steps[3].levels[0].peak, steps[3].levels[0].mean()), (900, 13));
        assert_eq!(steps, trace((0..50_000).rev()).steps);
    }
}
