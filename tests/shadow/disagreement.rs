//! What is wrong is reported.

use kubefit_testkit::build::{Build, node, nodes_with, pod};

use super::*;

#[test]
fn another_profile_shows_as_disagreement() {
    let plane = ControlPlane::start();
    let tainted = node("tainted").push("taints", json!({"key": "gpu", "effect": "NoSchedule"}));
    plane.create_all(&[tainted, node("busy"), node("idle")].map(|it| it.label("pool", "main")));
    plane.create_all(&[node("outside"), pod("load").request("cpu", "2").on("busy")]);
    let mut shadow = start(&plane, &documented_user(&plane).kubeconfig, &[]);
    let pool =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": nodes_with("pool", "main")});
    let profile = json!({
        "plugins": {"multiPoint": {"disabled": [{"name": "TaintToleration"}]}},
        "pluginConfig": [
            {"name": "NodeAffinity", "args": {"addedAffinity": pool}},
            {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}},
        ],
    });
    let _scheduler = plane.kube_scheduler(json!({"profiles": [profile]}), &[]);
    let tied =
        |name, node| pod(name).spec(json!({"nodeSelector": {"kubernetes.io/hostname": node}}));

    plane.create(&pod("packed").request("cpu", "1").request("memory", "4Gi"));
    assert_eq!(
        said(&shadow, "packed", "chose busy; kubefit ranks it 3 of 3")["outcome"],
        "outranked"
    );
    plane.create_all(&[tied("intruder", "tainted"), tied("shut-out", "outside")]);
    let intruder = said(&shadow, "intruder", "taint gpu:NoSchedule is not tolerated");
    assert_eq!([&intruder["outcome"], &intruder["level"]], ["disagree", "warn"]);
    assert_eq!(said(&shadow, "shut-out", "would choose outside")["outcome"], "disagree");

    let summary = stop(&mut shadow);
    assert_eq!(["decisions", "disagree", "outranked"].map(|name| &summary[name]), [3, 2, 1]);
}

#[test]
fn a_user_without_rights_is_told_which_to_get() {
    let plane = ControlPlane::start();
    let mut shadow = spawn(&plane, &plane.user("nobody", &[]).kubeconfig, &[]);
    assert_eq!(shadow.wait_for_exit().code(), Some(2));
    assert!(shadow.log().contains("read-only ClusterRole"), "{}", shadow.log());
}
