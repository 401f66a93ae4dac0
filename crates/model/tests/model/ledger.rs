use kubefit_model::{Allocation, Ledger, Phase, Pod, Requirements, ResizePending, Unpromised};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::{container, pod, resources, seeded};

/// On the node `n`, with its desired, allocated and effective CPUs, and limits of twice as many.
fn running(uid: &str, [desired, allocated, in_effect]: [u32; 3], conditions: Value) -> Pod {
    let app = container(json!({"cpu": desired}), json!({"cpu": desired * 2}));
    let mut status = container(json!({"cpu": in_effect}), json!({"cpu": in_effect * 2}));
    status["allocatedResources"] = json!({"cpu": allocated});
    pod(json!({
        "metadata": {"uid": uid, "resourceVersion": "5", "generation": 2},
        "spec": {"nodeName": "n", "containers": [app]},
        "status": {"containerStatuses": [status], "conditions": conditions},
    }))
}

fn settled(uid: &str, cpu: u32) -> Pod {
    running(uid, [cpu; 3], Value::Null)
}

fn pending(reason: &str, generation: u32) -> Value {
    json!([{"type": "PodResizePending", "status": "True", "reason": reason,
        "observedGeneration": generation}])
}

fn sizes(cpus: [u32; 3]) -> Allocation {
    let [desired, allocated, in_effect] = cpus.map(|cpu| Requirements {
        requests: resources(&format!("cpu={cpu}")),
        limits: resources(&format!("cpu={}", cpu * 2)),
    });
    Allocation { desired, allocated, in_effect }
}

fn ledger(pods: &[Pod]) -> Ledger {
    let mut ledger = Ledger::default();
    pods.iter().for_each(|pod| ledger.observe(pod));
    ledger
}

/// The node has 8 CPUs.
fn promise(ledger: &mut Ledger, uid: &str, cpu: u32) -> Result<(), Unpromised> {
    ledger.promise(uid, settled(uid, cpu).spec(), &resources("cpu=8"))
}

fn lacks(amounts: &str) -> Result<(), Unpromised> {
    Err(Unpromised::Lacks(resources(amounts)))
}

#[test]
fn a_container_or_a_whole_pod_is_got_and_set_and_its_replica_stays() {
    let first = settled("a", 1);
    let mut ledger = ledger(&[Pod { uid: "b".into(), ..first.clone() }, first]);
    assert!(ledger.set_container("a", "app", sizes([3, 2, 1])));
    assert_eq!(ledger.container("a", "app"), Some(sizes([3, 2, 1])));
    assert_eq!(ledger.container("b", "app"), Some(sizes([1; 3])));
    assert_eq!(ledger.held_on("n"), resources("cpu=4"));
    assert!(ledger.set_pod("b", ledger.pod("a").unwrap()));
    assert_eq!(ledger.pod("b"), ledger.pod("a"));
}

#[test]
fn setting_what_is_unknown_changes_nothing() {
    let mut ledger = ledger(&[settled("a", 1)]);
    let before = ledger.all();
    assert!(!ledger.set_container("b", "app", sizes([2; 3])));
    assert!(!ledger.set_pod("a", ["app", "other"].map(|it| (it.into(), sizes([2; 3]))).into()));
    assert_eq!(promise(&mut ledger, "b", 1), Err(Unpromised::UnknownPod));
    assert_eq!((ledger.all(), ledger.container("a", "other")), (before, None));
}

#[test]
fn pods_leave_by_removal_by_a_relist_or_by_finishing_and_a_copy_keeps_them() {
    let mut ledger = ledger(&["a", "b", "c", "d"].map(|uid| settled(uid, 1)));
    let copy = ledger.all();
    ledger.remove("a");
    ledger.retain(|uid| uid != "b");
    ledger.observe(&Pod { phase: Phase::Succeeded, ..settled("c", 1) });
    ledger.observe(&Pod { node: None, ..settled("unbound", 1) });
    assert_eq!(Vec::from_iter(ledger.all().into_keys()), ["d"]);
    assert_eq!((copy.len(), ledger.held_on("n")), (4, resources("cpu=1")));
}

