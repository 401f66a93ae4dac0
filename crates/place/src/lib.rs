//! The placement engine: which node a pod goes to, or why none will take it.
//!
//! A [`Cluster`] is told about objects and asked about pods. It does no I/O and reads no clock.
//! Inside, `state` holds what is known, `plugins` has one file for each of kube-scheduler's plugins,
//! and `search` runs those plugins over the nodes without repeating work.
//!
//! This crate is internal to kubefit and promises no stable API.

mod answer;
mod changes;
mod cluster;
mod nominations;
mod numa;
pub mod plugins;
mod preemption;
mod reason;
pub mod scheduler;
mod search;
pub mod shadow;
mod state;

pub use answer::{
    ClaimChoice, GangShortfall, NodeVerdict, Placement, Refusal, Survey, VolumeChoice,
};
pub use changes::Changes;
pub use cluster::{Cluster, GangDecision, GangPlacement, Mark, Member, fingerprint};
pub use numa::{Misalignment, may_need_alignment};
pub use plugins::ReasonKind;
pub use preemption::{NoPreemption, Preemption};
pub use reason::Reason;
pub use state::{NodeLoad, SelectorError};
