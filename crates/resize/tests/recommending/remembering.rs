use kubefit_model::{Checkpoint, Kind, Object};
use kubefit_resize::{Decision, Event};
use serde_json::{Value, json};

use crate::world::*;

fn theirs() -> Value {
    with(vpa("web"), "spec/recommenders", json!([{"name": "other"}]))
}

#[test]
fn a_peak_is_stored_before_it_is_published_and_outlives_a_crash() {
    let mut world = World::new();
    world.uses(100);
    assert_eq!(world.uses(3000), ["checkpoint web-app", "status web"]);
    let raised = world.memory();
    world.restart();
    (0..5).for_each(|_| _ = world.uses(100));
    assert!(raised > 3000 && world.memory() == raised);
}

#[test]
fn a_raise_that_cannot_be_stored_waits_and_says_why() {
    let mut world = World::new();
    world.uses(100);
    let before = world.memory();
    world.refuses_checkpoints = true;
    (0..3).for_each(|_| _ = world.uses(3000));
    assert_eq!(world.memory(), before);
    assert!(world.says("web", "CheckpointNotStored").unwrap().ends_with("it is forbidden"));
    world.refuses_checkpoints = false;
    world.pass();
    assert!(world.memory() > 3000 && world.says("web", "CheckpointNotStored").is_none());
}

#[test]
fn a_damaged_checkpoint_is_reported_and_left_even_when_its_vpa_goes() {
    let mut world = World::new();
    world.uses(100);
    let mut damaged = world.checkpoint("web-app").unwrap();
    damaged.stored.format = "v9".into();
    world.store(Object::Checkpoint(damaged.clone()));
    world.restart();
    world.uses(200);
    assert!(world.says("web", "CheckpointDamaged").unwrap().contains("default/web-app"));
    assert!(world.memory() > 200 && matches!(world.asked[..], [Decision::Warn(_)]));
    world.delete(Kind::Autoscaler, "web");
    assert_eq!((0..5).flat_map(|_| world.pass()).count(), 1);
    assert_eq!(world.checkpoint("web-app"), Some(damaged));
}

#[test]
fn a_checkpoint_goes_with_its_vpa_unless_that_comes_right_back() {
    let mut world = World::new();
    world.uses(3000);
    world.delete(Kind::Autoscaler, "web");
    world.pass();
    world.put([vpa("web")]);
    assert_eq!((0..5).flat_map(|_| world.pass()).collect::<Vec<_>>(), ["status web"]);
    world.delete(Kind::Autoscaler, "web");
    assert_eq!((0..9).flat_map(|_| world.pass()).collect::<Vec<_>>(), ["delete web-app"]);
    world.put([vpa("web")]);
    world.uses(100);
    assert!(world.memory() < 200);
}

#[test]
fn a_checkpoint_whose_vpa_was_never_seen_stays() {
    let mut world = World::new();
    world.uses(100);
    world.objects.remove(&key(Kind::Autoscaler, "web"));
    world.restart();
    assert!((0..20).all(|_| world.pass().is_empty()));
}

#[test]
fn a_checkpoint_that_another_deletes_is_written_again() {
    let mut world = World::new();
    world.uses(100);
    world.delete(Kind::Checkpoint, "web-app");
    assert_eq!(world.pass(), ["checkpoint web-app"]);
}

#[test]
fn another_recommenders_vpa_is_not_touched_and_comes_back_whole() {
    let mut world = World::new();
    world.uses(3000);
    world.uses(100);
    world.put([theirs()]);
    assert!((0..20).all(|_| world.uses(9000).is_empty()));
    world.put([vpa("web")]);
    world.uses(100);
    assert!((3000..4000).contains(&world.memory()));
    world.put([theirs()]);
    world.delete(Kind::Autoscaler, "web");
    assert!((0..20).all(|_| world.pass().is_empty()));
}

#[test]
fn a_standby_writes_nothing_and_takes_over_from_the_latest_checkpoint() {
    let mut leader = World::new();
    leader.uses(100);
    let mut world = World::new();
    world.objects = leader.objects.clone();
    world.restart_as_standby();
    assert!(world.uses(9000).is_empty());
    leader.uses(3000);
    world.store(Object::Checkpoint(leader.checkpoint("web-app").unwrap()));
    world.now = leader.now;
    world.tell(Event::Leading);
    world.uses(100);
    assert_eq!(world.memory(), leader.memory());
}

#[test]
fn an_older_history_that_is_put_in_later_is_taken_and_no_peak_is_lost() {
    let mut past = World::new();
    past.now -= 7200;
    past.uses(1000);
    for (own, least) in [(100, 1000), (3000, 3000)] {
        let mut world = World::new();
        world.uses(own);
        world.store(Object::Checkpoint(past.checkpoint("web-app").unwrap()));
        world.uses(100);
        assert!(world.memory() > least);
    }
}

#[test]
fn a_peak_that_a_restore_undid_is_stored_and_published_again() {
    for is_standby in [false, true] {
        let mut world = World::new();
        world.uses(100);
        let backup = world.objects.clone();
        world.uses(3000);
        let raised = world.memory();
        if is_standby {
            world.restart_as_standby();
        }
        // A standby lists once more when it wins.
        for _ in 0..2 {
            backup.values().for_each(|object| world.store(object.clone()));
        }
        world.tell(Event::Leading);
        assert!(world.pass().contains(&"checkpoint web-app".into()));
        assert_eq!(world.memory(), raised);
        world.restart();
        world.uses(100);
        assert_eq!(world.memory(), raised);
    }
}

#[test]
fn stopping_stores_what_has_changed() {
    let mut world = World::new();
    world.uses(100);
    world.measure("web-1", world.now, &[("app", 100)]);
    world.tell(Event::Stopping);
    assert!(!world.autoscaler.is_flushed());
    assert_eq!(world.answer(), ["checkpoint web-app"]);
    assert!(world.autoscaler.is_flushed());
}

#[test]
fn the_standing_recommendation_is_the_floor_until_a_week_has_made_up_for_damage() {
    let damages: [fn(&mut Checkpoint); 4] = [
        |it| it.stored.format = "v9".into(),
        |it| it.stored.cpu.total_weight = 0.0,
        |it| it.stored.cpu.weights.clear(),
        |it| it.stored.exact_state = Some("v2:cut".into()),
    ];
    for damage in damages {
        let mut world = World::new();
        world.put([with(vpa("web"), "metadata/annotations", json!({"kubefit/policy": "follow"}))]);
        world.uses(3000);
        let (standing, mut checkpoint) = (world.memory(), world.checkpoint("web-app").unwrap());
        damage(&mut checkpoint);
        world.store(Object::Checkpoint(checkpoint));
        let mut memory_after = |hours| {
            world.restart();
            for _ in 0..hours {
                world.now += 3540;
                world.uses(100);
            }
            world.memory()
        };
        assert_eq!([memory_after(1), memory_after(6 * 24)], [standing; 2]);
        assert!(memory_after(8 * 24) < 200);
    }
}
