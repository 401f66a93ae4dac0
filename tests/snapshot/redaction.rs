//! What a snapshot leaves out, and what it keeps.

use kubefit_testkit::ControlPlane;
use kubefit_testkit::build::{self, Build, object};
use serde_json::{Value, json};

use crate::{Home, items_of, json_of, workload};

const SECRET: &str = "planted-secret";
const ADDRESS: &str = "192.0.2.7";
const ARGO: &str = "argoproj.io/v1alpha1";
const KEDA: &str = "keda.sh/v1alpha1";
const VPA: &str = "autoscaling.k8s.io/v1";
const NUMA: &str = "topology.node.k8s.io/v1alpha2";

/// It leaves to the API server all that has a default.
fn pod_spec() -> Value {
    let probe = json!({"httpGet": {"port": 80, "httpHeaders": [{"name": "Key", "value": SECRET}]}});
    json!({
        "serviceAccountName": SECRET,
        "imagePullSecrets": [{"name": SECRET}],
        "initContainers": [{"name": "setup", "image": "setup", "command": [SECRET]}],
        "containers": [{
            "name": "app", "image": "app:1", "args": [SECRET], "workingDir": SECRET,
            "env": [
                {"name": "PASSWORD", "value": SECRET},
                {"name": "JAVA_OPTS", "value": format!("-Xmx1g -Dkey={SECRET}")},
                {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
                {"name": "CPU", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}},
            ],
            "ports": [{"containerPort": 80}],
            "resources": {"requests": {"cpu": 0.5}, "limits": {"memory": "1024Mi"}},
            "resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}],
            "readinessProbe": probe,
            "livenessProbe": {"grpc": {"port": 81}},
            "lifecycle": {"preStop": {"exec": {"command": [SECRET]}}},
        }],
        "volumes": [
            {"name": "a", "secret": {"secretName": SECRET}},
            {"name": "b", "hostPath": {"path": format!("/{SECRET}")}},
            {"name": "c", "csi": {"driver": "d.example.com", "volumeAttributes": {"key": SECRET}}},
            {"name": "d", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}},
            {"name": "e", "emptyDir": {"sizeLimit": "1024Mi"}},
        ],
    })
}

fn annotated(object: Value) -> Value {
    let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": SECRET});
    object.with(json!({"metadata": {"annotations": annotations}}))
}

fn web() -> Value {
    let template = json!({"metadata": {"annotations": {"token": SECRET}}});
    let strategy = json!({"type": "Recreate"});
    workload("Deployment", "web", &pod_spec())
        .spec(json!({"replicas": 1, "strategy": strategy, "template": template}))
}

fn running_pod() -> Value {
    let owner = json!({
        "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d8f", "uid": "1",
        "controller": true,
    });
    let killed = json!({"terminated": {"reason": "OOMKilled", "exitCode": 137, "message": SECRET}});
    let pod = build::pod("web-5d8f-x").label("app", "web").label("pod-template-hash", "5d8f");
    pod.spec(pod_spec()).on("a").with(json!({
        "metadata": {"ownerReferences": [owner]},
        "status": {
            "phase": "Running", "message": SECRET,
            "conditions": [{"type": "Ready", "status": "False", "message": SECRET}],
            "containerStatuses": [{
                "name": "app", "image": "app:1", "imageID": "", "ready": false, "restartCount": 2,
                "lastState": killed, "allocatedResources": {"cpu": "500m"},
            }],
        },
    }))
}

