use kubefit_plan::RolloutOutcome::{CannotTell, Finishes, Held, Stalls};
use kubefit_plan::{NoteKind, Plan, RolloutOutcome, Verdict};
use kubefit_report::Worded;

use crate::manifests::*;
use crate::quotas::quota;

fn nodes(cpus: &[u32]) -> Vec<String> {
    cpus.iter().zip(["a", "b", "c", "d"]).map(|(cpu, name)| node(name, *cpu)).collect()
}

/// A Deployment, and a pod of it on each of these nodes.
fn live(name: &str, cpu: &str, on: &[&str]) -> Vec<String> {
    let pod = |(at, node): (usize, &&str)| {
        member("ReplicaSet", name, &format!("{name}-5d8f-{at}"), cpu, node)
    };
    on.iter().enumerate().map(pod).chain([deployment(name, on.len() as u32, cpu, "")]).collect()
}

/// A StatefulSet's pods of 1 CPU, by ordinal.
fn db(on: &[&str]) -> Vec<String> {
    let pod =
        |(at, node): (usize, &&str)| member("StatefulSet", "db", &format!("db-{at}"), "1", node);
    on.iter().enumerate().map(pod).collect()
}

fn rolling(replicas: u32, surge: &str, unavailable: &str) -> String {
    let bounds = format!("maxSurge: {surge}, maxUnavailable: {unavailable}");
    format!("replicas: {replicas}, strategy: {{rollingUpdate: {{{bounds}}}}}")
}

fn web(cpu: &str, own: &str, more: &str) -> String {
    workload("Deployment", "web", cpu, own, more).replace("image: app", "image: next")
}

fn asked(cluster: &[String], apply: &[String]) -> Plan {
    let mut question = question(cluster, apply);
    question.asks.rollout = true;
    kubefit_plan::plan(question).unwrap()
}

fn end(plan: &Plan) -> (RolloutOutcome, usize) {
    (plan.rollouts[0].outcome, plan.rollouts[0].updated)
}

#[test]
fn a_next_rollout_that_stalls_counts_only_when_it_is_asked_about() {
    let apply = [web("1", "replicas: 3", &affinity("podAntiAffinity", "web", ""))];
    let unasked = plan(&nodes(&[4, 4, 4]), &apply);
    assert_eq!((unasked.verdict, unasked.rollouts.len()), (Verdict::Fits, 0));
    assert_noted(
        &unasked,
        NoteKind::Finding,
        "would stall (to let it finish, set maxUnavailable to 1)",
    );

    let plan = asked(&nodes(&[4, 4, 4]), &apply);
    assert_eq!((plan.verdict, end(&plan)), (Verdict::DoesNotFit, (Stalls, 0)));
    assert!(plan.rollouts[0].message().contains("anti-affinity"), "{:?}", plan.rollouts);
    assert_eq!(end(&asked(&nodes(&[4, 4, 4, 4]), &apply)), (Finishes, 3));
}

#[test]
fn the_workloads_of_the_cluster_are_checked_and_left_as_they_were() {
    let cluster = [nodes(&[4]), live("web", "2", &["a"]), live("api", "1", &["a"])].concat();
    let plan = asked(&cluster, &[]);
    let ends: Vec<_> = plan.rollouts.iter().map(|it| (it.id.name.as_str(), it.outcome)).collect();
    assert_eq!(ends, [("web", Stalls), ("api", Finishes)]);
    assert_eq!(plan.nodes, crate::manifests::plan(&cluster, &[]).nodes);
    assert_eq!(asked(&cluster[..2], &[]).verdict, Verdict::CannotTell);
}

#[test]
fn surge_rounds_up_and_unavailability_down() {
    let cluster = [nodes(&[3]), live("web", "1", &["a"; 3])].concat();
    let outcome = |own: &str| end(&plan(&cluster, &[web("1", own, "")])).0;
    assert_eq!(outcome(&rolling(3, "1%", "33%")), Stalls);
    assert_eq!(outcome(&rolling(3, "1%", "34%")), Finishes);
    assert_eq!(outcome(&rolling(3, "0", "1%")), Finishes);
    assert_eq!(outcome("strategy: {type: Recreate}"), Finishes);
    assert_eq!(outcome("paused: true"), Held);
}

