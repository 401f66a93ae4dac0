use kubefit_model::{CPU, ContainerId, Kind, MEMORY, Sample};
use kubefit_resize::{Decision, Event, Policy, Settings};
use serde_json::{Value, json};

use crate::world::*;

fn killed(count: u32, minute: u32) -> Value {
    let finished = format!("2026-01-05T00:{minute:02}:00Z");
    let last = json!({"terminated": {"reason": "OOMKilled", "finishedAt": finished}});
    let status = json!([{"name": "app", "restartCount": count, "lastState": last}]);
    with(pod("web-1"), "status/containerStatuses", status)
}

fn policies(policies: Value) -> Value {
    with(vpa("web"), "spec/resourcePolicy/containerPolicies", policies)
}

fn kills(world: &World) -> u64 {
    let stored = world.checkpoint("web-app").unwrap().stored;
    kubefit_size::History::restore(&stored).unwrap().0.basis().oom_kills
}

#[test]
fn steady_usage_costs_a_checkpoint_in_ten_minutes_and_hardly_a_status() {
    let mut world = World::new();
    world.put([with(vpa("web"), "metadata/annotations", json!({"kubefit/policy": "follow"}))]);
    (0..1500).for_each(|_| _ = world.uses(500));
    let writes: Vec<_> = (0..60).flat_map(|minute| world.uses(499 + minute % 3)).collect();
    assert_eq!(writes, ["checkpoint web-app"; 6]);
    assert_eq!(world.says("web", "LowConfidence"), None);
    world.restart();
    assert!(!world.uses(500).contains(&"status web".into()));
}

#[test]
fn stale_repeated_future_empty_and_missing_metrics_change_nothing() {
    let mut world = World::new();
    world.uses(500);
    for time in [START, START - 3600, START + 86_400] {
        world.measure("web-1", time, &[("app", 9000)]);
    }
    world.measure("web-1", world.now, &[("app", 0), ("stranger", 9000)]);
    assert!((0..30).all(|_| world.pass().is_empty()));
}

#[test]
fn a_recommendation_that_was_there_stays_while_nothing_is_measured() {
    let mut world = World::new();
    world.uses(500);
    let before = world.memory();
    world.delete(Kind::Checkpoint, "web-app");
    world.restart();
    world.pass();
    assert_eq!(world.memory(), before);
}

#[test]
fn a_kill_near_the_limit_counts_from_it_and_once_for_each_restart() {
    let mut world = World::new();
    world.uses(600);
    world.put([killed(1, 1)]);
    assert_eq!(world.uses(100), ["checkpoint web-app", "status web"]);
    assert!((1200..1500).contains(&world.memory()));
    world.put([killed(1, 2)]);
    (0..11).for_each(|_| _ = world.uses(100));
    assert_eq!(kills(&world), 1);
}

#[test]
fn a_restart_does_not_count_the_kill_that_a_pod_still_shows() {
    let mut world = World::new();
    world.put([killed(1, 0)]);
    world.uses(100);
    world.restart();
    (0..11).for_each(|_| _ = world.uses(100));
    assert_eq!(kills(&world), 1);
    world.put([killed(2, 11)]);
    world.delete(Kind::Pod, "web-1");
    world.pass();
    assert_eq!(kills(&world), 2);
}

#[test]
fn a_kill_has_the_bump_of_its_vpa_and_gives_no_advice_on_cpu() {
    let mut world = World::new();
    world.put([policies(json!([{"containerName": "*", "oomBumpUpRatio": "3"}])), killed(1, 0)]);
    world.pass();
    let stored = world.checkpoint("web-app").unwrap().stored;
    let limits =
        kubefit_size::History::restore(&stored).unwrap().0.needed_limits(Default::default());
    assert_eq!(limits.memory_bytes, 3300 * MIB);
    assert!((256..400).contains(&world.memory()));
    assert_eq!(world.status("web").recommendations[0].target.get(CPU), None);
}

#[test]
fn the_resource_policy_bounds_and_leaves_out() {
    let mut world = World::new();
    let names = ["app", "logs", "proxy"];
    world.put([
        with(pod("web-1"), "spec/containers", names.map(container).into()),
        policies(json!([
            {"containerName": "*", "minAllowed": {"memory": "2Gi"}},
            {"containerName": "app", "maxAllowed": {"memory": "300Mi"}, "controlledResources": ["memory"]},
            {"containerName": "logs", "mode": "Off"},
        ])),
    ]);
    world.measure("web-1", world.now, &names.map(|name| (name, 500)));
    world.pass();
    assert_eq!(world.targets("web"), [("app", 300), ("proxy", 2048)]);
    let app = &world.status("web").recommendations[0];
    assert!(mebibytes(&app.uncapped_target) > 550 && app.target.get(CPU).is_none());
}

