use kubefit_model::{PdbLimit, Share};
use serde_json::json;

use crate::fixtures::{decode_text, decoded};

#[test]
fn a_budget_has_its_limit_and_what_its_controller_counted() {
    let it = decoded!(Pdb, "PodDisruptionBudget", {
        "spec": {"selector": {"matchLabels": {"app": "web"}}, "minAvailable": "50%"},
        "status": {"disruptionsAllowed": 0, "disruptedPods": {"b": null, "a": null}},
    });
    assert_eq!(it.limit, Some(PdbLimit::MinAvailable(Share::Percent(50))));
    assert_eq!((it.allowed, it.allowed_among(5)), (Some(0), 2));
    assert_eq!(it.disrupted_pods, ["a", "b"]);
    assert_eq!(it.selector.unwrap().to_string(), "app=web");
}

#[test]
fn a_manifest_has_no_count_and_a_null_limit_hides_no_other() {
    let spec = json!({"maxUnavailable": 1, "minAvailable": null});
    let it = decoded!(Pdb, "PodDisruptionBudget", {"spec": spec});
    assert_eq!(it.limit, Some(PdbLimit::MaxUnavailable(Share::Count(1))));
    assert_eq!((it.allowed, it.selector), (None, None));
}

#[test]
fn an_empty_selector_selects_every_pod_but_in_the_beta_version_none() {
    for (version, selects) in [("policy/v1", true), ("policy/v1beta1", false)] {
        let it = decoded!(Pdb, "PodDisruptionBudget", {
            "apiVersion": version, "spec": {"selector": {}, "minAvailable": 1},
        });
        assert_eq!(it.selector.is_some(), selects, "{version}");
    }
}

#[test]
fn a_number_in_quotes_is_no_limit() {
    let json = r#"{"metadata":{"name":"web"},"spec":{"minAvailable":"2"}}"#;
    let error = decode_text("PodDisruptionBudget", json).unwrap_err();
    assert!(error.message.ends_with("minAvailable cannot be \"2\""), "{}", error.message);
}
