//! Our own CustomResourceDefinitions, on a real API server.

use kubefit_model::{Autoscaler, Kind, Object, decode};
use kubefit_testkit::{ControlPlane, collection_path, object_path};

use crate::*;

fn full_autoscaler() -> Value {
    let boost = json!({"cpu": {"type": "Factor", "factor": 2, "durationSeconds": 30}});
    let amounts = json!({"cpu": "250m", "memory": "1Gi"});
    json!({
        "apiVersion": API, "kind": "VerticalPodAutoscaler",
        "metadata": {"namespace": "default", "name": "web"},
        "spec": {
            "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
            "recommenders": [{"name": "kubefit"}],
            "startupBoost": {"cpu": {"type": "Quantity", "quantity": "1.5"}},
            "updatePolicy": {
                "updateMode": "InPlace", "minReplicas": 1, "evictAfterOOMSeconds": 60,
                "evictionRequirements": [
                    {"resources": ["cpu"], "changeRequirement": "TargetLowerThanRequests"},
                ],
            },
            "resourcePolicy": {"containerPolicies": [{
                "containerName": "*", "mode": "Auto", "controlledValues": "RequestsOnly",
                "controlledResources": ["cpu"], "minAllowed": amounts, "maxAllowed": {"cpu": 4},
                "oomBumpUpRatio": "1.5", "oomMinBumpUp": "1e8", "startupBoost": boost,
                "memoryAggregationIntervalCount": 8, "memoryAggregationIntervalSeconds": 3600,
            }]},
        },
        "status": {
            "observedGeneration": 1,
            "recommendation": {"containerRecommendations": [{
                "containerName": "app", "target": amounts, "uncappedTarget": {"cpu": "9"},
                "lowerBound": {"cpu": "1m"}, "upperBound": {"memory": "1000001"},
            }]},
            "conditions": [{
                "type": "RecommendationProvided", "status": "True", "reason": "Known",
                "message": "enough history", "lastTransitionTime": "2025-01-01T00:00:00Z",
            }],
        },
    })
}

fn decoded(json: &Value) -> Autoscaler {
    let read = decode::object(&Kind::Autoscaler, json.to_string().as_bytes(), &Default::default());
    let Ok(Object::Autoscaler(autoscaler)) = read else { panic!("{read:?}") };
    *autoscaler
}

#[test]
fn our_definitions_keep_every_field_and_refuse_bad_values() {
    let (plane, full) = (ControlPlane::start(), full_autoscaler());
    plane.define_autoscaling();
    let post = |object: &Value| plane.send("POST", &collection_path(object), Some(object)).unwrap();
    let created = post(&full);
    assert_eq!((created.status, &created.body["status"]), (201, &Value::Null));
    let status = json!({"status": decoded(&full).status.to_json()});
    let stored = plane.patch(&format!("{}/status", object_path(&full)), &status);
    assert_eq!((&stored["spec"], &stored["status"]), (&full["spec"], &full["status"]));
    assert_says(&plane.kubectl(&["get", "vpa"]), &["InPlace", "250m", "1Gi", "True"]);

    for (field, bad) in [
        ("/spec/updatePolicy/updateMode", "Sometimes"),
        ("/spec/resourcePolicy/containerPolicies/0/minAllowed/memory", "512mb"),
        ("/spec/startupBoost/cpu/type", "Factor"),
    ] {
        let mut wrong = full.clone();
        wrong["metadata"]["name"] = "wrong".into();
        *wrong.pointer_mut(field).unwrap() = bad.into();
        assert_eq!(post(&wrong).status, 422, "{field}");
    }

    let folder = Folder::with("usage.csv", usage(&["default,web,app"], 0..72));
    let advice = folder.advice("--usage usage.csv --write-checkpoints out");
    folder.write("stored", post(&folder.items("out")[0]).body);
    assert_eq!(folder.advice("--checkpoints stored"), advice);
    assert!(!folder.notes("--checkpoints stored").contains(STATUS_ONLY));
}
