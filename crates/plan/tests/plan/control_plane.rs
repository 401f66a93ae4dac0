//! What controllers, admission and kubelets do to a plan.

use kubefit_plan::RolloutOutcome::{Finishes, Stalls};
use kubefit_plan::Verdict::{CannotTell, DoesNotFit, Fits};
use kubefit_plan::{Acceptance, Fate, NoteKind, Plan, Question, Verdict};
use kubefit_report::Worded;

use crate::manifests::*;

const DEAD: &str = "taints: [{key: node.kubernetes.io/unreachable, effect: NoSchedule}, \
    {key: node.kubernetes.io/unreachable, effect: NoExecute}]";

fn drain(cluster: &[String], node: &str) -> Plan {
    ask(cluster, &[], |it| it.outages.drain.push(node.into())).unwrap()
}

fn fates(plan: &Plan) -> Vec<Fate> {
    plan.outage.iter().flat_map(|it| &it.moves).map(|it| it.fate).collect()
}

fn doubts(plan: &Plan) -> Vec<&'static str> {
    plan.notes.iter().filter(|it| it.kind == NoteKind::Doubt).map(|it| it.topic.code()).collect()
}

fn waiting(pod: String, phase: &str, reason: &str) -> String {
    let state =
        format!("containerStatuses: [{{name: app, state: {{waiting: {{reason: {reason}}}}}}}]");
    let status = format!(
        "status: {{phase: {phase}, conditions: [{{type: Ready, status: 'False'}}], {state}}}"
    );
    pod.replacen("spec: {", &format!("{status}, spec: {{"), 1)
}

fn next(workload: String) -> String {
    workload.replace("image: app", "image: next")
}

fn labelled(node: String, label: &str) -> String {
    node.replacen("labels: {", &format!("labels: {{{label}, "), 1)
}

fn namespace(meta: &str) -> String {
    with_meta(object("v1", "Namespace", "default", ""), meta)
}

#[test]
fn an_ordered_set_waits_for_a_crashing_pod_and_may_wait_for_a_starting_one() {
    let verdict = |own: &str, phase, reason| {
        let set = workload("StatefulSet", "db", "1", own, "");
        let pod = waiting(member("StatefulSet", "db", "db-0", "1", "a"), phase, reason);
        plan(&[node("a", 4), set.clone(), pod], &[next(set)]).verdict
    };
    assert_eq!(verdict("", "Running", "CrashLoopBackOff"), DoesNotFit);
    assert_eq!(verdict("", "Pending", "ContainerCreating"), CannotTell);
    assert_eq!(verdict("podManagementPolicy: Parallel", "Running", "CrashLoopBackOff"), Fits);
}

#[test]
fn a_drained_pod_is_not_made_again_behind_a_crashing_one() {
    let pods = [
        waiting(member("StatefulSet", "db", "db-0", "1", "a"), "Running", "CrashLoopBackOff"),
        member("StatefulSet", "db", "db-1", "1", "b"),
    ];
    let set = workload("StatefulSet", "db", "1", "replicas: 2", "");
    let plan = drain(&[&[node("a", 4), node("b", 4), set], &pods[..]].concat(), "b");
    assert_eq!((plan.verdict, fates(&plan)), (DoesNotFit, vec![Fate::Stuck]));
    assert_eq!(messages(&plan), ["It is not created until db-0 runs (OrderedReady)."]);
}

#[test]
fn the_pods_of_an_unreachable_node_never_end_and_its_replicas_need_another() {
    let nodes = [node_in("a", 4, "z1", DEAD), node("b", 4)];
    let with = |pod: String| [&nodes[..], &[pod]].concat();
    let stuck = drain(&with(member("StatefulSet", "db", "db-0", "1", "a")), "a");
    assert_eq!((stuck.verdict, fates(&stuck)), (DoesNotFit, vec![Fate::Blocked]));
    let cluster = with(replica("web", 0, "3", "a"));
    assert_eq!(placed(&plan(&cluster, &[])), ["web-0@b"]);
    assert_eq!(plan(&cluster, &[pod("new", "2", "")]).verdict, DoesNotFit);
    let shrink = ask(&cluster, &[], |it| it.outages.shrink = true).unwrap().shrink.unwrap();
    assert!(shrink.removed.iter().all(|it| it.node != "b"));
}

