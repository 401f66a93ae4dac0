use kubefit_model::UpdateMode::*;
use kubefit_model::{ContainerRestarts, LimitRange, LimitRule, Object, OomKill, Restarts};
use kubefit_resize::Event;
use kubefit_resize::apply::Outcome;

use crate::world::*;

fn web(nodes: &str, requests: Pair) -> World {
    let mut world = World::new(&[(8000, 8000)]);
    world.app("web", nodes, requests);
    world
}

#[test]
fn a_single_replica_is_resized_once_and_only_in_the_in_place_modes() {
    for mode in [Off, Initial, Recreate, InPlaceOrRecreate, InPlace] {
        let mut world = web("a", (100, 500));
        world.advise("web", mode, (300, 900));
        assert_eq!(world.passes(5).len(), usize::from(mode.resizes_in_place()), "{mode:?}");
        assert_eq!(world.requests("web-0") == (300, 900), mode.resizes_in_place());
    }
}

#[test]
fn nothing_shrinks_on_less_than_a_day() {
    let mut world = web("a", (100, 2000));
    world.advise("web", InPlace, (300, 900));
    world.passes(5);
    assert_eq!(world.requests("web-0"), (300, 2000));
    world.vpa("web", |it| it.update.mode = Off);
    world.live_a_day();
    world.vpa("web", |it| it.update.mode = InPlace);
    world.passes(2);
    assert_eq!(world.requests("web-0"), (300, 900));
}

#[test]
fn a_guaranteed_pod_keeps_whole_cores_and_a_limit_above_its_peak() {
    let mut world = web("a", (4000, 4000));
    world.edit("web-0", |pod| main_of(pod).limits = amounts((4000, 4000)));
    world.usage.insert("web".into(), (10, 1000));
    world.live_a_day();
    world.advise("web", InPlace, (1200, 500));
    world.vpa("web", |it| it.containers[0].max_allowed = amounts((2500, 500)));
    assert_eq!(world.passes(5), ["resize web-0"]);
    assert_eq!([world.requests("web-0"), world.limits("web-0")], [(2000, 1100); 2]);
}

#[test]
fn neither_whole_cores_nor_a_peak_raise_a_pod_past_max_allowed() {
    let mut world = web("a", (1000, 400));
    world.edit("web-0", |pod| main_of(pod).limits = amounts((1000, 400)));
    world.usage.insert("web".into(), (10, 1000));
    world.passes(2);
    world.advise("web", InPlace, (2500, 500));
    assert_eq!(world.passes(5), ["resize web-0"]);
    assert_eq!([world.requests("web-0"), world.limits("web-0")], [(2000, 500); 2]);
    world.assert_said_once("web-0", "maxAllowed");
}

#[test]
fn two_looks_a_day_apart_are_no_day_of_history() {
    let mut world = web("a", (100, 2000));
    world.passes(30);
    world.now += std::time::Duration::from_secs(25 * 3600);
    world.advise("web", InPlace, (100, 900));
    assert!(world.passes(5).is_empty());
}

#[test]
fn requests_only_leaves_the_limits_and_the_class() {
    let mut world = web("aa", (100, 500));
    world.edit("web-0", |pod| main_of(pod).limits = amounts((1000, 800)));
    world.edit("web-1", |pod| main_of(pod).limits = amounts((100, 500)));
    world.vpa("web", |it| it.containers[0].requests_only = true);
    world.advise("web", InPlace, (300, 2000));
    assert_eq!(world.passes(5), ["resize web-0"]);
    assert_eq!([world.requests("web-0"), world.limits("web-0")], [(300, 799), (1000, 800)]);
    world.assert_said_once("web-1", "allow no more");
}

#[test]
fn a_best_effort_pod_is_left_alone() {
    let mut world = web("a", (0, 0));
    world.advise("web", InPlace, (300, 900));
    assert!(world.passes(5).is_empty());
    world.assert_said_once("web-0", "QoS class");
}

