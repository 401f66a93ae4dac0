//! What the decoder refuses, and how it says so.

use kubefit_model::decode::Error;
use serde_json::{Value, json};

use crate::fixtures::decode_text;

/// The error, and the JSON from its offset on.
fn refusal(kind: &str, spec: Value) -> (Error, String) {
    let metadata = json!({"name": "cart", "namespace": "shop"});
    let json = json!({"apiVersion": "apps/v1", "metadata": metadata, "spec": spec}).to_string();
    let error = decode_text(kind, &json).unwrap_err();
    let rest = json[error.offset..].to_owned();
    (error, rest)
}

#[test]
fn a_bad_quantity_is_located_and_corrected() {
    let bad = json!({"name": "app", "resources": {"limits": {"memory": "512mb"}}});
    let spec = json!({"template": {"spec": {"containers": [{"name": "proxy"}, bad]}}});
    let (error, rest) = refusal("Deployment", spec);
    assert_eq!(error.message, r#""512mb" is not a quantity"#);
    assert_eq!(error.context.unwrap(), r#"Deployment shop/cart, container "app""#);
    assert_eq!(error.help.unwrap(), "write 512Mi or 512M");
    assert!(rest.starts_with(r#""512mb""#));
}

#[test]
fn replicas_must_be_a_count() {
    for (replicas, problem) in [
        (json!("3"), r#"a number, not the string "3""#),
        (json!(-1), "at least 0, not -1"),
        (json!(1.5), "a whole number, not 1.5"),
        (json!(3_000_000_000u32), "at most 2147483647, not 3000000000"),
    ] {
        let (error, rest) = refusal("Deployment", json!({"replicas": replicas}));
        assert_eq!(error.message, format!("spec.replicas must be {problem}"));
        assert!(rest.starts_with(&replicas.to_string()));
    }
}

#[test]
fn a_label_value_must_be_a_string() {
    let (error, _) = refusal("Pod", json!({"nodeSelector": {"spot": true}}));
    assert_eq!(error.message, "nodeSelector.spot must be a string, not true");
    assert_eq!(error.help.unwrap(), "put it in quotes");
}

#[test]
fn a_word_in_the_wrong_case_is_corrected() {
    let (error, _) = refusal("Node", json!({"taints": [{"key": "k", "effect": "noschedule"}]}));
    assert_eq!(error.to_string(), r#"taints[0].effect cannot be "noschedule" (Node cart)"#);
    assert_eq!(error.help.unwrap(), "write NoSchedule");
}

#[test]
fn pods_that_the_api_server_would_reject_are_refused() {
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    let requiring = |expression: Value| {
        let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [expression]}]});
        json!({"affinity": {"nodeAffinity": {required: terms}}})
    };
    let with = |container: Value| json!({"hostNetwork": true, "containers": [container]});
    let spreading = |constraint: Value| json!({"topologySpreadConstraints": [constraint]});
    for (spec, cause) in [
        (json!({"containers": []}), "spec.containers is missing or empty"),
        (json!({"containers": {"name": "app"}}), "must be a list, not a mapping"),
        (with(json!({"resources": {"requests": {"cpu": -1}}})), "cpu must be at least 0"),
        (with(json!({"resources": {"limits": {"gpu": 1}}})), "is not a resource of a pod"),
        (with(json!({"resources": {"cpu": 1}})), "resources.cpu is not a field"),
        (with(json!({"nodeSelector": {"a": "b"}})), "nodeSelector is not a field"),
        (with(json!({"ports": [{"hostPort": 70000}]})), "at most 65535"),
        (with(json!({"ports": [{"hostPort": 1, "containerPort": 2}]})), "equal to containerPort"),
        (with(json!({"ports": [{"protocol": "HTTP"}]})), r#"cannot be "HTTP""#),
        (requiring(json!({"key": "k", "operator": "Equals"})), r#"cannot be "Equals""#),
        (requiring(json!({"key": "k", "operator": "In"})), "needs values"),
        (
            requiring(json!({"key": "k", "operator": "Exists", "values": ["v"]})),
            "cannot have values",
        ),
        (requiring(json!({"key": "k"})), "needs an operator"),
        (json!({"affinity": {"nodeAffinity": {required: {}}}}), "at least one entry"),
        (json!({"affinity": {"podAffinity": {required: [{}]}}}), "needs a topologyKey"),
        (json!({"tolerations": [{"effect": "NoSchedule"}]}), "needs a key"),
        (json!({"tolerations": [{"operator": "Exists", "value": "v"}]}), "cannot have a value"),
        (spreading(json!({"maxSkew": 0})), "maxSkew must be at least 1"),
        (spreading(json!({"maxSkew": 1, "topologyKey": "z"})), "needs whenUnsatisfiable"),
        (json!({"volumes": [{"persistentVolumeClaim": {}}]}), "needs a claimName"),
    ] {
        let (error, _) = refusal("Pod", spec);
        assert!(error.message.contains(cause), "{error} lacks {cause}");
    }
}

#[test]
fn a_selector_must_be_given_and_match_the_template() {
    let template = json!({"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [{}]}});
    let message = |selector: Value| {
        refusal("Deployment", json!({"selector": selector, "template": template})).0.message
    };
    assert_eq!(message(Value::Null), "spec.selector is missing");
    assert_eq!(
        message(json!({"matchLabels": {"app": "b"}})),
        r#"the selector "app=b" does not match the template's labels"#
    );
}

#[test]
fn an_object_needs_a_name() {
    assert_eq!(
        decode_text("Node", "{}").unwrap_err().to_string(),
        "metadata.name is missing (Node)"
    );
}

#[test]
fn control_characters_are_escaped() {
    let json = json!({"metadata": {"name": "a\u{1b}[2J", "labels": {"\u{7}": 1}}}).to_string();
    assert_eq!(
        decode_text("Node", &json).unwrap_err().to_string(),
        r"labels.\u{7} must be a string, not 1 (Node a\u{1b}[2J)"
    );
}
