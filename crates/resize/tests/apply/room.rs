use std::sync::Arc;

use kubefit_model::ResizePending::*;
use kubefit_model::UpdateMode::{self, *};
use kubefit_model::{Effect, Object, PodShape, PodTemplate, Taint, Workload, WorkloadKind};
use kubefit_resize::Settings;
use kubefit_resize::apply::PodChange;

use crate::world::*;

/// Node a is full, and `idle` is above its target of about 1200Mi, but within its bounds.
fn crowded(idle: UpdateMode, web: UpdateMode) -> World {
    let mut world = World::new(&[(8000, 3000), (8000, 8000)]);
    world.app("web", "a", (100, 1000));
    world.vpa("web", |it| it.update.min_replicas = Some(1));
    world.app("idle", "a", (25, 2000));
    world.usage.insert("idle".into(), (10, 1000));
    world.live_a_day();
    world.vpa("idle", |it| it.update.mode = idle);
    assert!(world.passes(2).is_empty());
    world.advise("web", web, (100, 1500));
    world
}

#[test]
fn neighbours_shrink_before_a_pod_moves() {
    assert_eq!(crowded(InPlace, InPlaceOrRecreate).passes(5), ["resize idle-0", "resize web-0"]);
    assert_eq!(crowded(Recreate, InPlaceOrRecreate).passes(5), ["evict web-0"]);
    let mut world = crowded(Recreate, InPlace);
    assert!(world.passes(5).is_empty());
    world.assert_said_once("web-0", "node \"a\" lacks 500Mi memory");
}

#[test]
fn room_counts_only_once_the_kubelet_has_freed_it() {
    let mut world = crowded(InPlace, InPlaceOrRecreate);
    assert_eq!(world.decide()[0].name, "idle-0");
    world.stall("idle-0", (25, 1200), None);
    assert!(world.passes(4).is_empty());
    assert_eq!(world.passes(2), ["evict web-0"]);
}

#[test]
fn a_resize_that_stalls_ends_in_a_move_but_never_under_in_place() {
    for (pending, minutes) in [(Some(Infeasible), 1), (Some(Deferred), 5), (None, 60)] {
        for mode in [InPlaceOrRecreate, InPlace] {
            let mut world = World::new(&[(8000, 8000)]);
            world.app("web", "a", (100, 500));
            world.put(pod("web-1", "a", (300, 900)));
            world.advise("web", mode, (300, 900));
            assert_eq!(world.decide().len(), 1);
            world.stall("web-0", (300, 900), pending);
            assert!(world.passes(minutes - 1).is_empty());
            assert_eq!(world.pass() == ["evict web-0"], mode != InPlace, "{pending:?}");
            assert!(world.passes(10).is_empty());
        }
    }
}

#[test]
fn two_replacements_are_not_promised_one_node() {
    let mut world = World::new(&[(8000, 2000), (8000, 2000)]);
    for name in ["cart", "web"] {
        world.app(name, "aa", (100, 500));
    }
    for name in ["cart", "web"] {
        world.advise(name, Recreate, (100, 1800));
    }
    assert_eq!(world.passes(5), ["evict cart-0"]);
    world.assert_said_once("web-0", "no node would take its replacement");
}

#[test]
fn a_node_that_could_be_added_is_room() {
    for (size, writes) in [(1000, &[][..]), (4000, &["evict web-0", "resize web-1"])] {
        let node_types =
            vec![kubefit_model::NodeType { node: node("type", (4000, size)), price: 0.0 }];
        let mut world =
            World::with(Settings { node_types, ..Settings::default() }, &[(8000, 2000)]);
        world.app("web", "aa", (100, 1000));
        world.advise("web", InPlaceOrRecreate, (100, 1800));
        assert_eq!(world.passes(3), writes);
    }
}

#[test]
fn a_node_that_could_be_added_has_its_daemons_first() {
    for (daemon, evicts) in [(100, true), (500, false)] {
        let node_types =
            vec![kubefit_model::NodeType { node: node("type", (4000, 2000)), price: 0.0 }];
        let mut world =
            World::with(Settings { node_types, ..Settings::default() }, &[(8000, 2500)]);
        let mut agent = pod("agent-0", "a", (10, daemon));
        Arc::make_mut(&mut agent.shape).owner.as_mut().unwrap().kind = "DaemonSet".into();
        world.put(agent);
        world.app("web", "aa", (100, 1000));
        world.advise("web", Recreate, (100, 1800));
        assert_eq!(world.pass() == ["evict web-0"], evicts);
    }
}