fn objects() -> Vec<Value> {
    let job = json!({"template": {"spec": pod_spec().with(json!({"restartPolicy": "OnFailure"}))}});
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let metric = json!({"type": "External", "external": {
        "metric": {"name": SECRET}, "target": {"type": "Value", "value": "1"},
    }});
    vec![
        build::node("a"),
        running_pod(),
        web(),
        workload("StatefulSet", "db", &pod_spec()),
        workload("DaemonSet", "logs", &pod_spec()),
        object("batch/v1", "Job", "once").spec(job.clone()),
        object("batch/v1", "CronJob", "nightly")
            .spec(json!({"schedule": "0 0 * * *", "jobTemplate": {"spec": job}})),
        object("v1", "Secret", SECRET),
        object("v1", "ConfigMap", SECRET),
        build::late_class("fast", "d.example.com").with(json!({"parameters": {"key": SECRET}})),
        build::volume("disk", "fast", "1Gi", "d.example.com")
            .spec(json!({"mountOptions": [SECRET], "csi": {"volumeAttributes": {"key": SECRET}}})),
        object("v1", "ResourceQuota", "team").spec(json!({"hard": {"pods": "9"}})),
        object("v1", "LimitRange", "team").spec(
            json!({"limits": [{"type": "PersistentVolumeClaim", "max": {"storage": "9Gi"}}]}),
        ),
        object("policy/v1", "PodDisruptionBudget", "web").spec(json!({"minAvailable": "50%"})),
        object("autoscaling/v2", "HorizontalPodAutoscaler", "web")
            .spec(json!({"scaleTargetRef": target, "maxReplicas": 7, "metrics": [metric]})),
        object(VPA, "VerticalPodAutoscaler", "web")
            .spec(json!({"targetRef": target, "updatePolicy": {"updateMode": "Off"}, "x": SECRET})),
    ]
}

