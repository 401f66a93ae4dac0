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
    assert_eq!(drain(&strict, &[], "a").outage.unwrap().moves[0].budgets, ["web"]);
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