#[test]
fn stale_metrics_or_stock_vpa_change_nothing() {
    let causes: [fn(&mut World); 2] =
        [|it| it.has_metrics = false, |it| it.tell(Event::StockVpa(true))];
    for cause in causes {
        let mut world = web("a", (100, 500));
        world.passes(2);
        cause(&mut world);
        world.passes(15);
        world.advise("web", InPlace, (300, 900));
        assert!(world.passes(3).is_empty());
    }
}

#[test]
fn two_resizes_do_not_share_the_rest_of_a_quota() {
    let mut world = web("aa", (100, 500));
    world.put(quota((9000, 1500), (200, 1000)));
    world.advise("web", InPlace, (100, 900));
    assert_eq!(world.pass(), ["resize web-0"]);
    world.assert_said_once("web-1", "ResourceQuota \"team\"");
}

#[test]
fn a_resize_that_restarts_is_a_disruption() {
    let mut world = web("aa", (100, 500));
    for name in ["web-0", "web-1"] {
        world.edit(name, |pod| main_of(pod).restarts_for_memory = true);
    }
    world.put(budget(0));
    world.advise("web", InPlace, (300, 900));
    world.passes(3);
    assert_eq!(world.requests("web-0"), (300, 500));
    world.assert_said_once("web-0", "PodDisruptionBudget");
    world.put(budget(2));
    assert_eq!(world.pass(), ["resize web-0"]);
    world.delete("web-0");
    assert!(world.passes(3).is_empty());
    world.assert_said_once("web-1", "minReplicas (2)");
}

#[test]
fn a_refused_resize_is_not_repeated() {
    let mut world = web("a", (100, 500));
    world.outcome = Outcome::Refused("no".into());
    world.advise("web", InPlace, (300, 900));
    assert_eq!(world.passes(50), ["resize web-0"]);
    world.assert_said_once("web-0", "refused: no");
}

#[test]
fn a_pod_in_an_oom_loop_is_raised_without_metrics() {
    for (quick, writes) in [(None, 1), (Some(20), 0)] {
        let mut world = web("a", (100, 500));
        world.edit("web-0", |pod| main_of(pod).limits = amounts((200, 500)));
        world.passes(2);
        world.has_metrics = false;
        world.passes(15);
        world.vpa("web", |it| {
            (it.update.mode, it.update.evict_after_oom_seconds) = (InPlace, quick)
        });
        let now = world.now.as_secs() as i64;
        let kill = OomKill { started: Some(now - 30), finished: Some(now), is_current: false };
        world.edit("web-0", |pod| {
            let main = ContainerRestarts {
                name: "main".into(),
                count: 3,
                oom_kill: Some(kill),
                is_down: false,
            };
            (pod.ready, pod.restarts) = (false, Some(Restarts(vec![main]).into()));
            main_of(pod).restarts_for_memory = true;
        });
        assert_eq!(world.pass().len(), writes);
        assert_eq!(world.limits("web-0").1 >= 660, writes == 1);
    }
}

#[test]
fn a_limit_range_bounds_a_resize_and_its_defaults_are_not_forced_on_a_pod() {
    let mut world = web("aa", (100, 500));
    world.edit("web-0", |pod| main_of(pod).limits = amounts((200, 1000)));
    let (max, default_limits) = (amounts((2000, 1600)), amounts((200, 1000)));
    let limits = vec![LimitRule { max, default_limits, ..LimitRule::default() }];
    world.put(Object::LimitRange(LimitRange {
        namespace: "shop".into(),
        limits,
        ..Default::default()
    }));
    world.advise("web", InPlace, (300, 2000));
    assert_eq!(world.passes(5), ["resize web-0"]);
    assert_eq!([world.requests("web-0"), world.limits("web-0")], [(300, 1599), (301, 1600)]);
    world.assert_said_once("web-1", "defaults of a LimitRange");
}

