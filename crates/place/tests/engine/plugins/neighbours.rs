use kubefit_model::Plugin;
use kubefit_place::Reason;
use kubefit_place::plugins::{InterPodReason, SpreadReason};
use kubefit_testkit::build::{Build, HOSTNAME, ZONE, node, object, pod};
use serde_json::{Value, json};

use super::{cluster, two_zones};

fn web(name: &str) -> Value {
    pod(name).label("app", "web")
}

fn about_web(key: &str) -> Value {
    json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": "web"}}})
}

fn spread(options: Value) -> Value {
    let hard = about_web(ZONE).with(json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}));
    web("p").push("topologySpreadConstraints", hard.with(options))
}

fn requiring(pod: Value, kind: &str, term: Value) -> Value {
    pod.spec(
        json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}),
    )
}

#[test]
fn spread_sends_the_next_pod_to_the_emptier_zone() {
    let mut scene = two_zones().with([web("old").on("b"), node("unzoned")]);
    assert_eq!(scene.feasible(&spread(json!({}))), ["c"]);
    let skew = Reason::Spread(SpreadReason::Skew { key: ZONE.into(), skew: 2, max_skew: 1 });
    assert_eq!(scene.reasons(&spread(json!({}))), [skew]);
}

#[test]
fn spread_overlooks_terminating_pods_and_other_namespaces() {
    let leaving =
        web("old").with(json!({"metadata": {"deletionTimestamp": "2025-01-01T00:00:00Z"}}));
    let mut scene = two_zones().with([leaving.on("a"), web("far").namespace("lab").on("a")]);
    assert_eq!(scene.feasible(&spread(json!({}))), ["a", "b", "c"]);
}

#[test]
fn too_few_domains_count_as_an_empty_one() {
    let mut scene = two_zones().with([web("one").on("a"), web("two").on("c")]);
    assert_eq!(scene.feasible(&spread(json!({"minDomains": 2}))), ["a", "b", "c"]);
    assert!(scene.feasible(&spread(json!({"minDomains": 3}))).is_empty());
}

#[test]
fn a_tainted_zone_holds_spread_back_unless_taints_are_honoured() {
    let taint = json!({"key": "down", "effect": "NoSchedule"});
    let closed = node("c").label(ZONE, "south").push("taints", taint);
    let mut scene = two_zones().with([closed, web("old").on("a")]);
    assert!(scene.feasible(&spread(json!({}))).is_empty());
    assert_eq!(scene.feasible(&spread(json!({"nodeTaintsPolicy": "Honor"}))), ["a", "b"]);
}

#[test]
fn pods_behind_a_service_spread_by_default() {
    let mut scene = two_zones().with([web("old").on("a")]);
    assert_eq!(scene.scores(&web("p"), Plugin::PodTopologySpread), [0, 0, 0]);
    let service = object("v1", "Service", "web").spec(json!({"selector": {"app": "web"}}));
    assert_eq!(scene.with([service]).scores(&web("p"), Plugin::PodTopologySpread), [132, 176, 200]);
}

#[test]
fn the_first_of_a_kind_goes_anywhere_and_the_rest_follow_it() {
    let sociable = requiring(web("p"), "podAffinity", about_web(ZONE));
    assert_eq!(two_zones().feasible(&sociable), ["a", "b", "c"]);
    assert_eq!(two_zones().with([web("old").on("b")]).feasible(&sociable), ["a", "b"]);
    let stranger = requiring(pod("p"), "podAffinity", about_web(ZONE));
    assert_eq!(
        two_zones().reasons(&stranger),
        [Reason::InterPodAffinity(InterPodReason::Affinity(ZONE.into()))]
    );
}

#[test]
fn anti_affinity_works_in_both_directions() {
    let aloof = requiring(pod("aloof"), "podAntiAffinity", about_web(ZONE));
    let reasons = two_zones().with([web("old").on("b")]).reasons(&aloof);
    assert_eq!(reasons, [Reason::InterPodAffinity(InterPodReason::AntiAffinity(ZONE.into()))]);
    let reasons = two_zones().with([aloof.on("b")]).reasons(&web("p"));
    assert_eq!(
        reasons,
        [Reason::InterPodAffinity(InterPodReason::ExistingAntiAffinity(ZONE.into()))]
    );
}

#[test]
fn nodes_that_share_a_hostname_label_are_one_domain() {
    let mut scene = two_zones().with([node("b").label(HOSTNAME, "a"), web("old").on("a")]);
    assert_eq!(scene.feasible(&requiring(pod("p"), "podAntiAffinity", about_web(HOSTNAME))), ["c"]);
}

#[test]
fn a_namespace_selector_reads_the_real_labels() {
    let team = |name, team| object("v1", "Namespace", name).label("team", team);
    let mut scene = two_zones()
        .with([team("shop", "red"), team("lab", "blue")])
        .with([web("red").namespace("shop").on("a"), web("blue").namespace("lab").on("b")]);
    let not_red = json!({"key": "team", "operator": "NotIn", "values": ["red"]});
    let term =
        about_web(HOSTNAME).with(json!({"namespaceSelector": {"matchExpressions": [not_red]}}));
    assert_eq!(scene.feasible(&requiring(pod("p"), "podAntiAffinity", term)), ["a", "c"]);
}

#[test]
fn a_running_pod_draws_the_pods_that_it_requires() {
    let mut scene =
        two_zones().with([requiring(pod("old"), "podAffinity", about_web(ZONE)).on("c")]);
    assert_eq!(scene.scores(&web("p"), Plugin::InterPodAffinity), [0, 0, 200]);
    let mut scene = scene.configured("InterPodAffinity", json!({"hardPodAffinityWeight": 0}));
    assert_eq!(scene.scores(&web("p"), Plugin::InterPodAffinity), [0, 0, 0]);
}

#[test]
fn default_spread_counts_nodes_without_a_zone_in_the_zone_with_an_empty_name() {
    let service = object("v1", "Service", "web").spec(json!({"selector": {"app": "web"}}));
    let nodes = [node("a").label(ZONE, ""), node("b"), node("c").label(ZONE, "south")];
    let mut scene = cluster(nodes).with([service, web("old").on("b")]);
    assert_eq!(scene.scores(&web("p"), Plugin::PodTopologySpread), [114, 200, 142]);
}
