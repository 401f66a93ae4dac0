//! What-if questions, asked of the placement engine: will it fit, and if not, why?
//!
//! This crate is internal to kubefit and promises no stable API.

mod answer;
mod arrival;
mod asides;
mod asks;
mod batch;
mod budgets;
mod capacity;
mod certainty;
mod claims;
mod decision;
mod expand;
mod explain;
mod fixes;
mod gaps;
mod inventory;
mod luck;
mod namespaces;
mod node_autoscalers;
mod node_patches;
mod notes;
mod outage;
mod owners;
mod packing;
mod plan;
mod preemption;
mod purchase;
mod queue;
mod quotas;
mod review;
mod rollout;
mod scene;
mod sizing;
mod target;
mod unlisted;
mod unreadable;
mod victims;
mod world;

use kubefit_model::{Kind, Object, SchedulerConfig};

pub use answer::*;
pub use asks::*;
pub use capacity::{Headroom, Scaling};
pub use explain::explain;
pub use kubefit_place::{NodeVerdict, Reason, Refusal};
pub use luck::Luck;
pub use outage::{Failure, Failures, Fate, Move, Outage, Outages, Removal, Shrink};
pub use plan::plan;
pub use purchase::{Basket, Lot, NodeType, Purchase};
pub use rollout::{RolloutOutcome, RolloutPlan};
pub use sizing::{Current, Patch, Prices, Resizing, Saving, Sizing, Workloads};

pub const MAX_NODES: usize = 100_000;
pub const MAX_PODS: u64 = 3_000_000;

/// Each list of objects is in the order of their keys, without duplicates.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// What exists.
    pub cluster: Vec<Object>,
    /// What would be applied.
    pub apply: Vec<Object>,
    /// What the reader skipped or assumed.
    pub input_notes: Vec<String>,
    /// Kinds that the user was not allowed to list, so that `cluster` may lack their objects.
    pub unlisted: Vec<Kind>,
    /// Some of `cluster` is a snapshot of version 1, which left out fields that matter.
    pub has_old_snapshot: bool,
    /// Objects of `apply`, each with the path of a field that the API server would refuse.
    pub misspelt: Vec<(kubefit_model::Key, String)>,
    pub config: Option<SchedulerConfig>,
    pub seed: u64,
    pub asks: Asks,
}
