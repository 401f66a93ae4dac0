//! CustomResourceDefinitions that are compatible with upstream's, for clusters that lack them.

mod node_topology;
mod schema;

use serde_json::{Value, json};

use self::schema::Schema;
use crate::{AUTOSCALING_GROUP, Autoscaler, Checkpoint, Kind, NodeTopology, TOPOLOGY_GROUP};

struct Api {
    group: &'static str,
    version: &'static str,
    scope: &'static str,
    /// The API server asks for this in groups under k8s.io: the review that approved the API.
    approval: &'static str,
}

const AUTOSCALING: Api = Api {
    group: AUTOSCALING_GROUP,
    version: "v1",
    scope: "Namespaced",
    approval: "https://github.com/kubernetes/kubernetes/pull/63797",
};

const TOPOLOGY: Api = Api {
    group: TOPOLOGY_GROUP,
    version: "v1alpha2",
    scope: "Cluster",
    approval: "https://github.com/kubernetes/enhancements/pull/1870",
};

/// The definition of NodeResourceTopologies. Older exporters write `v1alpha1`.
pub fn node_topology_definition() -> Value {
    let mut it = definition::<NodeTopology>(&TOPOLOGY, &Kind::NodeTopology, "node-res-topo");
    let current = it["spec"]["versions"][0].take();
    let mut old = current.clone();
    (old["name"], old["storage"]) = ("v1alpha1".into(), false.into());
    it["spec"]["versions"] = json!([old, current]);
    it
}

/// A `List` of the definitions of VerticalPodAutoscalers and of their checkpoints.
pub fn autoscaling_definitions() -> Value {
    let mut autoscalers = definition::<Autoscaler>(&AUTOSCALING, &Kind::Autoscaler, "vpa");
    let version = &mut autoscalers["spec"]["versions"][0];
    // Checkpoints have no such subresource: their status is written with the object.
    version["subresources"] = json!({"status": {}});
    version["additionalPrinterColumns"] = columns();
    let checkpoints = definition::<Checkpoint>(&AUTOSCALING, &Kind::Checkpoint, "vpacheckpoint");
    json!({"apiVersion": "v1", "kind": "List", "items": [autoscalers, checkpoints]})
}

fn definition<T: Schema>(api: &Api, kind: &Kind, short_name: &str) -> Value {
    let (kind, singular) = (kind.name(), kind.name().to_lowercase());
    let plural = singular.strip_suffix('y').map_or(singular.clone(), |it| format!("{it}ie")) + "s";
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{plural}.{}", api.group),
            "annotations": {"api-approved.kubernetes.io": api.approval},
        },
        "spec": {
            "group": api.group,
            "scope": api.scope,
            "names": {
                "kind": kind, "listKind": format!("{kind}List"), "shortNames": [short_name],
                "singular": singular, "plural": plural,
            },
            "versions": [{
                "name": api.version, "served": true, "storage": true,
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