#[test]
fn the_smallest_strategy_that_works_is_named() {
    let cluster = [nodes(&[6]), live("web", "1", &["a"; 6])].concat();
    // It is scaled to 4 first, and each step then takes half a CPU of the 2 that are free.
    let spread_out = plan(&cluster, &[web("1500m", &rolling(4, "1", "0"), "")]);
    assert_eq!((spread_out.verdict, end(&spread_out)), (Verdict::DoesNotFit, (Stalls, 2)));
    assert_eq!(
        spread_out.rollouts[0].fix.map(|it| it.message()).as_deref(),
        Some("set maxUnavailable to 1")
    );
    assert_eq!(plan(&cluster, &[web("2", "replicas: 6", "")]).rollouts[0].fix, None);
}

#[test]
fn more_replicas_scale_the_old_pods_first() {
    let cluster = [nodes(&[3]), live("web", "1", &["a"; 2])].concat();
    let outcome = |own| end(&plan(&cluster, &[web("1", own, "")]));
    assert_eq!([outcome("replicas: 2"), outcome("replicas: 3")], [(Finishes, 2), (Stalls, 0)]);
}

#[test]
fn luck_in_the_order_of_old_pods_is_not_fits() {
    // A departure from the cordoned node makes no room.
    let mut cluster = [nodes(&[2, 1]), live("web", "1", &["a", "b"])].concat();
    cluster[1] = node_in("b", 1, "z1", "unschedulable: true");
    cluster.push(running("other", "1", "a"));
    let plan = plan(&cluster, &[web("500m", &rolling(2, "0", "1"), "")]);
    assert_eq!((plan.verdict, end(&plan)), (Verdict::CannotTell, (CannotTell, 0)));
    assert_eq!(
        plan.rollouts[0].fix.map(|it| it.message()).as_deref(),
        Some("set maxUnavailable to 2")
    );
}

#[test]
fn changes_that_each_need_the_others_room_stall() {
    let apply = [web("1", "", ""), deployment("api", 1, "1", "")];
    let verdict = |cpu| {
        let cluster = [nodes(&[cpu]), live("web", "2", &["a"]), live("api", "2", &["a"])];
        plan(&cluster.concat(), &apply).verdict
    };
    assert_eq!([4, 5].map(verdict), [Verdict::DoesNotFit, Verdict::Fits]);
}

#[test]
fn a_held_rollout_frees_no_room() {
    let cluster = [nodes(&[2]), live("web", "2", &["a"])].concat();
    let plan = plan(&cluster, &[web("1", "paused: true", ""), deployment("api", 1, "1", "")]);
    assert_eq!((plan.verdict, end(&plan)), (Verdict::DoesNotFit, (Held, 0)));
}

#[test]
fn nor_does_it_free_quota_or_nodes() {
    let cluster = [nodes(&[4, 4]), live("web", "3", &["a", "b"])].concat();
    let held = web("100m", "paused: true", "");
    let shrunk = ask(&cluster, std::slice::from_ref(&held), |it| it.outages.shrink = true).unwrap();
    assert!(shrunk.shrink.unwrap().removed.is_empty());
    for (hard, verdict) in [(7, Verdict::Fits), (6, Verdict::DoesNotFit)] {
        let apply =
            [held.clone(), pod("new", "1", ""), quota(&format!("hard: {{cpu: {hard}}}"), "")];
        assert_eq!(plan(&cluster, &apply).verdict, verdict);
    }
}

#[test]
fn a_controller_that_replaces_no_pod_frees_no_room() {
    for (kind, own) in [("ReplicaSet", ""), ("DaemonSet", "updateStrategy: {type: OnDelete}")] {
        let old = member(kind, "web", "web-x", "3", "a").replace("web-5d8f", "web");
        let old = old.replace(", pod-template-hash: 5d8f", "");
        let cluster = [node("a", 4), workload(kind, "web", "3", own, ""), old];
        let verdict = |cpu| {
            let plan =
                plan(&cluster, &[workload(kind, "web", "100m", own, ""), pod("new", cpu, "")]);
            assert_eq!(end(&plan), (Held, 0));
            plan.verdict
        };
        assert_eq!(["1", "2"].map(verdict), [Verdict::Fits, Verdict::DoesNotFit], "{kind}");
    }
}

