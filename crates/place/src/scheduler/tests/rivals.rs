//! Beside another scheduler.

use super::*;

const TICK: Duration = Duration::from_millis(100);

/// Its scheduler's name sorts before ours.
fn theirs(name: &str, cpu: u32) -> Pod {
    pod_with(name, cpu, r#""schedulerName": "another","#)
}

impl Bench {
    /// The milliseconds until something is decided, with `meanwhile` done before each look.
    fn time_to_bind(&mut self, mut meanwhile: impl FnMut(&mut Self, u128)) -> u128 {
        for tick in 0..100 {
            meanwhile(self, tick);
            if let [first, ..] = &self.run()[..] {
                assert!(first.starts_with("bind ours"), "{first}");
                return tick * TICK.as_millis();
            }
            assert_eq!(self.scheduler.next_deadline(), Some(self.now + TICK));
            self.wait(TICK);
        }
        panic!("it never binds");
    }
}

#[test]
fn the_last_room_goes_to_the_pod_that_the_other_scheduler_binds_there() {
    let (mut bench, rival) = (Bench::new(4), theirs("theirs", 3));
    bench.put(rival.clone()).put(pod("ours", 3)).expect(&[]);
    assert!(bench.records.is_empty());
    bench.put(on("a", &rival)).wait(TICK).expect(&["failed ours"]);
    assert_eq!(bench.scheduler.cluster.nomination("default", "ours"), None);
    bench.put(node("b", 4)).wait(SECOND).expect(&["bind ours b"]);
}

#[test]
fn the_wait_ends_soon_after_their_pod_is_bound_elsewhere() {
    let (mut bench, rival) = (Bench::new(4), theirs("theirs", 3));
    bench.put(rival.clone()).put(pod("ours", 3)).expect(&[]);
    assert_eq!(bench.put(on("b", &rival)).time_to_bind(|_, _| {}), 300);
}

#[test]
fn the_wait_ends_when_their_pod_is_deleted() {
    let (mut bench, rival) = (Bench::new(4), theirs("theirs", 3));
    bench.put(rival.clone()).put(pod("ours", 3)).expect(&[]);
    bench.delete(&rival).wait(TICK).expect(&["bind ours a"]);
}

#[test]
fn there_is_no_wait_for_a_pod_that_will_not_take_the_room() {
    let mut refused = theirs("refused", 3);
    refused.attempt.get_or_insert_default().reason = "Unschedulable".into();
    let with = |more: &str| pod_with("theirs", 3, &format!(r#""schedulerName": "x", {more},"#));
    for rival in [
        theirs("small", 1),
        theirs("too-large", 5),
        refused,
        Pod { terminating: true, ..theirs("terminating", 3) },
        Pod { created: -31, ..theirs("old", 3) },
        with(r#""schedulingGates": [{"name": "quota"}]"#),
        with(r#""nodeSelector": {"pool": "other"}"#),
    ] {
        Bench::new(4).put(rival).put(pod("ours", 3)).expect(&["bind ours a"]);
    }
}

#[test]
fn an_old_pod_whose_gate_was_just_lifted_is_waited_for() {
    let mut rival = Pod { created: -600, generation: 2, ..theirs("theirs", 3) };
    rival.attempt.get_or_insert_default().reason = "SchedulingGated".into();
    Bench::new(4).put(rival).put(pod("ours", 3)).expect(&[]);
}

#[test]
fn several_small_pods_count_together() {
    Bench::new(4).put(theirs("one", 1)).put(theirs("two", 1)).put(pod("ours", 3)).expect(&[]);
}

#[test]
fn an_absent_scheduler_is_waited_for_once() {
    let mut bench = Bench::new(8);
    let stream = |bench: &mut Bench, tick| _ = bench.put(theirs(&format!("p{tick}"), 4));
    assert_eq!(bench.put(pod("ours", 5)).time_to_bind(stream), 2000);
    bench.put(theirs("late", 3)).put(pod("ours-too", 3)).expect(&["bind ours-too a"]);
}

#[test]
fn a_steady_stream_starves_no_pod() {
    let stream = |bench: &mut Bench, tick| {
        let rival = theirs(&format!("p{tick}"), 3);
        bench.put(rival.clone()).put(on("b", &rival));
    };
    assert_eq!(Bench::new(4).put(pod("ours", 3)).time_to_bind(stream), 5000);
}

#[test]
fn a_pod_that_has_lost_its_room_takes_the_next_at_once() {
    let (mut bench, rival) = (Bench::new(4), theirs("theirs", 3));
    bench.put(rival.clone()).put(pod("ours", 3)).expect(&[]);
    bench.put(on("a", &rival)).wait(TICK).expect(&["failed ours"]);
    bench.wait(5 * SECOND).put(theirs("next", 3)).delete(&rival).expect(&["bind ours a"]);
}

#[test]
fn of_two_kubefits_the_first_by_name_goes_a_second_earlier() {
    let wait_beside = |scheduler: &str| {
        let rival = pod_with("theirs", 3, &format!(r#""schedulerName": "{scheduler}","#));
        Bench::new(4).put(rival).put(pod("ours", 3)).time_to_bind(|_, _| {})
    };
    assert_eq!((wait_beside("another"), wait_beside("yet-another")), (2000, 1000));
}

#[test]
fn the_room_is_kept_from_our_own_pods_of_lower_priority() {
    let (mut bench, rival) = (Bench::new(4), theirs("theirs", 1));
    bench.put(rival.clone()).put(pod_with("ours", 4, r#""priority": 9,"#)).put(pod("low", 1));
    bench.expect(&["failed low"]).delete(&rival).wait(TICK).expect(&["bind ours a", "failed low"]);
}
