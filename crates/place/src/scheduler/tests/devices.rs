//! Claims between the choice of their devices and the binding.

use kubefit_testkit::build::{self, Build};
use kubefit_testkit::devices::{claiming, class, gpus, resource_claim, slice};
use serde_json::{Value, json};

use super::*;

fn user(name: &str) -> Value {
    claiming(build::pod(name), name)
}

/// One GPU, and the pod `p`, whose claim is being written.
fn writing(gpu: Value) -> Bench {
    let mut bench = Bench::new(4);
    bench.add(&class()).add(&slice("a", vec![gpus(1).remove(0).with(gpu)]));
    bench.add(&resource_claim("p", &[json!({})])).add(&resource_claim("q", &[json!({})]));
    bench.add(&user("p")).expect(&["claim p a/gpu-0"]);
    bench
}

#[test]
fn a_pod_is_bound_once_the_watch_shows_its_devices() {
    let mut bench = writing(json!({}));
    // The finalizer comes first, in a version without the devices.
    bench.add(
        &resource_claim("p", &[json!({})]).with(json!({"metadata": {"resourceVersion": "2"}})),
    );
    bench.add(&user("q")).expect(&["failed q"]);
    bench.show_claim("p").expect(&["bind p a"]);
}

#[test]
fn a_device_stays_taken_while_a_write_for_a_deleted_pod_may_land() {
    let mut bench = writing(json!({}));
    bench
        .observe(Event::Deleted(from_json(&user("p")).key()))
        .add(&user("q"))
        .expect(&["failed q"]);
    bench.fail_claim(Effect::Lost).wait(34 * SECOND).expect(&[]);
    bench.wait(2 * SECOND).expect(&["claim q a/gpu-0"]);
}

#[test]
fn a_refused_write_gives_the_device_back_at_once() {
    let mut bench = writing(json!({}));
    bench.add(&user("q")).expect(&["failed q"]);
    bench.fail_claim(Effect::Refused).expect(&["failed p", "claim q a/gpu-0"]);
}

#[test]
fn a_binding_waits_for_the_conditions_of_its_device_and_not_for_ever() {
    let slow = json!({"bindingConditions": ["Attached"], "bindingFailureConditions": ["Broken"]});
    for (condition, decisions) in
        [("Attached", &["bind p a"][..]), ("Broken", &["failed p", "deallocate p"])]
    {
        let mut bench = writing(slow.clone());
        bench.show_claim("p").expect(&[]);
        let key = bench.claim_writes[0].1.key.clone();
        let mut claim = bench.scheduler.cluster.stored_claim(&key).unwrap().clone();
        let device = claim.devices().next().unwrap().name.clone();
        claim.conditions.push((device, condition.into()));
        bench.put(Object::ResourceClaim(claim.into())).expect(decisions);
    }
    writing(slow).show_claim("p").wait(601 * SECOND).expect(&["failed p", "deallocate p"]);
}
