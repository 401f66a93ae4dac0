use kubefit_model::Plugin;
use kubefit_place::Reason;
use kubefit_place::plugins::Insufficient;
use kubefit_testkit::build::{Build, node, pod};
use serde_json::{Value, json};

use super::cluster;

const GPU: &str = "example.com/gpu";

fn init(cpu: &str) -> Value {
    json!({"name": format!("init-{cpu}"), "image": "init", "resources": {"requests": {"cpu": cpu}}})
}

fn sidecar(container: Value) -> Value {
    container.with(json!({"restartPolicy": "Always"}))
}

fn short_of(resource: &str, [needs, free, allocatable]: [&str; 3]) -> Reason {
    let [needs, free, allocatable] = [needs, free, allocatable].map(|it| it.parse().unwrap());
    Reason::Insufficient(Insufficient { resource: resource.into(), needs, free, allocatable })
}

#[test]
fn a_pod_may_take_the_last_millicore_and_no_more() {
    let mut scene = cluster([node("a"), pod("old").request("cpu", "2760m").on("a")]);
    assert_eq!(scene.feasible(&pod("p").request("cpu", "1240m")), ["a"]);
    let reasons = scene.reasons(&pod("p").request("cpu", "1241m"));
    assert_eq!(reasons, [short_of("cpu", ["1241m", "1240m", "4"])]);
}

#[test]
fn an_init_container_adds_to_earlier_sidecars_and_to_overhead() {
    let started = pod("p")
        .request("cpu", "1")
        .spec(json!({"initContainers": [sidecar(init("1")), init("3"), sidecar(init("500m"))]}))
        .spec(json!({"overhead": {"cpu": "100m"}}));
    assert_eq!(cluster([node("a")]).reasons(&started), [short_of("cpu", ["4100m", "4", "4"])]);
}

#[test]
fn pod_level_requests_replace_the_containers() {
    let whole = pod("p").request("cpu", "1").spec(json!({"resources": {"requests": {"cpu": "5"}}}));
    assert_eq!(cluster([node("a")]).reasons(&whole), [short_of("cpu", ["5", "4", "4"])]);
}

#[test]
fn a_shrinking_pod_holds_what_it_still_has() {
    let status = json!({"name": "app", "resources": {"requests": {"cpu": "3"}}});
    let old =
        pod("old").request("cpu", "1").with(json!({"status": {"containerStatuses": [status]}}));
    let reasons = cluster([node("a"), old.on("a")]).reasons(&pod("p").request("cpu", "2"));
    assert_eq!(reasons, [short_of("cpu", ["2", "1", "4"])]);
}

#[test]
fn a_finished_pod_frees_its_slot() {
    let old = pod("old").on("a");
    let mut scene = cluster([node("a").allocatable("pods", "1"), old.clone()]);
    assert_eq!(scene.refusal(&pod("p")), "0/1 nodes are available: 1 Too many pods.");
    let mut scene = scene.with([old.with(json!({"status": {"phase": "Succeeded"}}))]);
    assert_eq!(scene.feasible(&pod("p")), ["a"]);
}

#[test]
fn an_overfull_node_still_takes_a_pod_that_asks_for_none_of_that_resource() {
    let mut scene = cluster([pod("old").request("cpu", "9").on("a"), node("a")]);
    assert_eq!(scene.feasible(&pod("p").request("memory", "1Gi")), ["a"]);
}

#[test]
fn a_request_beyond_64_bits_fits_nowhere() {
    assert_eq!(
        cluster([node("a")]).refusal(&pod("p").request("memory", "50E")),
        "0/1 nodes are available: 1 Insufficient memory."
    );
}

#[test]
fn an_extended_resource_is_needed_unless_the_profile_ignores_it() {
    let mut scene = cluster([node("a"), node("b").allocatable(GPU, "1")]);
    let trainer = pod("p").request(GPU, "1");
    assert_eq!(scene.feasible(&trainer), ["b"]);
    let mut scene = scene.configured("NodeResourcesFit", json!({"ignoredResources": [GPU]}));
    assert_eq!(scene.feasible(&trainer), ["a", "b"]);
}

#[test]
fn each_strategy_scores_the_same_load_its_own_way() {
    let sized = |name| pod(name).request("cpu", "1").request("memory", "2Gi");
    let peak = [(0, 0), (50, 10), (100, 0)].map(|(x, y)| json!({"utilization": x, "score": y}));
    for (kind, curve, expected) in [
        ("LeastAllocated", json!(null), [50, 75]),
        ("MostAllocated", json!(null), [50, 25]),
        ("RequestedToCapacityRatio", json!({"shape": peak}), [100, 50]),
    ] {
        let strategy = json!({"type": kind}).with(json!({"requestedToCapacityRatio": curve}));
        let mut scene = cluster([node("a"), node("b"), sized("old").on("a")])
            .configured("NodeResourcesFit", json!({"scoringStrategy": strategy}));
        assert_eq!(scene.scores(&sized("p"), Plugin::NodeResourcesFit), expected, "{kind}");
    }
}

#[test]
fn balance_favours_the_node_that_the_pod_evens_out() {
    let mut scene = cluster([node("a"), node("b"), pod("old").request("memory", "4Gi").on("a")]);
    let busy = pod("p").request("cpu", "2");
    assert_eq!(scene.scores(&busy, Plugin::NodeResourcesBalancedAllocation), [100, 75]);
}

#[test]
fn a_sidecar_holds_its_host_port_and_an_init_container_does_not() {
    let ports = json!({"ports": [{"containerPort": 80, "hostPort": 80}]});
    let listener = init("0").with(ports.clone());
    let mut scene = cluster([node("a"), node("b")]).with([
        pod("first").push("initContainers", sidecar(listener.clone())).on("a"),
        pod("second").push("initContainers", listener).on("b"),
    ]);
    assert_eq!(scene.feasible(&pod("p").container(ports)), ["b"]);
}

#[test]
fn ports_clash_only_on_one_protocol_and_a_shared_address() {
    let listening = |name, protocol, address| {
        let port =
            json!({"containerPort": 53, "hostPort": 53, "protocol": protocol, "hostIP": address});
        pod(name).container(json!({"ports": [port]}))
    };
    let mut scene = cluster([node("a"), listening("old", "UDP", "192.0.2.1").on("a")]);
    assert_eq!(scene.feasible(&listening("p", "TCP", "192.0.2.1")), ["a"]);
    assert_eq!(scene.feasible(&listening("p", "UDP", "192.0.2.2")), ["a"]);
    assert!(matches!(scene.reasons(&listening("p", "UDP", "0.0.0.0"))[..], [Reason::PortInUse(_)]));
}
