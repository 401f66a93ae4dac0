use kubefit_model::Plugin;
use kubefit_place::Reason;
use kubefit_place::plugins::UnqueuedReason;
use kubefit_testkit::build::{Build, ZONE, node, nodes_with, pod};
use serde_json::{Value, json};

use super::{cluster, two_zones};

fn tainted(name: &str, effect: &str) -> Value {
    node(name).push("taints", json!({"key": "spot", "value": "yes", "effect": effect}))
}

fn requiring(selector: Value) -> Value {
    let affinity = json!({"requiredDuringSchedulingIgnoredDuringExecution": selector});
    pod("p").spec(json!({"affinity": {"nodeAffinity": affinity}}))
}

#[test]
fn a_cordon_yields_to_its_toleration() {
    let mut scene = cluster([node("a").spec(json!({"unschedulable": true}))]);
    assert_eq!(scene.reasons(&pod("p")), [Reason::Cordoned]);
    let toleration = json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"});
    assert_eq!(scene.feasible(&pod("p").push("tolerations", toleration)), ["a"]);
}

#[test]
fn a_toleration_must_match_the_value_and_the_effect() {
    let mut scene = cluster([tainted("a", "NoSchedule"), tainted("b", "NoExecute")]);
    let tolerating = |value| {
        pod("p").push("tolerations", json!({"key": "spot", "value": value, "effect": "NoExecute"}))
    };
    assert_eq!(scene.feasible(&tolerating("yes")), ["b"]);
    assert_eq!(
        scene.refusal(&tolerating("no")),
        "0/2 nodes are available: 2 node(s) had untolerated taint(s)."
    );
}

#[test]
fn a_soft_taint_only_costs_points() {
    let mut scene = cluster([tainted("a", "PreferNoSchedule"), node("b")]);
    assert_eq!(scene.feasible(&pod("p")), ["a", "b"]);
    assert_eq!(scene.scores(&pod("p"), Plugin::TaintToleration), [0, 300]);
}

#[test]
fn a_refusal_counts_the_first_failing_filter_and_a_survey_gives_them_all() {
    let mut scene = cluster([tainted("a", "NoSchedule"), node("b")]);
    let large = pod("p").request("cpu", "5");
    assert_eq!(
        scene.refusal(&large),
        "0/2 nodes are available: 1 Insufficient cpu, 1 node(s) had untolerated taint(s)."
    );
    assert!(matches!(scene.reasons(&large)[..], [Reason::Taint(_), Reason::Insufficient(_)]));
}

#[test]
fn a_node_selector_and_node_affinity_must_both_hold() {
    let mut scene = two_zones();
    let northern = requiring(nodes_with(ZONE, "north"));
    assert_eq!(scene.feasible(&northern), ["a", "b"]);
    let on_b = northern.spec(json!({"nodeSelector": {"kubernetes.io/hostname": "b"}}));
    assert_eq!(scene.feasible(&on_b), ["b"]);
}

#[test]
fn affinity_to_a_missing_node_is_refused() {
    let test = json!({"key": "metadata.name", "operator": "In", "values": ["gone"]});
    assert_eq!(
        two_zones().refusal(&requiring(json!({"nodeSelectorTerms": [{"matchFields": [test]}]}))),
        "0/3 nodes are available: 3 node(s) didn't satisfy plugin(s) [NodeAffinity]."
    );
}

#[test]
fn preferences_score_in_proportion_to_their_weights() {
    let desired_sizes = [("north", 10), ("south", 40)].map(|(zone, weight)| {
        json!({"weight": weight, "preference": nodes_with(ZONE, zone)["nodeSelectorTerms"][0]})
    });
    let affinity = json!({"preferredDuringSchedulingIgnoredDuringExecution": desired_sizes});
    let choosy = pod("p").spec(json!({"affinity": {"nodeAffinity": affinity}}));
    assert_eq!(two_zones().scores(&choosy, Plugin::NodeAffinity), [50, 50, 200]);
}

#[test]
fn a_pod_that_names_its_node_is_tried_only_there() {
    assert_eq!(two_zones().feasible(&pod("p").on("b")), ["b"]);
}

#[test]
fn an_image_counts_by_its_size_and_the_share_of_nodes_that_have_it() {
    let images = json!([{"names": ["model:latest"], "sizeBytes": 1023 << 20}]);
    let mut scene = cluster([node("a").with(json!({"status": {"images": images}})), node("b")]);
    let untagged = pod("p").container(json!({"image": "model"}));
    assert_eq!(scene.scores(&untagged, Plugin::ImageLocality), [50, 0]);
}

#[test]
fn gates_keep_a_pod_from_every_node() {
    let mut scene = two_zones();
    let held = crate::pod(&pod("p").push("schedulingGates", json!({"name": "wait"})));
    let refusal = scene.pair.engine.choose(&held, &scene.profile).unwrap_err();
    assert_eq!(refusal.blocker, Some(Reason::Unqueued(UnqueuedReason::Gated(vec!["wait".into()]))));
}

#[test]
fn an_empty_cluster_says_that_it_has_no_nodes() {
    let mut scene = cluster([]);
    let refusal = scene.pair.engine.choose(&crate::pod(&pod("p")), &scene.profile).unwrap_err();
    assert_eq!(refusal.to_string(), "no nodes available to schedule pods");
}
