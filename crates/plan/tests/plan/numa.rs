use kubefit_model::Kind;
use kubefit_plan::{NoteKind, Question, Verdict};

use crate::manifests::*;

/// Two zones of 8 CPUs, of which these are free.
fn report(name: &str, free: [u32; 2]) -> String {
    let [first, second] = [0, 1].map(|id| {
        let cpu = format!("{{name: cpu, capacity: 8, allocatable: 8, available: {}}}", free[id]);
        format!("{{name: node-{id}, type: Node, resources: [{cpu}]}}")
    });
    let body =
        format!("topologyPolicies: [SingleNUMANodeContainerLevel], zones: [{first}, {second}]");
    object("topology.node.k8s.io/v1alpha2", "NodeResourceTopology", name, &body)
}

fn pinned(manifest: String) -> String {
    manifest.replace("requests: {", "limits: {memory: 1Gi, ")
}

#[test]
fn a_pod_that_no_zone_can_hold_is_refused_with_the_numbers() {
    let held = ["p", "q"].map(|name| pinned(running(name, "2", "a")));
    let cluster = [&[report("a", [6, 6]), node("a", 16)], &held[..]].concat();
    let plan = plan(&cluster, &[pinned(pod("big", "8", ""))]);
    assert_eq!(plan.verdict, Verdict::DoesNotFit);
    assert!(messages(&plan)[0].contains("needs 8 cpu in one NUMA node; 6 and 6 are free"));
    assert_noted(&plan, NoteKind::NotChecked, "Whole-core alignment");
}

#[test]
fn replicas_are_counted_and_a_node_without_a_report_takes_any() {
    let cluster = [node("a", 16), report("a", [8, 8])];
    let apply = [pinned(deployment("web", 3, "5", ""))];
    let alone = plan(&cluster, &apply);
    assert_eq!((alone.verdict, messages(&alone).len()), (Verdict::DoesNotFit, 1));
    assert_eq!(plan(&[node("a", 16), report("b", [8, 8])], &apply).verdict, Verdict::Fits);
}

#[test]
fn an_update_may_use_what_its_old_pods_held() {
    let old = ["web-a", "web-b"].map(|name| pinned(member("ReplicaSet", "web", name, "6", "a")));
    let cluster = [&[node("a", 16), report("a", [2, 2])], &old[..]].concat();
    assert_eq!(plan(&cluster, &[pinned(recreated("web", 2, "8"))]).verdict, Verdict::Fits);
}

#[test]
fn a_fit_that_depends_on_the_order_of_arrival_is_in_doubt() {
    let apply = [pinned(pod("large", "8", "")), pinned(pod("small", "4", ""))];
    let plan = plan(&[node("a", 16), report("a", [8, 4])], &apply);
    assert_eq!(plan.verdict, Verdict::CannotTell);
    assert_noted(&plan, NoteKind::Doubt, "the order in which pods reach it");
}

#[test]
fn reports_that_could_not_be_listed_leave_only_pinned_pods_in_doubt() {
    let verdict = |pod| {
        let asked =
            Question { unlisted: vec![Kind::NodeTopology], ..question(&[node("a", 4)], &[pod]) };
        kubefit_plan::plan(asked).unwrap().verdict
    };
    assert_eq!(verdict(pinned(pod("p", "2", ""))), Verdict::CannotTell);
    assert_eq!(verdict(pod("p", "2", "")), Verdict::Fits);
}

#[test]
fn a_cpu_that_an_init_container_may_keep_ties_every_later_container() {
    let container =
        |name, cpu| format!("{{name: {name}, resources: {{limits: {{cpu: {cpu}, memory: 1Gi}}}}}}");
    let verdict = |last| {
        let [init, first, last] = [container("i", 1), container("a", 2), container("b", last)];
        let body = format!("spec: {{initContainers: [{init}], containers: [{first}, {last}]}}");
        plan(&[node("a", 16), report("a", [5, 8])], &[object("v1", "Pod", "p", &body)]).verdict
    };
    assert_eq!([verdict(2), verdict(4)], [Verdict::Fits, Verdict::CannotTell]);
}

/// Two zones of 4Gi of memory and 4Gi of huge pages, of which so many GiB are free.
fn with_memory(policy: &str, free: [[u32; 2]; 2], running: &[String]) -> Vec<String> {
    let [first, second] = [0, 1].map(|id| {
        let [memory, pages] = [("memory", 0), ("hugepages-1Gi", 1)].map(|(name, at)| {
            format!(
                "{{name: {name}, capacity: 4Gi, allocatable: 4Gi, available: {}Gi}}",
                free[id][at]
            )
        });
        format!("{{name: node-{id}, type: Node, resources: [{memory}, {pages}]}}")
    });
    let body = format!(
        "attributes: [{{name: topologyManagerPolicy, value: {policy}}}], zones: [{first}, {second}]"
    );
    let report = object("topology.node.k8s.io/v1alpha2", "NodeResourceTopology", "a", &body);
    [&[node("a", 16).replace("pods: 110", "pods: 110, hugepages-1Gi: 8Gi"), report], running]
        .concat()
}

fn holding(name: &str, limits: &str, more: &str) -> String {
    let container = format!("{{name: c, resources: {{limits: {{cpu: 500m, {limits}}}}}}}");
    object("v1", "Pod", name, &format!("spec: {{containers: [{container}], {more}}}"))
}

#[test]
fn the_memory_managers_groups_hold_under_every_topology_policy() {
    for policy in ["none", "best-effort", "restricted"] {
        let verdict = |free, running: &[String]| {
            plan(&with_memory(policy, free, running), &[holding("p", "memory: 6Gi", "")]).verdict
        };
        assert_eq!(verdict([[4, 4], [4, 4]], &[]), Verdict::Fits, "{policy}");
        let small = holding("small", "memory: 1Gi", "nodeName: a");
        assert_eq!(verdict([[3, 4], [4, 4]], &[small]), Verdict::DoesNotFit, "{policy}");
    }
}

#[test]
fn huge_pages_can_make_a_group_for_all_of_a_pods_memory() {
    let wide = |more| holding("wide", "memory: 1Gi, hugepages-1Gi: 6Gi", more);
    assert_eq!(
        plan(&with_memory("restricted", [[4, 4], [4, 4]], &[]), &[wide("")]).verdict,
        Verdict::Fits
    );
    let grouped = with_memory("restricted", [[3, 0], [4, 2]], &[wide("nodeName: a")]);
    assert_eq!(plan(&grouped, &[holding("p", "memory: 1Gi", "")]).verdict, Verdict::DoesNotFit);
}

#[test]
fn many_pods_that_fit_in_every_order_leave_no_doubt() {
    let small = (0..14).map(|at| holding(&format!("s{at}"), &format!("memory: {}Mi", 10 + at), ""));
    let pods = Vec::from_iter(
        ["l0", "l1"].map(|name| holding(name, "memory: 2Gi", "")).into_iter().chain(small),
    );
    assert_eq!(plan(&with_memory("none", [[4, 4], [4, 4]], &[]), &pods).verdict, Verdict::Fits);
}
