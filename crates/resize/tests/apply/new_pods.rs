use kubefit_model::UpdateMode::*;

use crate::world::*;

fn sized(world: &mut World, requests: Pair) -> Pair {
    pair(&world.admitted("web-new", "a", requests).shape.requests())
}

#[test]
fn every_mode_but_off_sizes_a_new_pod_and_shrinks_it_only_after_a_day() {
    for mode in [Off, Initial, Recreate, InPlaceOrRecreate, InPlace] {
        let mut world = World::new(&[(8000, 8000)]);
        world.app("web", "a", (300, 900));
        world.advise("web", mode, (300, 900));
        world.passes(2);
        assert_eq!(sized(&mut world, (100, 2000)), (if mode == Off { 100 } else { 300 }, 2000));
        world.live_a_day();
        assert_eq!(sized(&mut world, (300, 2000)).1, if mode == Off { 2000 } else { 900 });
    }
}

#[test]
fn a_new_pod_stays_within_the_quota() {
    let mut world = World::new(&[(8000, 8000)]);
    world.app("web", "a", (100, 500));
    world.advise("web", Initial, (300, 900));
    world.put(quota((1000, 1200), (100, 500)));
    world.passes(2);
    assert_eq!(sized(&mut world, (100, 500)), (300, 500));
    world.edit("web-0", |pod| pod.terminating = true);
    assert_eq!(sized(&mut world, (100, 500)), (300, 900));
}

#[test]
fn whole_cores_do_not_take_a_new_pod_beyond_every_node() {
    let mut world = World::new(&[(1900, 8000)]);
    world.app("web", "a", (1000, 500));
    world.advise("web", Initial, (1500, 900));
    world.passes(2);
    let mut new = pod("web-new", "a", (1000, 500));
    new.node = None;
    main_of(&mut new).limits = amounts((1000, 500));
    let sizes = world.autoscaler.size_new_pod(&new);
    give(&mut new, &sizes);
    assert_eq!(pair(&new.shape.requests()), (1000, 900));
}

#[test]
fn a_pod_that_names_its_node_grows_only_into_free_room() {
    let mut world = World::new(&[(8000, 1200), (8000, 8000)]);
    world.app("web", "a", (100, 500));
    world.advise("web", Initial, (300, 900));
    world.passes(2);
    let sizes = world.autoscaler.size_new_pod(&pod("web-new", "a", (100, 500)));
    assert_eq!(pair(&sizes[0].requests), (300, 0));
}
