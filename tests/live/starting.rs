use std::process::Command;

use kubefit_testkit::build::{node, pod};

use super::*;

#[track_caller]
fn assert_ends(mut scheduler: Process, code: i32, words: &str) {
    assert_eq!(wait_for("the scheduler to end", || scheduler.exit_status()).code(), Some(code));
    assert!(scheduler.log().contains(words), "no {words:?} in its log");
}

#[test]
fn what_cannot_be_honoured_is_refused_at_start_by_name() {
    let plane = ControlPlane::start();
    plane.create_all(&[node("a"), pod("web")]);
    let plugins = json!({"multiPoint": {"enabled": [{"name": "CapacityScheduling"}]}});

    for (settings, words) in [
        (json!({"profiles": [{"plugins": plugins}]}), "CapacityScheduling"),
        (json!({"clientConnection": {"kubeconfig": "absent.yaml"}}), "absent.yaml"),
    ] {
        assert_ends(plane.kubefit(KUBEFIT, settings, &[]), 2, words);
    }

    plane.delete("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:volume-scheduler");
    let review = json!({"spec": {
        "user": "system:kube-scheduler",
        "resourceAttributes": {"verb": "list", "group": "storage.k8s.io", "resource": "storageclasses"},
    }});
    wait_for("the right to be withdrawn", || {
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        plane
            .send("POST", path, Some(&review))
            .ok()
            .filter(|it| it.body["status"]["allowed"] == false)
    });
    assert_ends(start(&plane), 2, "cannot list storageclasses");
    assert_eq!(plane.node_of("web"), None);
}

#[test]
fn names_ignored_fields_and_stops_cleanly_with_its_events_written() {
    let plane = ControlPlane::start();
    plane.create_all(&[node("a"), pod("web")]);
    let scheduler = plane.kubefit(KUBEFIT, json!({"percentageOfNodesToScore": 10}), &[]);
    bound(&plane, "web");
    let terminate = format!("kill -TERM {}", scheduler.id());
    assert!(Command::new("sh").args(["-c", &terminate]).status().unwrap().success());
    assert_ends(scheduler, 0, "percentageOfNodesToScore");
    assert_eq!(events(&plane, "web", "Scheduled").len(), 1);
}
