//! Odd objects that an API server may hold.

use kubefit_plan::NoteKind::Doubt;
use kubefit_plan::Verdict::{CannotTell, DoesNotFit, Fits};

use crate::manifests::*;

const NEW_OPERATOR: &str = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
    {nodeSelectorTerms: [{matchExpressions: [{key: k, operator: Near, values: [v]}]}]}}}";

fn stored(object: String) -> String {
    with_meta(object, "resourceVersion: '7'")
}

fn odd_pod(more: &str) -> String {
    stored(pod("odd", "1", &format!("{NEW_OPERATOR}, {more}")))
}

#[test]
fn an_unreadable_pod_is_a_doubt_only_if_its_node_is_needed() {
    let cluster = [node("a", 8), node("b", 4), odd_pod("nodeName: a")];
    assert_eq!(plan(&cluster, &[pod("new", "3", "")]).verdict, Fits);
    let needed = plan(&cluster, &[pod("new", "5", "")]);
    assert_eq!(needed.verdict, CannotTell);
    assert_noted(&needed, Doubt, "could change the answer: Pod odd");
    assert_eq!(plan(&cluster, &[pod("new", "9", "")]).verdict, DoesNotFit);
    let drain = ask(&cluster, &[], |asks| asks.outages.drain = vec!["a".into()]);
    assert_eq!(drain.unwrap().verdict, CannotTell);
}

#[test]
fn an_unreadable_pending_pod_is_a_doubt() {
    assert_eq!(plan(&[node("a", 4), odd_pod("")], &[]).verdict, CannotTell);
}

#[test]
fn an_unreadable_node_is_a_doubt_only_for_a_pod_that_fits_no_other() {
    let odd = stored(node_in("b", 8, "z1", "taints: [{key: k, effect: NoEntry}]"));
    let verdict = |cpu| plan(&[node("a", 4), odd.clone()], &[pod("new", cpu, "")]).verdict;
    assert_eq!([verdict("3"), verdict("5")], [Fits, CannotTell]);
}

#[test]
fn an_unreadable_stateful_set_or_numa_report_leaves_other_pods_their_answer() {
    let set = workload("StatefulSet", "db", "-1", "", "");
    let version = "topology.node.k8s.io/v1alpha2";
    let report = object(version, "NodeResourceTopology", "a", "zones: [{name: x, type: Node}]");
    let cluster = [node("a", 4), set, report];
    assert_eq!(plan(&cluster, &[pod("new", "1", "")]).verdict, Fits);
    let pinned = pod("new", "1", "").replace("requests: {cpu: 1}", "limits: {cpu: 1, memory: 1Gi}");
    assert_eq!(plan(&cluster, &[pinned]).verdict, CannotTell);
}

#[test]
fn a_spread_with_an_invalid_selector_holds_back_only_its_own_pod() {
    let spread = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, \
        whenUnsatisfiable: DoNotSchedule, labelSelector: {matchExpressions: [{key: k, operator: in}]}}]";
    let bound = pod("bound", "3", &format!("nodeName: a, {spread}"));
    let cluster = [node("a", 4), bound, pod("held", "0", spread)];
    let plan = plan(&cluster, &[pod("large", "2", ""), pod("small", "1", "")]);
    assert_eq!(placed(&plan), ["held@-", "large@-", "small@a"]);
}

#[test]
fn a_negative_default_of_a_limit_range_refuses_the_pods_that_take_it() {
    let limits = "spec: {limits: [{type: Container, defaultRequest: {memory: -1}}]}";
    let cluster = [node("a", 4), object("v1", "LimitRange", "odd", limits)];
    let refused = plan(&cluster, &[pod("new", "1", "")]);
    assert!(messages(&refused)[0].contains("negative amount of memory"));
    assert_eq!(plan(&cluster, &[pod("new", "1, memory: 1Gi", "")]).verdict, Fits);
}
