//! What counts as a decision, and how it is judged on a quiet cluster.

use super::*;

#[test]
fn a_binding_is_ranked_and_ties_share_a_rank() {
    let mut bench = Bench::new(&[node("a"), node("b")]);
    bench.create_and_bind(&pod("first", 1), "a").expect_one(Best, "ranks it 1 of 2");
    bench.create_and_bind(&pod("second", 1), "a");
    let [Comparison { outcome, ours, .. }] = &bench.settle()[..] else { panic!("not one") };
    assert_eq!(*outcome, Outranked);
    assert!(matches!(ours, Some(Opinion::Ranks { rank: 2, feasible: 2, best, .. }) if best == "b"));
}

#[test]
fn a_lower_rank_among_many_nodes_may_come_from_sampling() {
    for (nodes, outcome) in [(100, Outranked), (101, Feasible)] {
        let nodes: Vec<_> = (0..nodes).map(|number| node(&format!("n{number}"))).collect();
        let mut bench = Bench::new(&nodes);
        bench.create_and_bind(&pod("first", 1), "n0").create_and_bind(&pod("second", 1), "n0");
        bench.expect(&[Best, outcome]);
    }
}

#[test]
fn a_binding_to_an_infeasible_node_disagrees() {
    let mut bench = Bench::new(&[node("a")]);
    bench.create_and_bind(&pod("large", 5), "a");
    bench.expect_one(Disagree, "rules it out: needs 5 cpu, 4 free");
    bench.create_and_bind(&pod("astray", 1), "z");
    bench.expect_one(Disagree, "rules it out: there is no such node");
    assert_eq!(bench.shadow.summary().decisions(Disagree), 2);
}

#[test]
fn a_refusal_is_compared_once() {
    let mut bench = Bench::new(&[node("a")]);
    let large = pod("large", 5);
    bench.create_and_refuse(&large, 1).put(&refused(&large, 1).label("new", "label"));
    bench.expect(&[BothRefuse]);
    bench.create_and_refuse(&pod("small", 1), 1).expect_one(Disagree, "would choose a");
}

#[test]
fn what_no_scheduler_decided_before_our_eyes_is_not_compared() {
    let mut bench = Bench::new(&[node("a"), pod("old", 9).on("a"), refused(&pod("stuck", 0), 1)]);
    bench.put(&pod("pinned", 9).on("a")).put(&pod("old", 9).on("a"));
    bench.put(&refused(&pod("stuck", 0), 1));
    bench.put(&pod("stuck", 9).on("a").with(json!({"metadata": {"uid": "another"}})));
    let mut gated = refused(&pod("gated", 0), 1);
    gated["status"]["conditions"][0]["reason"] = "SchedulingGated".into();
    bench.put(&pod("gated", 0)).put(&gated).expect(&[]);
}

#[test]
fn a_pod_that_kubefit_could_not_handle_is_counted_once_and_takes_room() {
    let mut bench = Bench::new(&[node("a")]);
    let device = pod("device", 2).push("resourceClaims", json!({"name": "gpu"}));
    bench.create_and_refuse(&device, 1).bind(&device, "a");
    bench.create_and_bind(&pod("foreign", 2).spec(json!({"schedulerName": "other"})), "a");
    bench.expect(&[]).create_and_refuse(&pod("late", 1), 1).expect(&[BothRefuse]);
    assert_eq!(Cause::ALL.map(|cause| bench.shadow.summary().unhandled(cause)), [1, 0, 1]);
}

#[test]
fn a_profile_with_an_extender_is_not_compared() {
    let mut bench = Bench::new(&[node("a")]);
    Arc::make_mut(&mut bench.shadow.profiles[0]).unsupported.push("an extender".into());
    bench.create_and_refuse(&pod("web", 1), 1).expect(&[]);
    assert_eq!(bench.shadow.summary().unhandled(Cause::UnsupportedProfile), 1);
}

