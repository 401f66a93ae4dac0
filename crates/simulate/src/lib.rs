//! A control plane in memory: the API server, the controllers, the scheduler and the kubelets, under
//! one journal. A question changes something, calls [`run`], reads the pods, and rolls back.
//!
//! Each module imports only those above it in this list, and is named for the part of Kubernetes
//! that does the same work. This crate is internal to kubefit and promises no stable API.

mod owners;

mod notes;

mod candidates;
mod cause;

mod record;

mod known;

mod order;

mod facts;

mod control_plane;

pub mod api_server;

pub mod controllers;

mod kubelet;

pub mod scheduler;

pub mod load;

mod run;

mod room;

mod copies;
mod trials;

pub use cause::{Blocked, Cause, Denial, Excess, PoolReason};
pub use control_plane::{AddedNode, ControlPlane, Mark, Options, Outlook};
pub use facts::Facts;
pub use known::Known;
pub use notes::{
    Acceptance, DeviceDoubt, HistoryRemark, NoteKind, Notes, Remark, SizingRemark, StrategyFix,
    Topic, Unknown, Unscalable, VersionSource,
};
pub use owners::{Owners, TEMPLATE_HASH_LABEL, WorkloadId};
pub use record::{
    ApplyResult, Controller, ControllerId, End, Goal, PodId, PodRecord, Revision, State,
};
pub use run::{Failing, mark_known, run};
pub use trials::{Luck, Outcome, Script, Trials, Verdict};
