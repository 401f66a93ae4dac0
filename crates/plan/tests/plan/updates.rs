use kubefit_model::Quantity;
use kubefit_plan::{NoteKind, Plan, WorkloadChange};

use crate::manifests::*;

fn two_web_pods() -> Vec<String> {
    let web = |name| member("ReplicaSet", "web", name, "1", "a");
    vec![node("a", 4), web("web-5d8f-x"), web("web-5d8f-y")]
}

/// The change, and how many pods were kept, removed and placed.
fn effect(plan: &Plan) -> (WorkloadChange, usize, usize, usize) {
    let workload = &plan.workloads[0];
    (workload.change, workload.kept, workload.removed, workload.pods.len())
}

#[test]
fn an_update_is_the_same_with_or_without_the_workloads_own_object() {
    let mut with_object = two_web_pods();
    with_object.push(deployment("web", 2, "1000m", "schedulerName: default-scheduler"));
    for cluster in [two_web_pods(), with_object] {
        let apply =
            |own, cpu| effect(&plan(&cluster, &[workload("Deployment", "web", cpu, own, "")]));
        assert_eq!(apply("", "1"), (WorkloadChange::Unchanged, 2, 0, 0));
        assert_eq!(apply("replicas: 3", "1"), (WorkloadChange::Scaled, 2, 0, 1));
        assert_eq!(apply("replicas: 1", "1"), (WorkloadChange::Scaled, 1, 1, 0));
        assert_eq!(apply("strategy: {type: Recreate}", "2"), (WorkloadChange::Replaced, 0, 2, 2));
    }
}

#[test]
fn any_change_of_the_template_replaces_the_pods() {
    let web = |container: &str| deployment("web", 2, "1", "").replace("image: app", container);
    let mut cluster = two_web_pods();
    cluster.push(web("image: app, imagePullPolicy: Always, env: [{name: MODE, value: a}]"));
    let apply = |container| effect(&plan(&cluster, &[web(container)]));
    assert_eq!(
        apply("image: app, env: [{name: MODE, value: a}]"),
        (WorkloadChange::Unchanged, 2, 0, 0)
    );
    assert_eq!(
        apply("image: app, env: [{name: MODE, value: b}]"),
        (WorkloadChange::Replaced, 0, 2, 2)
    );
    assert_eq!(
        apply("image: next, env: [{name: MODE, value: a}]"),
        (WorkloadChange::Replaced, 0, 2, 2)
    );
}

#[test]
fn replaced_pods_give_back_their_room() {
    let plan = plan(&two_web_pods(), &[recreated("web", 2, "2")]);
    assert_eq!(placed(&plan), ["web-0@a", "web-1@a"]);
    assert_eq!(plan.nodes[0].requested.amount("cpu"), Quantity::from_units(4));
}

#[test]
fn a_namesake_in_another_namespace_is_not_updated() {
    let plan =
        plan(&two_web_pods(), &[with_meta(deployment("web", 1, "1", ""), "namespace: shop")]);
    assert_eq!((effect(&plan), plan.nodes[0].pods), ((WorkloadChange::Created, 0, 0, 1), 3));
}

#[test]
fn an_injected_sidecar_is_no_change_and_new_pods_get_it_too() {
    let sidecar = "containers: [{name: mesh, image: mesh, resources: {requests: {cpu: 500m}}}, ";
    let meshed =
        member("ReplicaSet", "web", "web-5d8f-x", "1", "a").replace("containers: [", sidecar);
    let plan = plan(&[node("a", 4), meshed], &[deployment("web", 2, "1", "")]);
    assert_eq!(effect(&plan), (WorkloadChange::Scaled, 1, 0, 1));
    assert_eq!(plan.nodes[0].requested.amount("cpu"), Quantity::from_units(3));
    assert_noted(&plan, NoteKind::Assumed, "(mesh) count as injected");
}

#[test]
fn scaling_down_removes_a_pending_pod_first() {
    let mut cluster = two_web_pods();
    cluster.push(member("ReplicaSet", "web", "web-5d8f-a", "1", "null"));
    let plan = plan(&cluster, &[deployment("web", 2, "1", "")]);
    assert_eq!((plan.pods().count(), plan.nodes[0].pods), (0, 2));
}

#[test]
fn a_stateful_set_fills_its_gaps_and_drops_its_highest_ordinals() {
    let db = |name| member("StatefulSet", "db", name, "1", "a");
    let plan = plan(
        &[node("a", 4), db("db-0"), db("db-2")],
        &[workload("StatefulSet", "db", "1", "replicas: 2", "")],
    );
    assert_eq!(
        (effect(&plan), placed(&plan)),
        ((WorkloadChange::Scaled, 1, 1, 1), vec!["db-1@a".to_owned()])
    );
}

#[test]
fn an_unchanged_daemon_set_adds_pods_only_where_they_are_missing() {
    let cluster = [node("a", 1), node("b", 1), member("DaemonSet", "logs", "logs-x", "1", "a")];
    assert_eq!(
        placed(&plan(&cluster, &[workload("DaemonSet", "logs", "1", "", "")])),
        ["logs-0@b"]
    );
}

#[test]
fn a_job_that_has_succeeded_does_not_run_again() {
    let done = member("Job", "j", "j-x", "1", "a").replacen(
        "spec:",
        "status: {phase: Succeeded}, spec:",
        1,
    );
    assert_eq!(plan(&[node("a", 1), done], &[workload("Job", "j", "1", "", "")]).pods().count(), 0);
}

#[test]
fn a_bare_pod_applied_again_stays_where_it_is() {
    let plan = plan(&[node("a", 1), running("solo", "1", "a")], &[pod("solo", "1", "")]);
    assert_eq!(effect(&plan), (WorkloadChange::Unchanged, 1, 0, 0));
}

#[test]
fn applying_again_in_the_middle_of_a_rollout_frees_no_room() {
    let mut cluster = two_web_pods();
    cluster.push(deployment("web", 1, "1", ""));
    assert_eq!(
        effect(&plan(&cluster, &[deployment("web", 1, "1", "")])),
        (WorkloadChange::Unchanged, 2, 0, 0)
    );
}
