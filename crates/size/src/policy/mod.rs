//! From a history to a size.

mod follow;
mod steady;
mod vpa;

use kubefit_model::{DesiredSize, Size, Tuning};

use crate::{Basis, DAY, HOUR, History, MIB};

/// The least that `steady` and `follow` give a container.
const FLOOR: Size = Size::new(10, 32 * MIB);
/// With samples in fewer periods of five minutes, a history is thin however long it is.
const LEAST_STEPS: u32 = 72;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Policy {
    Vpa,
    #[default]
    Steady,
    Follow,
}

/// A request between the bounds is good enough to be left alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Recommendation {
    pub target: Size,
    pub lower_bound: Size,
    pub upper_bound: Size,
}

impl Policy {
    pub const ALL: [Self; 3] = [Self::Vpa, Self::Steady, Self::Follow];

    pub fn name(self) -> &'static str {
        match self {
            Self::Vpa => "vpa",
            Self::Steady => "steady",
            Self::Follow => "follow",
        }
    }

    /// `containers` is how many of the pod's containers have a history; VPA shares its floor out.
    pub fn recommend(
        self,
        history: &History,
        containers: usize,
        tuning: &Tuning,
    ) -> Recommendation {
        let floor = if self == Self::Vpa { vpa::floor(containers) } else { FLOOR };
        let floor = Size::new(
            tuning.min_cpu_millis.unwrap_or(floor.cpu_millis).max(1),
            tuning.min_memory_bytes.unwrap_or(floor.memory_bytes).max(MIB),
        );
        match self {
            Self::Vpa => vpa::estimate(history, tuning).at_least(floor),
            Self::Steady => steady::estimate(history, tuning).at_least(floor).in_mebibytes(),
            Self::Follow => follow::estimate(history, tuning).at_least(floor).in_mebibytes(),
        }
    }

    /// What to ask of the rule for limits. `limits` are those that the usage was measured under.
    pub fn desired(
        self,
        history: &History,
        advice: &Recommendation,
        limits: Size,
        tuning: &Tuning,
    ) -> DesiredSize {
        let basis = history.basis();
        DesiredSize {
            cpu_millis: basis.has_cpu.then_some(advice.target.cpu_millis),
            memory_bytes: basis.has_memory.then_some(advice.target.memory_bytes),
            good_enough: Some([advice.lower_bound, advice.upper_bound]),
            needed_limits: history.needed_limits(limits),
            keeps_limits: tuning.keeps_limits == Some(true),
            is_thin: self.finds_thin(&basis) || history.is_damaged(),
            ..DesiredSize::default()
        }
    }

    /// Whether there are too few days or too few samples to lower anything.
    pub fn finds_thin(self, basis: &Basis) -> bool {
        self.finds_short(basis.coverage) || basis.steps < LEAST_STEPS
    }

    pub fn finds_short(self, seconds: i64) -> bool {
        // The samples of a whole week span a week less one step.
        seconds + HOUR < self.history_needed()
    }

    /// The seconds of history below which its advice is a guess.
    pub fn history_needed(self) -> i64 {
        if self == Self::Steady { 7 * DAY } else { DAY }
    }

    /// Whether a container that requests `held` should be given the target instead.
    pub fn wants_change(self, held: Size, advice: &Recommendation) -> bool {
        !held.covers(advice.lower_bound)
            || !advice.upper_bound.covers(held)
            || (self == Self::Vpa && vpa::has_drifted(held, advice.target))
    }

    /// The usage from which the target follows.
    pub fn grounds(self, history: &History, tuning: &Tuning) -> Grounds {
        let usual = vpa::grounds(history, tuning);
        match self {
            Self::Vpa => usual,
            Self::Steady => steady::grounds(history, tuning, usual),
            Self::Follow => follow::grounds(history, tuning, usual),
        }
    }
}

/// In millicores and bytes, before any margin or floor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grounds {
    pub cpu: (Measure, u64),
    pub memory: (Measure, u64),
    pub basis: Basis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The 90th of the daily memory peaks, with recent days counting more.
    MemoryPercentile,
    /// Of CPU, in hundredths of a percent.
    CpuPercentile(u16),
    PeakOfTheHour,
    PeakOfTheDay,
    PeakOfTheFortnight,
    /// The end of the highest bucket in VPA's checkpoint, which keeps no exact peak.
    InheritedPeak,
}

impl Recommendation {
    fn map(self, change: impl Fn(Size) -> Size) -> Self {
        Self {
            target: change(self.target),
            lower_bound: change(self.lower_bound),
            upper_bound: change(self.upper_bound),
        }
    }

    fn at_least(self, floor: Size) -> Self {
        self.map(|size| size.max(floor))
    }

    fn max(self, other: Self) -> Self {
        Self {
            target: self.target.max(other.target),
            lower_bound: self.lower_bound.max(other.lower_bound),
            upper_bound: self.upper_bound.max(other.upper_bound),
        }
    }

    fn in_mebibytes(self) -> Self {
        let whole =
            |size: Size| Size { memory_bytes: size.memory_bytes.next_multiple_of(MIB), ..size };
        self.map(whole)
    }
}

impl History {
    /// Whether damage to a checkpoint may have cost it a peak that it has not seen again.
    pub fn is_damaged(&self) -> bool {
        self.since_v2.was_damaged && !self.makes_up_for_damage()
    }

    /// Whether it has a week of samples of its own, and so has seen what a lost history had.
    pub fn makes_up_for_damage(&self) -> bool {
        let (basis, last) = (self.basis(), self.span.map_or(0, |(_, last)| last));
        let own = self.inherited_until.map_or(basis.coverage, |until| last - until);
        !Policy::Steady.finds_thin(&Basis { coverage: own, ..basis })
    }
}
