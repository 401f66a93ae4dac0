//! What-if questions. Each is a script on the simulated control plane: change something, run, read
//! the result, roll back.
//!
//! This crate is internal to kubefit and promises no stable API.

mod answer;
mod bill;
mod error;
mod explain;
mod fixes;
mod gate;
mod headroom;
mod hooks;
mod listing;
mod node_types;
mod outage;
mod packing;
mod plan;
mod purchase;
mod question;
mod rollout;
mod scaling;
mod simulation;
mod sizing;
mod target;

pub use answer::*;
pub use error::Error;
pub use explain::explain;
pub use kubefit_model::NodeType;
pub use kubefit_place::{NodeVerdict, Reason, ReasonKind, Refusal};
pub use kubefit_simulate::controllers::strategy::Pace;
pub use kubefit_simulate::{
    Acceptance, Blocked, Cause, Denial, DeviceDoubt, Excess, HistoryRemark, Luck, NoteKind,
    PoolReason, Remark, SizingRemark, StrategyFix, Topic, Unknown, Verdict, VersionSource,
    WorkloadId,
};
pub use plan::plan;
pub use question::*;
pub use sizing::{
    Advice, ContainerAdvice, Current, Open, Patch, Prices, Replay, Resizing, Saving, Sizing,
    Source, Timeline, Track, Workloads, add_backtest, advise, keep_to, plan_as_advised,
    read_for_backtest,
};
