use super::*;

fn refused() -> (Bench, Pod, Record) {
    let (mut bench, big) = (Bench::new(1), pod("big", 9));
    bench.put(big.clone()).run();
    let record = bench.records.pop().unwrap();
    (bench, big, record)
}

#[test]
fn a_refusal_is_recorded_once_while_it_stays_the_same() {
    let (mut bench, big, record) = refused();
    assert!(record.is_transition);
    let message = "0/1 nodes are available: 1 Insufficient cpu. preemption: 0/1 nodes are \
                   available: 1 Preemption is not helpful for scheduling.";
    assert_eq!(
        record.condition,
        Some(Condition { reason: "Unschedulable", message: message.into() })
    );
    bench.put(node("a", 2)).expect(&["failed big"]);
    bench.put(showing(&big, &record)).put(node("a", 3)).expect(&["failed big"]);
    assert_eq!(bench.records, []);
}

#[test]
fn only_the_latest_message_follows_a_write_in_flight() {
    let (mut bench, big, first) = refused();
    bench.put(node("b", 1)).run();
    bench.put(node("c", 1)).run();
    assert_eq!(bench.records, []);
    bench.put(showing(&big, &first)).run();
    let [second] = &bench.records[..] else { panic!("{:?}", bench.records) };
    assert!(second.condition.as_ref().unwrap().message.starts_with("0/3 nodes"), "{second:?}");
    assert_eq!((second.pod.version, second.is_transition), (2, false));
}

#[test]
fn a_conflict_is_retried_on_the_next_version() {
    let (mut bench, big, record) = refused();
    bench.observe(Event::NotRecorded(record, error(Effect::Outdated))).wait(60 * SECOND).run();
    assert_eq!(bench.records, []);
    bench.put(Pod { version: 7, ..big }).run();
    assert_eq!(bench.records[0].pod.version, 7);
}

#[test]
fn a_lost_write_is_retried_after_a_pause() {
    let (mut bench, _, record) = refused();
    bench.observe(Event::NotRecorded(record.clone(), error(Effect::Lost))).run();
    assert_eq!(bench.records, []);
    bench.now = bench.scheduler.next_deadline().unwrap();
    bench.run();
    assert_eq!(bench.records, [record]);
}

#[test]
fn no_refusal_is_written_onto_a_pod_that_is_being_bound() {
    let (mut bench, big, record) = refused();
    bench.put(node("a", 9)).expect(&["bind big a"]);
    bench.observe(Event::NotRecorded(record, error(Effect::Outdated)));
    bench.put(Pod { version: 7, ..big }).run();
    assert_eq!(bench.records, []);
}

#[test]
fn conditions_get_a_share_of_the_writes_during_a_backlog() {
    let mut bench = Bench::new(9);
    for (name, cpu) in [("x", 99), ("y", 99), ("p", 1), ("q", 1), ("r", 1), ("s", 1)] {
        bench.put(pod(name, cpu));
    }
    let decisions = std::iter::from_fn(|| bench.scheduler.next_decision(bench.now));
    let written = decisions.filter_map(|decision| match decision {
        Decision::Bind { pod, .. } | Decision::Record(Record { pod, .. }) => Some(pod.name),
        _ => None,
    });
    assert_eq!(written.collect::<Vec<_>>(), ["p", "q", "r", "x", "s", "y"]);
}

#[test]
fn a_backlog_that_is_refused_again_is_tried_in_pieces() {
    let mut bench = Bench::new(1);
    (0..5000).for_each(|number| _ = bench.put(pod(&format!("p{number}"), 9)));
    bench.run();
    bench.put(node("b", 2)).wait(60 * SECOND).run();
    let left = bench.scheduler.pending_counts().active;
    assert!((1..5000).contains(&left), "{left}");
    (0..20).for_each(|_| _ = bench.run());
    assert_eq!(bench.scheduler.pending_counts().active, 0);
}
