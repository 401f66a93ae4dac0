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

fn zones() -> Vec<String> {
    [("a", "z1"), ("b", "z1"), ("c", "z2"), ("d", "z2"), ("e", "z2")]
        .map(|(name, zone)| node_in(name, 4, zone, ""))
        .into()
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
