//! What a change does to the cluster's totals, and what was wrong before it.

use std::sync::Arc;

use kubefit_model::{Resources, Text};
use kubefit_simulate::{Cause, WorkloadId};

#[derive(Clone, Debug)]
pub struct Change {
    pub before: Totals,
    pub after: Totals,
}

#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// Those that have a node.
    pub pods: usize,
    pub requested: Resources,
    pub nodes: usize,
    /// `None` unless every node has one.
    pub price: Option<f64>,
}

/// Pods that fare no better without the change.
#[derive(Clone, Debug)]
pub struct KnownProblem {
    pub occasion: Occasion,
    pub workload: WorkloadId,
    pub pods: usize,
    pub cause: Arc<Cause>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Occasion {
    Now,
    Outage,
    Failure(Text),
    Drain(Text),
    Upgrade,
    Rollout,
}
