//! The facts that controllers act on.

use kubefit_model::{Hook, OnDisruption, Share, Workload};
use serde_json::{Value, json};

use crate::fixtures::{decoded, pod};

const ARGO: &str = "argoproj.io/v1alpha1";

pub fn with_template(mut spec: Value) -> Value {
    spec["template"] =
        json!({"metadata": {"labels": {"a": "b", "c": "d"}}, "spec": {"containers": [{}]}});
    spec
}

fn workload(version: &str, kind: &str, spec: Value) -> Box<Workload> {
    decoded!(Workload, kind, {"apiVersion": version, "spec": with_template(spec)})
}

#[test]
fn a_fault_is_told_before_an_ordinary_wait() {
    let waits = |name, reason| json!({"name": name, "state": {"waiting": {"reason": reason}}});
    let waiting = |init, main| {
        let it = pod(json!({"status": {
            "initContainerStatuses": [waits("init", init)], "containerStatuses": [waits("app", main)],
        }}));
        it.waiting().map(|(container, reason)| format!("{container} {reason}")).unwrap()
    };
    assert_eq!(waiting("PodInitializing", "ErrImagePull"), "app ErrImagePull");
    assert_eq!(waiting("CrashLoopBackOff", "ErrImagePull"), "init CrashLoopBackOff");
    assert_eq!(pod(json!({})).waiting(), None);
}

#[test]
fn the_earliest_occasion_of_a_hook_counts() {
    for (key, value, hook) in [
        ("helm.sh/hook", "post-install, pre-upgrade", Hook::Before),
        ("helm.sh/hook", "test,post-upgrade", Hook::After),
        ("helm.sh/hook", "pre-delete", Hook::Unrelated),
        ("argocd.argoproj.io/hook", "PreSync", Hook::Before),
        ("argocd.argoproj.io/hook", "SyncFail", Hook::Unrelated),
    ] {
        assert_eq!(pod(json!({"metadata": {"annotations": {key: value}}})).shape.hook, Some(hook));
    }
}

#[test]
fn the_first_rule_that_matches_a_disruption_decides() {
    let condition =
        |action| json!({"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]});
    let codes = |operator, code| json!({"action": "FailJob", "onExitCodes": {"operator": operator, "values": [code]}});
    for (rules, expected) in [
        (json!([]), OnDisruption::Count),
        (json!([condition("Ignore"), codes("In", 137)]), OnDisruption::Ignore),
        (json!([codes("In", 42), condition("Ignore")]), OnDisruption::Ignore),
        (json!([codes("In", 137), condition("FailJob")]), OnDisruption::Fail),
        (json!([codes("NotIn", 42), condition("Ignore")]), OnDisruption::DependsOnExitCode),
        (json!([codes("In", 143)]), OnDisruption::DependsOnExitCode),
    ] {
        let it = workload("batch/v1", "Job", json!({"podFailurePolicy": {"rules": rules}}));
        assert_eq!(it.job.unwrap().on_disruption, expected, "{rules}");
    }
}

#[test]
fn a_limit_for_each_index_lifts_the_default_backoff_limit() {
    let limit = |spec| workload("batch/v1", "Job", spec).job.unwrap().backoff_limit;
    let specs = [json!({}), json!({"backoffLimit": 0}), json!({"backoffLimitPerIndex": 1})];
    assert_eq!(specs.map(limit), [6, 0, 2_147_483_647]);
}

#[test]
fn a_status_tells_of_failures() {
    let refusal = json!({"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate"});
    let status = json!({"failed": 2, "conditions": [refusal]});
    let it = decoded!(Workload, "Job", {"spec": with_template(json!({})), "status": status});
    assert_eq!((it.has_failed_create, it.job.unwrap().failed), (true, 2));
}

#[test]
fn a_rollout_that_switches_traffic_keeps_all_its_old_pods() {
    let bounds = |strategy: Value| {
        let it = workload(ARGO, "Rollout", json!({"strategy": strategy})).rollout;
        (it.max_surge, it.max_unavailable)
    };
    let doubled = (Some(Share::Percent(100)), Some(Share::Count(0)));
    assert_eq!(bounds(json!({"blueGreen": {}})), doubled);
    assert_eq!(bounds(json!({"canary": {"trafficRouting": {}}})), doubled);
    let scaled =
        json!({"canary": {"trafficRouting": {}, "dynamicStableScale": true, "maxSurge": 2}});
    assert_eq!(bounds(scaled), (Some(Share::Count(2)), None));
}

#[test]
fn a_rollout_without_a_template_of_its_own_may_make_pods() {
    let it =
        decoded!(Other, "Rollout", {"apiVersion": ARGO, "spec": {"workloadRef": {"name": "web"}}});
    assert_eq!((it.may_make_pods, it.pods.len(), &*it.namespace), (true, 0, "default"));
}

#[test]
fn a_daemon_set_may_surge() {
    let strategy = json!({"updateStrategy": {"rollingUpdate": {"maxSurge": "10%"}}});
    let it = workload("extensions/v1beta1", "DaemonSet", strategy).rollout;
    assert_eq!((it.max_surge, it.max_unavailable), (Some(Share::Percent(10)), None));
}

#[test]
fn a_new_node_has_none_of_the_state_of_an_unreachable_one() {
    let taint = |key| json!({"key": key, "effect": "NoSchedule"});
    let old = decoded!(Node, "Node", {
        "spec": {"unschedulable": true, "taints": [taint("gpu"), taint("node.kubernetes.io/not-ready")]},
        "status": {"conditions": [{"type": "Ready", "status": "Unknown"}]},
    });
    let new = old.new_like(&"new".into());
    assert_eq!((old.is_unreachable(), new.is_unreachable(), new.cordoned), (true, false, false));
    assert_eq!(new.taints, old.taints[..1]);
    assert_eq!(new.labels.get("kubernetes.io/hostname").unwrap(), "new");
}

#[test]
fn a_budget_rounds_up_and_forgets_the_status_of_an_older_spec() {
    let budget = |spec: Value, observed: u32| {
        decoded!(Pdb, "PodDisruptionBudget", {
            "metadata": {"generation": 2}, "spec": spec,
            "status": {"observedGeneration": observed, "disruptionsAllowed": 1},
        })
    };
    let it = budget(json!({"maxUnavailable": "50%"}), 1);
    assert_eq!((it.desired_healthy(5), it.needs_scale(), it.allowed), (2, true, None));
    let it = budget(json!({"minAvailable": 7}), 2);
    assert_eq!((it.desired_healthy(5), it.needs_scale(), it.allowed), (7, false, Some(1)));
}