#[test]
fn preemption_is_followed_from_nomination_to_binding() {
    let (victim, urgent) =
        (pod("victim", 4).on("a"), pod("urgent", 4).spec(json!({"priority": 9})));
    let nominated = refused(&urgent, 1).with(json!({"status": {"nominatedNodeName": "a"}}));
    let mut bench = Bench::new(&[node("a"), victim.clone()]);
    bench.put(&urgent).put(&nominated).expect_one(BothRefuse, "would preempt on a");
    bench.delete(&victim).expect(&[]);
    bench.create_and_refuse(&pod("kept-out", 1), 1).expect(&[BothRefuse]);
    bench.bind(&nominated, "a").expect(&[Best]);

    // A victim with no grace period can be gone before the nomination shows.
    let mut bench = Bench::new(&[node("a"), victim.clone()]);
    bench.put(&urgent).delete(&victim).put(&nominated).expect(&[Timing]);
}

#[test]
fn preempting_where_the_other_would_not_disagrees() {
    let mut bench = Bench::new(&[node("a"), pod("victim", 4).on("a")]);
    bench.create_and_refuse(&pod("urgent", 4).spec(json!({"priority": 9})), 1);
    bench.expect_one(Disagree, "would preempt on a");
    let equal = pod("equal", 4);
    bench.put(&equal).put(&refused(&equal, 1).with(json!({"status": {"nominatedNodeName": "a"}})));
    bench.expect(&[Disagree]);
}

fn provisioning() -> ([Value; 4], Value, Value) {
    let claim = build::claim("data", "late", "1Gi");
    let annotations = json!({"volume.kubernetes.io/selected-node": "a"});
    let selected = claim.clone().with(json!({"metadata": {"annotations": annotations}}));
    let db = pod("db", 3).mounting("data");
    ([node("a"), build::late_class("late", "disks"), claim, db.clone()], selected, db)
}

#[test]
fn a_pod_is_judged_and_holds_room_from_when_its_volume_is_ordered() {
    let (objects, selected, db) = provisioning();
    let mut bench = Bench::new(&objects);
    bench.put(&selected).expect(&[Best]);
    bench.create_and_refuse(&pod("web", 3), 1).expect(&[BothRefuse]);
    bench.put(&cordoned("a")).wait(MEMORY * 2).bind(&db, "a").expect(&[]);
}

#[test]
fn room_held_before_the_start_is_freed_when_the_provisioner_gives_up() {
    let ([node, class, claim, db], selected, _) = provisioning();
    let mut bench = Bench::new(&[db, selected, node, class]);
    bench.create_and_refuse(&pod("web", 3), 1).expect(&[BothRefuse]);
    bench.put(&claim).bind(&pod("web", 3), "a").expect(&[Best]);
}

#[test]
fn nothing_is_kept_of_pods_that_have_gone() {
    let (objects, selected, db) = provisioning();
    let mut bench = Bench::new(&objects);
    bench.put(&selected).delete(&db).wait(MEMORY * 2).delete(&selected);
    assert!(bench.shadow.waiting.is_empty() && bench.shadow.events.is_empty());
    assert_eq!(bench.shadow.history.changes.len(), 1);
    assert_eq!(bench.shadow.history.objects().count(), 2);
    assert_eq!(bench.shadow.history.cluster.pods_on("a").count(), 0);
}

#[test]
fn a_flood_of_events_costs_a_comparison_and_no_more_memory() {
    let mut bench = Bench::new(&[node("a")]);
    bench.create_and_bind(&pod("large", 5), "a");
    let Object::Pod(other) = bench.decoded(&pod("other", 0).on("a")) else { panic!("not a pod") };
    for _ in 0..MOST_EVENTS / 2 + 1 {
        bench.observe(Event::Changed(other.clone().into())).observe(Event::Deleted(other.key()));
    }
    assert!(bench.shadow.events.is_empty());
    assert_eq!(bench.shadow.history.changes.len(), MOST_EVENTS);
    bench.expect(&[Missed]);
}
