//! The placement engine: which node a pod goes to, or why none will take it.
//!
//! A [`Cluster`] is told about objects and asked about pods. It does no I/O and reads no clock.
//! Inside, `state` holds what is known, `rules` has one file for each of kube-scheduler's plugins,
//! and `search` runs those rules over the nodes without repeating work.
//!
//! This crate is internal to kubefit and promises no stable API.

mod answer;
mod changes;
mod cluster;
mod nominations;
mod numa;
mod preemption;
mod reason;
mod rules;
pub mod scheduler;
mod search;
pub mod shadow;
mod state;

pub use answer::{NodeVerdict, Placement, Refusal, Survey, VolumeChoice};
pub use changes::Changes;
pub use cluster::{Cluster, Mark, fingerprint};
pub use numa::{Misalignment, may_need_alignment};
pub use preemption::{NoPreemption, Preemption};
pub use reason::{Reason, ReasonKind};
pub use state::NodeLoad;
