use kubefit_model::Profile;

use super::*;

fn ranked(name: &str, priority: i32) -> Pod {
    pod_with(name, 1, &format!(r#""priority": {priority},"#))
}

fn leaving(pod: Pod) -> Pod {
    Pod { terminating: true, preempted: true, ..pod }
}

/// `urgent` has just asked for the eviction of `low`, which fills `a`.
fn preempting() -> (Bench, Pod) {
    let (mut bench, low) = (Bench::new(1), on("a", &ranked("low", 0)));
    bench.put(low.clone()).put(ranked("urgent", 5)).expect(&["failed urgent", "evict low"]);
    let nominated = showing(&ranked("urgent", 5), &bench.records[0]);
    bench.put(nominated);
    (bench, low)
}

impl Bench {
    fn answer_eviction(&mut self, result: Result<(), Effect>) -> &mut Self {
        let eviction = self.evictions.remove(0);
        self.observe(Event::Evicted(eviction.into(), result.map_err(error)))
    }
}

#[test]
fn the_pod_is_nominated_and_takes_the_room_once_its_victim_has_gone() {
    let (mut bench, low) = preempting();
    let Record { condition, nomination, .. } = bench.records.remove(0);
    assert_eq!(
        condition.unwrap().message,
        "0/1 nodes are available: 1 Insufficient cpu. preemption: found a potential placement for pod on node a, preempting 1 victims"
    );
    assert_eq!(nomination.as_deref(), Some("a"));
    bench.answer_eviction(Ok(())).expect(&["preempted low"]);
    bench.put(leaving(low.clone())).expect(&["failed urgent"]);
    // The newcomer is tried first, since the nominee is backing off.
    bench.delete(&low).put(ranked("equal", 5)).expect(&[
        "failed equal",
        "bind urgent a",
        "failed equal",
    ]);
}

#[test]
fn no_second_victim_is_chosen_while_the_watch_lags() {
    let (mut bench, _) = preempting();
    bench.answer_eviction(Ok(())).put(node("b", 1)).put(on("b", &ranked("lower", -5)));
    bench.wait(60 * SECOND).expect(&["preempted low", "failed urgent"]);
}

#[test]
fn a_refused_eviction_clears_the_nomination_and_is_tried_again() {
    let (mut bench, _) = preempting();
    bench.answer_eviction(Err(Effect::Refused)).expect(&["failed urgent"]);
    assert_eq!(bench.records[1].nomination.as_deref(), Some(""));
    bench.wait(2 * SECOND).expect(&["failed urgent", "evict low"]);
}

#[test]
fn a_more_important_pod_takes_over_the_nomination() {
    let (mut bench, low) = preempting();
    bench.put(leaving(low.clone())).put(ranked("top", 9)).run();
    let nominations: Vec<_> =
        bench.records[1..].iter().map(|it| (&*it.pod.name, it.nomination.as_deref())).collect();
    assert_eq!(nominations, [("urgent", Some("")), ("top", Some("a"))]);
    assert_eq!(bench.evictions.len(), 1);
    assert_eq!(bench.delete(&low).run()[0], "bind top a");
}

#[test]
fn a_nomination_outlasts_a_restart() {
    let (mut bench, low) = (Bench::new(1), leaving(on("a", &ranked("low", 0))));
    bench.put(node("b", 1)).put(on("b", &ranked("lower", -5))).put(low.clone());
    bench.put(nominated_to("a", ranked("urgent", 5))).expect(&["failed urgent"]);
    assert_eq!(bench.records[0].nomination, None);
    bench.delete(&low).put(ranked("cheap", -5));
    assert_eq!(bench.run()[..2], ["failed cheap", "bind urgent a"]);
}

#[test]
fn a_nomination_that_can_come_to_nothing_is_cleared_and_frees_the_room() {
    let mut bench = Bench::new(1);
    bench.put(nominated_to("a", pod("big", 2))).put(pod("small", 1));
    bench.expect(&["failed big", "bind small a"]);
    assert_eq!(bench.records[0].nomination.as_deref(), Some(""));
}

#[test]
fn victims_are_spared_if_the_pod_goes_before_their_turn() {
    let mut bench = Bench::new(1);
    bench.put(on("a", &ranked("low", 0))).put(ranked("urgent", 5));
    assert!(matches!(bench.scheduler.next_decision(bench.now), Some(Decision::Announce(_))));
    bench.delete(&ranked("urgent", 5)).put(ranked("next", 0)).expect(&["failed next"]);
}

#[test]
fn a_victim_that_lands_on_another_node_is_spared() {
    let mut bench = Bench::new(1);
    bench.put(ranked("low", 0)).expect(&["bind low a"]).put(ranked("urgent", 5));
    assert!(matches!(bench.scheduler.next_decision(bench.now), Some(Decision::Announce(_))));
    bench.put(on("elsewhere", &ranked("low", 0))).expect(&["bind urgent a"]);
}

#[test]
fn the_pod_or_the_profile_can_rule_preemption_out() {
    let never = r#""priority": 5, "preemptionPolicy": "Never","#;
    for (preempts, pod, end) in [
        (
            true,
            pod_with("p", 1, never),
            "cpu. preemption: not eligible due to preemptionPolicy=Never.",
        ),
        (false, ranked("p", 5), "1 Insufficient cpu."),
    ] {
        let profiles = vec![Profile { preempts, ..Profile::default() }.into()];
        let mut bench = Bench::configured(1, &SchedulerConfig { profiles, ..Default::default() });
        bench.put(on("a", &ranked("low", 0))).put(pod).expect(&["failed p"]);
        assert!(bench.records[0].condition.as_ref().unwrap().message.ends_with(end));
    }
}
