use kubefit_plan::{Fate, Plan, Verdict};

use crate::manifests::*;

fn drain(cluster: &[String], apply: &[String], node: &str) -> Plan {
    ask(cluster, apply, |it| it.outages.drain.push(node.into())).unwrap()
}

fn fail(cluster: &[String], selector: &str) -> Plan {
    ask(cluster, &[], |it| it.outages.fail.push(selector.into())).unwrap()
}

fn fates(plan: &Plan) -> Vec<(&str, Fate)> {
    plan.outage.iter().flat_map(|it| &it.moves).map(|it| (&*it.pod.name, it.fate)).collect()
}

#[test]
fn pods_move_stick_or_are_lost_and_daemons_stay() {
    let cluster = [
        node("a", 8),
        node("b", 2),
        replica("web", 0, "1", "a"),
        replica("large", 0, "3", "a"),
        running("solo", "1", "a"),
        member("DaemonSet", "logs", "logs-x", "1", "a"),
        with_meta(running("static", "1", "a"), "annotations: {kubernetes.io/config.mirror: x}"),
    ];
    for plan in [drain(&cluster, &[], "a"), fail(&cluster, "a")] {
        assert_eq!(plan.verdict, Verdict::DoesNotFit);
        let expected = [("large-0", Fate::Stuck), ("solo", Fate::Lost), ("web-0", Fate::Moved)];
        assert_eq!(fates(&plan), expected);
        assert_eq!(placed(&plan), ["large-0@-", "solo@-", "web-0@b"]);
        assert_eq!(Vec::from_iter(plan.nodes.iter().map(|it| it.pods)), [2, 1]);
    }
}

#[test]
fn a_local_volume_ties_its_pod_down() {
    let terms = "[{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a]}]}]";
    let volume = format!(
        "spec: {{capacity: {{storage: 1Gi}}, local: {{path: /d}}, claimRef: {{namespace: default, \
         name: data}}, nodeAffinity: {{required: {{nodeSelectorTerms: {terms}}}}}}}"
    );
    let claim = object("v1", "PersistentVolumeClaim", "data", "spec: {volumeName: disk}");
    let cluster = [
        node("a", 4),
        node("b", 4),
        object("v1", "PersistentVolume", "disk", &volume),
        with_meta(claim, "annotations: {pv.kubernetes.io/bind-completed: 'yes'}"),
        member("StatefulSet", "db", "db-0", "1", &format!("a, {USES_DATA}")),
    ];
    let plan = drain(&cluster, &[], "a");
    assert_eq!((plan.verdict, fates(&plan)), (Verdict::DoesNotFit, vec![("db-0", Fate::Stuck)]));
}

#[test]
fn a_budget_lets_pods_go_in_waves_while_their_replacements_run() {
    let with = |room, limit| {
        let pods = (0..3).map(|n| replica("web", n, "1", "a"));
        Vec::from_iter(pods.chain([node("a", 4), node("b", room), budget("web", limit)]))
    };
    let of = |plan: Plan| Vec::from_iter(fates(&plan).into_iter().map(|it| it.1));
    assert_eq!(of(drain(&with(4, "maxUnavailable: 1"), &[], "a")), [Fate::Moved; 3]);
    let short = of(drain(&with(1, "maxUnavailable: 1"), &[], "a"));
    assert_eq!(short, [Fate::Moved, Fate::Stuck, Fate::Blocked]);

    let strict = with(4, "minAvailable: 3");
    assert_eq!(drain(&strict, &[], "a").outage.unwrap().moves[0].pdbs, ["web"]);
    assert_eq!(of(fail(&strict, "a")), [Fate::Moved; 3]);
}

#[test]
fn what_is_applied_is_drained_too() {
    let plan = drain(&[node("a", 4), node("b", 2)], &[deployment("web", 2, "1", "")], "a");
    assert_eq!(
        (plan.verdict, placed(&plan)),
        (Verdict::Fits, vec!["web-0@b".into(), "web-1@b".into()])
    );
}

#[test]
fn each_failure_is_tried_alone_and_the_worst_comes_first() {
    let cluster = [
        node_in("a", 4, "z1", ""),
        node_in("b", 4, "z2", ""),
        node_in("c", 4, "z2", ""),
        replica("web", 0, "3", "b"),
        replica("web", 1, "3", "c"),
    ];
    let each = |unit: &str| {
        let plan = ask(&cluster, &[], |it| it.outages.fail_each = Some(unit.into())).unwrap();
        let cases = plan.failures.unwrap().cases.into_iter();
        (
            plan.verdict,
            Vec::from_iter(cases.map(|it| format!("{}:{}", it.name, it.casualties.len()))),
        )
    };
    assert_eq!(each("node"), (Verdict::Fits, ["b:0", "c:0", "a:0"].map(String::from).into()));
    assert_eq!(each("zone"), (Verdict::DoesNotFit, ["z2:1", "z1:0"].map(String::from).into()));
    assert_eq!(fail(&cluster, "zone=z2").verdict, Verdict::DoesNotFit);
}

