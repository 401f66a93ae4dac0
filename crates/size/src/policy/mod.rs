//! From a history to a size.

mod follow;
mod steady;
mod vpa;

use kubefit_model::Size;

use crate::{Basis, DAY, History, MIB};

/// The least that `steady` and `follow` give a container.
const FLOOR: Size = Size::new(10, 32 * MIB);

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
    pub fn recommend(self, history: &History, containers: usize) -> Recommendation {
        match self {
            Self::Vpa => vpa::estimate(history).at_least(vpa::floor(containers)),
            Self::Steady => steady::estimate(history).tidy(),
            Self::Follow => follow::estimate(history).tidy(),
        }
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
    pub fn grounds(self, history: &History) -> Grounds {
        let percentiles = Grounds {
            cpu: (Measure::Percentile, vpa::usual(history).cpu_millis),
            memory: (Measure::Percentile, vpa::usual(history).memory_bytes),
            basis: history.basis(),
        };
        match self {
            Self::Vpa => percentiles,
            Self::Steady => steady::grounds(history, percentiles),
            Self::Follow => follow::grounds(history, percentiles),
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
    /// The 90th, of the CPU samples or of the daily memory peaks, with recent days counting more.
    Percentile,
    /// Of the last two weeks.
    BusiestHalfHour,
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

    fn tidy(self) -> Self {
        let whole =
            |size: Size| Size { memory_bytes: size.memory_bytes.next_multiple_of(MIB), ..size };
        self.at_least(FLOOR).map(whole)
    }
}

/// Adds a share, rounding up.
fn plus_percent(amount: u64, percent: u64) -> u64 {
    amount + (amount * percent).div_ceil(100)
}