#[test]
fn a_new_taint_that_evicts_moves_the_pods() {
    let tainted = object("v1", "Node", "a", "spec: {taints: [{key: k, effect: NoExecute}]}");
    let verdict = |cpu| {
        plan(
            &[node("a", 4), node("b", 2), replica("web", 0, cpu, "a")],
            std::slice::from_ref(&tainted),
        )
        .verdict
    };
    assert_eq!(["2", "3"].map(verdict), [Fits, DoesNotFit]);
}

#[test]
fn a_daemon_that_surges_needs_room_beside_its_old_pod() {
    let outcome = |cpus, strategy: &str| {
        let set = workload("DaemonSet", "logs", "2", strategy, "");
        let cluster =
            [node("a", cpus), set.clone(), member("DaemonSet", "logs", "logs-x", "2", "a")];
        let rollout = plan(&cluster, &[next(set)]).rollouts.remove(0);
        (rollout.outcome, rollout.fix.map(|it| it.message()))
    };
    let surge = "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}";
    assert_eq!([outcome(3, ""), outcome(4, surge)], [(Finishes, None), (Finishes, None)]);
    assert_eq!(
        outcome(3, surge),
        (Stalls, Some("set maxSurge to 0 and maxUnavailable to 1".into()))
    );
}

#[test]
fn a_restart_is_a_rollout() {
    let web = deployment("web", 1, "3", "");
    let restart = "template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}, ";
    let cluster = [node("a", 4), web.clone(), replica("web", 0, "3", "a")];
    let verdicts = [web.clone(), web.replace("template: {metadata: {", restart)]
        .map(|it| plan(&cluster, &[it]).verdict);
    assert_eq!(verdicts, [Fits, DoesNotFit]);
}

#[test]
fn an_eviction_counts_against_a_job() {
    let verdict = |job: Option<&str>| {
        let job = job.map(|own| workload("Job", "j", "1", own, ""));
        drain(
            &Vec::from_iter(
                [node("a", 4), node("b", 4), member("Job", "j", "j-x", "1", "a")]
                    .into_iter()
                    .chain(job),
            ),
            "a",
        )
        .verdict
    };
    let ignores = "backoffLimit: 0, podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}";
    let jobs = [Some(""), Some("backoffLimit: 0"), Some(ignores), None];
    assert_eq!(jobs.map(verdict), [Fits, DoesNotFit, Fits, CannotTell]);
}

#[test]
fn a_budget_that_needs_the_scale_of_a_job_allows_nothing() {
    let verdict = |limit| {
        let job = [
            workload("Job", "j", "1", "", ""),
            member("Job", "j", "j-x", "1", "a"),
            budget("j", limit),
        ];
        drain(&[&[node("a", 4), node("b", 4)], &job[..]].concat(), "a").verdict
    };
    assert_eq!(["maxUnavailable: 1", "minAvailable: 0"].map(verdict), [DoesNotFit, Fits]);
}

#[test]
fn a_hook_must_fit_before_or_after_the_release() {
    let verdict = |hook: &str, cpu| {
        let job =
            with_meta(workload("Job", "migrate", cpu, "", ""), &format!("annotations: {{{hook}}}"));
        plan(&[node("a", 4)], &[job, deployment("web", 1, "3", "")]).verdict
    };
    assert_eq!(["4", "5"].map(|cpu| verdict("helm.sh/hook: pre-upgrade", cpu)), [Fits, DoesNotFit]);
    assert_eq!(
        ["1", "2"].map(|cpu| verdict("argocd.argoproj.io/hook: PostSync", cpu)),
        [Fits, DoesNotFit]
    );
    assert_eq!(verdict("helm.sh/hook: test", "5"), Fits);
}

#[test]
fn a_recorded_failure_to_create_is_a_doubt_unless_a_quota_explains_it() {
    let failure = "status: {conditions: [{type: ReplicaFailure, status: 'True', reason: FailedCreate}]}, spec: {";
    let web = deployment("web", 1, "1", "");
    let stored = web.replacen("spec: {", failure, 1);
    assert_eq!(
        doubts(&plan(&[node("a", 4), stored.clone()], std::slice::from_ref(&web))),
        ["failed-create"]
    );
    let quota = |pods| crate::quotas::quota(&format!("hard: {{pods: {pods}}}"), "");
    assert_eq!(plan(&[node("a", 4), stored, quota(0)], &[web, quota(1)]).verdict, Fits);
}

#[test]
fn a_change_to_an_immutable_field_does_not_fit() {
    let web = deployment("web", 1, "1", "");
    let job = workload("Job", "j", "1", "", "");
    for (old, new) in
        [(web.clone(), web.replace("app: web", "app: other")), (job.clone(), next(job))]
    {
        let plan = plan(&[node("a", 4), old], &[new]);
        assert_eq!(plan.verdict, DoesNotFit);
        assert_noted(&plan, NoteKind::Finding, "immutable");
    }
}

