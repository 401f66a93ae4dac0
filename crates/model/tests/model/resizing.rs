use std::collections::BTreeMap;

use kubefit_model::{Admission, Departure, DesiredSize, Heap, LeftAlone, PodSpec, Resized, Size};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::{container, object, resources, seeded, shape};

fn desired(cpu_millis: u64, mebibytes: u64) -> DesiredSize {
    DesiredSize {
        cpu_millis: Some(cpu_millis),
        memory_bytes: Some(mebibytes << 20),
        ..DesiredSize::default()
    }
}

fn limited(rule: Value) -> Admission {
    let mut admission = Admission::default();
    admission.learn(&object("LimitRange", json!({"spec": {"limits": [rule]}})));
    admission
}

fn alone(requests: Value, limits: Value) -> PodSpec {
    shape(json!({"containers": [container(requests, limits)]})).spec
}

fn resize(
    admission: &Admission,
    spec: &PodSpec,
    desired: DesiredSize,
) -> Result<Resized, LeftAlone> {
    admission.resize(&"default".into(), spec, &BTreeMap::from([("app".into(), desired)]))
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
    let resized =
        resize(&Admission::default(), &spec, DesiredSize { memory_bytes: None, ..desired(200, 0) });
    assert_sized(&resized.unwrap(), "cpu=200m", "cpu=3 memory=1Gi", &[]);
}

#[test]
fn whole_cores_stay_whole_only_in_a_guaranteed_pod() {
    let sized =
        |limits| resize(&Admission::default(), &alone(json!({}), limits), desired(1200, 64));
    let guaranteed = sized(json!({"cpu": "4", "memory": "1Gi"})).unwrap();
    assert_sized(&guaranteed, "cpu=2 memory=64Mi", "cpu=2 memory=64Mi", &[Departure::WholeCores]);
    assert_sized(&sized(json!({"cpu": "4"})).unwrap(), "cpu=1200m memory=64Mi", "cpu=4", &[]);
}

fn needing(cpu_millis: u64, mebibytes: u64, desired: DesiredSize) -> DesiredSize {
    DesiredSize { needed_limits: Size::new(cpu_millis, mebibytes << 20), ..desired }
}

fn sized(spec: &PodSpec, desired: DesiredSize) -> Resized {
    resize(&Admission::default(), spec, desired).unwrap()
}

#[test]
fn a_limit_rises_to_its_need_and_no_further_than_the_node() {
    let spec = alone(json!({"memory": "128Mi"}), json!({"memory": "4Gi"}));
    let grown = |needed, node: u64| {
        let node = Some(Size::new(8000, node << 20));
        sized(&spec, DesiredSize { node, ..needing(0, needed, desired(10, 3300)) })
    };
    for (needed, node, limit) in
        [(3300, 32_768, "4Gi"), (5000, 32_768, "5000Mi"), (9000, 8192, "8Gi")]
    {
        assert_sized(
            &grown(needed, node),
            "cpu=10m memory=3300Mi",
            &format!("memory={limit}"),
            &[],
        );
    }
}

#[test]
fn a_guaranteed_request_stays_as_high_as_its_limit_must() {
    let spec = alone(json!({}), json!({"cpu": "1500m", "memory": "1Gi"}));
    let (both, causes) = ("cpu=1440m memory=440Mi", [Departure::LimitNeeded; 2]);
    assert_sized(&sized(&spec, needing(1440, 440, desired(10, 400))), both, both, &causes);
}

#[test]
fn the_most_allowed_request_bounds_a_limit_at_its_ratio() {
    let spec = alone(json!({"memory": "1Gi"}), json!({"memory": "2Gi"}));
    let desired =
        DesiredSize { most_memory_bytes: Some(1536 << 20), ..needing(0, 9000, desired(10, 1536)) };
    assert_sized(&sized(&spec, desired), "cpu=10m memory=1536Mi", "memory=3Gi", &[]);
}

