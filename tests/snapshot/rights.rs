//! Users who may not list everything.

use kubefit_testkit::{ControlPlane, build};
use serde_json::json;

use crate::{Home, assert_says, items_of, json_of};

#[test]
fn a_forbidden_kind_is_a_note_and_one_that_is_not_installed_is_absent() {
    let plane = ControlPlane::start();
    plane.create(&build::node("a"));
    plane.define("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "Namespaced");
    let rules = json!([{"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["list"]}]);
    let home = Home::with_kubeconfig(&plane.user_with_rules("viewer", rules).kubeconfig);

    let output = home.run("snapshot");
    assert!(output.status.success());
    assert_says(&String::from_utf8_lossy(&output.stderr), &["may not list", "limitranges"]);
    let snapshot = json_of(output);
    let unlisted = items_of(&snapshot, "SnapshotEnd")[0]["unlisted"].to_string();
    assert_says(&unlisted, &["LimitRange", "VerticalPodAutoscaler"]);
    assert!(!unlisted.contains("NodeResourceTopology") && !unlisted.contains("\"Pod\""));

    home.write("snapshot.json", snapshot);
    home.write("pod.json", build::pod("web"));
    let plan = home.answer("plan -c snapshot.json -f pod.json");
    assert_eq!(plan["verdict"], "cannot-tell", "a LimitRange could give the pod any request");
    assert_says(&plan["notes"].to_string(), &["right to list", "LimitRange"]);
    assert_eq!(home.answer("plan --live -f pod.json"), plan);

    let nobody = Home::with_kubeconfig(&plane.user("nobody", &[]).kubeconfig);
    assert_says(&nobody.error("snapshot"), &["may not list any kind"]);
    let stranger = plane.kubeconfig_for(&plane.server(), json!({"token": "wrong"}));
    assert_says(&Home::with_kubeconfig(&stranger).error("plan --live"), &["credentials"]);
}