/// Each has something that the decoder reads, beside something that must go.
fn objects_with_findings() -> Vec<Value> {
    let port = |port, address| json!({"containerPort": port, "hostPort": port, "hostIP": address});
    let spec = json!({
        "os": {"name": "linux"},
        "securityContext": {"sysctls": [{"name": "net.core.somaxconn", "value": SECRET}]},
        "containers": [{"name": "app", "image": "app", "ports": [port(80, ADDRESS), port(81, "0.0.0.0")]}],
        "volumes": [
            {"name": "a", "hostPath": {"path": format!("/{SECRET}")}},
            {"name": "b", "rbd": {"image": "disk", "monitors": [ADDRESS]}},
        ],
    });
    let annotations = json!({"metadata": {"annotations": {
        "sidecar.istio.io/status": SECRET, "sidecar.istio.io/proxyCPU": "1",
        "linkerd.io/inject": "enabled", "config.linkerd.io/proxy-cpu-request": "1",
        "argocd.argoproj.io/hook": "PreSync", "openshift.io/node-selector": "a=b",
        "kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z",
    }}});
    let rule = json!({"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]});
    let template = json!({"spec": spec.clone().with(json!({"restartPolicy": "Never"}))});
    let canary = json!({"trafficRouting": {"nginx": {"stableIngress": SECRET}}, "steps": [SECRET]});
    let triggers = json!([
        {"type": "cpu", "metricType": "Utilization"}, {"type": "redis", "metadata": {"address": SECRET}},
    ]);
    vec![
        object("v1", "Namespace", "meshed").with(annotations.clone()),
        build::pod("bare").spec(spec.clone()).with(annotations.clone()),
        workload("StatefulSet", "db", &spec)
            .spec(json!({"serviceName": "db", "template": annotations})),
        object("batch/v1", "Job", "once").spec(
            json!({"template": template, "backoffLimit": 0, "podFailurePolicy": {"rules": [rule]}}),
        ),
        build::volume("disk", "fast", "1Gi", "d.example.com")
            .spec(json!({"csi": {"volumeHandle": ADDRESS}})),
        workload("Rollout", "canary", &spec)
            .with(json!({"apiVersion": ARGO}))
            .spec(json!({"strategy": {"canary": canary}})),
        object(ARGO, "Rollout", "referring")
            .spec(json!({"workloadRef": {"name": "web"}, "analysis": SECRET})),
        object(KEDA, "ScaledObject", "web").spec(
            json!({"scaleTargetRef": {"name": "web"}, "maxReplicaCount": 9, "triggers": triggers}),
        ),
    ]
}

#[test]
fn a_snapshot_reads_as_the_objects_do_without_their_addresses_and_settings() {
    let plane = ControlPlane::start();
    plane.define(ARGO, "Rollout", "Namespaced");
    plane.define(KEDA, "ScaledObject", "Namespaced");
    let stored = Value::from_iter(objects_with_findings().iter().map(|it| plane.create(it)));
    let snapshot = json_of(Home::with_kubeconfig(&plane.kubeconfig()).run("snapshot")).to_string();
    for word in [SECRET, ADDRESS] {
        assert!(!snapshot.contains(word), "{word} is in {snapshot}");
    }
    let [whole, redacted] = [stored.to_string(), snapshot].map(|text| {
        kubefit_input::read_stream("list", text.as_bytes(), &Default::default()).unwrap().objects
    });
    assert_eq!(whole.len(), 8);
    for object in &whole {
        assert_eq!(redacted.iter().find(|it| it.key() == object.key()), Some(object));
    }
}

#[test]
fn secrets_go_and_what_commands_need_stays() {
    let plane = ControlPlane::start();
    plane.define(VPA, "VerticalPodAutoscaler", "Namespaced");
    plane.define(NUMA, "NodeResourceTopology", "Cluster");
    objects().into_iter().for_each(|object| drop(plane.create(&annotated(object))));
    let topology =
        object(NUMA, "NodeResourceTopology", "a").with(json!({"zones": [{"name": "0"}]}));
    plane.send("POST", &format!("/apis/{NUMA}/noderesourcetopologies"), Some(&topology)).unwrap();

    let home = Home::with_kubeconfig(&plane.kubeconfig());
    let snapshot = json_of(home.run("snapshot"));
    for word in [SECRET, "PASSWORD", "managedFields", "last-applied"] {
        assert!(!snapshot.to_string().contains(word), "{word} is in {snapshot}");
    }
    for (kind, field, value) in [
        ("Pod", "/spec/containers/0/resizePolicy/0/restartPolicy", "RestartContainer"),
        ("Pod", "/status/containerStatuses/0/lastState/terminated/reason", "OOMKilled"),
        ("Pod", "/status/containerStatuses/0/allocatedResources/cpu", "500m"),
        ("Deployment", "/spec/strategy/type", "Recreate"),
        ("ResourceQuota", "/spec/hard/pods", "9"),
        ("LimitRange", "/spec/limits/0/max/storage", "9Gi"),
        ("PodDisruptionBudget", "/spec/minAvailable", "50%"),
        ("HorizontalPodAutoscaler", "/spec/scaleTargetRef/name", "web"),
        ("VerticalPodAutoscaler", "/spec/updatePolicy/updateMode", "Off"),
        ("NodeResourceTopology", "/zones/0/name", "0"),
    ] {
        assert_eq!(items_of(&snapshot, kind)[0].pointer(field), Some(&json!(value)), "{kind}");
    }
    for (kind, spec) in [("Pod", "/spec"), ("CronJob", "/spec/jobTemplate/spec/template/spec")] {
        let heap =
            items_of(&snapshot, kind)[0].pointer(&format!("{spec}/containers/0/kubefit~1heap"));
        assert_eq!(heap, Some(&json!(1 << 30)), "{kind}");
    }

    // A manifest has the hash of its stored, defaulted and redacted form.
    let hashes = |list: &Value| -> Vec<u64> {
        let loaded =
            kubefit_input::read_stream("list", list.to_string().as_bytes(), &Default::default());
        let hash = |object| match object {
            kubefit_model::Object::Workload(workload) => workload.template_hash,
            _ => None,
        };
        loaded.unwrap().objects.into_iter().filter_map(hash).collect()
    };
    assert_eq!(hashes(&snapshot).len(), 5);
    assert_eq!(hashes(&snapshot), hashes(&objects().into()));

    home.write("snapshot.json", &snapshot);
    for (from, to, moved) in [("", "", 0), ("PASSWORD", "KEY", 1), ("app:1", "app:2", 1)] {
        home.write("web.json", web().to_string().replace(from, to));
        for cluster in ["-c snapshot.json", "--live"] {
            let plan = home.answer(&format!("plan {cluster} -f web.json"));
            assert_eq!(plan["pods"].as_array().unwrap().len(), moved, "{to} {cluster}: {plan}");
        }
    }
}
