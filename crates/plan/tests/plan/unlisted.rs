use kubefit_model::Kind;
use kubefit_plan::{NoteKind, Plan, Question, Verdict};

use crate::manifests::*;

fn without(kind: Kind, apply: String) -> Plan {
    let asked = question(&[node("a", 4)], &[apply]);
    kubefit_plan::plan(Question { unlisted: vec![kind], ..asked }).unwrap()
}

#[test]
fn no_verdict_is_sure_without_the_pods_or_the_nodes() {
    for (kind, cpu) in [(Kind::Pod, "1"), (Kind::Node, "9")] {
        assert_eq!(without(kind, pod("p", cpu, "")).verdict, Verdict::CannotTell);
    }
}

#[test]
fn a_kind_that_cannot_matter_is_only_noted() {
    let plan = without(Kind::Volume, pod("p", "1", ""));
    assert_eq!(plan.verdict, Verdict::Fits);
    assert_noted(&plan, NoteKind::NotChecked, "PersistentVolume");
}

#[test]
fn a_new_pod_is_in_doubt_without_the_limit_ranges() {
    let plan = without(Kind::LimitRange, pod("p", "1", ""));
    assert_eq!(plan.verdict, Verdict::CannotTell);
    assert_noted(&plan, NoteKind::Doubt, "LimitRange");
}

#[test]
fn a_pod_too_large_for_any_volume_to_help_is_surely_refused() {
    assert_eq!(without(Kind::Pvc, pod("p", "9", USES_DATA)).verdict, Verdict::DoesNotFit);
}
