use std::collections::BTreeMap;

use kubefit_model::{Admission, Departure, LeftAlone, PodSpec, Resized, Wish};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::{container, object, resources, seeded, shape};

fn wish(cpu_millis: u64, mebibytes: u64) -> Wish {
    Wish { cpu_millis: Some(cpu_millis), memory_bytes: Some(mebibytes << 20), ..Wish::default() }
}

fn limited(rule: Value) -> Admission {
    let mut admission = Admission::default();
    admission.learn(&object("LimitRange", json!({"spec": {"limits": [rule]}})));
    admission
}

fn alone(requests: Value, limits: Value) -> PodSpec {
    shape(json!({"containers": [container(requests, limits)]})).spec
}

fn resize(admission: &Admission, spec: &PodSpec, wish: Wish) -> Result<Resized, LeftAlone> {
    admission.resize(&"default".into(), spec, &BTreeMap::from([("app".into(), wish)]))
}

#[track_caller]
fn assert_sized(resized: &Resized, requests: &str, limits: &str, departures: &[Departure]) {
    let app = &resized.spec.containers[0];
    assert_eq!((&app.requests, &app.limits), (&resources(requests), &resources(limits)));
    assert_eq!(resized.departures.iter().map(|it| it.1).collect::<Vec<_>>(), departures);
}

#[test]
fn a_resource_without_a_wish_is_not_touched() {
    let spec = alone(json!({"cpu": "1"}), json!({"cpu": "3", "memory": "1Gi"}));
    let resized = resize(&Admission::default(), &spec, Wish { memory_bytes: None, ..wish(200, 0) });
    assert_sized(&resized.unwrap(), "cpu=200m", "cpu=600m memory=1Gi", &[]);
}

#[test]
fn whole_cores_stay_whole_only_in_a_guaranteed_pod() {
    let sized = |limits| resize(&Admission::default(), &alone(json!({}), limits), wish(1200, 64));
    let guaranteed = sized(json!({"cpu": "4", "memory": "1Gi"})).unwrap();
    assert_sized(&guaranteed, "cpu=2 memory=64Mi", "cpu=2 memory=64Mi", &[Departure::WholeCores]);
    assert_sized(&sized(json!({"cpu": "4"})).unwrap(), "cpu=1200m memory=64Mi", "cpu=1200m", &[]);
}

#[test]
fn the_request_rises_with_a_limit_that_must_clear_the_peak() {
    let spec = alone(json!({"memory": "1Gi"}), json!({"memory": "2Gi"}));
    let wish = Wish { least_memory_limit: Some(600 << 20), ..wish(10, 100) };
    let resized = resize(&Admission::default(), &spec, wish).unwrap();
    assert_sized(&resized, "cpu=10m memory=300Mi", "memory=600Mi", &[Departure::LeastMemoryLimit]);
}

#[test]
fn a_best_effort_pod_is_left_alone_unless_a_limit_range_sizes_it() {
    let spec = alone(json!({}), json!({}));
    assert_eq!(resize(&Admission::default(), &spec, wish(10, 10)), Err(LeftAlone::BestEffort));
    let defaults =
        json!({"type": "Container", "default": {"cpu": "1"}, "defaultRequest": {"cpu": "500m"}});
    let resized = resize(&limited(defaults), &spec, wish(800, 10)).unwrap();
    assert_sized(&resized, "cpu=800m memory=10Mi", "cpu=1600m", &[]);
}

#[test]
fn limit_ranges_bound_the_size() {
    let spec = alone(json!({"cpu": "500m", "memory": "1Gi"}), json!({"cpu": "1"}));
    let bounds = json!({"type": "Container", "max": {"cpu": "2"}, "min": {"memory": "64Mi"}});
    let resized = resize(&limited(bounds), &spec, wish(1500, 10)).unwrap();
    let departures = [Departure::LimitRangeMaximum, Departure::LimitRangeMinimum];
    assert_sized(&resized, "cpu=1 memory=64Mi", "cpu=2", &departures);

    let whole = limited(json!({"type": "Pod", "max": {"cpu": "2"}}));
    assert!(matches!(resize(&whole, &spec, wish(1500, 10)), Err(LeftAlone::Refused(_))));
}

#[test]
fn what_a_pod_shares_shrinks_only_when_every_container_is_known() {
    let shared = json!({"requests": {"cpu": "2"}, "limits": {"cpu": "4"}});
    let spec = shape(json!({"resources": shared, "containers": [{"name": "app"}, {"name": "b"}]}));
    let cpu = Wish { memory_bytes: None, ..wish(300, 0) };
    assert_eq!(resize(&Admission::default(), &spec.spec, cpu).unwrap().spec, spec.spec);

    let both = BTreeMap::from([("app".into(), cpu), ("b".into(), cpu)]);
    let new = Admission::default().resize(&"default".into(), &spec.spec, &both).unwrap().spec;
    assert_eq!((new.requests, new.limits), (resources("cpu=600m"), resources("cpu=1200m")));
    assert_eq!(new.containers, spec.spec.containers);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_wish_keeps_the_class_and_the_ratio(
        request in 0..3000_i128,
        headroom in prop_oneof![0..3_i128, 0..9000_i128],
        cpu in prop_oneof![0..5_u64, 0..9000_u64],
        memory in any::<u64>(),
        least in any::<u64>(),
    ) {
        let limit = request + headroom;
        let limits = json!({"cpu": format!("{limit}m"), "memory": "1Gi"});
        let spec = alone(json!({"cpu": format!("{request}m")}), limits);
        let wish =
            Wish { cpu_millis: Some(cpu), memory_bytes: Some(memory), least_memory_limit: Some(least), ..Wish::default() };
        let admission = Admission::default();
        let outcome = resize(&admission, &spec, wish);
        // The API server refuses any request under a limit of zero.
        prop_assume!(limit > 0);
        let new = outcome.unwrap().spec;
        let class = |spec| admission.admitted(&"default".into(), spec).0.qos_class();
        prop_assert_eq!(class(&new), class(&spec));
        let app = &new.containers[0];
        let [new_request, new_limit] = [&app.requests, &app.limits].map(|it| it.amount("cpu").millis());
        prop_assert!(new_request >= cpu.into());
        prop_assert!(request == 0 || (new_limit * request - new_request * limit).abs() <= request);
        prop_assert!(app.limits.amount("memory").units() >= least.min(i64::MAX as u64).into());
    }
}
