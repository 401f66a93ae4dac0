use super::*;

#[test]
fn every_attempt_ends_in_one_observation() {
    let (mut bench, p) = (Bench::new(1), pod("p", 2));
    bench.put(p.clone()).run();
    bench.wait(5 * SECOND).put(node("a", 2)).run();
    bench.wait(SECOND).fail_binding(&p, Effect::Refused).wait(2 * SECOND).run();
    bench.wait(3 * SECOND).observe(Event::Bound((&p).into(), Ok(()))).put(on("a", &p));
    bench.put(pod_with("urgent", 1, r#""priority": 1,"#)).run();
    let profile = || "default-scheduler".into();
    let (took, since_first_attempt) = (3 * SECOND, 11 * SECOND);
    let expected = [
        Observation::Preemption { victims: None },
        Observation::Unschedulable { profile: profile() },
        Observation::Error { profile: profile(), took: SECOND },
        Observation::Scheduled { profile: profile(), took, attempts: 3, since_first_attempt },
        Observation::Preemption { victims: Some(1) },
        Observation::Unschedulable { profile: profile() },
    ];
    assert_eq!(bench.scheduler.drain_observations().collect::<Vec<_>>(), expected);
}

#[test]
fn pending_pods_are_counted_by_queue() {
    let (mut bench, failing) = (Bench::new(1), pod("failing", 1));
    bench.put(failing.clone()).run();
    bench.fail_binding(&failing, Effect::Refused).put(pod("big", 2)).run();
    bench.put(pod_with("gated", 1, r#""schedulingGates": [{"name": "x"}],"#)).put(pod("new", 1));
    let expected = PendingCounts { active: 1, backoff: 1, unschedulable: 1, gated: 1 };
    assert_eq!(bench.scheduler.pending_counts(), expected);
    bench.put(pod("gated", 1));
    assert_eq!(bench.scheduler.pending_counts(), PendingCounts { active: 2, gated: 0, ..expected });
}
