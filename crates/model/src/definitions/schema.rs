//! The OpenAPI schema of each autoscaling type. Choices come from the tables that decode them.

use serde_json::{Value, json};

use crate::{
    Autoscaler, AutoscalerCondition, AutoscalerStatus, Checkpoint, ContainerPolicy,
    ContainerRecommendation, EvictionRequirement, Quantity, Resources, StoredHistogram,
    StoredHistory, Target, TargetChange, Text, UpdateMode, UpdatePolicy,
};

pub(super) trait Schema {
    fn schema() -> Value;
}

/// A name, a schema and a description.
type Field = (&'static str, Value, &'static str);

impl Schema for Autoscaler {
    fn schema() -> Value {
        let recommender = object(&["name"], [("name", Text::schema(), "As it calls itself.")]);
        let policies = Vec::<ContainerPolicy>::schema();
        let policies = object(&[], [("containerPolicies", policies, "One for each container.")]);
        let spec = [
            ("targetRef", Target::schema(), "The workload whose pods are sized."),
            ("recommenders", list(recommender), "Who recommends; `default` if empty."),
            ("updatePolicy", UpdatePolicy::schema(), "When pods get their new size."),
            ("resourcePolicy", policies, "Which sizes are allowed."),
            ("startupBoost", startup_boost(), NOT_ACTED_ON),
        ];
        let (spec, status) = (object(&["targetRef"], spec), AutoscalerStatus::schema());
        resource("Sizes the pods of one workload from their usage.", &["spec"], spec, status)
    }
}

impl Schema for Target {
    fn schema() -> Value {
        let fields = [
            ("apiVersion", Text::schema(), "Such as apps/v1."),
            ("kind", Text::schema(), "A built-in workload, or a kind with a scale subresource."),
            ("name", Text::schema(), "In the autoscaler's namespace."),
        ];
        with(object(&["kind", "name"], fields), "x-kubernetes-map-type", "atomic")
    }
}

impl Schema for UpdatePolicy {
    fn schema() -> Value {
        let fields = [
            ("updateMode", choice(UpdateMode::NAMES), "Recreate if unset. Auto means Recreate."),
            ("minReplicas", integer("int32"), "No pod is evicted with fewer than these alive."),
            (
                "evictAfterOOMSeconds",
                positive("int32"),
                "An OOM kill this soon after a start is urgent.",
            ),
            ("evictionRequirements", Vec::<EvictionRequirement>::schema(), "All must hold."),
        ];
        object(&[], fields)
    }
}

impl Schema for EvictionRequirement {
    fn schema() -> Value {
        let fields = [
            ("resources", Vec::<Text>::schema(), "One of these is enough."),
            ("changeRequirement", choice(TargetChange::NAMES), "Where its target must lie."),
        ];
        object(&["changeRequirement", "resources"], fields)
    }
}

impl Schema for ContainerPolicy {
    fn schema() -> Value {
        let fields = [
            ("containerName", Text::schema(), "`*` is every container not named elsewhere."),
            ("mode", choice(Self::MODES), "Off leaves the container alone."),
            ("minAllowed", Resources::schema(), "The least to recommend."),
            ("maxAllowed", Resources::schema(), "The most to recommend."),
            ("controlledResources", Vec::<Text>::schema(), "cpu and memory if unset."),
            (
                "controlledValues",
                choice(Self::CONTROLLED_VALUES),
                "Whether limits follow requests.",
            ),
            (
                "oomBumpUpRatio",
                Quantity::schema(),
                "Memory grows by this factor after an OOM kill.",
            ),
            ("oomMinBumpUp", Quantity::schema(), "And by at least this many bytes."),
            ("memoryAggregationIntervalCount", positive("int64"), NOT_ACTED_ON),
            ("memoryAggregationIntervalSeconds", positive("int32"), NOT_ACTED_ON),
            ("startupBoost", startup_boost(), NOT_ACTED_ON),
        ];
        object(&[], fields)
    }
}

const NOT_ACTED_ON: &str = "Stored, but kubefit does not act on it.";

fn startup_boost() -> Value {
    let ways = [("Factor", "factor"), ("Quantity", "quantity")];
    let rules = ways.map(|(way, field)| {
        json!({
            "rule": format!("has(self.{field}) == (self.type == '{way}')"),
            "message": format!("set {field} if, and only if, type is {way}"),
        })
    });
    let fields = [
        ("type", choice(&ways), "Which of the two fields gives the boost."),
        ("factor", integer("int32"), "Multiplies the request."),
        ("quantity", Quantity::schema(), "Adds to the request."),
        ("durationSeconds", integer("int32"), "How long it lasts once the pod is ready."),
    ];
    let cpu = with(object(&["type"], fields), "x-kubernetes-validations", rules.to_vec());
    object(&[], [("cpu", cpu, "More CPU while a pod starts.")])
}

