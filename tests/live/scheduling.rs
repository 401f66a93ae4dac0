use kubefit_testkit::build::{Build, node, object, pod};

use super::*;

#[test]
fn binds_a_pod_and_tells_of_it_as_kube_scheduler_does() {
    let plane = ControlPlane::start();
    let long_name = format!("{}-{}", "a".repeat(235), "b".repeat(17));
    plane.create_all(&[node("a"), pod(&long_name)]);
    plane.create(&pod("foreign").spec(json!({"schedulerName": "other"})));
    let _scheduler = start(&plane);
    let uid = plane.create(&pod("web"))["metadata"]["uid"].take();

    assert_eq!(bound(&plane, "web"), "a");
    let event = wait_for("an event", || events(&plane, "web", "Scheduled").pop());
    assert_eq!(event["note"], "Successfully assigned default/web to a");
    assert_eq!([&event["type"], &event["action"]], ["Normal", "Binding"]);
    assert_eq!(event["reportingController"], "default-scheduler");
    assert_eq!(event["regarding"]["uid"], uid);
    wait_for("an event for the longest name", || events(&plane, &long_name, "Scheduled").pop());
    assert_eq!((plane.node_of("foreign"), condition(&plane, "foreign")), (None, None));
}

#[test]
fn a_refusal_is_kept_current_until_room_appears() {
    let plane = ControlPlane::start();
    plane.create_all(&[node("a"), pod("big").request("cpu", "8")]);
    let _scheduler = start(&plane);
    let message = "0/1 nodes are available: 1 Insufficient cpu. preemption: 0/1 nodes are \
                   available: 1 Preemption is not helpful for scheduling.";
    let first = refused(&plane, "big", message);
    assert_eq!([&first["status"], &first["reason"]], ["False", "Unschedulable"]);
    assert!(first["lastTransitionTime"].is_string());
    assert_eq!(first["observedGeneration"], 1);

    // More room, but not enough: the same refusal again.
    plane.patch("/api/v1/nodes/a/status", &json!({"status": {"allocatable": {"cpu": "5"}}}));
    let series = wait_for("a series", || {
        events(&plane, "big", "FailedScheduling").pop().filter(|it| it["series"]["count"] == 2)
    });
    assert_eq!([&series["type"], &series["note"]], ["Warning", message]);
    assert_eq!(events(&plane, "big", "FailedScheduling").len(), 1);

    let long_ago = "2020-01-01T00:00:00Z";
    let aged = first.with(json!({"lastTransitionTime": long_ago}));
    plane.patch(&format!("{PODS}/big/status"), &json!({"status": {"conditions": [aged]}}));
    plane.create(&node("b"));
    assert_eq!(refused(&plane, "big", "0/2 nodes")["lastTransitionTime"], long_ago);

    plane.create(&node("c").allocatable("cpu", "8"));
    assert_eq!(bound(&plane, "big"), "c");
    assert_eq!(condition(&plane, "big").unwrap()["status"], "True");
}

#[test]
fn room_goes_by_priority_as_pods_finish_or_are_deleted() {
    let plane = ControlPlane::start();
    plane.create(&node("a"));
    for (name, value) in [("a-low", 1), ("b-high", 3), ("c-middle", 2)] {
        let class = json!({"value": value, "preemptionPolicy": "Never"});
        plane.create(&object("scheduling.k8s.io/v1", "PriorityClass", name).with(class));
        create_with_priority(&plane, pod(name).request("cpu", "4"), name);
    }
    let _scheduler = start(&plane);
    assert_eq!(bound(&plane, "b-high"), "a");
    refused(&plane, "a-low", "Insufficient cpu");

    plane.patch(&format!("{PODS}/b-high/status"), &json!({"status": {"phase": "Succeeded"}}));
    assert_eq!(bound(&plane, "c-middle"), "a");
    assert_eq!(plane.node_of("a-low"), None);
    plane.delete(&format!("{PODS}/c-middle"));
    assert_eq!(bound(&plane, "a-low"), "a");
}

#[test]
fn pods_that_need_devices_or_have_gates_stay_pending_with_the_reason() {
    let plane = ControlPlane::start();
    let device = json!({"name": "gpu", "resourceClaimName": "gpu"});
    plane.create_all(&[
        node("a"),
        pod("device").push("resourceClaims", device),
        pod("gated").push("schedulingGates", json!({"name": "wait"})),
    ]);
    let _scheduler = start(&plane);
    refused(&plane, "device", "does not exist");
    assert_eq!(condition(&plane, "gated").unwrap()["reason"], "SchedulingGated");
    plane.patch(&format!("{PODS}/gated"), &json!({"spec": {"schedulingGates": null}}));
    assert_eq!(bound(&plane, "gated"), "a");
    assert_eq!(plane.node_of("device"), None);
}

#[test]
fn a_backlog_of_several_pages_fills_every_node_exactly() {
    let plane = ControlPlane::start();
    let nodes = (0..10).map(|n| node(&format!("n{n}")));
    let pods = (0..1010).map(|n| pod(&format!("p{n}")).request("cpu", "40m"));
    plane.create_all(&nodes.chain(pods).collect::<Vec<_>>());
    let _scheduler = start(&plane);
    wait_for("an event for every pod", || {
        let page = plane.get("/api/v1/namespaces/default/events?limit=1");
        page["metadata"]["remainingItemCount"].as_u64().filter(|more| more + 1 >= 1010)
    });
    let pods = plane.list(PODS);
    let load = |n| pods.iter().filter(|pod| pod["spec"]["nodeName"] == format!("n{n}")).count();
    assert_eq!((0..10).map(load).collect::<Vec<_>>(), [100; 10]);
}
