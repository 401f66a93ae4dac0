use super::*;

#[test]
fn pods_go_by_priority_then_age_then_arrival() {
    let mut bench = Bench::new(9);
    bench.put(Pod { created: 20, ..pod("z-young", 1) });
    bench.put(Pod { created: 20, ..pod("later", 1) });
    bench.put(Pod { created: 10, ..pod("old", 1) });
    bench.put(Pod { created: 30, ..pod_with("urgent", 1, r#""priority": 5,"#) });
    bench.expect(&["bind urgent a", "bind old a", "bind z-young a", "bind later a"]);
}

#[test]
fn pods_that_are_not_ours_or_not_ready_are_left_alone() {
    let mut bench = Bench::new(9);
    bench.put(pod_with("foreign", 1, r#""schedulerName": "other","#));
    bench.put(pod_with("gated", 1, r#""schedulingGates": [{"name": "wait"}],"#));
    bench.put(Pod { terminating: true, ..pod("leaving", 1) });
    bench.expect(&[]);
    assert_eq!(bench.records, []);
    bench.put(pod("gated", 1)).expect(&["bind gated a"]);
}

#[test]
fn time_alone_never_retries_a_refused_pod() {
    let mut bench = Bench::new(1);
    bench.put(pod("big", 2)).expect(&["failed big"]);
    assert_eq!(bench.scheduler.next_deadline(), None);
    bench.wait(86_400 * SECOND).expect(&[]);
}

#[test]
fn only_an_event_that_could_help_wakes_a_pod() {
    let (mut bench, resident) = (Bench::new(2), on("a", &pod("resident", 1)));
    bench.put(resident.clone()).put(pod("big", 2)).expect(&["failed big"]);
    bench.put(node("a", 2)).put(on("a", &pod("idle", 0))).expect(&[]);
    bench.put(Pod { version: 2, ..pod("big", 2) }).expect(&[]);
    bench.delete(&resident).expect(&["bind big a"]);
}

#[test]
fn a_pod_is_woken_when_the_peer_that_it_needs_arrives_or_is_relabelled() {
    let affinity = r#""affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
        {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "db"}}}]}},"#;
    let mut peer = on("a", &pod("peer", 1));
    Arc::make_mut(&mut peer.shape).labels = [("app", "db")].into_iter().collect();
    for resident in ["other", "peer"] {
        let mut bench = Bench::new(9);
        bench.put(on("a", &pod(resident, 1))).put(pod_with("p", 1, affinity)).expect(&["failed p"]);
        bench.put(peer.clone()).expect(&["bind p a"]);
    }
}

#[test]
fn a_change_to_the_pod_itself_wakes_it() {
    let mut bench = Bench::new(1);
    bench.put(pod("p", 2)).expect(&["failed p"]);
    bench.put(pod("p", 1)).expect(&["bind p a"]);
}

#[test]
fn a_woken_pod_yields_to_active_pods_until_its_backoff_ends() {
    let urgent = pod_with("urgent", 2, r#""priority": 5,"#);
    for (waited, expected) in [
        (SECOND / 2, ["bind fresh a", "bind urgent a"]),
        (SECOND, ["bind urgent a", "bind fresh a"]),
    ] {
        let mut bench = Bench::new(1);
        bench.put(urgent.clone()).expect(&["failed urgent"]);
        bench.wait(waited).put(node("a", 3)).put(pod("fresh", 1)).expect(&expected);
    }
}

#[test]
fn many_wake_ups_make_one_retry() {
    let mut bench = Bench::new(1);
    bench.put(pod("big", 9)).expect(&["failed big"]);
    bench.put(node("a", 2)).put(node("b", 2)).put(node("c", 2)).expect(&["failed big"]);
    bench.wait(60 * SECOND).expect(&[]);
}

#[test]
fn a_deleted_pod_leaves_nothing_behind() {
    let (mut bench, p) = (Bench::new(1), pod("p", 1));
    bench.put(p.clone()).expect(&["bind p a"]);
    bench.fail_binding(&p, Effect::Refused).expect(&["failed p"]).delete(&p);
    assert_eq!(bench.scheduler.next_deadline(), None);
    assert!(bench.scheduler.pending.is_empty() && bench.scheduler.ids.is_empty());
}
