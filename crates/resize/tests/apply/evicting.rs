use std::sync::Arc;

use kubefit_model::UpdateMode::*;
use kubefit_model::{EvictionRequirement, TargetChange};
use kubefit_resize::apply::Outcome;
use kubefit_resize::{Event, Settings};

use crate::world::*;

fn web(settings: Settings, nodes: &str) -> World {
    let mut world = World::with(settings, &[(16_000, 32_000)]);
    world.app("web", nodes, (100, 500));
    world.advise("web", Recreate, (300, 900));
    world
}

#[test]
fn replicas_are_replaced_in_turn() {
    let mut world = web(Settings::default(), "aaa");
    assert_eq!(world.passes(3), ["evict web-0"]);
    let mut new = world.admitted("web-3", "a", (100, 500));
    new.ready = false;
    world.put(new);
    assert!(world.passes(3).is_empty());
    world.edit("web-3", |pod| pod.ready = true);
    assert_eq!(world.passes(3), ["evict web-1"]);
    assert_eq!(world.requests("web-3"), (300, 900));
}

#[test]
fn each_safeguard_holds_an_eviction_and_says_so_once() {
    let lower = |world: &mut World| {
        let (resources, change) = (vec!["memory".into()], TargetChange::LowerThanRequests);
        world.vpa("web", |it| {
            it.update.eviction_requirements = vec![EvictionRequirement { resources, change }]
        });
    };
    let safeguards: [(fn(&mut World), _); 5] = [
        (|it| it.tell(Event::WebhookServing(false)), "webhook"),
        (|it| it.put(budget(0)), "PodDisruptionBudget \"all\""),
        (|it| it.vpa("web", |vpa| vpa.update.min_replicas = Some(3)), "minReplicas (3)"),
        (|it| it.put(quota((200, 1000), (200, 1000))), "ResourceQuota"),
        (lower, "evictionRequirements"),
    ];
    for (safeguard, words) in safeguards {
        let mut world = web(Settings::default(), "aa");
        safeguard(&mut world);
        assert!(world.passes(5).is_empty(), "{words}");
        world.assert_said_once("web-0", words);
    }
}

#[test]
fn a_pod_without_a_controller_or_a_webhook_stays() {
    let mut world = web(Settings::default(), "a");
    world.vpa("web", |it| it.update.min_replicas = Some(1));
    world.edit("web-0", |pod| Arc::make_mut(&mut pod.shape).owner = None);
    assert!(world.passes(3).is_empty());
    let skipped_namespaces = vec!["shop".into()];
    assert!(web(Settings { skipped_namespaces, ..Settings::default() }, "aa").passes(3).is_empty());
}

#[test]
fn a_quarter_of_a_workload_and_ten_pods_a_minute_at_most() {
    assert_eq!(web(Settings::default(), &"a".repeat(12)).pass().len(), 3);
    let mut world = World::new(&[(64_000, 64_000)]);
    let names = Vec::from_iter((0..15).map(|number| format!("app{number}")));
    names.iter().for_each(|name| world.app(name, "aa", (100, 500)));
    names.iter().for_each(|name| world.advise(name, Recreate, (300, 900)));
    assert_eq!([world.pass().len(), world.pass().len()], [10, 5]);
}

#[test]
fn a_replacement_with_the_old_size_stops_the_evictions() {
    let mut world = web(Settings::default(), "aa");
    assert_eq!(world.pass(), ["evict web-0"]);
    world.put(pod("web-2", "a", (100, 500)));
    assert!(world.passes(50).is_empty());
    world.assert_said_once("web-1", "came with the old size");
}

#[test]
fn a_pod_that_would_get_the_same_size_stays() {
    let mut world = web(Settings::default(), "aa");
    for name in ["web-0", "web-1"] {
        world.edit(name, |pod| main_of(pod).limits = amounts((100, 500)));
    }
    world.vpa("web", |it| it.containers[0].requests_only = true);
    assert!(world.passes(5).is_empty());
}

#[test]
fn an_eviction_that_the_server_holds_is_tried_again() {
    let mut world = web(Settings::default(), "aa");
    world.outcome = Outcome::Held("budget".into());
    assert_eq!(world.pass(), ["evict web-0"]);
    world.outcome = Outcome::Done;
    assert_eq!(world.passes(3), ["evict web-0"]);
}

#[test]
fn a_replacement_that_never_comes_stops_the_evictions() {
    let mut world = web(Settings::default(), "aaaaa");
    assert_eq!(world.passes(60), ["evict web-0"]);
}
