use kubefit_testkit::Player;
use kubefit_testkit::build::{Build, node, object, pod, priority_class};

use super::*;

#[test]
fn a_victim_that_no_budget_protects_is_marked_told_and_replaced() {
    let plane = ControlPlane::start();
    let whole = |name| pod(name).request("cpu", "4");
    let budget = object("policy/v1", "PodDisruptionBudget", "keep").namespace("default");
    plane.create_all(&[node("a"), node("b"), priority_class("low", -1), priority_class("high", 9)]);
    plane.create(
        &budget.spec(json!({"maxUnavailable": 0, "selector": {"matchLabels": {"app": "kept"}}})),
    );
    plane.create(&whole("victim").on("b"));
    create_with_priority(&plane, whole("kept").label("app", "kept").on("a"), "low");
    let uid = create_with_priority(&plane, whole("urgent"), "high")["metadata"]["uid"].take();
    let mut scheduler = start(&plane);

    let event = wait_for("an event", || events(&plane, "victim", "Preempted").pop());
    assert_eq!(event["note"], format!("Preempted by pod {} on node b", uid.as_str().unwrap()));
    assert_eq!([&event["type"], &event["action"]], ["Normal", "Preempting"]);
    assert_eq!(event["related"]["uid"], uid);
    let victim = plane.get(&format!("{PODS}/victim"));
    assert!(victim["metadata"]["deletionTimestamp"].is_string());
    let conditions = victim["status"]["conditions"].as_array().unwrap();
    let mark = conditions.iter().find(|it| it["type"] == "DisruptionTarget").unwrap();
    assert_eq!([&mark["status"], &mark["reason"]], ["True", "PreemptionByScheduler"]);
    refused(&plane, "urgent", "2 Insufficient cpu.");
    assert_eq!(plane.get(&format!("{PODS}/urgent"))["status"]["nominatedNodeName"], "b");

    // Were the nomination forgotten, the pod that has lost its budget would go too.
    scheduler.kill();
    plane.delete("/apis/policy/v1/namespaces/default/poddisruptionbudgets/keep");
    let _scheduler = start(&plane);
    refused(&plane, "urgent", "not eligible due to a terminating pod on the nominated node");
    let _kubelet = Player::kubelet(&plane);
    assert_eq!(bound(&plane, "urgent"), "b");
    assert!(plane.get(&format!("{PODS}/kept"))["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn a_nomination_is_cleared_when_its_node_goes() {
    let plane = ControlPlane::start();
    plane.create_all(&[
        node("a"),
        priority_class("high", 9),
        pod("victim").request("cpu", "4").on("a"),
    ]);
    create_with_priority(&plane, pod("urgent").request("cpu", "4"), "high");
    let _scheduler = start(&plane);
    let nomination = || plane.get(&format!("{PODS}/urgent"))["status"]["nominatedNodeName"].take();
    wait_for("a nomination", || (nomination() == "a").then_some(()));
    plane.delete("/api/v1/nodes/a");
    wait_for("it to be cleared", || nomination().is_null().then_some(()));
}
