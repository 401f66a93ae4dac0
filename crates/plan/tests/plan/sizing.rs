use std::collections::BTreeMap;

use kubefit_model::{ContainerId, DesiredSize, Millicores};
use kubefit_plan::{Error, Sizing, Verdict, Workloads};
use kubefit_report::Worded;

use crate::manifests::*;

/// Each is `namespace:workload:container`, and millicores.
fn desired_sizes(usage: &[(&str, u64)]) -> BTreeMap<ContainerId, DesiredSize> {
    let desired = |&(name, millis): &(&str, u64)| {
        let mut parts = name.split(':');
        let [namespace, workload, container] = [(); 3].map(|()| parts.next().unwrap().into());
        let desired = DesiredSize { cpu_millis: Some(millis), ..DesiredSize::default() };
        (ContainerId { namespace, workload, container }, desired)
    };
    usage.iter().map(desired).collect()
}

fn size(cluster: &[String], apply: &[String], usage: &[(&str, u64)]) -> Sizing {
    let asked = question(cluster, apply);
    Workloads::of(&asked, None).size(asked, &desired_sizes(usage)).unwrap()
}

fn verdict(sizing: &Sizing) -> Verdict {
    sizing.fit.as_ref().unwrap().verdict
}

#[track_caller]
fn assert_says(sizing: &Sizing, cause: &str, subject: &str) {
    let mut messages = sizing.notes.iter().map(|note| note.message());
    assert!(messages.any(|it| it.contains(cause) && it.contains(subject)), "{:#?}", sizing.notes);
}

#[test]
fn the_saving_counts_replicas_and_may_be_negative() {
    let apply = [deployment("web", 3, "1", ""), deployment("api", 2, "100m", "")];
    let sizing = size(&[], &apply, &[(":web:", 900), ("default:deploy/api:app", 400)]);
    assert_eq!(sizing.saved.cpu, Millicores(-300));
    assert!(sizing.fit.is_none());
    assert_says(&sizing, "Whether the new sizes fit", "-c");
}

#[test]
fn a_daemon_set_saves_on_each_node_that_it_suits() {
    let nodes = [node("a", 4), node("b", 4), node_in("c", 4, "z1", TAINT)];
    let sizing = size(&nodes, &[workload("DaemonSet", "logs", "1", "", "")], &[(":logs:", 400)]);
    assert_eq!(sizing.saved.cpu, Millicores(1200));
}

#[test]
fn namesakes_are_refused_until_a_kind_or_a_namespace_tells_them_apart() {
    let other = with_meta(workload("StatefulSet", "web", "1", "", ""), "namespace: shop");
    let asked = question(&[], &[deployment("web", 1, "1", ""), other]);
    let found = |usage, namespace| {
        let (id, _) = desired_sizes(&[(usage, 1)]).pop_first().unwrap();
        Workloads::of(&asked, namespace).find(&id).map(|it| it.unwrap().workload.kind)
    };
    let choices = vec!["Deployment default/web".into(), "StatefulSet shop/web".into()];
    assert_eq!(
        found(":web:", None),
        Err(Error::AmbiguousUsage { workload: "web".into(), choices })
    );
    assert_eq!(found(":Deployment/web:", None).unwrap(), "Deployment");
    assert_eq!(found("shop:web:", None).unwrap(), "StatefulSet");
    assert_eq!(found(":web:", Some("shop")).unwrap(), "StatefulSet");
}

#[test]
fn what_does_not_match_is_noted_and_left_alone() {
    let sidecar = "initContainers: [{name: proxy, image: proxy, restartPolicy: Always}]";
    let apply = [deployment("web", 1, "1", sidecar), deployment("api", 1, "1", "")];
    let sizing = size(&[], &apply, &[(":web:", 1), (":gone:", 1), ("shop:api:", 1), (":api:x", 1)]);
    assert!(sizing.containers.is_empty() && sizing.patches.is_empty());
    assert_says(&sizing, "several containers", "web");
    assert_says(&sizing, "No workload", "gone");
    assert_says(&sizing, "pass -n", "shop/api");
    assert_says(&sizing, "no such container", "api (x)");
    assert_says(&sizing, "no recommendation", "Deployment default/api");
}

#[test]
fn usage_of_a_whole_pod_is_not_given_to_the_container_beside_an_injected_one() {
    let pod = member("ReplicaSet", "web", "web-1", "1", "a")
        .replace("containers: [", "containers: [{name: mesh, image: mesh}, ");
    let cluster = [node("a", 4), deployment("web", 1, "1", ""), pod];
    let sizing = size(&cluster, &[], &[(":web:", 100), (":web:mesh", 100)]);
    assert!(sizing.patches.is_empty());
    assert_says(&sizing, "injected", "web (mesh)");
}