#[test]
fn a_namespace_sets_the_security_level_and_may_select_nodes() {
    let verdict =
        |meta: &str, more| plan(&[node("a", 4), namespace(meta)], &[pod("p", "1", more)]).verdict;
    let level = |level| format!("labels: {{pod-security.kubernetes.io/enforce: {level}}}");
    assert_eq!(
        ["", "hostNetwork: true"].map(|it| verdict(&level("baseline"), it)),
        [Fits, DoesNotFit]
    );
    assert_eq!(verdict(&level("restricted"), ""), DoesNotFit);
    let selector = |host| {
        format!(
            "annotations: {{scheduler.alpha.kubernetes.io/node-selector: kubernetes.io/hostname={host}}}"
        )
    };
    assert_eq!(["a", "b"].map(|it| verdict(&selector(it), "")), [Fits, CannotTell]);
}

#[test]
fn a_provider_tolerates_the_taint_of_an_extended_resource() {
    let gpu = node_in("a", 4, "z1", "taints: [{key: example.com/gpu, effect: NoSchedule}]")
        .replace("pods: 110", "pods: 110, example.com/gpu: 1");
    let asks = [pod("p", "1}, limits: {example.com/gpu: 1", "")];
    let nodes = [gpu.clone(), labelled(gpu, "kubernetes.azure.com/cluster: c")];
    assert_eq!(nodes.map(|it| plan(&[it], &asks).verdict), [DoesNotFit, Fits]);
}

#[test]
fn a_sidecar_that_may_be_injected_matters_only_where_it_would_not_fit() {
    let cluster = [node("a", 4), namespace("labels: {istio-injection: enabled}")];
    let verdict = |cpu| plan(&cluster, &[pod("p", cpu, "")]).verdict;
    assert_eq!(["3", "4", "5"].map(verdict), [Fits, CannotTell, DoesNotFit]);
}

#[test]
fn an_autoscaler_keeps_its_present_count_through_an_update() {
    let target = "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 9}";
    let mut cluster = vec![
        node("a", 4),
        recreated("web", 3, "1"),
        object("autoscaling/v2", "HorizontalPodAutoscaler", "web", target),
    ];
    cluster.extend((0..3).map(|n| replica("web", n, "1", "a")));
    assert_eq!(
        ["1300m", "2"].map(|cpu| plan(&cluster, &[recreated("web", 1, cpu)]).verdict),
        [Fits, DoesNotFit]
    );
}

#[test]
fn a_kubelet_refuses_another_system_and_may_refuse_a_sysctl() {
    let windows = labelled(node("a", 4), "kubernetes.io/os: windows");
    assert_eq!(plan(&[windows], &[pod("p", "1", "os: {name: linux}")]).verdict, DoesNotFit);
    let sysctl =
        pod("p", "1", "securityContext: {sysctls: [{name: net.core.somaxconn, value: '9'}]}");
    assert_eq!(doubts(&plan(&[node("a", 4)], &[sysctl])), ["unsafe-sysctl"]);
}

#[test]
fn a_custom_resource_is_counted_passed_over_or_in_doubt() {
    let prometheus = |cpu| {
        object(
            "monitoring.coreos.com/v1",
            "Prometheus",
            "main",
            &format!("spec: {{replicas: 2, resources: {{requests: {{cpu: {cpu}}}}}}}"),
        )
    };
    assert_eq!(
        [1, 2].map(|cpu| plan(&[node("a", 4)], &[prometheus(cpu)]).verdict),
        [Fits, DoesNotFit],
        "the config reloaders take room too"
    );
    let exists = |name| with_meta(running(name, "2", "a"), "labels: {prometheus: main}");
    let full = [node("a", 4), exists("p0"), exists("p1")];
    assert_eq!(plan(&full, &[prometheus(2)]).verdict, Fits, "pods that exist have theirs");
    let thing = |size| object("example.com/v1", "Thing", "t", &format!("spec: {{size: {size}}}"));
    assert_eq!(
        [1, 2].map(|size| plan(&[node("a", 4), thing(1)], &[thing(size)]).verdict),
        [Fits, CannotTell]
    );
}