#[test]
fn a_limit_ranges_ratio_lowers_a_limit_only_to_its_need() {
    let spec = alone(json!({"memory": "2Gi"}), json!({"memory": "4Gi"}));
    let ratio = limited(json!({"type": "Container", "maxLimitRequestRatio": {"memory": "2"}}));
    let desired = DesiredSize { cpu_millis: None, ..needing(0, 1000, desired(0, 100)) };
    let resized = resize(&ratio, &spec, desired).unwrap();
    assert_sized(&resized, "memory=500Mi", "memory=1000Mi", &[Departure::LimitRangeMinimum]);
}

#[test]
fn a_request_within_its_bounds_stays_even_where_its_limit_rises() {
    let spec = alone(json!({"cpu": "300m", "memory": "364Mi"}), json!({"cpu": "500m"}));
    let good_enough = Some([Size::new(250, 300 << 20), Size::new(400, 400 << 20)]);
    let with =
        |needed| sized(&spec, DesiredSize { good_enough, ..needing(needed, 0, desired(296, 363)) });
    assert_eq!(with(520).spec, spec);
    assert_sized(&with(1000), "cpu=300m memory=364Mi", "cpu=1", &[]);
}

fn running(fields: Value) -> PodSpec {
    let mut app = container(json!({}), json!({"cpu": "500m", "memory": "8Gi"}));
    app.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    shape(json!({"containers": [app]})).spec
}

#[test]
fn heaps_are_read_from_variables_and_commands() {
    let variable = |name: &str, value: &str| json!({"env": [{"name": name, "value": value}]});
    let bytes = |mebibytes: u64| Some(Heap::Bytes(mebibytes << 20));
    let from_limit = json!({"resourceFieldRef": {"resource": "limits.memory"}});
    for (fields, heap) in [
        (variable("JAVA_TOOL_OPTIONS", "-Xms1g -Xmx3G -Dx=y"), bytes(3072)),
        (variable("NODE_OPTIONS", "--max-old-space-size=4096"), bytes(4096)),
        (variable("GOMEMLIMIT", "1500MiB"), bytes(1500)),
        (variable("GOMEMLIMIT", "off"), None),
        (variable("JAVA_OPTS", "-XX:MaxRAMPercentage=75.0"), Some(Heap::Unsized)),
        (variable("JAVA_OPTS", "-Xmx$(HEAP)"), Some(Heap::Unsized)),
        (variable("JAVA_OPTS", "-XX:+UseG1GC"), None),
        (json!({"env": [{"name": "GOMEMLIMIT", "valueFrom": from_limit}]}), Some(Heap::Unsized)),
        (json!({"command": ["sh", "-c", "exec java -Xmx512m -jar a.jar"]}), bytes(512)),
        (json!({"args": ["--max_old_space_size", "300", "a.js"]}), bytes(300)),
        (json!({"args": ["--max-connections=9"]}), None),
        (variable("JAVA_OPTS", "-XX:MaxRAM=2g"), bytes(2048)),
        (variable("JAVA_OPTS", "-XX:InitialRAMPercentage=60"), Some(Heap::Unsized)),
        (variable("MAX_HEAP_SIZE", "4G"), bytes(4096)),
        (variable("JVM_XMX", "512m"), bytes(512)),
        (variable("HEAP_SIZE_MB", "2048"), Some(Heap::Unsized)),
        (variable("DOTNET_GCHeapHardLimit", "0xC0000000"), Some(Heap::Unsized)),
        (variable("HEAP_DUMPS_KEPT", "3"), None),
        (variable("HEAP_PROFILING", "true"), None),
        (json!({"env": [{"name": "BUDGET", "valueFrom": from_limit}]}), Some(Heap::Unsized)),
        (json!({"env": [{"name": "JAVA_HOME", "valueFrom": {"secretKeyRef": {}}}]}), None),
        (json!({"envFrom": [{"configMapRef": {"name": "options"}}]}), Some(Heap::Unsized)),
        (json!({"envFrom": []}), None),
    ] {
        assert_eq!(running(fields.clone()).containers[0].heap, heap, "{fields}");
    }
}

#[test]
fn a_heap_holds_a_limit_up() {
    let desired = DesiredSize { cpu_millis: None, ..needing(0, 1320, desired(0, 1320)) };
    let memory = |option: &str| {
        let resized = sized(&running(json!({"args": [option]})), desired);
        resized.spec.containers[0].limits.amount("memory").units() >> 20
    };
    assert_eq!(
        ["-Xmx3g", "-XX:MaxRAMPercentage=50", "-Xmx16g", "-Xmx64m"].map(memory),
        [3840, 8192, 8192, 1320]
    );
}

