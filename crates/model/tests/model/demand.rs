use kubefit_model::{CPU, PodShape, Release};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::{container, pod, resources, seeded, shape};

fn asking(cpu: u32, sidecar: bool) -> Value {
    json!({"restartPolicy": sidecar.then_some("Always"), "resources": {"requests": {"cpu": cpu}}})
}

fn resizing(wanted: u32, allocated: u32, in_effect: u32, mut status: Value) -> PodShape {
    status["containerStatuses"] = json!([{"name": "app", "allocatedResources": {"cpu": allocated},
        "resources": {"requests": {"cpu": in_effect}}}]);
    let spec = json!({"containers": [container(json!({"cpu": wanted}), Value::Null)]});
    (*pod(json!({"spec": spec, "status": status})).shape).clone()
}

#[test]
fn pod_level_requests_replace_the_containers_and_overhead_adds() {
    let shape = shape(json!({
        "containers": [container(json!({"cpu": 1, "memory": "1Gi"}), Value::Null)],
        "resources": {"requests": {"cpu": 4}},
        "overhead": {"cpu": "250m"},
    }));
    assert_eq!(shape.requests(), resources("cpu=4250m memory=1Gi"));
    assert_eq!(shape.incoming_requests_for_scoring(), resources("cpu=1250m memory=1Gi"));
}

#[test]
fn scoring_counts_a_missing_request_as_small_and_a_zero_as_zero() {
    let shape = shape(json!({"containers": [{}, asking(0, false)]}));
    assert_eq!(shape.requests(), resources("cpu=0"));
    assert_eq!(shape.held_for_scoring(Release::default()), resources("cpu=100m memory=400Mi"));
}

#[test]
fn a_resize_holds_the_largest_of_its_three_amounts() {
    for (wanted, allocated, in_effect) in [(3, 2, 1), (1, 3, 2), (1, 1, 3)] {
        assert_eq!(
            resizing(wanted, allocated, in_effect, json!({})).held(Release::default()),
            resources("cpu=3")
        );
    }
}

#[test]
fn an_infeasible_resize_holds_only_what_it_has() {
    let condition = json!({"type": "PodResizePending", "status": "True", "reason": "Infeasible"});
    for status in [json!({"conditions": [condition]}), json!({"resize": "Infeasible"})] {
        assert_eq!(resizing(64, 2, 1, status).held(Release::default()), resources("cpu=2"));
    }
}

#[test]
fn a_status_that_repeats_the_spec_is_no_resize() {
    assert_eq!(resizing(2, 2, 2, json!({})).resize, None);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_pod_holds_what_its_busiest_moment_needs(
        init in prop::collection::vec((0..9u32, any::<bool>()), 0..5),
        main in prop::collection::vec(0..9u32, 1..4),
    ) {
        let sidecars = |started: usize| -> u32 {
            init[..started].iter().filter(|(_, sidecar)| *sidecar).map(|(cpu, _)| cpu).sum()
        };
        let start_up = (0..init.len()).map(|step| sidecars(step) + init[step].0);
        let busiest = start_up.fold(sidecars(init.len()) + main.iter().sum::<u32>(), u32::max);
        let shape = shape(json!({
            "initContainers": Value::from_iter(init.iter().map(|&(cpu, sidecar)| asking(cpu, sidecar))),
            "containers": Value::from_iter(main.iter().map(|&cpu| asking(cpu, false))),
        }));
        prop_assert_eq!(shape.requests().amount(CPU).units(), busiest.into());
    }
}
