//! How much should a container request? Usage goes into a [`History`], and a [`Policy`] reads it.
//!
//! This crate is internal to kubefit and promises no stable API.

mod backtest;
mod buckets;
mod checkpoint;
mod checkpoints;
mod damage;
mod fortnight;
mod histogram;
mod history;
mod krr;
mod limits;
mod object_names;
mod peaks;
mod policy;
mod replicas;
mod score;
mod trace;
mod writer;

pub use backtest::{Backtest, Contender, Intervals, Outcome, Subject};
pub use checkpoint::Fidelity;
pub use checkpoints::{Checkpoints, Restored};
pub use damage::Damage;
pub use history::{Basis, History, Setting};
pub use limits::OomBump;
pub use object_names::{checkpoint_name, is_namespace_name, object_name};
pub use policy::{Grounds, Measure, Policy, Recommendation};
pub use score::Score;
pub use trace::{Interval, Level, Trace};
pub use writer::{AutoscalerId, NextWrites, Pass, Urgency, Write, Writer};

pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;
const MIB: u64 = 1 << 20;
/// Where VPA stops counting, in millicores or bytes.
const MOST: u64 = 100_000_000_000_000;
/// From 1970 to the end of 9999.
const TIMES: std::ops::Range<i64> = 0..253_402_300_800;

/// Rounds down, as VPA does.
fn scaled(amount: u64, factor: f64) -> u64 {
    ((amount as f64 * factor) as u64).min(MOST)
}

/// Rounds up.
fn plus_percent(amount: u64, percent: u64) -> u64 {
    amount + (amount * percent).div_ceil(100)
}