impl Schema for AutoscalerStatus {
    fn schema() -> Value {
        let containers = Vec::<ContainerRecommendation>::schema();
        let containers = [("containerRecommendations", containers, "One for each container.")];
        let fields = [
            observed_generation(),
            ("recommendation", object(&[], containers), "The latest sizes."),
            ("conditions", Vec::<AutoscalerCondition>::schema(), "What helps or hinders sizing."),
        ];
        object(&[], fields)
    }
}

impl Schema for ContainerRecommendation {
    fn schema() -> Value {
        let fields = [
            ("containerName", Text::schema(), "The container."),
            ("target", Resources::schema(), "The requests that it should have."),
            ("lowerBound", Resources::schema(), "Less than this is too little."),
            ("upperBound", Resources::schema(), "More than this is wasted."),
            ("uncappedTarget", Resources::schema(), "The target before any bound or cap."),
        ];
        object(&["target"], fields)
    }
}

impl Schema for AutoscalerCondition {
    fn schema() -> Value {
        let fields = [
            ("type", Text::schema(), "What it is about."),
            ("status", Text::schema(), "True, False or Unknown."),
            ("reason", Text::schema(), "Why, in one word."),
            ("message", Text::schema(), "Why, for people."),
            ("lastTransitionTime", time(), "When the status last changed."),
            observed_generation(),
        ];
        object(&["status", "type"], fields)
    }
}

impl Schema for Checkpoint {
    fn schema() -> Value {
        let spec = [
            ("vpaObjectName", Text::schema(), "The autoscaler that it belongs to."),
            ("containerName", Text::schema(), "The container whose usage it holds."),
        ];
        let description = "The usage history of one container, kept across restarts.";
        resource(description, &[], object(&[], spec), StoredHistory::schema())
    }
}

impl Schema for StoredHistory {
    fn schema() -> Value {
        let fields = [
            ("version", Text::schema(), "Of this format."),
            ("lastUpdateTime", time_or_null(), "When it was written."),
            ("firstSampleStart", time_or_null(), "When the history begins."),
            ("lastSampleStart", time_or_null(), "When the history ends."),
            ("totalSamplesCount", json!({"type": "integer"}), "How many samples it holds."),
            ("cpuHistogram", StoredHistogram::schema(), "CPU samples."),
            ("memoryHistogram", StoredHistogram::schema(), "Memory peaks."),
        ];
        object(&[], fields)
    }
}

impl Schema for StoredHistogram {
    fn schema() -> Value {
        let weights = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let fields = [
            ("referenceTimestamp", time_or_null(), "The time at which a sample weighs one."),
            ("bucketWeights", weights, "By bucket, scaled so that the largest is 10,000."),
            ("totalWeight", json!({"type": "number"}), "Their sum before scaling."),
        ];
        object(&[], fields)
    }
}

impl Schema for Text {
    fn schema() -> Value {
        json!({"type": "string"})
    }
}

impl Schema for Quantity {
    fn schema() -> Value {
        let number = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)";
        json!({
            "x-kubernetes-int-or-string": true,
            "anyOf": [{"type": "integer"}, {"type": "string"}],
            "pattern": format!("^{number}([numk]|[MGTPE]|[KMGTPE]i|[eE]{number})?$"),
        })
    }
}

impl Schema for Resources {
    fn schema() -> Value {
        json!({"type": "object", "additionalProperties": Quantity::schema()})
    }
}

impl<T: Schema> Schema for Vec<T> {
    fn schema() -> Value {
        list(T::schema())
    }
}

fn resource(description: &str, required: &[&str], spec: Value, status: Value) -> Value {
    let fields = [
        ("apiVersion", Text::schema(), "Its group and version."),
        ("kind", Text::schema(), "Its kind."),
        ("spec", spec, "What it is for."),
        ("status", status, "What the recommender has found."),
    ];
    let mut schema = with(object(required, fields), "description", description);
    schema["properties"]["metadata"] = json!({"type": "object"});
    schema
}

pub(super) fn object(required: &[&str], fields: impl IntoIterator<Item = Field>) -> Value {
    let described = |(name, schema, text): Field| (name, with(schema, "description", text));
    let properties: Value = fields.into_iter().map(described).collect();
    let schema = json!({"type": "object", "properties": properties});
    if required.is_empty() { schema } else { with(schema, "required", required) }
}

pub(super) fn list(item: Value) -> Value {
    json!({"type": "array", "items": item})
}

fn choice<T>(names: &[(&str, T)]) -> Value {
    with(Text::schema(), "enum", Value::from_iter(names.iter().map(|(name, _)| *name)))
}

pub(super) fn integer(format: &str) -> Value {
    json!({"type": "integer", "format": format})
}

fn positive(format: &str) -> Value {
    with(integer(format), "minimum", 1)
}

fn observed_generation() -> Field {
    ("observedGeneration", with(integer("int64"), "minimum", 0), "Of the spec that it answers.")
}

fn time() -> Value {
    with(Text::schema(), "format", "date-time")
}

fn time_or_null() -> Value {
    with(time(), "nullable", true)
}

pub(super) fn with(mut schema: Value, key: &str, value: impl Into<Value>) -> Value {
    schema[key] = value.into();
    schema
}