#[test]
fn a_best_effort_pod_is_left_alone_unless_a_limit_range_sizes_it() {
    let spec = alone(json!({}), json!({}));
    assert_eq!(resize(&Admission::default(), &spec, desired(10, 10)), Err(LeftAlone::BestEffort));
    let defaults =
        json!({"type": "Container", "default": {"cpu": "1"}, "defaultRequest": {"cpu": "500m"}});
    let resized = resize(&limited(defaults), &spec, desired(800, 10)).unwrap();
    assert_sized(&resized, "cpu=800m memory=10Mi", "cpu=1", &[]);
}

#[test]
fn limit_ranges_bound_the_size() {
    let spec = alone(json!({"cpu": "500m", "memory": "1Gi"}), json!({"cpu": "1"}));
    let bounds = json!({"type": "Container", "max": {"cpu": "2"}, "min": {"memory": "64Mi"}});
    let resized = resize(&limited(bounds), &spec, desired(2500, 10)).unwrap();
    let departures = [Departure::LimitRangeMaximum, Departure::LimitRangeMinimum];
    assert_sized(&resized, "cpu=1999m memory=64Mi", "cpu=2", &departures);

    let whole = limited(json!({"type": "Pod", "max": {"cpu": "2"}}));
    assert!(matches!(resize(&whole, &spec, desired(2500, 10)), Err(LeftAlone::Refused(_))));
}

#[test]
fn what_a_pod_shares_shrinks_only_when_every_container_is_known() {
    let shared = json!({"requests": {"cpu": "2"}, "limits": {"cpu": "4"}});
    let spec = shape(json!({"resources": shared, "containers": [{"name": "app"}, {"name": "b"}]}));
    let cpu = DesiredSize { memory_bytes: None, ..desired(300, 0) };
    assert_eq!(resize(&Admission::default(), &spec.spec, cpu).unwrap().spec, spec.spec);

    let both = BTreeMap::from([("app".into(), cpu), ("b".into(), cpu)]);
    let new = Admission::default().resize(&"default".into(), &spec.spec, &both).unwrap().spec;
    assert_eq!((new.requests, new.limits), (resources("cpu=600m"), resources("cpu=4")));
    assert_eq!(new.containers, spec.spec.containers);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_wish_keeps_the_class_and_lowers_no_limit_below_its_need(
        request in 0..3000_i128,
        headroom in prop_oneof![0..3_i128, 0..9000_i128],
        cpu in prop_oneof![0..5_u64, 0..9000_u64],
        memory in any::<u64>(),
        needed in (0..9000_u64, any::<u64>()),
        (is_thin, keeps_limits) in any::<(bool, bool)>(),
    ) {
        let limit = request + headroom;
        // The API server refuses any request under a limit of zero.
        prop_assume!(limit > 0);
        let limits = json!({"cpu": format!("{limit}m"), "memory": "1Gi"});
        let spec = alone(json!({"cpu": format!("{request}m")}), limits);
        let needed_limits = Size::new(needed.0, needed.1);
        let desired = DesiredSize { memory_bytes: Some(memory), needed_limits, is_thin, keeps_limits, ..desired(cpu, 0) };
        prop_assume!(!keeps_limits || limit > 1);
        let (admission, new) = (Admission::default(), sized(&spec, desired).spec);
        let [old, new] = [&spec, &new].map(|it| admission.admitted(&"default".into(), it).0);
        prop_assert_eq!(new.qos_class(), old.qos_class());
        let (old, new) = (&old.containers[0], &new.containers[0]);
        let [requests, limits] = [&new.requests, &new.limits].map(Size::of);
        prop_assert!(limits.covers(requests));
        prop_assert!(!is_thin || requests.covers(Size::of(&old.requests)) && limits.covers(Size::of(&old.limits)));
        match keeps_limits {
            true => prop_assert_eq!(&new.limits, &old.limits),
            false => prop_assert!(limits.covers(Size::new(needed.0, needed.1.min(i64::MAX as u64)))),
        }
    }
}