#[test]
fn a_taint_on_the_only_large_node_takes_nothing_from_its_pods() {
    for mode in [InPlaceOrRecreate, Recreate] {
        let mut world = World::new(&[(8000, 64_000), (8000, 4000)]);
        world.app("web", "aa", (100, 20_000));
        world.live_a_day();
        let taint =
            Taint { key: "maintenance".into(), value: "".into(), effect: Effect::NoSchedule };
        let mut large = node("a", (8000, 64_000));
        large.taints.push(taint);
        world.put(large);
        world.advise("web", mode, (300, 20_000));
        world.passes(5);
        let cpu = if mode == Recreate { 100 } else { 300 };
        assert_eq!(["web-0", "web-1"].map(|it| world.requests(it)), [(cpu, 20_000); 2]);
    }
}

#[test]
fn a_replacement_needs_room_for_what_only_its_template_sizes() {
    for (written, evicts) in [(500, true), (4000, false)] {
        let mut world = World::new(&[(4000, 8000)]);
        world.app("web", "aa", (500, 500));
        let PodShape { labels, spec, .. } =
            Arc::unwrap_or_clone(pod("web", "a", (written, 500)).shape);
        let template = PodTemplate { labels, spec, ..PodTemplate::default() };
        world.put(Object::Workload(
            Workload {
                kind: WorkloadKind::ReplicaSet,
                namespace: "shop".into(),
                name: "web".into(),
                selector: Some((&template.labels).into()),
                replicas: Some(2),
                template,
                ..Workload::default()
            }
            .into(),
        ));
        world.advise("web", Recreate, (100, 900));
        world.vpa("web", |it| it.containers[0].controlled = Some(vec!["memory".into()]));
        assert_eq!(world.pass() == ["evict web-0"], evicts);
    }
}

/// Advice keeps changing, while writes, the kubelet and replacements all lag.
#[test]
fn no_node_is_promised_more_than_it_has() {
    const ROOM: Pair = (4000, 4000);
    let (mut resizes, mut evictions) = (0, 0);
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = World::new(&[ROOM; 3]);
        let apps = ["p", "q", "r", "s"];
        apps.iter().for_each(|app| world.app(app, "abc", (700, 700)));
        world.live_a_day();
        let (mut replacements, mut count) = (Vec::new(), 3);
        for _ in 0..80 {
            let mode = [Recreate, InPlaceOrRecreate, InPlace][random.usize(..3)];
            let target = (random.u64(100..1800), random.u64(100..1800));
            world.advise(apps[random.usize(..4)], mode, target);
            let due = std::mem::take(&mut replacements);
            for action in world.decide() {
                if let PodChange::Resize(sizes) = &action.change {
                    let mut resized = world.pods[&action.name].clone();
                    give(&mut resized, sizes);
                    let shape = world.pods[&action.name].shape.resizing_to(resized.spec().clone());
                    world.edit(&action.name, |pod| pod.shape = Arc::new(shape));
                    resizes += 1;
                } else {
                    let node = action.summary.split('"').nth_back(1).unwrap();
                    let name = format!("{}-{count}", &action.name[..1]);
                    let size = pair(&world.pods[&action.name].shape.requests());
                    replacements.push(world.admitted(&name, node, size));
                    world.delete(&action.name);
                    (count, evictions) = (count + 1, evictions + 1);
                }
            }
            due.into_iter().for_each(|pod| world.put(pod));
            for node in ["a", "b", "c"] {
                let mut held = amounts((0, 0));
                let pods = world.pods.values().chain(&replacements);
                let here = pods.filter(|pod| pod.node.as_deref() == Some(node));
                here.for_each(|pod| held.add(&pod.shape.requests()));
                let (cpu, memory) = pair(&held);
                assert!(cpu <= ROOM.0 && memory <= ROOM.1, "seed {seed}: {node} has {held:?}");
            }
            for name in Vec::from_iter(world.pods.keys().filter(|_| random.bool()).cloned()) {
                world.edit(&name, |pod| Arc::make_mut(&mut pod.shape).resize = None);
            }
        }
    }
    assert!(resizes > 100 && evictions > 30, "{resizes} resizes, {evictions} evictions");
}
