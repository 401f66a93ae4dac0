use kubefit_model::Quantity;
use kubefit_plan::{Error, NoteKind, Verdict};
use kubefit_report::Worded;

use crate::manifests::*;

#[test]
fn replicas_that_are_left_over_are_refused_in_the_schedulers_words() {
    let plan = plan(&[node("a", 4)], &[deployment("web", 3, "1500m", "")]);
    assert_eq!(plan.verdict, Verdict::DoesNotFit);
    assert_eq!(placed(&plan), ["web-0@a", "web-1@a", "web-2@-"]);
    assert_eq!(messages(&plan), ["0/1 nodes are available: 1 Insufficient cpu."]);
    assert_eq!(
        (plan.nodes[0].pods, plan.nodes[0].requested.amount("cpu")),
        (2, Quantity::from_units(3))
    );
}

#[test]
fn pods_are_placed_by_priority_then_name() {
    let high = object(
        "scheduling.k8s.io/v1",
        "PriorityClass",
        "high",
        "value: 9, preemptionPolicy: Never",
    );
    let apply =
        [pod("a", "1", ""), pod("b", "1", ""), pod("c", "1", "priorityClassName: high"), high];
    assert_eq!(placed(&plan(&[node("n1", 2)], &apply)), ["a@n1", "b@-", "c@n1"]);
}

#[test]
fn the_clusters_pending_pods_are_placed_and_its_workloads_are_not_expanded() {
    let leaving = with_meta(pod("leaving", "1", ""), "deletionTimestamp: '2024-01-01T00:00:00Z'");
    let cluster = [node("a", 4), deployment("web", 3, "1", ""), pod("waiting", "1", ""), leaving];
    assert_eq!(placed(&plan(&cluster, &[])), ["waiting@a"]);
}

#[test]
fn a_new_pod_never_takes_another_pods_name() {
    let apply = [
        deployment("web", 2, "1m", ""),
        workload("StatefulSet", "web", "1m", "", ""),
        pod("web-2", "1m", ""),
    ];
    let plan = plan(&[node("a", 4), running("web-1", "1m", "a")], &apply);
    assert_eq!(placed(&plan), ["web-3@a", "web-4@a", "web-0@a", "web-2@a"]);
    assert_eq!(plan.nodes[0].pods, 5);
}

#[test]
fn a_deployments_pods_are_spread_by_default() {
    let cluster = [node("large", 64), node("small", 4)];
    let plan = plan(&cluster, &[deployment("web", 4, "200m", "")]);
    assert_eq!(plan.nodes.iter().map(|node| node.pods).collect::<Vec<_>>(), [2, 2]);
}

#[test]
fn a_daemon_set_covers_cordoned_nodes_and_skips_tainted_ones() {
    let cluster = [
        node("a", 4),
        node_in("b", 4, "z1", "unschedulable: true"),
        node_in("c", 4, "z1", TAINT),
        node("d", 1),
    ];
    let plan = plan(&cluster, &[workload("DaemonSet", "logs", "2", "", "")]);
    assert_eq!(placed(&plan), ["logs-0@a", "logs-1@b", "logs-2@-"]);
}

#[test]
fn a_node_that_is_added_gets_the_clusters_daemons() {
    let cluster = [
        node("a", 1),
        workload("DaemonSet", "logs", "1", "", ""),
        member("DaemonSet", "logs", "logs-x", "1", "a"),
    ];
    assert_eq!(
        placed(&plan(&cluster, &[node("b", 2), pod("web", "2", "")])),
        ["logs-0@b", "web@-"]
    );
}

#[test]
fn a_job_runs_the_lesser_of_its_parallelism_and_completions() {
    let pods = |own| plan(&[node("a", 4)], &[workload("Job", "j", "1m", own, "")]).pods().count();
    assert_eq!(
        ["", "parallelism: 5", "parallelism: 5, completions: 2", "suspend: true"].map(pods),
        [1, 5, 2, 0]
    );
}

#[test]
fn an_ordered_stateful_set_stops_at_its_first_refusal() {
    let set = |own| plan(&[node("a", 1)], &[workload("StatefulSet", "db", "1", own, "")]);
    let ordered = set("replicas: 3, ordinals: {start: 5}");
    assert_eq!(placed(&ordered), ["db-5@a", "db-6@-", "db-7@-"]);
    assert_eq!(messages(&ordered)[1], "It is not created until db-6 runs (OrderedReady).");
    assert!(
        messages(&set("replicas: 3, podManagementPolicy: Parallel"))[1]
            .contains("Insufficient cpu")
    );
}

