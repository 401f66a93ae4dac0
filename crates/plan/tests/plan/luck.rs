use kubefit_plan::{NoteKind, Verdict};
use kubefit_report::Worded;

use crate::manifests::*;

/// They fit only if the large pod is not the last.
fn tight(large: &str) -> Vec<String> {
    vec![pod(large, "4", ""), deployment("small", 2, "2", "")]
}

#[test]
fn what_fits_in_only_some_orders_cannot_be_told_whichever_comes_first() {
    for large in ["a-large", "z-large"] {
        let plan = plan(&[node("a", 4), node("b", 4)], &tight(large));
        let luck = plan.luck.clone().unwrap();
        assert_eq!((plan.verdict, luck.tried), (Verdict::CannotTell, 20));
        assert!((1..20).contains(&luck.succeeded), "{luck:?}");
        assert_eq!(luck.at_risk.unwrap().1, large);
        assert_noted(&plan, NoteKind::Doubt, &format!("only {} of 20 orders", luck.succeeded));
        assert_noted(&plan, NoteKind::Doubt, &format!("at risk: Pod default/{large}"));
    }
}

#[test]
fn one_trial_is_the_order_of_names() {
    let nodes = [node("a", 4), node("b", 4)];
    let verdict = |large| ask(&nodes, &tight(large), |it| it.trials = Some(1)).unwrap().verdict;
    assert_eq!(["a-large", "z-large"].map(verdict), [Verdict::Fits, Verdict::DoesNotFit]);
}

#[test]
fn priority_takes_the_luck_out() {
    let apply = [pod("z-large", "4", "priority: 10"), deployment("small", 2, "2", "")];
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "high", "value: 10");
    let apply = apply.map(|it| it.replace("priority: 10", "priorityClassName: high"));
    let plan = plan(&[node("a", 4), node("b", 4), class], &apply);
    assert_eq!((plan.verdict, plan.luck.unwrap().succeeded), (Verdict::Fits, 20));
}

#[test]
fn a_tie_break_is_luck_too() {
    let picky = pod("b-picky", "4", "nodeSelector: {kubernetes.io/hostname: a}");
    let (cluster, apply) = ([node("a", 4), node("b", 4), pod("a-first", "4", "")], [picky]);
    for seed in 0..4 {
        let mut question = question(&cluster, &apply);
        question.seed = seed;
        assert_eq!(kubefit_plan::plan(question).unwrap().verdict, Verdict::CannotTell);
    }
}

#[test]
fn other_orders_leave_the_placements_as_they_were() {
    let (nodes, apply) = ([node("a", 8), node("b", 8), node("c", 8)], tight("large"));
    let places = |trials| placed(&ask(&nodes, &apply, |it| it.trials = trials).unwrap());
    assert_eq!(places(None), places(Some(1)));
}

#[test]
fn a_large_plan_owns_up_to_the_orders_that_it_skips() {
    let plan = plan(&[node("a", 4)], &[deployment("web", 40_000, "1", "")]);
    assert_eq!(plan.verdict, Verdict::DoesNotFit);
    assert_noted(&plan, NoteKind::NotChecked, "allowed 4 of 20 orders");
}

#[test]
fn an_outage_owns_up_to_the_first_placements_that_it_skips() {
    let nodes = [node("a", 4), node("b", 4)];
    let fail = |replicas, trials| {
        let plan = ask(&nodes, &[deployment("web", replicas, "1", "")], |it| {
            (it.outages.fail, it.trials) = (vec!["a".into()], trials);
        });
        let notes = plan.unwrap().notes.into_iter();
        notes.map(|it| it.message()).find(|it| it.contains("the new pods may land"))
    };
    assert!(fail(20_000, None).unwrap().contains("meet 8 of"));
    assert!(fail(80_000, None).unwrap().contains("meet 3 of"));
    assert_eq!((fail(2, None), fail(2, Some(1))), (None, None));
}

#[test]
fn a_drain_that_needs_luck_cannot_be_told() {
    let mut cluster = vec![node("a", 4), node("b", 4), node("old", 8)];
    cluster.extend([replica("large", 0, "4", "old"), replica("small", 0, "2", "old")]);
    cluster.push(replica("small", 1, "2", "old"));
    let plan = ask(&cluster, &[], |it| it.outages.drain.push("old".into())).unwrap();
    assert_eq!(plan.verdict, Verdict::CannotTell);
    assert_noted(&plan, NoteKind::Doubt, "at risk: Pod default/large-0");
}
