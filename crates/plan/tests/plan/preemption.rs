use kubefit_plan::{Plan, Verdict};
use kubefit_report::Worded;

use crate::manifests::*;

const URGENT: &str = "priorityClassName: system-cluster-critical";

/// Each victim as `name>replacement@node`.
fn victims(plan: &Plan) -> Vec<String> {
    let tell = |victim: &kubefit_plan::Victim| match &victim.replacement {
        Some(it) => format!("{}>{}@{}", victim.name, it.name, it.node.as_deref().unwrap_or("-")),
        None => format!("{} lost", victim.name),
    };
    plan.victims().map(tell).collect()
}

#[test]
fn a_victim_without_a_controller_is_lost() {
    let plan = plan(&[node("a", 4), running("x", "3", "a")], &[pod("p", "2", URGENT)]);
    assert_eq!((plan.verdict, placed(&plan)), (Verdict::Fits, vec!["p@a".into()]));
    assert_eq!(victims(&plan), ["x lost"]);
    assert_eq!(plan.nodes[0].pods, 1);
}

#[test]
fn nothing_is_preempted_in_vain() {
    let cluster = [node("a", 4), running("x", "3", "a")];
    let polite = object(
        "scheduling.k8s.io/v1",
        "PriorityClass",
        "polite",
        "value: 9, preemptionPolicy: Never",
    );
    for apply in [
        vec![pod("p", "9", URGENT)],
        vec![pod("p", "2", "")],
        vec![polite, pod("p", "2", "priorityClassName: polite")],
    ] {
        let plan = plan(&cluster, &apply);
        assert_eq!((plan.verdict, victims(&plan)), (Verdict::DoesNotFit, vec![]), "{apply:?}");
    }
}

#[test]
fn the_replacement_of_a_victim_counts_towards_the_verdict() {
    let with_spare = |cpu| {
        let web = member("ReplicaSet", "web", "web-x", "2", "a");
        plan(&[node("a", 4), node("b", cpu), web], &[pod("p", "3", URGENT)])
    };
    assert_eq!(with_spare(2).verdict, Verdict::Fits);
    assert_eq!(victims(&with_spare(2)), ["web-x>web-0@b"]);
    assert_eq!(with_spare(1).verdict, Verdict::DoesNotFit);
    assert_eq!(victims(&with_spare(1)), ["web-x>web-0@-"]);
}

#[test]
fn a_replacement_preempts_in_turn() {
    let db =
        member("StatefulSet", "db", "db-0", "2", "a").replace("nodeName", "priority: 5, nodeName");
    let cluster = [node("a", 4), node("b", 2), db, running("x", "1", "b")];
    let apply = [pod("p", "3", URGENT)];
    assert_eq!(victims(&plan(&cluster, &apply)), ["x lost", "db-0>db-0@b"]);
    let answer = explain(&cluster, &apply, "p");
    assert_eq!(answer.victims.iter().map(|it| it.name.as_str()).collect::<Vec<_>>(), ["db-0", "x"]);
}

#[test]
fn each_eviction_spends_the_budget() {
    let web = |name, node| member("ReplicaSet", "web", name, "2", node);
    let cluster = [
        node("a", 3),
        node("b", 3),
        web("web-x", "a"),
        web("web-y", "b"),
        budget("web", "maxUnavailable: 1"),
    ];
    let plan = plan(&cluster, &[deployment("api", 2, "3", URGENT)]);
    let violated: Vec<_> = plan.victims().map(|it| it.violated_budget.as_deref()).collect();
    assert_eq!(violated, [None, Some("web")]);
}

#[test]
fn a_protected_pod_is_spared_where_another_will_do() {
    let web = member("ReplicaSet", "web", "web-x", "2", "a");
    let dearer = pod("x", "2", "nodeName: b, priority: 5");
    let mut cluster = vec![node("a", 3), node("b", 3), web, dearer];
    let apply = [pod("p", "3", URGENT)];
    assert_eq!(victims(&plan(&cluster, &apply)), ["web-x>web-0@-"]);
    cluster.push(budget("web", "minAvailable: 100%"));
    assert_eq!(victims(&plan(&cluster, &apply)), ["x lost"]);
}

#[test]
fn a_pod_that_has_preempted_already_takes_no_more_victims() {
    let leaving = with_meta(running("x", "3", "a"), "deletionTimestamp: '2026-01-01T00:00:00Z'")
        .replacen("spec:", "status: {conditions: [{type: DisruptionTarget, status: 'True', reason: PreemptionByScheduler}]}, spec:", 1);
    let waiting =
        pod("p", "3", "priority: 5").replacen("spec:", "status: {nominatedNodeName: a}, spec:", 1);
    let plan = plan(&[node("a", 4), node("b", 4), running("z", "2", "b"), leaving, waiting], &[]);
    assert_eq!((placed(&plan), victims(&plan)), (vec!["p@a".into()], vec![]));
}

#[test]
fn explain_gives_the_refusal_the_victims_and_ways_round_them() {
    let answer = explain(&[node("a", 4), running("x", "3", "a")], &[pod("p", "2", URGENT)], "p");
    assert_eq!((answer.verdict, answer.node.as_deref()), (Verdict::Fits, Some("a")));
    assert_eq!(answer.message(), "0/1 nodes are available: 1 Insufficient cpu.");
    assert_eq!(answer.victims[0].name, "x");
    assert_eq!(answer.fixes[0].steps, ["lower the cpu request from 2 to 1"]);
}

/// kube-scheduler orders victims of the same priority and start time in no fixed way.
#[test]
fn equal_victims_of_which_one_can_move_are_luck() {
    let stuck = |app| replica(app, 0, "3", "a");
    let movable = |app| replica(app, 0, "2", "a");
    let urgent = pod("p", "2", &format!("{URGENT}, nodeSelector: {{kubernetes.io/hostname: a}}"));
    for [first, second] in [[stuck("db"), movable("web")], [movable("api"), stuck("db")]] {
        let plan =
            plan(&[node("a", 5), node("b", 2), first, second], std::slice::from_ref(&urgent));
        assert_eq!(plan.verdict, Verdict::CannotTell);
    }
}