#[test]
fn a_deployment_given_with_its_own_pods_counts_once() {
    let apply =
        [deployment("web", 1, "1", ""), member("ReplicaSet", "web", "web-5d8f-x", "1", "a")];
    assert_eq!(placed(&plan(&[node("a", 4)], &apply)), ["web-0@a"]);
}

#[test]
fn cron_jobs_and_test_hooks_are_tried_and_not_counted() {
    let hook =
        with_meta(workload("Job", "migrate", "9", "", ""), "annotations: {helm.sh/hook: test}");
    let plan = plan(&[node("a", 4)], &[workload("CronJob", "backup", "1", "", ""), hook]);
    assert_eq!((plan.verdict, plan.pods().count(), plan.nodes[0].pods), (Verdict::Fits, 0, 0));
    assert_noted(&plan, NoteKind::Finding, "one run would fit for: CronJob default/backup");
    assert_noted(&plan, NoteKind::Finding, "one run of Job default/migrate would not fit");
}

#[test]
fn pods_that_wait_for_later_ones_are_retried() {
    let follows = |name, leader| deployment(name, 1, "1", &affinity("podAffinity", leader, ""));
    let plan = plan(
        &[node("n1", 4)],
        &[follows("a", "b"), follows("b", "c"), deployment("c", 1, "1", "")],
    );
    assert_eq!(placed(&plan), ["a-0@n1", "b-0@n1", "c-0@n1"]);
}

#[test]
fn a_pod_that_names_its_node_meets_only_the_kubelets_checks() {
    let evicting = "taints: [{key: k, effect: NoExecute}]";
    let cluster = [
        node_in("a", 2, "z1", &format!("unschedulable: true, {TAINT}")),
        node_in("b", 2, "z1", evicting),
    ];
    let plan =
        plan(&cluster, &[running("p", "2", "a"), running("q", "1", "a"), running("r", "1", "b")]);
    assert_eq!(placed(&plan), ["p@a", "q@-", "r@-"]);
    assert_eq!(
        messages(&plan)[0],
        "It names the node a, whose kubelet would not run it: needs 1 cpu, 0 free."
    );
}

#[test]
fn a_pod_that_admission_rejects_does_not_fit() {
    let range =
        object("v1", "LimitRange", "floor", "spec: {limits: [{type: Container, min: {cpu: 2}}]}");
    let plan = plan(&[node("a", 4)], &[range, deployment("web", 1, "1", "")]);
    assert_eq!(plan.verdict, Verdict::DoesNotFit);
    assert!(messages(&plan)[0].starts_with("The API server would reject it"));
}

#[test]
fn too_many_replicas_are_refused_before_they_are_made() {
    let asked = question(&[node("a", 4)], &[deployment("web", 2_000_000_000, "1", "")]);
    assert!(matches!(
        kubefit_plan::plan(asked),
        Err(Error::TooManyPods { pods: 2_000_000_000, .. })
    ));
}

#[test]
fn a_rollout_without_room_for_its_surge_is_noted() {
    let apart = affinity("podAntiAffinity", "proxy", "");
    let stalls = |own| {
        let plan = plan(
            &[node("a", 4), node("b", 4)],
            &[workload("Deployment", "proxy", "1", own, &apart)],
        );
        assert_eq!(plan.verdict, Verdict::Fits);
        plan.notes.iter().any(|note| note.message().contains("rollout would stall"))
    };
    let strategies = [
        "replicas: 2",
        "replicas: 1",
        "replicas: 2, strategy: {rollingUpdate: {maxUnavailable: 1}}",
    ];
    assert_eq!(strategies.map(stalls), [true, false, false]);
}

#[test]
fn the_order_of_documents_changes_nothing() {
    let mut cluster = [node("a", 4), node("b", 4), node("c", 4), running("x", "1", "b")];
    let mut apply = [deployment("web", 5, "1", ""), deployment("api", 7, "1", "")];
    let forwards = format!("{:?}", plan(&cluster, &apply));
    cluster.reverse();
    apply.reverse();
    assert_eq!(format!("{:?}", plan(&cluster, &apply)), forwards);
}
