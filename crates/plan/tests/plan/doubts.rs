use std::sync::Arc;

use kubefit_model::{Profile, SchedulerConfig};
use kubefit_plan::{NoteKind, Question, Verdict};
use kubefit_report::Worded;

use crate::manifests::*;

const GAPS: [(&str, &str); 7] = [
    (USES_DATA, "PersistentVolumeClaim \"data\""),
    ("runtimeClassName: vm", "RuntimeClass \"vm\""),
    ("priorityClassName: gold", "PriorityClass \"gold\""),
    ("schedulerName: volcano", "scheduler \"volcano\""),
    ("schedulingGates: [{name: quota}]", "scheduling gates (quota)"),
    ("resourceClaims: [{name: gpu, resourceClaimName: gpu}]", "ResourceClaim \"gpu\""),
    ("nodeName: gone", "node \"gone\""),
];

#[test]
fn what_is_missing_or_not_modelled_is_named_and_never_guessed_at() {
    for (field, cause) in GAPS {
        let plan = plan(&[node("a", 4)], &[pod("p", "1", field)]);
        assert_eq!(
            (plan.verdict, placed(&plan)),
            (Verdict::CannotTell, vec!["p@-".to_owned()]),
            "{field}"
        );
        assert_noted(&plan, NoteKind::Doubt, cause);
    }
}

#[test]
fn a_sure_no_wins_over_a_doubt() {
    for (field, _) in &GAPS[..6] {
        assert_eq!(
            plan(&[node("a", 4)], &[pod("p", "9", field)]).verdict,
            Verdict::DoesNotFit,
            "{field}"
        );
        let apply = [pod("p", "1", field), pod("q", "9", "")];
        assert_eq!(plan(&[node("a", 4)], &apply).verdict, Verdict::DoesNotFit, "{field}");
    }
}

#[test]
fn a_pod_that_waits_for_a_doubtful_one_is_in_doubt_too() {
    let apply = [
        deployment("db", 1, "1", USES_DATA),
        deployment("web", 1, "1", &affinity("podAffinity", "db", "")),
    ];
    assert_eq!(plan(&[node("a", 4)], &apply).verdict, Verdict::CannotTell);
}

#[test]
fn no_nodes_is_a_clear_no() {
    let plan = plan(&[], &[pod("p", "1", "")]);
    assert_eq!(plan.verdict, Verdict::DoesNotFit);
    assert_noted(&plan, NoteKind::Finding, "no nodes");
}

#[test]
fn a_missing_node_matters_only_where_it_could_change_the_verdict() {
    let verdict =
        |cpu| plan(&[node("a", 4), running("x", "1", "gone")], &[pod("p", cpu, "")]).verdict;
    assert_eq!(["1", "9"].map(verdict), [Verdict::Fits, Verdict::CannotTell]);
}

#[test]
fn a_recorded_refusal_is_a_doubt_unless_the_input_explains_it() {
    let status = "status: {conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, message: full}]}, spec:";
    let refused = pod("p", "2", "").replacen("spec:", status, 1);
    assert_eq!(plan(&[node("a", 4), refused.clone()], &[]).verdict, Verdict::CannotTell);
    assert_eq!(plan(&[node("a", 1), refused.clone()], &[]).verdict, Verdict::DoesNotFit);
    assert_eq!(plan(&[node("a", 1), refused], &[node("b", 4)]).verdict, Verdict::Fits);
}

#[test]
fn a_foreign_plugin_is_a_doubt_only_for_the_pods_of_its_profile() {
    let verdict = |field| {
        let gang = Profile {
            name: "gang".into(),
            unsupported: vec!["the plugin Gang".into()],
            ..Profile::default()
        };
        let config = SchedulerConfig {
            profiles: vec![Arc::default(), Arc::new(gang)],
            ..SchedulerConfig::default()
        };
        let asked =
            Question { config: Some(config), ..question(&[node("a", 4)], &[pod("p", "1", field)]) };
        kubefit_plan::plan(asked).unwrap().verdict
    };
    assert_eq!(["", "schedulerName: gang"].map(verdict), [Verdict::Fits, Verdict::CannotTell]);
}

#[test]
fn a_namespace_selector_needs_the_namespaces_labels() {
    let db = with_meta(running("db", "1", "a"), "namespace: shop, labels: {app: db}");
    let apply = [pod(
        "p",
        "1",
        &affinity("podAntiAffinity", "db", "namespaceSelector: {matchLabels: {team: x}}"),
    )];
    assert_eq!(plan(&[node("a", 4), db.clone()], &apply).verdict, Verdict::CannotTell);
    assert_eq!(
        plan(&[node("a", 4), db, object("v1", "Namespace", "shop", "")], &apply).verdict,
        Verdict::Fits
    );
}

#[test]
fn a_refusal_for_want_of_namespace_labels_is_not_sure() {
    let db = with_meta(running("db", "1", "a"), "namespace: shop, labels: {app: db}");
    let near_db = affinity("podAffinity", "db", "namespaceSelector: {matchLabels: {team: x}}");
    let verdict = |cpu| plan(&[node("a", 4), db.clone()], &[pod("p", cpu, &near_db)]).verdict;
    assert_eq!(["1", "9"].map(verdict), [Verdict::CannotTell, Verdict::DoesNotFit]);
}

#[test]
fn skipped_files_are_told_as_not_checked() {
    let cluster = [node("a", 4)];
    let asked = Question {
        input_notes: vec!["Skipped a.txt".into()],
        ..question(&cluster, &[pod("p", "1", "")])
    };
    let plan = kubefit_plan::plan(asked).unwrap();
    assert_eq!(plan.verdict, Verdict::Fits);
    assert_noted(&plan, NoteKind::NotChecked, "Skipped a.txt.");
}

#[test]
fn a_node_autoscaler_is_noted_where_the_labels_show_one() {
    let managed = node("a", 4).replace("labels: {", "labels: {eks.amazonaws.com/nodegroup: spot, ");
    assert_noted(
        &plan(&[managed], &[]),
        NoteKind::Finding,
        "not counted here (see --pool): EKS node groups",
    );
    assert!(!plan(&[node("a", 4)], &[]).notes.iter().any(|it| it.message().contains("autoscaler")));
}
