//! CustomResourceDefinitions that are compatible with VPA's, for clusters that lack them.

mod schema;

use serde_json::{Value, json};

use self::schema::Schema;
use crate::{AUTOSCALING_GROUP, Autoscaler, Checkpoint, Kind};

/// A `List` of the definitions of VerticalPodAutoscalers and of their checkpoints.
pub fn autoscaling_definitions() -> Value {
    let mut autoscalers = definition::<Autoscaler>(&Kind::Autoscaler, "vpa");
    let version = &mut autoscalers["spec"]["versions"][0];
    // Checkpoints have no such subresource: their status is written with the object.
    version["subresources"] = json!({"status": {}});
    version["additionalPrinterColumns"] = columns();
    let checkpoints = definition::<Checkpoint>(&Kind::Checkpoint, "vpacheckpoint");
    json!({"apiVersion": "v1", "kind": "List", "items": [autoscalers, checkpoints]})
}

fn definition<T: Schema>(kind: &Kind, short_name: &str) -> Value {
    let (kind, singular) = (kind.name(), kind.name().to_lowercase());
    // The API server asks for this in groups under k8s.io. It is the review that approved VPA's.
    let approval = "https://github.com/kubernetes/kubernetes/pull/63797";
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{singular}s.{AUTOSCALING_GROUP}"),
            "annotations": {"api-approved.kubernetes.io": approval},
        },
        "spec": {
            "group": AUTOSCALING_GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind, "listKind": format!("{kind}List"), "shortNames": [short_name],
                "singular": singular, "plural": format!("{singular}s"),
            },
            "versions": [{
                "name": "v1", "served": true, "storage": true,
                "schema": {"openAPIV3Schema": T::schema()},
            }],
        },
    })
}

/// Those of priority 1 show under `kubectl get -o wide`.
fn columns() -> Value {
    let target = ".status.recommendation.containerRecommendations[0].target";
    let provided = ".status.conditions[?(@.type=='RecommendationProvided')].status";
    let columns = [
        ("Mode", "string", 0, ".spec.updatePolicy.updateMode"),
        ("CPU", "string", 0, &format!("{target}.cpu")),
        ("Mem", "string", 0, &format!("{target}.memory")),
        ("Provided", "string", 0, provided),
        ("Age", "date", 0, ".metadata.creationTimestamp"),
        ("MinReplicas", "integer", 1, ".spec.updatePolicy.minReplicas"),
        ("OOMSeconds", "integer", 1, ".spec.updatePolicy.evictAfterOOMSeconds"),
    ];
    let column = |(name, kind, priority, path)| json!({"name": name, "type": kind, "priority": priority, "jsonPath": path});
    columns.into_iter().map(column).collect()
}