#[test]
fn the_workloads_of_the_cluster_are_rolled_out_with_or_without_their_objects() {
    let mut cluster = vec![node("a", 4)];
    cluster.extend(["web-1", "web-2"].map(|name| member("ReplicaSet", "web", name, "1", "a")));
    for objects in [vec![], vec![recreated("web", 2, "1")]] {
        let cluster = [cluster.clone(), objects].concat();
        let fitting = size(&cluster, &[], &[(":web:", 2000)]);
        assert_eq!((verdict(&fitting), fitting.saved.cpu), (Verdict::Fits, Millicores(-2000)));
        assert_eq!(fitting.patches[0].workload.to_string(), "Deployment/web");
        assert_eq!(verdict(&size(&cluster, &[], &[(":web:", 2001)])), Verdict::DoesNotFit);
    }
}

#[test]
fn a_daemon_pod_cannot_move_to_a_larger_node() {
    let cluster = [node("a", 1), node("b", 8), member("DaemonSet", "logs", "logs-x", "1", "a")];
    assert_eq!(verdict(&size(&cluster, &[], &[(":logs:", 2000)])), Verdict::DoesNotFit);
}

#[test]
fn a_bare_pod_is_checked_at_its_new_size() {
    let cluster = [node("a", 2), running("solo", "1", "a")];
    assert_eq!(verdict(&size(&cluster, &[], &[(":solo:", 2000)])), Verdict::Fits);
    assert_eq!(verdict(&size(&cluster, &[], &[(":solo:", 2001)])), Verdict::DoesNotFit);
}

#[test]
fn a_cron_job_that_outgrows_every_node_never_fits() {
    let cluster = [node("a", 2), workload("CronJob", "report", "1", "", "")];
    assert_eq!(verdict(&size(&cluster, &[], &[(":report:", 2000)])), Verdict::Fits);
    assert_eq!(verdict(&size(&cluster, &[], &[(":report:", 3000)])), Verdict::CannotTell);
}

#[test]
fn shrinking_what_runs_makes_room_in_a_plan() {
    let cluster = [node("a", 4), member("StatefulSet", "db", "db-0", "4", "a")];
    let apply = [deployment("web", 2, "1", "")];
    assert_eq!(plan(&cluster, &apply).verdict, Verdict::DoesNotFit);
    let asked = question(&cluster, &apply);
    let resized =
        Workloads::of(&asked, None).plan(asked, &desired_sizes(&[(":db:", 2000)])).unwrap();
    assert_eq!(resized.verdict, Verdict::Fits);
}

#[test]
fn a_patch_has_only_what_changes_and_no_namespace_that_the_manifest_lacks() {
    let patch = |manifest| size(&[], &[manifest], &[(":web:", 250)]).patches[0].to_string();
    let expected = "---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      containers:
        - name: app
          resources:
            requests:
              cpu: 250m
";
    let web = deployment("web", 1, "1", "");
    assert_eq!(patch(web.clone()), expected);
    let named = with_meta(web, r#"namespace: "no""#);
    assert_eq!(patch(named), expected.replace("web\n", "web\n  namespace: \"no\"\n"));
}

#[test]
fn pods_without_their_workload_are_held_to_quotas_too() {
    let quota = crate::quotas::quota("hard: {cpu: 4}", "");
    let cluster = [node("a", 16), quota, replica("web", 0, "1", "a"), replica("web", 1, "1", "a")];
    let verdicts = [2000, 2100].map(|millis| verdict(&size(&cluster, &[], &[(":web:", millis)])));
    assert_eq!(verdicts, [Verdict::Fits, Verdict::DoesNotFit]);
}

#[test]
fn a_new_size_does_not_save_a_bare_pod_from_a_drain() {
    let mut asked = question(&[node("a", 4), node("b", 8), running("solo", "1", "a")], &[]);
    asked.asks.outages.drain.push("a".into());
    let plan =
        Workloads::of(&asked, None).plan(asked, &desired_sizes(&[(":solo:", 2000)])).unwrap();
    assert_eq!(plan.verdict, Verdict::DoesNotFit);
}

#[test]
fn a_quotas_status_follows_the_new_sizes() {
    for (hard, used, millis, expected) in
        [(3, 4, 100, Verdict::Fits), (9, 9, 2100, Verdict::DoesNotFit)]
    {
        let status = format!("hard: {{cpu: {hard}}}, used: {{cpu: {used}}}");
        let quota = crate::quotas::quota(&format!("hard: {{cpu: {hard}}}"), &status);
        let cluster =
            [node("a", 16), quota, replica("web", 0, "2", "a"), replica("web", 1, "2", "a")];
        assert_eq!(verdict(&size(&cluster, &[], &[(":web:", millis)])), expected);
    }
}
