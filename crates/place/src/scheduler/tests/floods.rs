use super::*;
use crate::scheduler::queue::{EARLY_RETRIES_AT_ONCE, EARLY_RETRIES_PER_SECOND};
use crate::scheduler::reports::{REWORDINGS_AT_ONCE, REWORDINGS_PER_SECOND};

const HOPELESS: u32 = 1000;
const SECONDS: u32 = 20;

/// Shows every record in the watch at once. Returns the other decisions, and the attempts.
fn run(bench: &mut Bench, written: &mut Vec<Record>) -> (Vec<String>, u32) {
    let told = bench.run();
    for record in std::mem::take(&mut bench.records) {
        let id = bench.scheduler.id_of(&record.pod).unwrap();
        bench.put(showing(&bench.scheduler.pending[id].pod, &record));
        written.push(record);
    }
    let observations = bench.scheduler.drain_observations();
    (told, observations.filter(|it| matches!(it, Observation::Unschedulable { .. })).count() as u32)
}

#[test]
fn a_flood_of_hopeless_pods_starves_nobody_and_costs_bounded_work() {
    let (mut bench, mut written, mut attempts) = (Bench::new(1), Vec::new(), 0);
    for n in 0..HOPELESS {
        bench.put(pod_with(&format!("big{n}"), 99, r#""priority": 9,"#));
    }
    // Each new node wakes every hopeless pod, and rewords its refusal.
    let rounds = SECONDS * 10;
    for n in 0..rounds {
        bench.put(node(&format!("n{n}"), 1)).put(pod(&format!("p{n}"), 1));
        let (told, refusals) = run(&mut bench, &mut written);
        assert!(told.iter().any(|it| it.starts_with(&format!("bind p{n} "))), "round {n}");
        attempts += refusals;
        bench.wait(SECOND / 10);
    }
    // A pod's backoff lets it be tried at 0, 1, 3, 7 and 15 seconds.
    let most_attempts = 5 * HOPELESS + EARLY_RETRIES_AT_ONCE + EARLY_RETRIES_PER_SECOND * SECONDS;
    assert!(attempts <= most_attempts, "{attempts} attempts");
    let most_writes = HOPELESS + REWORDINGS_AT_ONCE + REWORDINGS_PER_SECOND * SECONDS;
    assert!(written.len() as u32 <= most_writes, "{} writes", written.len());

    run(&mut bench, &mut written);
    while let Some(deadline) = bench.scheduler.next_deadline() {
        bench.now = deadline;
        run(&mut bench, &mut written);
        run(&mut bench, &mut written);
    }
    let current = format!("0/{} nodes", rounds + 1);
    let messages = bench.scheduler.pending.iter().filter_map(|(_, it)| it.pod.attempt.as_ref());
    assert_eq!(messages.filter(|it| it.message.starts_with(&current)).count() as u32, HOPELESS);
}

#[test]
fn a_woken_pod_behind_a_flood_waits_no_longer_than_its_backoff() {
    let mut bench = Bench::new(1);
    for n in 0..2 * EARLY_RETRIES_AT_ONCE {
        bench.put(pod_with(&format!("big{n}"), 99, r#""priority": 9,"#));
    }
    bench.put(pod("modest", 2)).run();
    bench.put(node("a", 2)).run();
    bench.wait(SECOND).put(node("a", 3));
    assert!(bench.run().contains(&"bind modest a".into()));
}
