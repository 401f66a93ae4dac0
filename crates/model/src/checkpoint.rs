//! The Vertical Pod Autoscaler's stored history of one container.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::{AUTOSCALING_GROUP, Text};

/// Holds what VPA's status leaves out.
pub const EXACT_STATE_ANNOTATION: &str = "kubefit/state";
pub const SOURCE_NAMESPACE_ANNOTATION: &str = "kubefit/namespace";
pub const SOURCE_WORKLOAD_ANNOTATION: &str = "kubefit/workload";

/// A VerticalPodAutoscalerCheckpoint.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint {
    pub namespace: Text,
    pub name: Text,
    pub version: u64,
    /// `spec.vpaObjectName`.
    pub autoscaler: Text,
    pub container: Text,
    /// As the usage spelled them, where that differs from `namespace` and `autoscaler`.
    pub source_namespace: Option<Text>,
    pub source_workload: Option<Text>,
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

impl Checkpoint {
    /// As the API takes it. An empty namespace and a zero version are left out.
    pub fn to_json(&self) -> Value {
        let stored = &self.stored;
        let annotations = [
            (EXACT_STATE_ANNOTATION, stored.exact_state.as_deref()),
            (SOURCE_NAMESPACE_ANNOTATION, self.source_namespace.as_deref()),
            (SOURCE_WORKLOAD_ANNOTATION, self.source_workload.as_deref()),
        ];
        let annotations: Map<_, _> = annotations
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?.into())))
            .collect();
        let mut metadata = json!({"name": self.name.as_str(), "annotations": annotations});
        if !self.namespace.is_empty() {
            metadata["namespace"] = self.namespace.as_str().into();
        }
        if self.version != 0 {
            metadata["resourceVersion"] = self.version.to_string().into();
        }
        json!({
            "apiVersion": format!("{AUTOSCALING_GROUP}/v1"),
            "kind": crate::Kind::Checkpoint.name(),
            "metadata": metadata,
            "spec": {
                "vpaObjectName": self.autoscaler.as_str(),
                "containerName": self.container.as_str(),
            },
            "status": {
                "version": stored.format.as_str(),
                "lastUpdateTime": stamp(stored.updated),
                "firstSampleStart": stamp(stored.first_sample),
                "lastSampleStart": stamp(stored.last_sample),
                "totalSamplesCount": stored.samples,
                "cpuHistogram": stored.cpu.to_json(),
                "memoryHistogram": stored.memory.to_json(),
            },
        })
    }
}

impl StoredHistogram {
    fn to_json(&self) -> Value {
        json!({
            "referenceTimestamp": stamp(self.reference),
            "bucketWeights": self.weights,
            "totalWeight": self.total_weight,
        })
    }
}

pub(crate) fn stamp(time: Option<i64>) -> Option<String> {
    Some(jiff::Timestamp::from_second(time?).ok()?.to_string())
}
