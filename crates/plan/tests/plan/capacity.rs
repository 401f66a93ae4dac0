use kubefit_plan::{Error, NoteKind, Plan, Verdict};

use crate::manifests::*;
use crate::quotas::quota;

fn shop() -> Vec<String> {
    let pods = [replica("web", 0, "1", "a"), replica("web", 1, "1", "b")];
    [vec![node("a", 4), node("b", 4), deployment("web", 2, "1", "")], pods.into()].concat()
}

fn autoscaler(kind: &str, name: &str, most: u32) -> String {
    let target = format!("scaleTargetRef: {{apiVersion: apps/v1, kind: {kind}, name: {name}}}");
    let spec = format!("spec: {{{target}, maxReplicas: {most}}}");
    object("autoscaling/v2", "HorizontalPodAutoscaler", name, &spec)
}

fn scaled(cluster: &[String], apply: &[String], name: &str, to: u32) -> Result<Plan, Error> {
    ask(cluster, apply, |it| it.scaling.replicas.push((name.into(), to)))
}

fn headroom(cluster: &[String], apply: &[String], name: &str) -> (usize, String) {
    let plan = ask(cluster, apply, |it| it.headroom.push(name.into())).unwrap();
    (plan.headroom[0].more, kubefit_report::runs_out(&plan.headroom[0]).into())
}

#[test]
fn scaling_adds_and_removes_only_the_difference() {
    let counts = |to| {
        let plan = scaled(&shop(), &[], "web", to).unwrap();
        (plan.verdict, plan.pods().count(), plan.workloads[0].removed)
    };
    assert_eq!(counts(8), (Verdict::Fits, 6, 0));
    assert_eq!(counts(9), (Verdict::DoesNotFit, 7, 0));
    assert_eq!(counts(0), (Verdict::Fits, 0, 2));
}

#[test]
fn scaling_overrides_a_manifest() {
    let plan = scaled(&shop(), &[deployment("new", 1, "1", "")], "deploy/new", 3).unwrap();
    assert_eq!(plan.pods().count(), 3);
}

#[test]
fn a_deployment_known_only_by_its_pods_scales_like_them() {
    let cluster = [node("a", 4), replica("web", 0, "2", "a")];
    let plan = scaled(&cluster, &[], "web", 3).unwrap();
    assert_eq!(placed(&plan), ["web-1@a", "web-2@-"]);
    assert_noted(&plan, NoteKind::Assumed, "new pods are like their newest");
    assert_eq!(headroom(&cluster, &[], "web"), (1, "cpu".into()));
}

#[test]
fn what_cannot_be_scaled_is_refused_by_name() {
    let cluster = [node("a", 4), member("StatefulSet", "db", "db-0", "1", "a")];
    let error = |apply: &[String], name| scaled(&cluster, apply, name, 3).unwrap_err().to_string();
    assert!(error(&[], "db").ends_with("db cannot be scaled: its object is not in the input"));
    assert!(error(&[workload("DaemonSet", "logs", "1", "", "")], "logs").contains("only a Depl"));
    assert!(error(&[], "bd").contains("did you mean StatefulSet/db"));
    let huge = scaled(&shop(), &[], "web", 2_000_000_000);
    assert!(matches!(huge, Err(Error::TooManyPods { .. })));
}

#[test]
fn autoscalers_go_to_their_maximum_as_applied() {
    let cluster = [shop(), vec![autoscaler("Deployment", "web", 8)]].concat();
    let at_most =
        |apply: &[String]| ask(&cluster, apply, |it| it.scaling.to_maximum = true).unwrap();
    assert_eq!((at_most(&[]).verdict, at_most(&[]).pods().count()), (Verdict::Fits, 6));
    assert_eq!(at_most(&[autoscaler("Deployment", "web", 9)]).verdict, Verdict::DoesNotFit);

    let unknown = at_most(&[autoscaler("Rollout", "canary", 5)]);
    assert_eq!(unknown.verdict, Verdict::CannotTell);
    assert_noted(&unknown, NoteKind::Doubt, "Rollout default/canary");
}

#[test]
fn headroom_is_what_scaling_finds() {
    for more in ["", &affinity("podAntiAffinity", "api", "")] {
        let apply = [deployment("api", 1, "70m", more)];
        let (room, _) = headroom(&shop(), &apply, "api");
        let verdict = |to| scaled(&shop(), &apply, "api", to as u32).unwrap().verdict;
        assert_eq!([1 + room, 2 + room].map(verdict), [Verdict::Fits, Verdict::DoesNotFit]);
    }
}

