use kubefit_model::{Attempt, Effect, HostPort, Labels, Owner, Phase, Protocol, Spread, Taint};
use serde_json::{Value, json};

use crate::fixtures::{container, decode_text, pod, resources, shape};

#[test]
fn identity_and_state_are_read() {
    let pod = pod(json!({
        "metadata": {
            "name": "web", "namespace": "shop", "uid": "u", "resourceVersion": "42", "generation": 3,
            "creationTimestamp": "1970-01-01T00:01:00Z", "deletionTimestamp": "2024-01-01T00:00:00Z",
            "annotations": {"kubernetes.io/config.mirror": "abc", "helm.sh/hook": "test"},
            "ownerReferences": [
                {"apiVersion": "v1", "kind": "ConfigMap", "name": "other"},
                {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-1", "controller": true},
            ],
        },
        "spec": {"nodeName": "a"},
        "status": {"phase": "Running", "startTime": "1970-01-01T01:02:00+01:00"},
    }));
    assert_eq!((&*pod.name, &**pod.namespace(), &*pod.uid), ("web", "shop", "u"));
    assert_eq!((pod.version, pod.generation, pod.created, pod.started), (42, 3, 60, Some(120)));
    assert_eq!(
        (pod.node.as_deref(), pod.phase, pod.terminating),
        (Some("a"), Phase::Running, true)
    );
    assert_eq!((pod.shape.mirror, pod.shape.hook), (true, Some(kubefit_model::Hook::Unrelated)));
    let owner = Owner { group: "apps".into(), kind: "ReplicaSet".into(), name: "web-1".into() };
    assert_eq!(pod.shape.owner, Some(owner));
}

#[test]
fn null_is_the_same_as_absent() {
    let nulls = |keys: &str| Value::from_iter(keys.split(' ').map(|key| (key, Value::Null)));
    let mut spec = nulls("affinity tolerations volumes nodeSelector nodeName priority hostNetwork");
    spec["containers"] = json!([{"name": "app", "resources": null, "ports": null}]);
    let metadata = nulls("labels annotations namespace creationTimestamp deletionTimestamp");
    assert_eq!(pod(json!({"metadata": metadata, "spec": spec, "status": null})), pod(json!({})));
}

#[test]
fn a_null_in_a_map_is_a_zero_value() {
    let containers = [container(json!({"cpu": null}), Value::Null)];
    let spec = shape(json!({"nodeSelector": {"k": null}, "containers": containers})).spec;
    assert_eq!(spec.node_selector, Labels::from_iter([("k", "")]));
    assert_eq!(spec.containers[0].requests, resources("cpu=0"));
}

#[test]
fn an_opaque_resource_version_is_zero() {
    assert_eq!(pod(json!({"metadata": {"resourceVersion": "abc"}})).version, 0);
}

#[test]
fn generated_names_differ_by_content_and_not_by_layout() {
    let name = |json: &str| decode_text("Namespace", json).unwrap().key().name;
    let first = name(r#"{"metadata":{"generateName":"run-"}}"#);
    assert!(first.starts_with("run-"));
    assert_eq!(first, name(r#"{ "metadata": { "generateName": "run-" } }"#));
    assert_ne!(first, name(r#"{"metadata":{"generateName":"run-","labels":{"a":"b"}}}"#));
}

#[test]
fn a_recorded_refusal_is_kept() {
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable",
        "message": "0/1 nodes", "observedGeneration": 2});
    let refused = pod(json!({"status": {"conditions": [condition], "nominatedNodeName": "a"}}));
    let attempt = Attempt {
        reason: "Unschedulable".into(),
        message: "0/1 nodes".into(),
        observed_generation: 2,
        nominated_node: Some("a".into()),
    };
    assert_eq!(refused.attempt, Some(Box::new(attempt)));
    let bound =
        pod(json!({"status": {"conditions": [{"type": "PodScheduled", "status": "True"}]}}));
    assert_eq!(bound.attempt, None);
}

#[test]
fn host_network_makes_every_port_a_host_port() {
    let ports = json!([
        {"containerPort": 53, "protocol": "UDP", "hostIP": "0.0.0.0"},
        {"containerPort": 80, "hostPort": 80, "hostIP": "10.0.0.1"},
    ]);
    let held = |host_network: bool| -> Vec<HostPort> {
        let spec = json!({"containers": [{"ports": ports}], "hostNetwork": host_network});
        shape(spec).spec.host_ports().cloned().collect()
    };
    let dns = HostPort { port: 53, protocol: Protocol::Udp, address: None };
    let web = HostPort {
        port: 80,
        protocol: Protocol::Tcp,
        address: Some(kubefit_model::masked("10.0.0.1")),
    };
    assert_eq!(held(true), [dns, web.clone()]);
    assert_eq!(held(false), [web]);
}

#[test]
fn only_an_init_container_is_a_sidecar() {
    let always = json!([{"restartPolicy": "Always"}]);
    let spec = shape(json!({"containers": always, "initContainers": always})).spec;
    assert_eq!((spec.containers[0].sidecar, spec.init_containers[0].sidecar), (false, true));
}

#[test]
fn numeric_tolerations_compare_the_taints_number_with_their_own() {
    let tolerated = |operator: &str| {
        let spec =
            shape(json!({"tolerations": [{"key": "sla", "operator": operator, "value": "9"}]}))
                .spec;
        ["10", "9", "-3", "010", "high"].map(|value| {
            spec.tolerates(&Taint {
                key: "sla".into(),
                value: value.into(),
                effect: Effect::NoSchedule,
            })
        })
    };
    assert_eq!(tolerated("Gt"), [true, false, false, false, false]);
    assert_eq!(tolerated("Lt"), [false, false, true, false, false]);
}

#[test]
fn a_null_selector_differs_from_an_empty_one() {
    let term = json!({"topologyKey": "zone", "labelSelector": null, "namespaceSelector": {}});
    let preferred = json!([{"weight": 7, "podAffinityTerm": term}]);
    let away = json!({"preferredDuringSchedulingIgnoredDuringExecution": preferred});
    let spec = shape(json!({"affinity": {"podAntiAffinity": away}})).spec;
    let read = &spec.anti_affinity.preferred[0];
    assert_eq!((read.weight, &read.term.selector), (7, &None));
    assert_eq!(read.term.namespace_selector, Some(Default::default()));
}

#[test]
fn spread_constraints_take_their_defaults() {
    let constraint =
        json!({"topologyKey": "z", "maxSkew": 2, "whenUnsatisfiable": "ScheduleAnyway"});
    let expected =
        Spread { topology_key: "z".into(), max_skew: 2, required: false, ..Spread::default() };
    assert_eq!(shape(json!({"topologySpreadConstraints": [constraint]})).spec.spread, [expected]);
}
