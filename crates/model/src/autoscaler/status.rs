//! What a recommender publishes on a VerticalPodAutoscaler.

use serde_json::{Value, json};

use crate::checkpoint::stamp;
use crate::{Resources, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AutoscalerStatus {
    /// Zero for none.
    pub observed_generation: i64,
    pub recommendations: Vec<ContainerRecommendation>,
    pub conditions: Vec<AutoscalerCondition>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ContainerRecommendation {
    pub container: Text,
    pub target: Resources,
    pub lower_bound: Resources,
    pub upper_bound: Resources,
    pub uncapped_target: Resources,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AutoscalerCondition {
    /// Its `type`.
    pub kind: Text,
    pub holds: bool,
    pub reason: Text,
    pub message: String,
    /// `lastTransitionTime` in Unix seconds.
    pub since: Option<i64>,
}

impl AutoscalerStatus {
    /// The value of `status`. Both lists are always there, so that a merge patch can empty them.
    pub fn to_json(&self) -> Value {
        let containers = self.recommendations.iter().map(ContainerRecommendation::to_json);
        json!({
            "observedGeneration": self.observed_generation,
            "recommendation": {"containerRecommendations": Value::from_iter(containers)},
            "conditions": Value::from_iter(self.conditions.iter().map(AutoscalerCondition::to_json)),
        })
    }
}

impl ContainerRecommendation {
    fn to_json(&self) -> Value {
        json!({
            "containerName": self.container.as_str(),
            "target": self.target.to_json(),
            "lowerBound": self.lower_bound.to_json(),
            "upperBound": self.upper_bound.to_json(),
            "uncappedTarget": self.uncapped_target.to_json(),
        })
    }
}

impl AutoscalerCondition {
    fn to_json(&self) -> Value {
        let since = stamp(self.since).unwrap_or_default();
        let fields = [
            ("type", self.kind.as_str()),
            ("status", if self.holds { "True" } else { "False" }),
            ("reason", &self.reason),
            ("message", &self.message),
            ("lastTransitionTime", &since),
        ];
        fields.into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }
}
