//! Each component does every kind of its work with the chart's rights, and touches nothing else.

use kubefit_testkit::build::{
    Build, claim, late_class, local_volume, node, object, pod, priority_class,
};
use kubefit_testkit::{ControlPlane, Player, USAGE, object_path, wait_for, wait_until};
use serde_json::{Value, json};

use crate::release::Release;

const CONTROLLERS: [&str; 2] = ["replicaset-controller", "persistentvolume-binder-controller"];

#[test]
fn each_component_works_under_its_own_account() {
    let plane = ControlPlane::start();
    let release = Release::install(&plane, &["agent.enabled=true"]);
    plane.create(&node("a").allocatable("cpu", "16").allocatable("memory", "64Gi"));
    let _controllers = plane.controllers(&CONTROLLERS);
    let _players = [Player::kubelet, Player::resizes, Player::metrics_api].map(|it| it(&plane));

    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/kubelet");
    let machine = tempfile::tempdir().unwrap();
    let config = machine.path().join("config.yaml");
    std::fs::write(
        &config,
        "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration",
    )
    .unwrap();
    let mounts = [
        format!("--root-dir={}", machine.path().display()),
        format!("--kubelet-config={}", config.display()),
        format!("--topology={root}/lscpu.txt"),
    ];
    let processes = [
        release.start("scheduler", &[]),
        release.start("autoscaler", &["--interval=1s".into()]),
        release.start("agent", &mounts),
    ];
    let report = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies/a";
    wait_until("the agent's report", || plane.send("GET", report, None).unwrap().status == 200);
    schedules(&plane);
    autoscales(&plane);
    for process in &processes {
        assert!(!process.log().to_lowercase().contains("forbidden"), "{}", process.log());
    }
}

fn ours(pod: Value) -> Value {
    pod.spec(json!({"schedulerName": "kubefit"}))
}

fn schedules(plane: &ControlPlane) {
    plane.create_all(&[
        priority_class("high", 9),
        late_class("local", "kubernetes.io/no-provisioner"),
        local_volume("disk", "local", "1Gi", "a"),
        claim("data", "local", "1Gi"),
        pod("theirs"),
        pod("victim").request("cpu", "16").on("a"),
        ours(pod("db").mounting("data")),
    ]);
    let urgent = ours(pod("urgent").request("cpu", "1")).spec(json!({"priorityClassName": "high"}));
    wait_until("the class to be known", || {
        plane.send("POST", "/api/v1/namespaces/default/pods", Some(&urgent)).unwrap().status == 201
    });
    for name in ["db", "urgent"] {
        wait_for(&format!("{name} to be bound"), || plane.node_of(name));
    }
    assert_eq!(plane.get(&object_path(&pod("theirs")))["status"]["conditions"], Value::Null);
}

fn autoscales(plane: &ControlPlane) {
    let named = json!({"recommenders": [{"name": "kubefit"}]});
    let other = deploy(plane, "other", "InPlace", json!({}));
    deploy(plane, "resized", "InPlace", named.clone());
    deploy(plane, "evicted", "Recreate", named);
    for app in ["resized", "evicted"] {
        wait_until(&format!("a pod of {app} to grow"), || {
            let pods = plane.list(&format!("/api/v1/pods?labelSelector=app={app}"));
            pods.iter()
                .any(|pod| pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] != "10m")
        });
    }
    assert_eq!(plane.get(&object_path(&other))["status"], Value::Null);
}

/// Returns the VPA.
fn deploy(plane: &ControlPlane, app: &str, mode: &str, more: Value) -> Value {
    let metadata = json!({"labels": {"app": app}, "annotations": {USAGE: "500m,1Gi"}});
    let spec = ours(pod(app).request("cpu", "10m").request("memory", "32Mi"))["spec"].take();
    plane.create(&object("apps/v1", "ReplicaSet", app).spec(json!({
        "replicas": 2,
        "selector": {"matchLabels": {"app": app}},
        "template": {"metadata": metadata, "spec": spec},
    })));
    plane.create(&object("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", app).spec(more).spec(
        json!({
            "targetRef": {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app},
            "updatePolicy": {"updateMode": mode},
        }),
    ))
}
