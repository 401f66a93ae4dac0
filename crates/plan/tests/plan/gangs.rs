//! PodGroups on files.

use kubefit_plan::NoteKind;
use kubefit_plan::Verdict::{CannotTell, DoesNotFit, Fits};

use crate::manifests::*;

const MEMBER: &str = "schedulingGroup: {podGroupName: job}";
const IN_ONE_ZONE: &str = "schedulingConstraints: {topology: [{key: topology.kubernetes.io/zone}]}";

fn group(least: usize, more: &str) -> String {
    object(
        "scheduling.k8s.io/v1beta1",
        "PodGroup",
        "job",
        &format!("spec: {{schedulingPolicy: {{gang: {{minCount: {least}}}}}, {more}}}"),
    )
}

fn job(pods: usize, more: &str) -> String {
    workload("Job", "job", "4", &format!("parallelism: {pods}"), &format!("{MEMBER}, {more}"))
}

/// With a stored PodGroup, which shows that the gate is on.
fn zones() -> Vec<String> {
    let nodes = [("a", "z1"), ("b", "z1"), ("c", "z2"), ("d", "z2"), ("e", "z2")]
        .map(|(name, zone)| node_in(name, 4, zone, ""));
    [nodes.into(), vec![object("scheduling.k8s.io/v1beta1", "PodGroup", "earlier", "")]].concat()
}

fn nodes(plan: &kubefit_plan::Plan) -> String {
    let mut nodes = Vec::from_iter(placed(plan).iter().map(|it| it.chars().last().unwrap()));
    nodes.sort();
    nodes.into_iter().collect()
}

#[test]
fn a_gang_gets_all_its_nodes_or_none_and_says_how_far_it_came() {
    assert_eq!(nodes(&plan(&zones(), &[group(5, ""), job(5, "")])), "abcde");
    assert_eq!(nodes(&plan(&zones(), &[group(4, ""), job(6, "")])), "-abcde");
    let refused = plan(&zones(), &[group(6, ""), job(6, "")]);
    assert_eq!((refused.verdict, nodes(&refused).as_str()), (DoesNotFit, "------"));
    let told = &messages(&refused)[0];
    assert!(
        told.starts_with("The PodGroup job needs 6 pods at once, and 5 fit. For job-")
            && told.ends_with("5 Insufficient cpu."),
        "{told}"
    );
}

#[test]
fn a_gang_takes_the_smallest_domain_that_holds_it_and_stays_there_in_a_drain() {
    let within = |pods| [group(pods, IN_ONE_ZONE), job(pods, "")];
    assert_eq!([2, 3, 4].map(|pods| nodes(&plan(&zones(), &within(pods)))), ["ab", "cde", "----"]);
    assert!(
        messages(&plan(&zones(), &within(4)))[0]
            .contains("3 fit within topology.kubernetes.io/zone=z2")
    );
    let drained = |apply: &[String]| {
        ask(&zones(), apply, |it| it.outages.drain.push("a".into())).unwrap().verdict
    };
    assert_eq!([drained(&within(2)), drained(&[group(2, ""), job(2, "")])], [DoesNotFit, Fits]);
}

#[test]
fn a_gang_preempts_only_if_all_of_it_then_fits() {
    let mut cluster = zones();
    cluster.push(object("scheduling.k8s.io/v1", "PriorityClass", "high", "value: 9"));
    cluster.extend(
        ["a", "b", "c", "d", "e"]
            .map(|node| member("Job", "low", &format!("low-{node}"), "4", node)),
    );
    let victims = |pods, more| {
        plan(&cluster, &[group(pods, more), job(pods, "priorityClassName: high")]).victims().count()
    };
    assert_eq!(
        [victims(6, ""), victims(4, ""), victims(4, IN_ONE_ZONE), victims(3, IN_ONE_ZONE)],
        [0, 4, 0, 3]
    );
}

#[test]
fn a_missing_group_or_a_queue_is_a_doubt() {
    assert_eq!(plan(&zones(), &[job(2, "")]).verdict, CannotTell);
    assert_eq!(plan(&zones(), &[job(6, "")]).verdict, DoesNotFit);
    let queued = object(
        "scheduling.volcano.sh/v1beta1",
        "PodGroup",
        "job",
        "spec: {minMember: 1, queue: research}",
    );
    let plan = plan(
        &zones(),
        &[queued, with_meta(pod("p", "1", ""), "annotations: {scheduling.k8s.io/group-name: job}")],
    );
    assert_noted(&plan, NoteKind::Doubt, "the queue \"research\"");
}

#[test]
fn the_upstream_api_needs_its_release_and_its_gate() {
    let verdict = |version| {
        let node = node("a", 4)
            .replace("status: {", &format!("status: {{nodeInfo: {{kubeletVersion: {version}}}, "));
        plan(&[node], &[group(1, ""), job(1, "")]).verdict
    };
    assert_eq!([verdict("v1.34.3"), verdict("v1.37.0")], [DoesNotFit, CannotTell]);
}

#[test]
fn unlike_members_are_packed_where_spreading_them_fails() {
    let members = ["3", "3", "2", "2", "2"]
        .into_iter()
        .enumerate()
        .map(|(at, cpu)| pod(&format!("p{at}"), cpu, MEMBER));
    assert_eq!(
        plan(&[node("a", 6), node("b", 6), group(5, "")], &Vec::from_iter(members)).verdict,
        Fits
    );
}

#[test]
fn what_an_operator_would_ask_of_a_gang_is_named() {
    let template = "template: {spec: {containers: [{name: c}]}}";
    let training = |policy: &str| {
        let body = format!(
            "spec: {{runPolicy: {{schedulingPolicy: {{{policy}}}}}, pytorchReplicaSpecs: {{Worker: {{replicas: 2, {template}}}}}}}"
        );
        plan(&zones(), &[object("kubeflow.org/v1", "PyTorchJob", "job", &body)])
    };
    assert_eq!(training("minAvailable: 2, queue: default").verdict, Fits);
    assert_noted(&training("minAvailable: 3"), NoteKind::Doubt, "3 pods at once, of its 2");
    assert_noted(&training("queue: research"), NoteKind::Doubt, "the queue \"research\"");

    let body = format!(
        "spec: {{replicatedJobs: [{{name: w, template: {{spec: {{parallelism: 4, completions: 2, {template}}}}}}}]}}"
    );
    let set = object("jobset.x-k8s.io/v1alpha2", "JobSet", "job", &body);
    assert_eq!(placed(&plan(&zones(), std::slice::from_ref(&set))).len(), 2);
    let exclusive =
        with_meta(set, "annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: rack}");
    assert_noted(&plan(&zones(), &[exclusive]), NoteKind::Doubt, "an exclusive topology");
}

#[test]
fn a_quota_of_volcanos_default_queue_is_named() {
    let volcano = |kind, name, spec| object("scheduling.volcano.sh/v1beta1", kind, name, spec);
    let cluster = [
        node("a", 4),
        volcano("Queue", "default", "spec: {capability: {cpu: 1}}"),
        volcano("PodGroup", "job", "spec: {minMember: 1}"),
    ];
    let member = with_meta(pod("p", "2", ""), "annotations: {scheduling.k8s.io/group-name: job}");
    assert_noted(&plan(&cluster, &[member]), NoteKind::Doubt, "the queue \"default\"");
}
