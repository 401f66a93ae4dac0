use kubefit_model::{Object, Other, Workload};
use serde_json::{Value, json};

use crate::fixtures::{amount, decoded, resources};

fn custom(version: &str, kind: &str, spec: Value) -> Box<Other> {
    let metadata = json!({"labels": {"strimzi.io/cluster": "bus"}});
    decoded!(Other, kind, {"apiVersion": version, "metadata": metadata, "spec": spec})
}

/// Each as `name replicas cpu`.
fn summary(pods: &[Workload]) -> String {
    let describe = |it: &Workload| {
        assert!(it.parallel && it.selector.as_ref().unwrap().matches(&it.template.labels));
        let all = it.template.spec.containers.iter();
        let millis: i128 = all
            .map(|it| it.requests.get("cpu").or(it.limits.get("cpu")).unwrap_or_default().millis())
            .sum();
        let cpu = millis as f64 / 1000.0;
        format!("{} {} {cpu}", it.name, it.replicas.unwrap())
    };
    pods.iter().map(describe).collect::<Vec<_>>().join(", ")
}

fn cpu(count: u32) -> Value {
    json!({"requests": {"cpu": count}})
}

fn template(count: u32) -> Value {
    json!({"spec": {"containers": [{"name": "app", "resources": cpu(count)}]}})
}

#[test]
fn each_operator_has_its_sets_of_pods() {
    let ray = json!({
        "headGroupSpec": {"template": template(1)},
        "workerGroupSpecs": [{"groupName": "gpu", "minReplicas": 4, "numOfHosts": 2, "template": template(8)}],
    });
    let job = json!({"name": "a", "replicas": 2, "template": {"spec": {"parallelism": 3, "template": template(1)}}});
    let group = json!({"size": 4, "leaderTemplate": template(1), "workerTemplate": template(2)});
    let (monitoring, strimzi) = ("monitoring.coreos.com/v1", "kafka.strimzi.io/v1beta2");
    let plain = json!({"replicas": 3, "resources": cpu(2)});
    let sidecar = json!([{"name": "proxy", "resources": cpu(1)}]);
    for (version, kind, spec, expected) in [
        (
            monitoring,
            "Prometheus",
            json!({"replicas": 2, "shards": 2, "resources": cpu(2), "containers": sidecar}),
            "prometheus-it 4 3.01",
        ),
        (monitoring, "Alertmanager", json!({}), "alertmanager-it 1 0.01"),
        (
            "postgresql.cnpg.io/v1",
            "Cluster",
            json!({"instances": 3, "resources": cpu(2)}),
            "it 3 2",
        ),
        (
            strimzi,
            "Kafka",
            json!({"kafka": plain, "entityOperator": {}}),
            "it-kafka 3 2, it-entity-operator 1 0",
        ),
        (strimzi, "Kafka", json!({"kafka": {}}), "it-kafka 0 0"),
        (strimzi, "KafkaNodePool", plain.clone(), "bus-it 3 2"),
        (strimzi, "KafkaConnect", plain.clone(), "it-connect 3 2"),
        ("ray.io/v1", "RayCluster", ray.clone(), "it-head 1 1, it-gpu-worker 8 8"),
        (
            "ray.io/v1",
            "RayJob",
            json!({"rayClusterSpec": ray}),
            "it-head 1 1, it-gpu-worker 8 8, it-submitter 1 0.5",
        ),
        (
            "ray.io/v1",
            "RayJob",
            json!({"rayClusterSpec": ray, "submitterPodTemplate": template(2)}),
            "it-head 1 1, it-gpu-worker 8 8, it-submitter 1 2",
        ),
        (
            "ray.io/v1",
            "RayJob",
            json!({"rayClusterSpec": ray, "submissionMode": "HTTPMode"}),
            "it-head 1 1, it-gpu-worker 8 8",
        ),
        (
            "ray.io/v1",
            "RayService",
            json!({"rayClusterConfig": ray}),
            "it-head 1 1, it-gpu-worker 8 8",
        ),
        ("jobset.x-k8s.io/v1alpha2", "JobSet", json!({"replicatedJobs": [job]}), "it-a 6 1"),
        (
            "leaderworkerset.x-k8s.io/v1",
            "LeaderWorkerSet",
            json!({"replicas": 2, "leaderWorkerTemplate": group}),
            "it 2 1, it-workers 6 2",
        ),
        (
            "kubeflow.org/v1",
            "PyTorchJob",
            json!({"pytorchReplicaSpecs": {"Worker": {"replicas": 8, "template": template(4)}}}),
            "it-worker 8 4",
        ),
    ] {
        assert_eq!(summary(&custom(version, kind, spec).pods), expected, "{kind}");
    }
}

#[test]
fn pods_that_cannot_all_be_told_are_unknown() {
    let head = json!({"template": template(1)});
    for (version, kind, spec) in [
        ("example.com/v1", "Cluster", json!({"instances": 3})),
        ("postgresql.cnpg.io/v1", "Cluster", json!({"instances": "many"})),
        ("monitoring.coreos.com/v1", "Prometheus", json!({"containers": 1, "podMetadata": []})),
        ("monitoring.coreos.com/v1", "Prometheus", json!({"replicas": 2_000_000_000, "shards": 9})),
        ("kafka.strimzi.io/v1beta2", "KafkaNodePool", json!({"replicas": 3})),
        ("ray.io/v1", "RayCluster", json!({"headGroupSpec": head, "workerGroupSpecs": [{}]})),
    ] {
        let it = custom(version, kind, spec);
        assert_eq!((it.may_make_pods, it.pods.len()), (true, 0), "{kind}");
    }
}

#[test]
fn a_database_has_its_claims_and_its_placement_rules() {
    let it = custom(
        "postgresql.cnpg.io/v1",
        "Cluster",
        json!({
            "storage": {"size": "5Gi", "storageClass": "fast"}, "priorityClassName": "high",
            "resources": {"limits": {"nvidia.com/gpu": 1}},
            "affinity": {"podAntiAffinityType": "required", "nodeSelector": {"disk": "ssd"}},
        }),
    );
    let Workload { template, claim_templates, selector, namespace, .. } = &it.pods[0];
    let [(_, claim)] = claim_templates.as_slice() else { panic!("{claim_templates:?}") };
    assert_eq!((claim.size, claim.class.as_deref()), (amount("5Gi"), Some("fast")));
    let spec = &template.spec;
    assert_eq!(spec.containers[0].limits, resources("nvidia.com/gpu=1"));
    assert_eq!((spec.priority_class.as_deref(), &**namespace), (Some("high"), "default"));
    assert_eq!(spec.node_selector.get("disk").unwrap(), "ssd");
    let term = &spec.anti_affinity.required[0];
    assert_eq!((&*term.topology_key, &term.selector), ("kubernetes.io/hostname", selector));
}

#[test]
fn the_hash_is_of_the_spec_in_any_order() {
    let hash = |json: &str| {
        let kind = kubefit_model::decode::kind_of(Some("example.com/v1"), "Database");
        match kubefit_model::decode::object(&kind, json.as_bytes(), &Default::default()) {
            Ok(Object::Other(it)) => it.spec_hash,
            other => panic!("{other:?}"),
        }
    };
    let written = hash(r#"{"spec": {"b": 1.0, "a": [{"y": 1, "x": null}]}}"#);
    assert_eq!(
        written,
        hash(r#"{"metadata": {"uid": "1"}, "spec": {"a": [{"y": 1}], "b": 1}, "status": 1}"#)
    );
    assert_ne!(written, hash(r#"{"spec": {"a": [{"y": 2}], "b": 1}}"#));
}
