use kubefit_model::{Kind, OverQuota, PodSpec, Quota};
use serde_json::{Value, json};

use crate::fixtures::{amount, container, requested, resources, shape};

fn quota(spec: Value, used: Value) -> Quota {
    *requested!(Quota, {"spec": spec, "status": {"used": used}})
}

fn asking(requests: Value, limits: Value) -> PodSpec {
    shape(json!({"containers": [container(requests, limits)]})).spec
}

#[test]
fn a_pod_is_charged_under_every_name_that_the_quota_has() {
    let hard = json!({"pods": 9, "count/pods": 9, "cpu": 9, "requests.cpu": 9, "limits.cpu": 9,
        "requests.a.io/gpu": 9, "services": 0});
    let mut spec = asking(json!({"cpu": 1, "a.io/gpu": 2}), json!({"cpu": 3}));
    spec.overhead = resources("cpu=1");
    let charge = "pods=1 count/pods=1 cpu=2 requests.cpu=2 limits.cpu=4 requests.a.io/gpu=2";
    assert_eq!(quota(json!({"hard": hard}), Value::Null).admit_pod(&spec), Ok(resources(charge)));
}

#[test]
fn a_resize_is_charged_only_for_what_grows() {
    let hard = json!({"hard": {"pods": 1, "cpu": 4, "memory": 4}});
    let quota = quota(hard, json!({"pods": 1, "cpu": 3, "memory": 9}));
    let sized = |cpu: u32, memory: u32| asking(json!({"cpu": cpu, "memory": memory}), Value::Null);
    assert_eq!(quota.admit_resize(&sized(2, 9), &sized(3, 8)), Ok(resources("cpu=1")));
    let [asked, used, hard] = ["2", "3", "4"].map(amount);
    let over = OverQuota::Exceeded { resource: "cpu".into(), asked, used, hard };
    assert_eq!(quota.admit_resize(&sized(2, 9), &sized(4, 8)), Err(over));
}

#[test]
fn a_quota_on_limits_needs_them_stated() {
    let quota = quota(json!({"hard": {"limits.memory": 4}}), Value::Null);
    let unstated =
        OverQuota::Unstated { resource: "limits.memory".into(), container: "app".into() };
    assert_eq!(quota.admit_pod(&asking(json!({"memory": 1}), Value::Null)), Err(unstated));
}

#[test]
fn the_lower_of_the_spec_and_the_status_holds() {
    let quota = requested!(Quota, {"spec": {"hard": {"cpu": 8, "pods": 1}},
        "status": {"hard": {"cpu": 4, "pods": 2}}});
    assert_eq!(quota.hard, resources("cpu=4 pods=1"));
}

#[test]
fn scopes_choose_the_pods_that_count() {
    let term = json!({"topologyKey": "zone", "namespaces": ["other"]});
    let special = shape(json!({
        "containers": [container(json!({"cpu": 1}), Value::Null)],
        "activeDeadlineSeconds": 60, "priorityClassName": "high",
        "affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
    }));
    let pods = [shape(json!({})), special];
    let class = |operator: &str, values: &[&str]| {
        let scope = json!({"scopeName": "PriorityClass", "operator": operator, "values": values});
        json!({"scopeSelector": {"matchExpressions": [scope]}})
    };
    for (mut spec, counted) in [
        (json!({"scopes": ["BestEffort", "NotTerminating"]}), [true, false]),
        (json!({"scopes": ["NotBestEffort", "Terminating"]}), [false, true]),
        (json!({"scopes": ["BestEffort", "Terminating"]}), [false, false]),
        (json!({"scopes": ["CrossNamespacePodAffinity"]}), [false, true]),
        (class("In", &["high"]), [false, true]),
        (class("In", &["low"]), [false, false]),
        (class("NotIn", &["low"]), [true, true]),
        (class("Exists", &[]), [false, true]),
        (class("DoesNotExist", &[]), [true, false]),
    ] {
        spec["hard"] = json!({"pods": 0});
        let quota = quota(spec.clone(), Value::Null);
        assert_eq!(pods.each_ref().map(|it| quota.admit_pod(&it.spec).is_err()), counted, "{spec}");
    }
}

#[test]
fn a_claim_is_charged_in_all_and_by_class() {
    let hard = json!({"persistentvolumeclaims": 2, "requests.storage": "9Gi",
        "fast.storageclass.storage.k8s.io/requests.storage": "1Gi"});
    let quota = quota(json!({"hard": hard}), Value::Null);
    let charge = resources("persistentvolumeclaims=1 requests.storage=2Gi");
    assert_eq!(quota.claim_charge("slow", amount("2Gi")), charge);
    assert_eq!(quota.exceeded_by(&quota.claim_charge("fast", amount("2Gi"))).count(), 1);
}