#[test]
fn it_still_makes_the_pods_that_it_lacks() {
    let old = member("DaemonSet", "web", "web-x", "3", "a").replace("DaemonSet", "ReplicaSet");
    let cluster = [node("a", 4), workload("ReplicaSet", "web", "3", "", ""), old];
    let verdict =
        |cpu| plan(&cluster, &[workload("ReplicaSet", "web", cpu, "replicas: 2", "")]).verdict;
    assert_eq!(["1", "2"].map(verdict), [Verdict::Fits, Verdict::DoesNotFit]);
}

#[test]
fn a_held_daemon_of_the_same_size_casts_no_doubt_on_an_outage() {
    let set = workload("DaemonSet", "logs", "3", "updateStrategy: {type: OnDelete}", "");
    let cluster =
        [nodes(&[4, 4]), vec![set.clone(), member("DaemonSet", "logs", "logs-x", "3", "a")]];
    let apply = [set.replace("image: app", "image: next")];
    let plan = ask(&cluster.concat(), &apply, |it| it.outages.drain.push("b".into())).unwrap();
    assert_eq!((plan.verdict, end(&plan)), (Verdict::Fits, (Held, 1)));
}

#[test]
fn resuming_what_could_stall_cannot_be_told_though_the_pods_look_current() {
    let paused = |is| workload("Deployment", "web", "3", &format!("paused: {is}"), "");
    let verdict = |cpus| {
        let cluster = [node("a", cpus), paused(true), live("web", "3", &["a"]).remove(0)];
        plan(&cluster, &[paused(false)]).verdict
    };
    assert_eq!([6, 5].map(verdict), [Verdict::Fits, Verdict::CannotTell]);
}

#[test]
fn letting_a_held_rollout_go_on_is_a_change() {
    let partition =
        |at| format!("replicas: 2, updateStrategy: {{rollingUpdate: {{partition: {at}}}}}");
    let set = |at| workload("StatefulSet", "db", "3", &partition(at), "");
    let paused = |is| workload("Deployment", "web", "3", &format!("replicas: 2, paused: {is}"), "");
    let replicas = live("web", "1", &["a", "a"])[..2].to_vec();
    for (pods, held, released) in
        [(db(&["a", "a"]), set(2), set(0)), (replicas, paused(true), paused(false))]
    {
        let cluster = [nodes(&[4]), pods, vec![held.clone()]].concat();
        let verdicts = [held, released].map(|it| plan(&cluster, &[it]).verdict);
        assert_eq!(verdicts, [Verdict::Fits, Verdict::DoesNotFit]);
    }
}

#[test]
fn rules_that_go_by_the_revision_let_it_pass_its_old_pods() {
    let by_revision = "matchLabelKeys: [pod-template-hash]";
    let outcome = |rule: &str| end(&asked(&nodes(&[4, 4]), &[web("1", "replicas: 2", rule)])).0;
    assert_eq!(outcome(&affinity("podAntiAffinity", "web", by_revision)), Finishes);
    let spread = |more| {
        format!(
            "topologySpreadConstraints: [{{maxSkew: 1, minDomains: 3, whenUnsatisfiable: DoNotSchedule, \
             topologyKey: kubernetes.io/hostname, labelSelector: {{matchLabels: {{app: web}}}}, {more}}}]"
        )
    };
    assert_eq!([outcome(&spread("")), outcome(&spread(by_revision))], [Stalls, Finishes]);
}

#[test]
fn a_host_port_leaves_no_place_for_the_surge() {
    let ported =
        web("1", "", "").replace("image:", "ports: [{containerPort: 80, hostPort: 80}], image:");
    assert_eq!(end(&asked(&nodes(&[4]), &[ported])), (Stalls, 0));
}