#[test]
fn it_follows_a_resize_from_deferred_through_in_progress_to_done() {
    let in_progress = json!([{"type": "PodResizeInProgress", "status": "True"}]);
    let mut ledger = Ledger::default();
    for (cpus, conditions, state, held) in [
        ([9, 2, 2], pending("Infeasible", 2), (Some(ResizePending::Infeasible), false), "cpu=2"),
        ([4, 2, 2], pending("Deferred", 2), (Some(ResizePending::Deferred), false), "cpu=4"),
        ([4, 4, 2], in_progress.clone(), (None, true), "cpu=4"),
        ([1, 1, 4], in_progress, (None, true), "cpu=4"),
        ([1, 1, 1], Value::Null, (None, false), "cpu=1"),
    ] {
        ledger.observe(&running("a", cpus, conditions));
        let shape = ledger.shape("a").unwrap();
        assert_eq!((shape.resize_pending(), shape.resize_in_progress()), state);
        assert_eq!(ledger.container("a", "app"), Some(sizes(cpus)));
        assert_eq!(ledger.held_on("n"), resources(held));
    }
}

#[test]
fn a_verdict_on_an_earlier_spec_does_not_free_the_room_of_this_one() {
    let ledger = ledger(&[running("a", [4, 2, 2], pending("Infeasible", 1))]);
    assert_eq!(ledger.held_on("n"), resources("cpu=4"));
}

#[test]
fn two_resizes_are_not_promised_the_same_room() {
    let mut ledger = ledger(&[settled("a", 2), settled("b", 2)]);
    assert_eq!(promise(&mut ledger, "a", 5), Ok(()));
    assert_eq!(ledger.container("a", "app"), Some(sizes([5, 2, 2])));
    ledger.observe(&Pod { version: 6, ..settled("a", 2) });
    assert_eq!(promise(&mut ledger, "b", 5), lacks("cpu=2"));
    ledger.withdraw("a");
    assert_eq!(promise(&mut ledger, "b", 5), Ok(()));
}

#[test]
fn the_room_that_a_deferred_resize_waits_for_is_not_promised() {
    let mut ledger = ledger(&[running("a", [7, 2, 2], pending("Deferred", 2)), settled("b", 3)]);
    assert_eq!(promise(&mut ledger, "b", 4), lacks("cpu=3"));
    assert_eq!(promise(&mut ledger, "b", 1), Ok(()));
}

#[test]
fn a_shrink_frees_room_only_once_it_is_in_effect() {
    let mut ledger = ledger(&[settled("a", 6), settled("b", 2)]);
    promise(&mut ledger, "a", 1).unwrap();
    assert_eq!(promise(&mut ledger, "b", 3), lacks("cpu=1"));
    ledger.observe(&running("a", [1, 1, 6], Value::Null));
    assert!(!ledger.is_promised("a"));
    assert_eq!(promise(&mut ledger, "b", 3), lacks("cpu=1"));
    ledger.observe(&settled("a", 1));
    assert_eq!(promise(&mut ledger, "b", 3), Ok(()));
}

#[test]
fn a_promise_that_someone_overwrote_ends_and_a_restored_version_counts() {
    let mut ledger = ledger(&[settled("a", 2)]);
    promise(&mut ledger, "a", 5).unwrap();
    ledger.confirm("a", 6);
    assert_eq!(ledger.held_on("n"), resources("cpu=5"));
    ledger.observe(&Pod { version: 7, ..settled("a", 3) });
    assert_eq!(ledger.held_on("n"), resources("cpu=3"));
    ledger.observe(&settled("a", 4));
    assert_eq!(ledger.held_on("n"), resources("cpu=4"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn promises_never_overfill_a_node_and_leave_nothing_behind(
        steps in prop::collection::vec((0..3usize, 1..8u32, 0..3u8), 0..20),
    ) {
        let uids = ["a", "b", "c"];
        let mut ledger = ledger(&uids.map(|uid| settled(uid, 2)));
        for (pod, cpu, outcome) in steps {
            if promise(&mut ledger, uids[pod], cpu).is_ok() {
                match outcome {
                    0 => ledger.withdraw(uids[pod]),
                    1 => ledger.observe(&settled(uids[pod], cpu)),
                    _ => {}
                }
            }
            let held = |uid| ledger.shape(uid).unwrap().held(Default::default()).amount("cpu").units();
            let total: i128 = uids.map(held).iter().sum();
            prop_assert!(total <= 8);
            prop_assert_eq!(ledger.held_on("n").amount("cpu").units(), total);
        }
        ledger.retain(|_| false);
        prop_assert!(ledger.held_on("n").is_empty());
    }
}
