use kubefit_model::{
    Admission, Labels, PodShape, PodSpec, PvcSpec, Rejection, Release, Version, apply_defaults,
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::{amount, container, object, resources, seeded, shape};

fn knowing(kind: &str, bodies: impl IntoIterator<Item = Value>) -> Admission {
    let mut admission = Admission::default();
    bodies.into_iter().for_each(|body| admission.learn(&object(kind, body)));
    admission
}

fn limited_by(rule: Value) -> Admission {
    knowing("LimitRange", [json!({"spec": {"limits": [rule, {"type": "openshift.io/Image"}]}})])
}

fn admit(admission: &Admission, spec: Value) -> Result<PodSpec, Rejection> {
    let mut shape = shape(spec);
    admission.admit(&mut shape).map(|()| shape.spec)
}

fn asking(requests: Value, limits: Value) -> Value {
    json!({"containers": [container(requests, limits)]})
}

#[test]
fn a_limit_becomes_the_request_before_a_limit_range_is_heard() {
    let admission = limited_by(
        json!({"type": "Container", "defaultRequest": {"cpu": "100m", "memory": "1Gi"}}),
    );
    let spec = admit(&admission, asking(json!({}), json!({"cpu": 2}))).unwrap();
    assert_eq!(spec.containers[0].requests, resources("cpu=2 memory=1Gi"));
}

#[test]
fn a_limit_ranges_bounds_stand_for_its_defaults() {
    let admission =
        limited_by(json!({"type": "Container", "max": {"cpu": 2}, "min": {"memory": "1Mi"}}));
    let spec = admit(&admission, json!({"initContainers": [{}]})).unwrap();
    assert_eq!(spec.init_containers[0].requests, resources("cpu=2 memory=1Mi"));
    assert_eq!(spec.init_containers[0].limits, resources("cpu=2"));
}

#[test]
fn a_limit_range_keeps_to_its_namespace() {
    let mut shape = PodShape { namespace: "other".into(), ..shape(json!({})) };
    limited_by(json!({"type": "Container", "max": {"cpu": 2}})).admit(&mut shape).unwrap();
    assert!(shape.requests().is_empty());
}

#[test]
fn a_limit_range_refuses_what_is_out_of_bounds() {
    for (rule, cause) in [
        (
            json!({"type": "Container", "max": {"cpu": 3}}),
            "cpu limit of 4 is over the maximum of 3",
        ),
        (json!({"type": "Container", "min": {"cpu": 2}}), "request of 1 is under the minimum of 2"),
        (json!({"type": "Container", "maxLimitRequestRatio": {"cpu": 3.5}}), "is over 3.5 times"),
        (json!({"type": "Pod", "max": {"memory": "1Gi"}}), "needs a memory limit of at most 1Gi"),
    ] {
        let refusal = admit(&limited_by(rule), asking(json!({"cpu": 1}), json!({"cpu": 4})));
        assert!(refusal.unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn a_default_limit_under_the_request_is_refused() {
    let admission = limited_by(json!({"type": "Container", "default": {"cpu": "500m"}}));
    assert_eq!(
        admit(&admission, asking(json!({"cpu": 1}), json!({}))).unwrap_err().to_string(),
        r#"container "app" requests 1 cpu, more than its limit of 500m"#
    );
}

#[test]
fn devices_and_huge_pages_come_whole_and_with_an_equal_limit() {
    for (requests, limits, cause) in [
        (json!({"x.io/gpu": 1}), json!({}), "needs an equal limit"),
        (json!({}), json!({"x.io/gpu": 0.5}), "not a whole number"),
        (json!({"cpu": 1}), json!({"hugepages-2Mi": "3Mi"}), "not a whole number of pages"),
        (json!({}), json!({"hugepages-2Mi": "4Mi"}), "must also request cpu or memory"),
    ] {
        let refusal = admit(&Admission::default(), asking(requests, limits));
        assert!(refusal.unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn pod_level_requests_come_from_the_containers_or_else_the_limits() {
    let mut spec = asking(json!({"cpu": 1}), json!({"hugepages-2Mi": "4Mi"}));
    spec["resources"] = json!({"limits": {"cpu": 4, "memory": "1Gi"}});
    let spec = admit(&Admission::default(), spec).unwrap();
    assert_eq!(spec.requests, resources("cpu=1 memory=1Gi hugepages-2Mi=4Mi"));
}

#[test]
fn pod_level_requests_take_up_what_a_limit_range_added() {
    let mut admission =
        limited_by(json!({"type": "Container", "defaultRequest": {"cpu": 1, "memory": "1Gi"}}));
    for (minor, requests) in [(36, "cpu=3 memory=1Gi"), (37, "cpu=1 memory=1Gi")] {
        admission.release = Release::of(Version::new(minor, 0));
        let spec = admit(&admission, json!({"resources": {"limits": {"cpu": 3}}})).unwrap();
        assert_eq!(spec.requests, resources(requests));
    }
}

#[test]
fn a_pod_must_request_at_least_what_its_containers_do() {
    let mut spec = asking(json!({"cpu": 2}), json!({}));
    spec["resources"] = json!({"requests": {"cpu": 1}});
    assert_eq!(
        admit(&Admission::default(), spec).unwrap_err().to_string(),
        "the pod requests 1 cpu, but its containers request 2"
    );
}

#[test]
fn a_runtime_class_adds_overhead_and_scheduling() {
    let scheduling = json!({"nodeSelector": {"vm": "yes"}, "tolerations": [{"key": "vm"}]});
    let class = json!({"overhead": {"podFixed": {"cpu": "250m"}}, "scheduling": scheduling});
    let admission = knowing("RuntimeClass", [class]);
    let spec = admit(&admission, json!({"runtimeClassName": "it"})).unwrap();
    assert_eq!(spec.overhead, resources("cpu=250m"));
    assert_eq!(spec.node_selector, Labels::from_iter([("vm", "yes")]));
    assert!(spec.tolerations.iter().any(|toleration| toleration.key == "vm"));

    let conflict =
        admit(&admission, json!({"runtimeClassName": "it", "nodeSelector": {"vm": "no"}}));
    assert!(matches!(conflict, Err(Rejection::Forbidden(_))));
    let missing = admit(&admission, json!({"runtimeClassName": "kata"}));
    assert_eq!(missing, Err(Rejection::MissingRuntimeClass("kata".into())));
}

#[test]
fn priority_comes_from_the_named_the_built_in_or_the_default_class() {
    let classes = [
        json!({"metadata": {"name": "high"}, "value": 9}),
        json!({"value": -1, "globalDefault": true, "preemptionPolicy": "Never"}),
    ];
    let admission = knowing("PriorityClass", classes);
    let priority = |class: &str| {
        admit(&admission, json!({"priorityClassName": class}))
            .map(|it| (it.priority, it.never_preempts))
    };
    assert_eq!(priority("high"), Ok((Some(9), false)));
    assert_eq!(priority(""), Ok((Some(-1), true)));
    assert_eq!(priority("system-node-critical"), Ok((Some(2_000_001_000), false)));
    assert_eq!(priority("gone"), Err(Rejection::MissingPriorityClass("gone".into())));
}

#[test]
fn a_pod_from_a_dump_keeps_its_priority_without_its_class() {
    let spec = admit(&Admission::default(), json!({"priorityClassName": "gone", "priority": 7}));
    assert_eq!(spec.unwrap().priority, Some(7));
}

#[test]
fn label_keys_are_merged_into_selectors_once() {
    let term = json!({"topologyKey": "z", "labelSelector": {}, "matchLabelKeys": ["a", "absent"],
        "mismatchLabelKeys": ["b"], "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"});
    let mut shape = shape(json!({
        "affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
        "topologySpreadConstraints": [term],
    }));
    shape.labels = Labels::from_iter([("a", "1"), ("b", "2")]);
    apply_defaults(&mut shape);
    apply_defaults(&mut shape);
    assert_eq!(shape.spec.affinity.required[0].selector.as_ref().unwrap().to_string(), "a=1,b!=2");
    assert_eq!(shape.spec.spread[0].selector.as_ref().unwrap().to_string(), "a=1");
}

#[test]
fn default_tolerations_are_added_unless_the_pod_speaks_of_them() {
    let own = json!({"tolerations": [{"key": "node.kubernetes.io/not-ready", "value": "x"}]});
    let spec = admit(&Admission::default(), own).unwrap();
    let keys: Vec<&str> = spec.tolerations.iter().map(|it| &*it.key).collect();
    assert_eq!(keys, ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"]);
}

#[test]
fn a_claim_without_a_class_takes_the_newest_default() {
    let classes = [("a", 2020), ("b", 2024), ("c", 2024)].map(|(name, year)| {
        json!({"metadata": {"name": name, "creationTimestamp": format!("{year}-01-01T00:00:00Z"),
            "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}})
    });
    let admission = knowing("StorageClass", classes);
    for (written, admitted) in [(None, "b"), (Some("".into()), "")] {
        let mut claim = PvcSpec { class: written, ..PvcSpec::default() };
        admission.admit_claim("default", &mut claim).unwrap();
        assert_eq!(claim.class.unwrap(), admitted);
    }
}

#[test]
fn a_default_class_that_is_yet_to_be_created_is_the_newest() {
    let classes =
        [("live", json!("2024-01-01T00:00:00Z")), ("new", Value::Null)].map(|(name, time)| {
            json!({"metadata": {"name": name, "creationTimestamp": time,
            "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}})
        });
    let mut claim = PvcSpec::default();
    knowing("StorageClass", classes).admit_claim("default", &mut claim).unwrap();
    assert_eq!(claim.class.unwrap(), "new");
}

#[test]
fn a_limit_range_bounds_claims() {
    let admission = limited_by(json!({"type": "PersistentVolumeClaim", "max": {"storage": "1Gi"}}));
    let admits = |size| {
        admission.admit_claim("default", &mut PvcSpec { size: amount(size), ..PvcSpec::default() })
    };
    assert_eq!((admits("1Gi").is_ok(), admits("1025Mi").is_ok()), (true, false));
}

fn some_amounts(range: std::ops::Range<u32>) -> impl Strategy<Value = Value> {
    prop::collection::vec(("cpu|memory", range), 0..3).prop_map(Value::from_iter)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn admitting_again_changes_nothing(
        requests in some_amounts(0..3),
        limits in some_amounts(3..6),
        defaults in some_amounts(3..6),
        pod_limits in some_amounts(6..9),
    ) {
        let admission = limited_by(json!({"type": "Container", "default": defaults}));
        let containers = [container(requests, limits)];
        let mut once = shape(json!({"containers": containers, "resources": {"limits": pod_limits}}));
        prop_assert_eq!(admission.admit(&mut once), Ok(()));
        let mut twice = once.clone();
        prop_assert_eq!(admission.admit(&mut twice), Ok(()));
        prop_assert_eq!(twice, once);
    }
}