#[test]
fn a_selector_that_matches_nothing_is_an_error() {
    let error = ask(&[node("alpha", 4)], &[], |it| it.outages.fail.push("alhpa".into()));
    assert!(error.unwrap_err().to_string().ends_with("did you mean alpha?"));
}

fn with_readiness(pod: String, is_ready: bool) -> String {
    let ready = if is_ready { "'True'" } else { "'False'" };
    let status =
        format!("status: {{phase: Running, conditions: [{{type: Ready, status: {ready}}}]}}");
    pod.replacen("spec: {", &format!("{status}, spec: {{"), 1)
}

#[test]
fn a_pod_that_is_not_ready_goes_as_its_budget_says_and_counts_for_nothing() {
    let verdict = |limit: &str, drained| {
        let pods = [("a", false), ("b", true), ("c", true)].into_iter().enumerate();
        let pods =
            pods.map(|(n, (on, is_ready))| with_readiness(replica("web", n, "1", on), is_ready));
        let cluster = Vec::from_iter(pods.chain(["a", "b", "c"].map(|name| node(name, 4))));
        drain(&cluster, &[budget("web", limit)], drained).verdict
    };
    assert_eq!(verdict("minAvailable: 2", "a"), Verdict::Fits);
    assert_eq!(verdict("minAvailable: 2", "b"), Verdict::DoesNotFit);
    assert_eq!(verdict("minAvailable: 3", "a"), Verdict::DoesNotFit);
    let always = "minAvailable: 3, unhealthyPodEvictionPolicy: AlwaysAllow";
    assert_eq!(verdict(always, "a"), Verdict::Fits);
}

#[test]
fn a_pod_that_tolerates_a_dead_node_for_ever_is_in_doubt() {
    let verdict = |seconds: &str| {
        let toleration = format!(
            "{{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, {seconds}}}"
        );
        let pod = replica("web", 0, "1", &format!("a, tolerations: [{toleration}]"));
        fail(&[node("a", 4), node("b", 4), pod], "a").verdict
    };
    assert_eq!(["tolerationSeconds: 60", ""].map(verdict), [Verdict::Fits, Verdict::CannotTell]);
}

#[test]
fn a_replacement_meets_todays_template_and_limit_ranges() {
    let cluster = |more: String| {
        [node("a", 4), node("b", 2), member("StatefulSet", "db", "db-0", "1", "a"), more]
    };
    let verdict = |more| drain(&cluster(more), &[], "a").verdict;
    let set = |cpu| workload("StatefulSet", "db", cpu, "updateStrategy: {type: OnDelete}", "");
    assert_eq!([set("1"), set("3")].map(verdict), [Verdict::Fits, Verdict::DoesNotFit]);
    let range =
        object("v1", "LimitRange", "least", "spec: {limits: [{type: Container, min: {cpu: 2}}]}");
    assert_eq!(verdict(range), Verdict::DoesNotFit);
}

#[test]
fn no_pod_is_sure_to_move_without_the_control_plane() {
    let role = "node-role.kubernetes.io/control-plane: '', kubernetes.io/hostname";
    let verdict =
        |members: usize| {
            let nodes = ["a", "b", "c"].map(|name| node(name, 4)).into_iter().enumerate();
            let nodes = nodes.map(|(at, it)| {
                if at < members { it.replace("kubernetes.io/hostname", role) } else { it }
            });
            fail(&Vec::from_iter(nodes.chain([replica("web", 0, "1", "a")])), "a").verdict
        };
    assert_eq!([1, 3].map(verdict), [Verdict::CannotTell, Verdict::Fits]);
}

#[test]
fn whether_a_new_pod_blocks_a_drain_is_luck() {
    let apply = [deployment("web", 1, "1", ""), budget("web", "minAvailable: 1")];
    for drained in ["a", "b"] {
        assert_eq!(
            drain(&[node("a", 4), node("b", 4)], &apply, drained).verdict,
            Verdict::CannotTell
        );
    }
}

#[test]
fn a_rollout_has_only_the_nodes_that_are_left() {
    let apply = [deployment("web", 2, "3", "")];
    let nodes = ["a", "b", "c"].map(|name| node(name, 4));
    let verdict = |shrink| {
        ask(&nodes, &apply, |it| (it.rollout, it.outages.shrink) = (true, shrink)).unwrap().verdict
    };
    assert_eq!([false, true].map(verdict), [Verdict::Fits, Verdict::DoesNotFit]);
}
