//! One container's history, and the estimate from it that may be published.

use kubefit_model::{Resource, Sample, Size, Text};
use kubefit_size::{History, Policy, Recommendation, Setting};

use crate::advice::Range;

/// In percent: how far a number may be from the published one before that is replaced.
const TARGET_RISE: u64 = 2;
const TARGET_FALL: u64 = 5;
const BOUND_DRIFT: u64 = 10;
/// In percent: a peak this far above the stored one lifts a limit enough to matter.
const PEAK_RISE: u64 = 5;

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
    /// What was advised before this history began. Nothing falls below it until that is long enough.
    standing: Option<Box<Standing>>,
    /// When metrics last told of it, in Unix seconds.
    pub measured: Option<i64>,
    /// These compare the history with its last checkpoint.
    has_news: bool,
    stored_peak: u64,
    stored_limits: Size,
    stored_kills: u32,
}

struct Standing {
    estimate: Estimate,
    /// Those of its pods, which are all that is left of what a damaged history called for.
    limits: Option<Size>,
}

impl Tracked {
    pub fn find_or_add<'a>(all: &'a mut Vec<Self>, name: &Text) -> &'a mut Self {
        let at = all.binary_search_by(|tracked| tracked.name.cmp(name)).unwrap_or_else(|at| {
            all.reserve_exact(1);
            all.insert(at, Self { name: name.clone(), ..Self::default() });
            at
        });
        &mut all[at]
    }

    /// Returns whether the sample is the first news since the last checkpoint.
    pub fn add(&mut self, sample: &Sample, setting: Setting) -> bool {
        let is_news = self.history.add_with(sample, setting);
        is_news && !std::mem::replace(&mut self.has_news, true)
    }

    pub fn restore(&mut self, history: History) {
        self.history = history;
        self.mark_stored();
    }

    pub fn mark_stored(&mut self) {
        self.has_news = false;
        self.stored_peak = self.history.memory_peak_of_the_week();
        self.stored_limits = self.history.needed_limits(Size::default());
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

    /// Goes on from the VPA's status. `damaged` has its pods' limits, if its checkpoint is damaged.
    pub fn take_over(&mut self, estimate: Estimate, damaged: Option<Size>) {
        self.published = Some(estimate);
        self.standing = Some(Box::new(Standing { estimate, limits: damaged }));
    }

    /// Drops the standing advice once the history can take its place.
    pub fn review_standing(&mut self, policy: Policy) {
        self.standing.take_if(|standing| match standing.limits {
            Some(_) => self.history.makes_up_for_damage(),
            None => !policy.finds_thin(&self.history.basis()),
        });
    }

    pub fn is_thin(&self, policy: Policy) -> bool {
        self.standing.is_some()
            || self.history.is_damaged()
            || policy.finds_thin(&self.history.basis())
    }

    pub fn needed_limits(&self) -> Size {
        let standing = self.standing.as_ref().and_then(|it| it.limits).unwrap_or_default();
        self.history.needed_limits(Size::default()).max(standing)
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
                [fresh.lower_bound, fresh.target, fresh.upper_bound].map(|size| resource.of(size));
            let has_samples = [basis.has_cpu, basis.has_memory][resource as usize];
            let floor = self.standing.as_ref().and_then(|it| it.estimate[resource as usize]);
            let fresh = has_samples.then_some(Range { lower, target, upper });
            let fresh = fresh.into_iter().chain(floor).reduce(Range::max)?;
            Some(settle(held[resource as usize], fresh))
        });
        let target = |range: Option<Range>| range.map(|it| it.target);
        let has_risen = |old: u64, new: u64| new * 100 > old * (100 + PEAK_RISE);
        let limits = self.history.needed_limits(Size::default());
        let is_raise = estimate.iter().zip(held).any(|(new, old)| target(*new) > target(old))
            || basis.oom_kills as u32 != self.stored_kills
            || has_risen(self.stored_peak, self.history.memory_peak_of_the_week())
            || Resource::ALL
                .into_iter()
                .any(|resource| has_risen(resource.of(self.stored_limits), resource.of(limits)));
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