#[test]
fn a_limit_that_is_reached_doubles_up_to_the_node_and_never_falls() {
    let mut world = World::new(&[(3000, 8000)]);
    world.app("web", "a", (100, 500));
    world.edit("web-0", |pod| main_of(pod).limits = amounts((500, 1000)));
    world.vpa("web", |vpa| vpa.update.mode = InPlace);
    let grow = |_| {
        world.usage.insert("web".into(), (world.limits("web-0").0, 10));
        world.pass();
        world.usage.clear();
        world.passes(2);
        world.limits("web-0").0
    };
    assert_eq!([0; 3].map(grow), [1000, 2000, 3000]);
    world.passes(3000);
    assert_eq!((world.requests("web-0").0 < 100, world.limits("web-0")), (true, (3000, 1000)));
}

#[test]
fn a_memory_limit_that_cannot_fall_is_taken_back_and_nothing_is_evicted() {
    let mut world = web("aa", (100, 4000));
    ["web-0", "web-1"]
        .into_iter()
        .for_each(|it| world.edit(it, |pod| main_of(pod).limits = amounts((100, 4000))));
    world.live_a_day();
    world.advise("web", InPlaceOrRecreate, (300, 900));
    let fail = |pod: &mut kubefit_model::Pod, sizes: &[_]| {
        let mut asked = pod.clone();
        give(&mut asked, sizes);
        let mut shape = pod.shape.resizing_to(asked.spec().clone());
        let resize = shape.resize.as_mut().unwrap();
        (resize.in_progress, resize.has_failed) = (true, true);
        pod.shape = shape.into();
    };
    for action in world.decide() {
        let kubefit_resize::apply::PodChange::Resize(sizes) = &action.change else {
            panic!("{action:?}")
        };
        world.edit(&action.name, |pod| fail(pod, sizes));
    }
    assert_eq!(world.limits("web-0"), (300, 900));
    assert_eq!(world.pass(), ["resize web-0", "resize web-1"]);
    assert_eq!([world.requests("web-0"), world.limits("web-0")], [(300, 4000); 2]);
    ["web-0", "web-1"].into_iter().for_each(|it| {
        world.edit(it, |pod| std::sync::Arc::make_mut(&mut pod.shape).resize = None)
    });
    assert!(world.passes(50).is_empty());
}

#[test]
fn a_running_pod_is_not_evicted_for_a_shrink_that_its_kubelet_refuses() {
    let mut world = web("aa", (100, 4000));
    world.live_a_day();
    world.stall("web-0", (100, 900), Some(kubefit_model::ResizePending::Infeasible));
    world.advise("web", InPlaceOrRecreate, (100, 900));
    assert_eq!(world.passes(90), ["resize web-1"]);
    world.assert_said_once("web-0", "just to shrink it");
}

#[test]
fn a_kill_after_a_resize_while_down_counts_at_the_old_limit() {
    for (mode, then) in [(InPlace, vec![]), (InPlaceOrRecreate, vec!["evict web-0"])] {
        let mut world = web("aa", (100, 500));
        world.edit("web-0", |pod| main_of(pod).limits = amounts((200, 500)));
        world.passes(2);
        world.vpa("web", |it| it.update.mode = mode);
        let kill = |world: &mut World, count| {
            let now = world.now.as_secs() as i64;
            let oom_kill =
                Some(OomKill { started: Some(now - 30), finished: Some(now), is_current: false });
            let main = ContainerRestarts { name: "main".into(), count, oom_kill, is_down: true };
            world.edit("web-0", |pod| {
                (pod.restarts, pod.ready) =
                    (Some(kubefit_model::Restarts(vec![main]).into()), false)
            });
        };
        kill(&mut world, 1);
        assert!(world.passes(3).contains(&"resize web-0".to_owned()));
        let raised = world.limits("web-0");
        kill(&mut world, 2);
        assert_eq!(world.pass(), then);
        assert!(mode != InPlace || world.limits("web-0") == raised);
        if mode == InPlace {
            world.assert_said_once("web-0", "while it was down");
        }
    }
}
