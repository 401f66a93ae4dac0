use kubefit_model::{Kind, Requirement, Selector};
use kubefit_resize::{Decision, Event};
use serde_json::{Value, json};

use crate::world::*;

fn aimed(api_version: &str, kind: &str, name: &str) -> Value {
    with(
        vpa("web"),
        "spec/targetRef",
        json!({"apiVersion": api_version, "kind": kind, "name": name}),
    )
}

#[test]
fn a_pod_of_another_workload_is_not_taken_for_its_labels() {
    let mut world = World::new();
    world.put([
        workload("Deployment", "canary"),
        owned(workload("ReplicaSet", "canary-1"), "apps/v1", "Deployment", "canary"),
        owned(pod("canary-1-a"), "apps/v1", "ReplicaSet", "canary-1"),
    ]);
    world.measure("canary-1-a", world.now, &[("app", 9000)]);
    world.uses(100);
    assert!(world.memory() < 200);
}

#[test]
fn a_cron_job_has_the_pods_of_its_jobs_and_keeps_its_advice_between_runs() {
    let mut world = World::new();
    let job = json!({"spec": {"template": {"spec": {"containers": [container("app")]}}}});
    world.put([
        json!({"kind": "CronJob", "metadata": {"name": "nightly"}, "spec": {"jobTemplate": job}}),
        aimed("batch/v1", "CronJob", "nightly"),
        owned(pod("run"), "batch/v1", "Job", "nightly-29459520"),
    ]);
    world.measure("run", world.now, &[("app", 1000)]);
    world.uses(9000);
    world.delete(Kind::Pod, "run");
    world.restart();
    world.pass();
    assert!((1000..1300).contains(&world.memory()) && world.says("web", "NoPodsMatched").is_some());
}

#[test]
fn another_kind_is_known_by_its_scale() {
    let mut world = World::new();
    world.put([aimed("example.com/v1", "Rollout", "web")]);
    let selector = Selector { requirements: vec![Requirement::equals("app", "web")] };
    for result in [Err("it is forbidden".into()), Ok(selector)] {
        world.uses(100);
        let Some(Decision::LookUpScale(id, target)) = world.asked.pop() else {
            panic!("no look-up")
        };
        world.tell(Event::Scale(id, target, result));
    }
    assert!(world.says("web", "ConfigUnsupported").unwrap().ends_with("it is forbidden"));
    world.uses(100);
    assert!(world.memory() > 100 && world.says("web", "ConfigUnsupported").is_none());
    assert!(world.asked.is_empty());
}

#[test]
fn a_missing_target_is_named() {
    let mut world = World::new();
    world.put([aimed("apps/v1", "StatefulSet", "db")]);
    world.uses(100);
    assert_eq!(world.says("web", "ConfigUnsupported"), Some("StatefulSet db is not found"));
    assert_eq!(world.says("web", "RecommendationProvided"), None);
}

#[test]
fn of_two_vpas_that_would_size_a_pod_the_younger_says_so() {
    let mut world = World::new();
    let made = |name: &str, year: u32| {
        let vpa = with(vpa(name), "spec/updatePolicy/updateMode", json!("Initial"));
        with(vpa, "metadata/creationTimestamp", json!(format!("{year}-01-01T00:00:00Z")))
    };
    world.put([made("new", 2025), made("old", 2024)]);
    world.uses(100);
    assert!(world.says("new", "Overruled").unwrap().contains(" old "));
    assert_eq!([world.says("old", "Overruled"), world.says("web", "Overruled")], [None; 2]);
    assert_eq!(world.targets("new"), world.targets("old"));
}

#[test]
fn a_sidecar_is_recommended_until_it_has_gone_and_keeps_its_checkpoint() {
    let mut world = World::new();
    let sidecar = with(container("proxy"), "restartPolicy", json!("Always"));
    world.put([with(pod("web-1"), "spec/initContainers", json!([container("set-up"), sidecar]))]);
    world.measure("web-1", world.now, &[("app", 10), ("proxy", 10), ("set-up", 10)]);
    world.pass();
    assert_eq!(world.targets("web"), [("app", 32), ("proxy", 32)]);
    world.put([pod("web-1")]);
    world.pass();
    assert_eq!(world.targets("web"), [("app", 32)]);
    assert!(world.checkpoint("web-proxy").is_some());
}
