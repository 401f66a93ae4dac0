use kubefit_model::pods_fingerprint;

use super::*;

fn printed(report: NodeTopology, pods: &[&str]) -> NodeTopology {
    let fingerprint = pods_fingerprint(pods.iter().map(|name| ("default", *name)));
    NodeTopology { fingerprint: Some(fingerprint.into()), ..report }
}

#[test]
fn the_fingerprint_is_that_of_other_exporters() {
    let pods = [("ns3", "n2"), ("ns1", "n1"), ("ns1", "n2"), ("ns2", "n1"), ("ns3", "n1")];
    assert_eq!(pods_fingerprint(pods), "pfp0v001b92008c14168b3a6");
}

#[test]
fn a_fresh_report_frees_no_room_of_pods_that_it_lacks_and_counts_none_twice() {
    let mut machine = Machine::new(report(5, &[8, 8]), &[]);
    assert_eq!(["p", "q", "r"].map(|name| machine.place(pinned(name, 5))), [true, true, false]);
    for (version, free) in [(6, [8, 8]), (7, [3, 8]), (8, [3, 3])] {
        machine.publish(report(version, &free));
        assert_eq!(machine.largest(), 3, "{free:?}");
    }
}

#[test]
fn a_restart_counts_alike_whichever_list_comes_first() {
    let pods = [running("old", 5), bound("new", 6, 9)];
    let by_names = listing(5, &[("old", 0, 5)]);
    for report in [report(5, &[3, 8]), printed(report(5, &[3, 8]), &["old"]), by_names] {
        assert_eq!(Machine::new(report.clone(), &pods).largest(), 3);
        let mut machine = Machine::new(report, &[]);
        pods.iter().for_each(|pod| _ = machine.0.put(pod.clone()));
        assert_eq!(machine.largest(), 3);
    }
}

#[test]
fn a_pod_that_left_is_not_mistaken_for_its_successor() {
    let stale = |version| report(version, &[8, 4]);
    let mut machine = Machine::new(stale(5), &[running("old", 4)]);
    machine.delete("old");
    machine.0.put(bound("new", 4, 6));
    machine.publish(stale(7));
    assert_eq!(machine.largest(), 4);
    assert_eq!(Machine::new(printed(stale(7), &["old"]), &[bound("new", 4, 6)]).largest(), 4);
    assert_eq!(Machine::new(printed(stale(7), &["new"]), &[bound("new", 4, 6)]).largest(), 8);
}

#[test]
fn a_pod_that_is_only_partly_listed_is_counted_again() {
    let largest =
        |listed| Machine::new(listing(5, &[("p", 0, listed)]), &[bound("p", 7, 3)]).largest();
    assert_eq!((largest(2), largest(7)), (6, 8));
}

#[test]
fn unreported_pods_must_fit_in_any_order() {
    let mut machine = Machine::new(report(5, &[8, 4]), &[]);
    assert!(machine.place(pinned("large", 8)));
    assert_eq!(
        machine.refusal(&pinned("small", 4)).unwrap(),
        "if it comes first, another pod needs 8 cpu in one NUMA node; 4 and 4 are free at worst"
    );
    machine.publish(listing(6, &[("large", 0, 8), ("other", 1, 4)]));
    assert_eq!(machine.largest(), 4);
}

#[test]
fn many_kinds_of_small_pods_fit_a_roomy_node() {
    let mut report = report(5, &[8, 8]);
    for cpu in report.zones.iter_mut().flat_map(|zone| zone.resources.values_mut()) {
        let all = Quantity::from_units(200);
        (cpu.capacity, cpu.allocatable, cpu.available) = (all, all, all);
    }
    let mut machine = Machine::new(report, &[]);
    assert!((1..=20).all(|cpus| machine.place(pinned(&format!("p{cpus}"), cpus))));
}

#[test]
fn a_rollback_undoes_pods_departures_and_reports() {
    let mut machine = Machine::new(report(5, &[2, 3]), &[running("p", 6), running("q", 5)]);
    let mark = machine.0.mark();
    machine.delete("p");
    assert_eq!(machine.largest(), 8);
    assert!(machine.place(pinned("r", 7)));
    machine.publish(report(6, &[1, 3]));
    machine.0.put(running("s", 2));
    machine.0.remove(&Key::global(Kind::NodeTopology, "a"));
    assert_eq!(machine.largest(), 16);
    machine.0.rollback(mark);
    assert_eq!(machine.largest(), 3);
}

#[test]
fn a_new_report_or_a_leaving_pod_wakes_a_refused_one() {
    let mut machine = Machine::new(report(5, &[2, 2]), &[running("p", 6), running("q", 6)]);
    let queueing_hint =
        machine.0.choose(&pinned("r", 4), &Arc::default()).unwrap_err().queueing_hint();
    assert!(queueing_hint.intersects(machine.delete("p")));
    assert!(queueing_hint.intersects(machine.publish(report(6, &[8, 2]))));
    assert_eq!(machine.largest(), 8);
}

#[test]
fn preemption_evicts_enough_to_be_sure_of_one_zone() {
    let holders = [("p", 0, 4), ("q", 0, 4), ("r", 1, 4), ("s", 1, 4)];
    let victims = |report, cpus| {
        let mut machine = Machine::new(report, &holders.map(|it| running(it.0, it.2)));
        let pod = with_spec("urgent", json!({"priority": 9, "containers": [container("a", cpus)]}));
        let victims = machine.0.preempt(&pod, &Arc::default()).ok()?.victims;
        assert_eq!(machine.largest(), 0);
        Some(victims.iter().map(|it| it.name.as_str()).collect::<String>())
    };
    assert_eq!(victims(listing(5, &holders), 8).unwrap(), "rs");
    assert_eq!(victims(report(5, &[0, 0]), 4).unwrap(), "s");
    assert_eq!(victims(report(5, &[0, 0]), 8).unwrap(), "qrs");
    assert_eq!(victims(listing(5, &holders), 9), None);
}