#[test]
fn a_claim_for_one_node_or_one_pod_holds_up_the_surge() {
    let outcome = |mode: &str, cpus: &[u32], own: &str| {
        let access = format!("accessModes: [{mode}], storageClassName: ''");
        let claim = format!(
            "spec: {{{access}, volumeName: disk, resources: {{requests: {{storage: 1Gi}}}}}}"
        );
        let volume = format!(
            "spec: {{{access}, capacity: {{storage: 1Gi}}, csi: {{driver: d, volumeHandle: h}}}}"
        );
        let storage = [
            object("v1", "PersistentVolumeClaim", "data", &claim),
            object("v1", "PersistentVolume", "disk", &volume),
            web("1", own, USES_DATA),
        ];
        end(&asked(&nodes(cpus), &storage)).0
    };
    assert_eq!(outcome("ReadWriteOncePod", &[4], ""), Stalls);
    assert_eq!(outcome("ReadWriteOnce", &[4], ""), Finishes);
    assert_eq!(outcome("ReadWriteOnce", &[1, 1], ""), Stalls);
    assert_eq!(outcome("ReadWriteOnce", &[4, 4], ""), Stalls);
    assert_eq!(outcome("ReadWriteOnce", &[4, 4], "strategy: {type: Recreate}"), Finishes);
    assert_eq!(outcome("ReadWriteMany", &[1, 1], ""), Finishes);
}

#[test]
fn the_surge_may_preempt() {
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "high", "value: 10");
    let cluster = [node("a", 2), running("low", "1", "a"), class];
    let plan = asked(&cluster, &[web("1", "", "priorityClassName: high")]);
    assert_eq!((end(&plan), plan.rollouts[0].preempted), ((Finishes, 1), 1));
}

#[test]
fn a_stateful_set_goes_from_its_last_ordinal_to_its_partition() {
    let cluster = [nodes(&[3, 2]), db(&["a", "a", "b"])].concat();
    let outcome = |cpu, own| end(&plan(&cluster, &[workload("StatefulSet", "db", cpu, own, "")]));
    assert_eq!(outcome("1500m", ""), (Finishes, 3));
    assert_eq!(outcome("2", ""), (Stalls, 2));
    assert_eq!(outcome("1500m", "updateStrategy: {rollingUpdate: {partition: 2}}"), (Held, 1));
    assert_eq!(outcome("1500m", "updateStrategy: {type: OnDelete}"), (Held, 0));
}

#[test]
fn an_ordered_stateful_set_waits_for_an_old_pod_that_has_no_node() {
    let cluster = [nodes(&[1]), db(&["a", "null"])].concat();
    let outcome = |own| end(&plan(&cluster, &[workload("StatefulSet", "db", "500m", own, "")]));
    assert_eq!(outcome(""), (Stalls, 0));
    let cluster = [nodes(&[1]), db(&["null", "a"])].concat();
    let parallel = workload("StatefulSet", "db", "500m", "podManagementPolicy: Parallel", "");
    // The old pod that is pending may take the room that the first step frees.
    let mut question = question(&cluster, std::slice::from_ref(&parallel));
    question.server_version = "1.36".parse().ok();
    assert_eq!(end(&kubefit_plan::plan(question).unwrap()), (CannotTell, 0));
    // With `maxUnavailable`, that pod is the one that may be down.
    assert_eq!(end(&plan(&cluster, &[parallel])), (Stalls, 0));
}

#[test]
fn a_surge_needs_room_in_the_quota() {
    let pods = (0..2).map(|n| replica("web", n, "1", "a"));
    let cluster = Vec::from_iter(pods.chain([node("a", 16), deployment("web", 2, "1", "")]));
    for apply in [vec![], vec![deployment("web", 2, "900m", "")]] {
        let with = |hard| asked(&[cluster.clone(), vec![quota(hard, "")]].concat(), &apply);
        assert_eq!(with("hard: {pods: 3}").verdict, Verdict::Fits);
        let full = with("hard: {pods: 2}");
        assert_eq!(end(&full), (RolloutOutcome::Stalls, 0));
        assert!(full.rollouts[0].message().contains("exceeded quota"));
        assert_eq!(
            full.rollouts[0].fix.map(|it| it.message()).as_deref(),
            Some("set maxUnavailable to 1")
        );
    }
}
