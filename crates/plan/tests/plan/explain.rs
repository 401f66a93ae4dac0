use kubefit_plan::{Error, Standing, Verdict};
use kubefit_report::Worded;

use crate::manifests::*;

#[test]
fn a_workload_is_explained_by_its_first_pod_that_does_not_fit() {
    let cluster = [node("a", 3), node_in("b", 1, "z1", TAINT)];
    let answer = explain(&cluster, &[deployment("web", 3, "2", "")], "web");
    assert_eq!((answer.verdict, answer.pod.as_str()), (Verdict::DoesNotFit, "web-1"));
    assert_eq!(
        answer.message(),
        "0/2 nodes are available: 1 Insufficient cpu, 1 node(s) had untolerated taint(s). \
         preemption: 0/2 nodes are available: 1 No preemption victims found for incoming pod, \
         1 Preemption is not helpful for scheduling."
    );
    let details =
        |at: usize| answer.nodes[at].reasons.iter().map(|it| it.detail()).collect::<Vec<_>>();
    assert_eq!(details(0), ["needs 2 cpu, 1 free"]);
    assert_eq!(details(1), ["taint pool=gpu:NoSchedule is not tolerated", "needs 2 cpu, 1 free"]);
}

#[test]
fn explain_and_plan_choose_the_same_node() {
    let cluster = [node("a", 4), node("b", 4), node("c", 4)];
    let apply = [deployment("api", 4, "1", ""), deployment("web", 5, "1", "")];
    for (_, pod) in plan(&cluster, &apply).pods() {
        let answer = explain(&cluster, &apply, &pod.name);
        assert_eq!(answer.node.as_ref(), pod.outcome.as_ref().ok());
        let total = |node: &kubefit_plan::NodeVerdict| {
            node.scores.iter().map(|(_, score)| score).sum::<i64>()
        };
        let chosen = answer.nodes.iter().find(|node| Some(&node.name) == answer.node.as_ref());
        assert_eq!(chosen.map(total), answer.nodes.iter().map(total).max());
    }
}

#[test]
fn a_running_pod_is_lifted_off_its_node_and_asked_again() {
    let answer = explain(
        &[node("a", 2), member("ReplicaSet", "web", "web-5d8f-x", "2", "a")],
        &[],
        "deploy/web",
    );
    assert_eq!(
        (answer.verdict, answer.standing),
        (Verdict::Fits, Standing::Running { node: "a".into() })
    );
    assert_eq!(answer.workload.to_string(), "Deployment/web");
}

#[test]
fn one_run_of_a_cron_job_can_be_explained() {
    let answer = explain(
        &[node("a", 2)],
        &[workload("CronJob", "backup", "1", "", ""), pod("p", "2", "")],
        "cj/backup",
    );
    assert!(answer.message().starts_with("0/1 nodes are available: 1 Insufficient cpu. "));
}

#[test]
fn a_kind_is_spelled_as_kubectl_takes_it() {
    let apply = [deployment("web", 1, "1", ""), workload("StatefulSet", "web", "1", "", "")];
    for target in ["Deployment/web", "deployments/web", "DEPLOY/web", "deployment.apps/web"] {
        assert_eq!(explain(&[node("a", 4)], &apply, target).workload.kind, "Deployment");
    }
}

#[test]
fn an_ambiguous_name_is_refused_and_an_unknown_one_gets_near_names() {
    let apply = [
        deployment("web", 1, "1", ""),
        with_meta(deployment("web", 1, "1", ""), "namespace: shop"),
    ];
    let ask = |target, namespace| {
        kubefit_plan::explain(question(&[node("a", 4)], &apply), target, namespace)
    };
    let both = vec!["Deployment/web -n default".to_owned(), "Deployment/web -n shop".to_owned()];
    assert_eq!(
        ask("web", None).unwrap_err(),
        Error::AmbiguousTarget { target: "web".into(), choices: both.clone() }
    );
    assert_eq!(
        ask("wbe", None).unwrap_err(),
        Error::UnknownTarget { target: "wbe".into(), near: both }
    );
    assert_eq!(ask("web", Some("shop")).unwrap().workload.namespace, "shop");
}

#[test]
fn another_pods_doubt_does_not_touch_this_pods_verdict() {
    let apply = [pod("p", "1", ""), pod("q", "1", USES_DATA)];
    let verdict = |target| explain(&[node("a", 4)], &apply, target).verdict;
    assert_eq!(["p", "q"].map(verdict), [Verdict::Fits, Verdict::CannotTell]);
}