#[test]
fn a_horizontal_autoscalers_resource_is_named_and_kept_from_stock_vpa() {
    let mut world = World::new();
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let share = json!({"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 70}});
    let spec = json!({"scaleTargetRef": target, "maxReplicas": 3, "metrics": [{"type": "Resource", "resource": share}]});
    world.put([
        json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "wide"}, "spec": spec}),
        with(vpa("web"), "spec/updatePolicy/updateMode", json!("Recreate")),
    ]);
    world.tell(Event::StockVpa(true));
    world.uses(500);
    assert!(
        world
            .says("web", "ResourceLeftAlone")
            .unwrap()
            .ends_with("wide scales on its utilisation: cpu of app")
    );
    assert!(world.says("web", "RecommendingOnly").is_some());
    let target = &world.status("web").recommendations[0].target;
    assert!(target.get(CPU).is_none() && target.get(MEMORY).is_some());
}

#[test]
fn the_annotation_beats_the_flag_and_what_is_not_acted_on_is_named() {
    let annotated =
        |policy: &str| with(vpa("web"), "metadata/annotations", json!({"kubefit/policy": policy}));
    let mut world = World::set_up(Settings { policy: Some(Policy::Vpa), ..Settings::default() });
    world.uses(10);
    assert_eq!(world.memory(), 250);
    world.put([annotated("steady")]);
    world.pass();
    assert_eq!(world.memory(), 32);
    world.put([with(
        annotated("fast"),
        "spec/startupBoost",
        json!({"cpu": {"type": "Factor", "factor": 2}}),
    )]);
    world.pass();
    let said = world.says("web", "ConfigUnsupported").unwrap();
    assert!(said.contains("startupBoost") && said.contains("\"fast\""), "{said}");
    assert_eq!(world.memory(), 250);
}

#[test]
fn follow_is_the_default_only_where_kubefit_resizes_in_place() {
    let cpu = |mode: &str, is_beside_stock| {
        let mut world = World::new();
        world.put([with(vpa("web"), "spec/updatePolicy/updateMode", json!(mode))]);
        world.tell(Event::StockVpa(is_beside_stock));
        (0..1500).for_each(|_| _ = world.uses(500));
        world.status("web").recommendations[0].target.amount(CPU).millis()
    };
    assert_eq!(cpu("InPlace", false), 220);
    assert_eq!(cpu("InPlace", true), cpu("Recreate", false));
    assert!(cpu("Recreate", false) > 230);
}

#[test]
fn follow_gives_way_to_steady_beside_stock_vpa_even_when_asked_for() {
    let mut world = World::set_up(Settings {
        policy: Some(kubefit_size::Policy::Follow),
        ..Settings::default()
    });
    world.tell(Event::StockVpa(true));
    (0..1500).for_each(|_| _ = world.uses(500));
    assert!(world.status("web").recommendations[0].target.amount(CPU).millis() > 230);
}

#[test]
fn past_usage_that_is_not_whole_is_dropped() {
    let mut world = World::set_up(Settings { loads_history: true, ..Settings::default() });
    world.uses(100);
    let id = ContainerId {
        namespace: "default".into(),
        workload: "web".into(),
        container: "app".into(),
    };
    let past = Sample { time: START - 3600, memory_bytes: Some(2000 * MIB), ..Sample::default() };
    world.tell(Event::History(id, vec![past]));
    world.tell(Event::HistoryLoaded("default".into(), Err("the usage is partial".into())));
    world.uses(100);
    assert!(world.memory() < 2000 && world.says("web", "FetchingHistory").is_none());
}

#[test]
fn past_usage_comes_before_anything_is_recommended() {
    let mut world = World::set_up(Settings { loads_history: true, ..Settings::default() });
    assert_eq!(world.uses(100), ["status web"]);
    assert!(world.says("web", "FetchingHistory").is_some() && world.targets("web").is_empty());
    assert!(matches!(&world.asked[..], [Decision::LoadHistory(it)] if it == "default"));
    let id = ContainerId {
        namespace: "default".into(),
        workload: "Deployment/web".into(),
        container: "app".into(),
    };
    let past = Sample { time: START - 3600, memory_bytes: Some(2000 * MIB), ..Sample::default() };
    world.tell(Event::History(id, vec![past]));
    world.tell(Event::HistoryLoaded("default".into(), Ok(())));
    world.uses(100);
    assert!(world.memory() > 2000 && world.says("web", "FetchingHistory").is_none());
}