#[test]
fn headroom_names_what_runs_out_not_what_never_suited() {
    let tainted = ["t1", "t2", "t3"].map(|name| node_in(name, 4, "z1", TAINT));
    let cluster = [shop(), tainted.into()].concat();
    let of = |cpu, more: &str| headroom(&cluster, &[deployment("api", 1, cpu, more)], "api");
    assert_eq!(of("1", ""), (5, "cpu".into()));
    assert_eq!(of("1m", ""), (217, "pods".into()));
    assert_eq!(
        of("1", &affinity("podAntiAffinity", "api", "")),
        (1, "anti-affinity domains".into())
    );

    let limited = [shop(), vec![quota("hard: {pods: 5}", "")]].concat();
    assert_eq!(headroom(&limited, &[], "web"), (3, "quota".into()));
}

#[test]
fn headroom_preempts_nothing_and_leaves_the_plan_alone() {
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "high", "value: 10");
    let apply =
        [class, workload("StatefulSet", "db", "2", "replicas: 1", "priorityClassName: high")];
    let asked = ask(&shop(), &apply, |it| it.headroom.push("db".into())).unwrap();
    assert_eq!((asked.headroom[0].replicas, asked.headroom[0].more), (1, 1));
    assert_eq!(asked.nodes, plan(&shop(), &apply).nodes);
}

#[test]
fn headroom_is_counted_after_a_failure() {
    let plan = ask(&shop(), &[], |it| {
        it.outages.fail.push("a".into());
        it.headroom.push("web".into());
    });
    assert_eq!(plan.unwrap().headroom[0].more, 2);
}

#[test]
fn an_autoscalers_minimum_must_fit_too() {
    let verdict = |least: u32| {
        let least = format!("minReplicas: {least}, maxReplicas");
        let autoscaler = autoscaler("Deployment", "api", 9).replace("maxReplicas", &least);
        plan(&shop(), &[workload("Deployment", "api", "1", "", ""), autoscaler]).verdict
    };
    assert_eq!([6, 7].map(verdict), [Verdict::Fits, Verdict::DoesNotFit]);
}

fn at_least(name: &str, least: u32) -> String {
    let least = format!("minReplicas: {least}, maxReplicas");
    autoscaler("Deployment", name, 20).replace("maxReplicas", &least)
}

#[test]
fn minima_share_a_quota_and_count_without_their_workloads() {
    let app = |name| [deployment(name, 1, "1", ""), at_least(name, 3)];
    let verdict = |pods| {
        let cluster = [node("a", 16), quota(&format!("hard: {{pods: {pods}}}"), "")];
        plan(&cluster, &[app("api"), app("cart")].concat()).verdict
    };
    assert_eq!([6, 5].map(verdict), [Verdict::Fits, Verdict::DoesNotFit]);
    let alone = |least| plan(&shop(), &[at_least("web", least)]).verdict;
    assert_eq!([8, 9].map(alone), [Verdict::Fits, Verdict::DoesNotFit]);
    let cluster = [node("a", 4), member("StatefulSet", "db", "db-0", "1", "a")];
    let unknown = plan(&cluster, &[at_least("db", 2).replace("Deployment", "StatefulSet")]);
    assert_noted(&unknown, NoteKind::Doubt, "its object is not in the input");
}

#[test]
fn an_outage_meets_the_replicas_up_to_the_minimum() {
    let verdict = |least| {
        let plan = ask(&shop(), &[at_least("web", least)], |it| it.outages.fail.push("a".into()));
        plan.unwrap().verdict
    };
    assert_eq!([4, 5].map(verdict), [Verdict::Fits, Verdict::DoesNotFit]);
}

#[test]
fn an_autoscaler_without_a_maximum_removes_no_pod() {
    let apply = [autoscaler("Deployment", "web", 1).replace(", maxReplicas: 1", "")];
    let plan = ask(&shop(), &apply, |it| it.scaling.to_maximum = true).unwrap();
    assert_eq!((plan.verdict, plan.workloads.len()), (Verdict::CannotTell, 0));
}

#[test]
fn replicas_without_a_pod_are_not_counted_twice() {
    let cluster = [node("a", 4), deployment("web", 5, "1", ""), replica("web", 0, "1", "a")];
    let plan = ask(&cluster, &[], |it| it.headroom.push("web".into())).unwrap();
    assert_eq!((plan.headroom[0].replicas, plan.headroom[0].more), (1, 3));
}
