use kubefit_model::{Kind, OomKill, TargetChange, UpdateMode, decode};
use serde_json::{Value, json};

use crate::fixtures::{amount, container, pod, requested, resources};

#[test]
fn a_bare_autoscaler_has_the_defaults_of_vpa() {
    let it = requested!(Autoscaler, {"spec": {"startupBoost": null}});
    assert_eq!((it.update.mode, it.ignored.len()), (UpdateMode::Recreate, 0));
    assert!(it.is_served_by("default") && !it.is_served_by("other"));
    assert!(it.controls("app", "cpu") && it.controls("app", "memory"));
}

#[test]
fn an_autoscaler_is_read_whole() {
    let it = requested!(Autoscaler, {
        "metadata": {"uid": "u", "generation": 3, "annotations": {"kubefit/policy": "steady"}},
        "spec": {
            "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
            "recommenders": [{"name": "other"}],
            "startupBoost": {},
            "updatePolicy": {"updateMode": "InPlace", "minReplicas": 1, "evictAfterOOMSeconds": 9,
                "evictionRequirements": [
                    {"resources": ["cpu"], "changeRequirement": "TargetLowerThanRequests"}]},
            "resourcePolicy": {"containerPolicies": [
                {"containerName": "*", "mode": "Off", "startupBoost": {}},
                {"containerName": "none", "controlledResources": []},
                {"containerName": "app", "controlledResources": ["memory"], "oomBumpUpRatio": "1.5",
                    "oomMinBumpUp": "1Mi", "controlledValues": "RequestsOnly",
                    "maxAllowed": {"cpu": 2}, "memoryAggregationIntervalCount": 2},
            ]},
        },
    });
    assert_eq!(
        (&*it.uid, it.generation, it.policy().map(|it| it.as_str())),
        ("u", 3, Some("steady"))
    );
    assert_eq!(it.target.as_owner().group, "apps");
    assert!(it.is_served_by("other") && !it.is_served_by("default"));
    assert_eq!((it.update.min_replicas, it.update.evict_after_oom_seconds), (Some(1), Some(9)));
    assert_eq!(it.update.eviction_requirements[0].change, TargetChange::LowerThanRequests);
    assert_eq!(it.ignored, ["memoryAggregationIntervalCount", "startupBoost"]);
    assert_eq!(["app", "none", "x"].map(|name| it.controls(name, "memory")), [true, false, false]);
    let app = it.container_policy("app").unwrap();
    assert!(app.requests_only && !app.controls("cpu"));
    assert_eq!(app.max_allowed, resources("cpu=2"));
    assert_eq!([app.oom_bump_ratio, app.oom_min_bump], ["1.5", "1Mi"].map(|it| Some(amount(it))));
}

#[test]
fn a_damaged_policy_is_named_and_turns_updates_off() {
    let it = requested!(Autoscaler, {"status": {"conditions": 7}, "spec": {
        "resourcePolicy": {"containerPolicies": [{"maxAllowed": {"cpu": "-1"}}]},
        "updatePolicy": {"updateMode": "InPlace"},
    }});
    assert_eq!(it.update.mode, UpdateMode::Off);
    assert!(it.fault.as_ref().unwrap().contains("must be at least 0"), "{:?}", it.fault);
}

#[test]
fn placement_decodes_vertical_autoscalers_and_not_their_checkpoints() {
    let kind = decode::kind_of(Some("autoscaling.k8s.io/v1"), "VerticalPodAutoscaler");
    assert_eq!(kind, Kind::Autoscaler);
    let kind = decode::kind_of(Some("autoscaling.k8s.io/v1"), "VerticalPodAutoscalerCheckpoint");
    assert!(matches!(kind, Kind::Other { .. }));
}

#[test]
fn a_horizontal_autoscaler_steers_only_by_its_utilisation_metrics() {
    let share = json!({"type": "Utilization", "averageUtilization": 60});
    let one = |metric: Value| json!({"spec": {"metrics": [metric]}});
    let beta = json!([{"resource": {"name": "memory", "targetAverageUtilization": 60}}]);
    let annotations = json!({"autoscaling.alpha.kubernetes.io/metrics": beta.to_string()});
    let of_app = json!({"name": "cpu", "container": "app", "target": share});
    for (body, expected) in [
        (json!({}), [true, true, false]),
        (json!({"spec": {"targetCPUUtilizationPercentage": 50}}), [true, true, false]),
        (json!({"metadata": {"annotations": annotations}}), [false, false, true]),
        (one(json!({"resource": {"name": "memory", "target": share}})), [false, false, true]),
        (one(json!({"containerResource": of_app})), [true, false, false]),
        (one(json!({"resource": {"name": "cpu", "target": {"averageValue": 1}}})), [false; 3]),
        (one(json!({"type": "External"})), [false; 3]),
    ] {
        let it = requested!(HorizontalAutoscaler, body);
        let asked = [("app", "cpu"), ("proxy", "cpu"), ("app", "memory")];
        assert_eq!(asked.map(|(name, resource)| it.steers_by(name, resource)), expected, "{body}");
    }
}

#[test]
fn restarts_and_readiness_stay_out_of_the_shape_that_replicas_share() {
    let mut app = container(json!({"cpu": 1}), json!({"cpu": 2}));
    app["resizePolicy"] = json!([{"resourceName": "memory", "restartPolicy": "RestartContainer"}]);
    let with = |ready: &str, mut status: Value| {
        (status["name"], status["resources"]) = ("app".into(), app["resources"].clone());
        pod(json!({"spec": {"containers": [app]}, "status": {"containerStatuses": [status],
            "conditions": [{"type": "Ready", "status": ready}]}}))
    };
    let ended = |reason: &str| {
        json!({"terminated": {"reason": reason, "startedAt": "1970-01-01T00:00:05Z",
            "finishedAt": "1970-01-01T00:00:09Z"}})
    };
    let healthy = with("True", json!({"restartCount": 0, "state": {"running": {}}}));
    assert!(healthy.ready && healthy.restarts.is_none() && healthy.shape.resize.is_none());
    assert_eq!(
        ["cpu", "memory"].map(|it| healthy.spec().containers[0].restarts_for(it)),
        [false, true]
    );
    let kill = |is_current| Some(OomKill { started: Some(5), finished: Some(9), is_current });
    for (field, reason, expected) in [
        ("state", "OOMKilled", kill(true)),
        ("lastState", "OOMKilled", kill(false)),
        ("lastState", "Error", None),
    ] {
        let it = with("False", json!({"restartCount": 2, field: ended(reason)}));
        assert_eq!(
            (it.ready, it.restarts()[0].count, it.restarts()[0].oom_kill),
            (false, 2, expected)
        );
        assert_eq!(it.shape, healthy.shape);
    }
}
