use super::*;

/// `first` is being bound to the only room there is, for which `second` waits.
fn contest() -> (Bench, Pod) {
    let (mut bench, first) = (Bench::new(1), pod("first", 1));
    bench.put(first.clone()).put(pod("second", 1)).expect(&["bind first a", "failed second"]);
    (bench, first)
}

#[test]
fn a_binding_is_announced_once_whichever_of_reply_and_watch_comes_first() {
    let (mut bench, first) = contest();
    bench.observe(Event::Bound((&first).into(), Ok(()))).expect(&["scheduled first a"]);
    bench.put(on("a", &first)).expect(&[]);

    let (mut bench, first) = contest();
    bench.put(on("a", &first)).expect(&["scheduled first a"]);
    bench.observe(Event::Bound((&first).into(), Ok(()))).expect(&[]);
}

#[test]
fn a_refused_binding_gives_its_room_to_a_waiting_pod() {
    let (mut bench, first) = contest();
    bench.fail_binding(&first, Effect::Refused).expect(&["failed first", "bind second a"]);
}

#[test]
fn an_error_serves_its_whole_backoff_which_doubles() {
    let (mut bench, p) = (Bench::new(1), pod("p", 1));
    bench.put(p.clone()).expect(&["bind p a"]);
    for seconds in [1, 2, 4, 8, 10, 10] {
        bench.fail_binding(&p, Effect::Refused).expect(&["failed p"]);
        assert_eq!(bench.scheduler.next_deadline(), Some(bench.now + seconds * SECOND));
        bench.put(node("a", 1 + seconds)).wait(seconds * SECOND - SECOND / 10).expect(&[]);
        bench.wait(SECOND / 10).expect(&["bind p a"]);
    }
}

#[test]
fn a_pod_whose_binding_failed_goes_behind_its_equals() {
    let (mut bench, first) = (Bench::new(2), pod("first", 1));
    bench.put(first.clone()).expect(&["bind first a"]);
    bench.put(pod("second", 1)).fail_binding(&first, Effect::Refused).wait(SECOND);
    bench.expect(&["failed first", "bind second a", "bind first a"]);
}

#[test]
fn an_unknown_outcome_keeps_its_room_until_the_pod_is_read() {
    let (mut bench, first) = contest();
    bench.fail_binding(&first, Effect::Unknown).expect(&["failed first"]);
    bench.wait(SECOND).expect(&["verify first"]);
    bench.find(&first, Finding::Unreadable).wait(2 * SECOND).expect(&["verify first"]);
    bench.find(&first, Finding::Unbound).expect(&["bind second a", "failed first"]);
}

#[test]
fn a_lost_reply_to_a_binding_that_worked_overfills_nothing() {
    let (mut bench, first) = contest();
    bench.fail_binding(&first, Effect::Lost).wait(SECOND).expect(&["failed first", "verify first"]);
    bench.find(&first, Finding::Settled).wait(600 * SECOND).expect(&[]);
    bench.put(on("a", &first)).expect(&["scheduled first a"]);
}

#[test]
fn a_request_that_may_still_run_is_repeated_and_never_rolled_back() {
    let (mut bench, first) = contest();
    bench.fail_binding(&first, Effect::Lost).wait(SECOND).expect(&["failed first", "verify first"]);
    bench.find(&first, Finding::Unbound).expect(&["bind first a"]);
    bench.fail_binding(&first, Effect::Refused).expect(&["failed first"]);
    bench.wait(40 * SECOND).expect(&["verify first"]);
    bench.find(&first, Finding::Unbound).expect(&["bind second a", "failed first"]);
}

#[test]
fn a_binding_is_not_repeated_to_a_node_that_has_gone() {
    let (mut bench, p) = (Bench::new(1), pod("p", 1));
    bench.put(p.clone()).expect(&["bind p a"]);
    bench.fail_binding(&p, Effect::Lost).wait(SECOND).expect(&["failed p", "verify p"]);
    bench.observe(Event::Deleted(node("a", 1).key())).put(node("b", 1));
    bench.find(&p, Finding::Unbound).expect(&[]);
    bench.wait(40 * SECOND).expect(&["verify p"]);
    bench.find(&p, Finding::Unbound).expect(&["bind p b"]);
}

#[test]
fn a_stale_pending_update_does_not_undo_an_assumption() {
    let (mut bench, first) = contest();
    bench.put(first).put(pod_with("first", 1, r#""tolerations": [{"operator": "Exists"}],"#));
    bench.put(pod("third", 1)).expect(&["failed third"]);
}

#[test]
fn a_pod_bound_elsewhere_by_another_hand_frees_the_assumed_room() {
    let (mut bench, first) = contest();
    bench.put(on("elsewhere", &first)).expect(&["bind second a"]);
}

#[test]
fn a_pod_deleted_while_it_is_bound_frees_its_room() {
    let (mut bench, first) = contest();
    bench.delete(&first).expect(&["bind second a"]);
    bench.fail_binding(&first, Effect::Outdated).expect(&[]);
}

#[test]
fn an_answer_for_a_pod_does_not_touch_its_namesake() {
    let (mut bench, old) = (Bench::new(1), pod("p", 1));
    bench.put(old.clone()).expect(&["bind p a"]);
    bench.put(Pod { uid: "new".into(), ..old.clone() }).expect(&["bind new a"]);
    bench.fail_binding(&old, Effect::Refused).put(pod("other", 1)).expect(&["failed other"]);
}

#[test]
fn a_pending_namesake_replaces_a_bound_pod_whose_deletion_was_missed() {
    let mut bench = Bench::new(1);
    bench.put(on("a", &pod("p", 1)));
    bench.put(Pod { uid: "new".into(), ..pod("p", 1) }).expect(&["bind new a"]);
}

#[test]
fn an_acknowledged_binding_that_the_watch_never_shows_is_looked_into() {
    let acknowledged = || {
        let (mut bench, first) = contest();
        bench.observe(Event::Bound((&first).into(), Ok(()))).expect(&["scheduled first a"]);
        bench.now = bench.scheduler.next_deadline().unwrap();
        bench.expect(&["verify first"]);
        (bench, first)
    };
    let (mut bench, first) = acknowledged();
    bench.find(&first, Finding::Unbound).expect(&["bind first a", "failed second"]);

    let (mut bench, first) = acknowledged();
    bench.find(&first, Finding::Settled).wait(600 * SECOND).put(on("a", &first)).expect(&[]);
}
