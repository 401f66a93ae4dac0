use kubefit_plan::{NodeType, Plan, Verdict};
use kubefit_report::Worded;

use crate::manifests::*;

fn shrink(cluster: &[String], apply: &[String]) -> Plan {
    ask(cluster, apply, |it| it.outages.shrink = true).unwrap()
}

fn gone(plan: &Plan) -> Vec<&str> {
    plan.shrink.iter().flat_map(|it| &it.removed).map(|it| &*it.node).collect()
}

#[test]
fn the_emptiest_nodes_go_until_the_rest_are_needed() {
    let mut cluster = Vec::from(["a", "b", "c", "d"].map(|name| node(name, 4)));
    cluster.extend(
        ["a", "a", "a", "b", "b", "c"].iter().enumerate().map(|(n, on)| replica("web", n, "1", on)),
    );
    let plan = shrink(&cluster, &[workload("DaemonSet", "logs", "100m", "", "")]);
    assert_eq!((plan.verdict, gone(&plan)), (Verdict::Fits, vec!["d", "c"]));
    assert_eq!(placed(&plan), ["logs-0@a", "logs-1@b", "web-5@b"]);
    assert_eq!(Vec::from_iter(plan.nodes.iter().map(|it| it.pods)), [4, 4]);
    assert_noted(&plan, kubefit_plan::NoteKind::Assumed, "ask again once they run");
    let shrink = plan.shrink.unwrap();
    assert_eq!((shrink.saved().amount("cpu").millis(), shrink.saved_price()), (8000, None));
    assert!(
        shrink.kept.iter().all(|(_, why)| why.message().contains("Insufficient cpu")),
        "{shrink:?}"
    );
}

#[test]
fn a_node_stays_for_a_bare_pod_a_budget_or_the_control_plane() {
    let role = "node-role.kubernetes.io/control-plane: '', kubernetes.io/hostname";
    let cluster = [
        node("a", 8),
        node("b", 8),
        node("c", 8).replace("kubernetes.io/hostname", role),
        running("solo", "1", "a"),
        replica("web", 0, "1", "b"),
        budget("web", "minAvailable: 1"),
    ];
    let kept = shrink(&cluster, &[]).shrink.unwrap().kept;
    assert_eq!(kept.len(), 3);
    for ((_, why), words) in kept.iter().zip(["no controller", "Budget web", "control plane"]) {
        assert!(why.message().contains(words), "{why:?}");
    }
}

#[test]
fn of_nodes_that_are_as_empty_the_dearest_goes() {
    let typed = |name: &str, kind: &str| {
        let label = format!("node.kubernetes.io/instance-type: {kind}, kubernetes.io/hostname");
        node(name, 4).replace("kubernetes.io/hostname", &label)
    };
    let cluster = [
        typed("a", "cheap"),
        typed("b", "dear"),
        replica("web", 0, "1", "a"),
        replica("web", 1, "1", "b"),
    ];
    let offer = |(name, price): (&str, f64)| {
        let node = kubefit_model::Node { name: name.into(), ..Default::default() };
        NodeType { node, price }
    };
    let plan = ask(&cluster, &[], |it| {
        it.outages.shrink = true;
        it.node_types = [("cheap", 1.0), ("dear", 3.0)].map(offer).into();
    });
    let plan = plan.unwrap();
    assert_eq!(gone(&plan), ["b"]);
    assert_eq!(plan.shrink.unwrap().saved_price(), Some(3.0));
}

#[test]
fn static_pods_are_named_and_an_empty_cluster_has_nothing_to_fail() {
    let mirror =
        with_meta(running("proxy", "1", "a"), "annotations: {kubernetes.io/config.mirror: x}");
    let plan = ask(&[node("a", 4), mirror], &[], |it| {
        (it.outages.shrink, it.outages.fail_each) = (true, Some("node".into()));
    });
    let plan = plan.unwrap();
    assert_noted(&plan, kubefit_plan::NoteKind::Finding, "go with their nodes: Pod default/proxy");
    assert!(plan.failures.unwrap().cases.is_empty());
}
