//! The kit against the real programs.

use std::time::Duration;

use kubefit_testkit::build::{Build, node, object, pod};
use kubefit_testkit::{ControlPlane, object_path, wait_for};
use serde_json::json;

#[test]
fn a_replica_is_made_and_bound_by_the_real_programs() {
    let plane = ControlPlane::start();
    let mut events = plane.watch("/api/v1/pods", Duration::from_secs(90));
    let labels = json!({"app": "web"});
    let template = json!({"metadata": {"labels": labels}, "spec": pod("web")["spec"]});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    plane.create_all(&[node("a"), object("apps/v1", "ReplicaSet", "web").spec(spec)]);
    let _controllers = plane.controllers(&["replicaset-controller"]);
    let as_itself = json!({"clientConnection": {"kubeconfig": plane.scheduler_kubeconfig()}});
    let _scheduler = plane.kube_scheduler(as_itself, &[]);
    assert!(events.any(|event| event["object"]["spec"]["nodeName"] == "a"));
}

#[test]
fn objects_outlive_the_api_server() {
    let mut plane = ControlPlane::start();
    let running = pod("web").on("a").with(json!({"status": {"phase": "Running"}}));
    plane.create(&running);
    plane.stop_api_server();
    assert!(plane.send("GET", "/readyz", None).is_err());
    plane.restart_api_server();
    assert_eq!(wait_for("the pod", || plane.node_of("web")), "a");
    assert_eq!(plane.list("/api/v1/pods")[0]["status"]["phase"], "Running");
    plane.delete(&object_path(&running));
    assert_eq!(plane.send("GET", &object_path(&running), None).unwrap().status, 404);
}

#[test]
fn a_user_has_the_rights_of_its_roles_and_no_more() {
    let plane = ControlPlane::start();
    let status = |token: &str, method: &str| {
        let body = (method == "POST").then(|| node("a"));
        plane.with_token(token).send(method, "/api/v1/nodes", body.as_ref()).unwrap().status
    };
    let (reader, nobody) = (plane.reader("reader"), plane.user("nobody", &[]));
    assert_eq!([status(&reader.token, "GET"), status(&reader.token, "POST")], [200, 403]);
    assert_eq!(status(&nobody.token, "GET"), 403);
    plane.grant(&nobody.name, "system:kube-scheduler");
    assert_eq!(status(&plane.new_token("nobody"), "GET"), 200);
}
