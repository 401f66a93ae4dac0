//! One container's history, and the estimate from it that may be published.

use kubefit_model::{Sample, Text};
use kubefit_size::{DAY, History, OomBump, Recommendation};

use crate::advice::{Range, Resource};

/// In percent: how far a number may be from the published one before that is replaced.
const TARGET_RISE: u64 = 2;
const TARGET_FALL: u64 = 5;
const BOUND_DRIFT: u64 = 10;
/// In percent: a peak this far above the stored one lifts the least memory limit enough to matter.
const PEAK_RISE: u64 = 5;
/// Two samples that lie a day apart are no day of history.
const LEAST_SAMPLES: u64 = 24;

/// By [`Resource`], before any bound or cap.
pub(crate) type Estimate = [Option<Range>; 2];

#[derive(Default)]
pub(crate) struct Tracked {
    pub name: Text,
    pub history: History,
    /// `None` until it has been taken over from the VPA's status.
    pub published: Option<Estimate>,
    /// A raise that is being stored.
    waiting: Option<Box<Estimate>>,
    /// When metrics last told of it, in Unix seconds.
    pub measured: Option<i64>,
    /// These three compare the history with its last checkpoint.
    has_news: bool,
    stored_peak: u64,
    stored_kills: u32,
}

impl Tracked {
    pub fn find_or_add<'a>(all: &'a mut Vec<Self>, name: &Text) -> &'a mut Self {
        let at = all.binary_search_by(|it| it.name.cmp(name)).unwrap_or_else(|at| {
            all.reserve_exact(1);
            all.insert(at, Self { name: name.clone(), ..Self::default() });
            at
        });
        &mut all[at]
    }

    /// Returns whether the sample is the first news since the last checkpoint.
    pub fn add(&mut self, sample: &Sample, bump: OomBump) -> bool {
        let is_news = self.history.add_with(sample, bump);
        is_news && !std::mem::replace(&mut self.has_news, true)
    }

    pub fn restore(&mut self, history: History) {
        self.history = history;
        self.mark_stored();
    }

    pub fn mark_stored(&mut self) {
        self.has_news = false;
        self.stored_peak = self.history.memory_peak_of_the_week();
        self.stored_kills = self.history.basis().oom_kills as u32;
    }

    /// A write has failed, so what the checkpoint holds is not known.
    pub fn mark_unstored(&mut self) {
        (self.has_news, self.stored_peak) = (true, 0);
    }

    pub fn forget_estimates(&mut self) {
        (self.published, self.waiting) = (None, None);
    }

    pub fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    pub fn has_a_day(&self) -> bool {
        let basis = self.history.basis();
        self.history.seconds_measured().min(basis.coverage) >= DAY
            && basis.cpu_samples >= LEAST_SAMPLES
    }

    /// The VPA's urgent changes are stored. Returns whether a raise was waiting for that.
    pub fn release(&mut self) -> bool {
        self.waiting.take().map(|waiting| self.published = Some(*waiting)).is_some()
    }

    /// Publishes what `fresh` changes, or holds it back and returns true: it must be stored first.
    pub fn propose(&mut self, fresh: &Recommendation) -> bool {
        if self.waiting.is_some() {
            return false;
        }
        let (basis, held) = (self.history.basis(), self.published.unwrap_or_default());
        let estimate = Resource::ALL.map(|resource| {
            let [lower, target, upper] =
                [fresh.lower_bound, fresh.target, fresh.upper_bound].map(|it| resource.of(it));
            let has_samples = [basis.has_cpu, basis.has_memory][resource as usize];
            has_samples.then(|| settle(held[resource as usize], Range { lower, target, upper }))
        });
        let target = |range: Option<Range>| range.map(|it| it.target);
        let is_raise = estimate.iter().zip(held).any(|(new, old)| target(*new) > target(old))
            || basis.oom_kills as u32 != self.stored_kills
            || self.history.memory_peak_of_the_week() * 100 > self.stored_peak * (100 + PEAK_RISE);
        if is_raise && self.has_news {
            self.waiting = Some(Box::new(estimate));
            return true;
        }
        self.published = Some(estimate);
        false
    }
}

/// Keeps the numbers that have hardly moved, so that a status is not written in every pass.
fn settle(held: Option<Range>, fresh: Range) -> Range {
    let Some(held) = held else { return fresh };
    let keep = |held: u64, fresh: u64, rise: u64, fall: u64| {
        let percent = if fresh > held { rise } else { fall };
        let is_near = fresh.abs_diff(held).saturating_mul(100) <= fresh.saturating_mul(percent);
        if is_near { held } else { fresh }
    };
    let target = keep(held.target, fresh.target, TARGET_RISE, TARGET_FALL);
    let bounds = [(held.lower, fresh.lower), (held.upper, fresh.upper)];
    let has_moved = target != held.target
        || bounds.iter().any(|&(held, fresh)| keep(held, fresh, BOUND_DRIFT, BOUND_DRIFT) != held);
    let Range { lower, upper, .. } = if has_moved { fresh } else { held };
    Range { lower: lower.min(target), target, upper: upper.max(target) }
}
