use kubefit_model::{Labels, Node, NodeSelector, NodeTerm, Operator, Requirement, Selector};
use proptest::prelude::*;

use crate::fixtures::seeded;

fn requirement(operator: Operator, values: &[&str]) -> Requirement {
    Requirement { key: "k".into(), operator, values: values.iter().map(|&it| it.into()).collect() }
}

#[test]
fn each_operator_judges_a_value_and_its_absence() {
    for (requirement, shown, verdicts) in [
        (requirement(Operator::In, &["5", "x"]), "k in (5,x)", [false, true, false, true]),
        (requirement(Operator::NotIn, &["5"]), "k!=5", [true, false, true, true]),
        (requirement(Operator::Exists, &[]), "k", [false, true, true, true]),
        (requirement(Operator::DoesNotExist, &[]), "!k", [true, false, false, false]),
        (requirement(Operator::Gt, &["5"]), "k>5", [false, false, true, false]),
        (requirement(Operator::Lt, &["10"]), "k<10", [false, true, false, false]),
        (requirement(Operator::Lt, &["x"]), "k<x", [false; 4]),
    ] {
        let matches = |value: Option<&str>| {
            requirement.matches(&Labels::from_iter(value.map(|it| ("k", it))))
        };
        assert_eq!([None, Some("5"), Some("10"), Some("x")].map(matches), verdicts, "{shown}");
        assert_eq!(requirement.to_string(), shown);
    }
}

#[test]
fn an_empty_selector_takes_every_pod_but_an_empty_term_no_node() {
    assert!(Selector::default().matches(&Labels::default()));
    assert!(!NodeTerm::default().matches(&Node::default()));
}

#[test]
fn a_node_must_meet_all_of_any_one_term() {
    let node =
        Node { name: "a".into(), labels: Labels::from_iter([("k", "v")]), ..Node::default() };
    let term = |name: &str| NodeTerm {
        labels: vec![Requirement::equals("k", "v")],
        names: vec![Requirement::equals("metadata.name", name)],
    };
    assert!(!NodeSelector { terms: vec![term("b")] }.matches(&node));
    assert!(NodeSelector { terms: vec![term("b"), term("a")] }.matches(&node));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn match_labels_select_exactly_the_supersets(
        wanted in prop::collection::btree_map("[abc]", "[xy]", 0..3),
        present in prop::collection::btree_map("[abc]", "[xy]", 0..4),
    ) {
        let is_superset = wanted.iter().all(|(key, value)| present.get(key) == Some(value));
        let selector = Selector::from(&Labels::from_iter(wanted));
        prop_assert_eq!(selector.matches(&Labels::from_iter(present)), is_superset);
    }
}