#[test]
fn a_partial_dump_says_nothing_of_budgets_or_daemons() {
    let cluster = [node("a", 4), node("b", 4), replica("web", 0, "1", "a")];
    let mut asked = question(&cluster, &[]);
    asked.asks.outages.drain.push("a".into());
    assert_eq!(doubts(&kubefit_plan::plan(asked).unwrap()), ["absent-budgets"]);
    assert_eq!(doubts(&plan(&cluster, &[node("c", 4)])), ["absent-daemon-sets"]);
}

#[test]
fn accepting_an_unknown_takes_it_at_its_best_for_the_objects_named() {
    let verdict = |object: Option<&str>, cpu| -> Verdict {
        let accepted = vec![Acceptance { code: "missing-object", object: object.map(Into::into) }];
        kubefit_plan::plan(Question {
            accepted,
            ..question(&[node("a", 4)], &[deployment("web", 1, cpu, USES_DATA)])
        })
        .unwrap()
        .verdict
    };
    let objects = [None, Some("data"), Some("Deployment/web"), Some("default/web"), Some("other")];
    assert_eq!(objects.map(|it| verdict(it, "1")), [Fits, Fits, Fits, Fits, CannotTell]);
    assert_eq!(verdict(None, "5"), DoesNotFit);
}

#[test]
fn a_doubt_about_headroom_leaves_the_verdict_alone() {
    let web = deployment("web", 1, "1", "schedulerName: volcano");
    let plan = ask(&[node("a", 4), web, replica("web", 0, "1", "a")], &[], |it| {
        it.headroom.push("web".into())
    })
    .unwrap();
    assert_eq!((plan.verdict, plan.headroom[0].more), (Fits, 0));
    assert!(!plan.headroom[0].obstacle.as_ref().unwrap().sure);
}

#[test]
fn unrelated_nodes_hide_no_luck() {
    let mut cluster = vec![
        node("a", 4),
        node("b", 3),
        node("c", 1),
        replica("api", 0, "3", "a"),
        replica("web", 0, "1", "a"),
    ];
    cluster.extend((0..1500).map(|n| node_in(&format!("other-{n}"), 4, "z1", TAINT)));
    let plan = ask(&cluster, &[], |it| it.outages.fail_each = Some("node".into())).unwrap();
    assert_eq!((plan.verdict, doubts(&plan)), (CannotTell, vec!["luck"]));
}

#[test]
fn explain_tells_what_a_pod_with_a_node_waits_for() {
    let cluster = [node("a", 4), waiting(running("p", "1", "a"), "Pending", "ImagePullBackOff")];
    assert_eq!(explain(&cluster, &[], "p").waiting.unwrap().1, "ImagePullBackOff");
}

#[test]
fn a_restart_may_not_cure_a_crashing_pod() {
    for (kind, own) in [("Deployment", ""), ("StatefulSet", "podManagementPolicy: Parallel")] {
        let owner = if kind == "Deployment" { "ReplicaSet" } else { kind };
        let pod = waiting(member(owner, "db", "db-0", "1", "a"), "Running", "CrashLoopBackOff");
        let stored = workload(kind, "db", "1", own, "schedulerName: default-scheduler");
        let restart =
            "template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}, ";
        let restarted =
            workload(kind, "db", "1", own, "").replace("template: {metadata: {", restart);
        let plan = plan(&[node("a", 4), stored, pod], &[restarted]);
        assert_eq!(plan.verdict, CannotTell, "{kind}");
        assert!(doubts(&plan).contains(&"readiness"));
    }
}

#[test]
fn controllers_race_for_the_last_of_a_quota() {
    let (web, quota) = (deployment("web", 1, "1", ""), crate::quotas::quota("hard: {pods: 2}", ""));
    let cluster = [node("a", 8), web.clone(), replica("web", 0, "1", "a"), quota];
    let plan = plan(&cluster, &[next(web), deployment("worker", 1, "1", "")]);
    assert_eq!((plan.verdict, doubts(&plan)), (CannotTell, vec!["luck"]));
}

#[test]
fn a_pod_that_never_ends_gives_back_its_quota() {
    let surge = "updateStrategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 0}}";
    let set = workload("DaemonSet", "logs", "1", surge, "");
    let cluster = [
        node_in("a", 4, "z1", DEAD),
        node("b", 4),
        set.clone(),
        member("DaemonSet", "logs", "logs-a", "1", "a"),
        member("DaemonSet", "logs", "logs-b", "1", "b"),
        crate::quotas::quota("hard: {pods: 2}", ""),
    ];
    assert_eq!(plan(&cluster, &[next(set)]).verdict, Fits);
}
