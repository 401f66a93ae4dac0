//! The Vertical Pod Autoscaler's stored history of one container.

use std::collections::BTreeMap;

use crate::Text;

/// Holds what VPA's status leaves out.
pub const EXACT_STATE_ANNOTATION: &str = "kubefit/state";

/// A VerticalPodAutoscalerCheckpoint.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint {
    pub namespace: Text,
    pub name: Text,
    pub version: u64,
    /// `spec.vpaObjectName`.
    pub autoscaler: Text,
    pub container: Text,
    pub stored: StoredHistory,
}

/// Times are in Unix seconds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StoredHistory {
    /// `status.version`.
    pub format: Text,
    pub updated: Option<i64>,
    pub first_sample: Option<i64>,
    pub last_sample: Option<i64>,
    pub samples: u64,
    pub cpu: StoredHistogram,
    pub memory: StoredHistogram,
    /// The value of [`EXACT_STATE_ANNOTATION`].
    pub exact_state: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StoredHistogram {
    pub reference: Option<i64>,
    /// By bucket, scaled so that the largest is 10,000.
    pub weights: BTreeMap<i64, u32>,
    pub total_weight: f64,
}

// JSON cannot spell NaN.
impl Eq for StoredHistogram {}
