//! The decoder's reading of JSON itself.

use kubefit_model::decode::{self, Options};
use kubefit_model::{Kind, Labels, Object};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::{decode_text, resources, seeded};

const POD: &str = r#"{"metadata":{"name":"é","labels":{"a":"\u00e9\n"}},"x":[1.5e3,true,null,{}],
"spec":{"hostNetwork":true,"containers":[{"name":"app","ports":[{"containerPort":80}],
"resources":{"requests":{"cpu":0.1}}}]},"status":{"conditions":[{"type":"PodScheduled"}]}}"#;

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        r#"[a"\\{}\[\],: é\n]{0,20}"#.prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 4, |inner| {
        let key = "name|spec|metadata|replicas|resourceVersion|\"";
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

#[test]
fn the_last_of_a_repeated_key_wins_even_over_a_bad_value() {
    for first in [r#"{"memory":"1Gi"}"#, r#"{"memory":"lots"}"#] {
        let json = format!(
            r#"{{"metadata":{{"name":"a"}},"spec":{{"containers":[
            {{"resources":{{"requests":{first},"requests":{{"cpu":1,"cpu":2}}}}}}]}}}}"#
        );
        let Ok(Object::Pod(pod)) = decode_text("Pod", &json) else { panic!("{json}") };
        assert_eq!(pod.shape.requests(), resources("cpu=2"));
    }
}

#[test]
fn a_key_may_have_escapes() {
    let object = decode_text("Node", r#"{"met\u0061data":{"name":"a\/b"}}"#).unwrap();
    assert_eq!(object.key().name, "a/b");
}

#[test]
fn bytes_that_are_not_utf8_do_no_harm_in_a_skipped_field() {
    let json = b"{\"note\":\"caf\xe9\",\"metadata\":{\"name\":\"a\"}}";
    assert_eq!(decode::object(&Kind::Node, json, &Options::default()).unwrap().key().name, "a");
}

#[test]
fn deep_nesting_is_refused() {
    let error = decode_text("Node", &format!(r#"{{"x":{}"#, "[".repeat(100_000))).unwrap_err();
    assert_eq!(error.message, "values are nested more than 128 deep");
}

#[test]
fn every_truncation_is_an_error() {
    assert!(decode_text("Pod", POD).is_ok());
    for (end, _) in POD.char_indices() {
        assert!(decode_text("Pod", &POD[..end]).unwrap_err().offset <= end);
    }
}

#[test]
fn malformed_json_is_refused_in_skipped_fields_too() {
    for bad in ["[1,]", "[1 2]", "{\"a\"}", "{\"a\":1,}", "[}", "nul", "nullx", "1x", "", "1}"] {
        let error = decode_text("Node", &format!(r#"{{"metadata":{{"name":"a"}},"x":{bad}}}"#));
        assert!(error.unwrap_err().message.starts_with("malformed JSON"), "{bad}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn unknown_fields_and_layout_change_nothing(extra in any_json(), label in any::<String>()) {
        let node = json!({"a": extra, "metadata": {"a": extra, "name": "n", "labels": {"k": label}}});
        for json in [format!("{node}"), format!(" {node:#}\r\n")] {
            let Ok(Object::Node(node)) = decode_text("Node", &json) else { panic!("{json}") };
            prop_assert_eq!(node.labels, Labels::from_iter([("k", label.as_str())]));
        }
    }

    #[test]
    fn an_unmodelled_kind_never_fails_on_its_content(content in any_json()) {
        prop_assert!(decode_text("Widget", &content.to_string()).is_ok());
    }

    #[test]
    fn damage_gives_a_pod_or_a_printable_error(at in 0..POD.len(), byte: u8) {
        let mut json = POD.as_bytes().to_vec();
        json[at] = byte;
        if let Err(error) = decode::object(&Kind::Pod, &json, &Options::default()) {
            prop_assert!(error.offset <= json.len());
            prop_assert!(!error.to_string().contains(char::is_control));
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn brackets_alone_find_the_end_of_any_value(values in prop::collection::vec(any_json(), 0..12), indent in 0..64usize) {
        let value = format!("[{}{}]", " ".repeat(indent), Value::from(values));
        let text = format!("{value}, \"]\"]");
        prop_assert_eq!(kubefit_model::json::unchecked_end(text.as_bytes(), 0, 0), Ok(value.len()));
    }
}

#[test]
fn a_value_that_was_just_read_is_still_refused_in_a_manifest() {
    let spec = r#"{"containers": [{"name": "a"}], "tolerations": [{"operator": "Maybe"}]}"#;
    let json =
        format!(r#"{{"metadata": {{"name": "p", "labels": {{"a": "b"}}}}, "spec": {spec}}}"#);
    let stored = |json: &str| decode::object(&Kind::Pod, json.as_bytes(), &Options::default());
    assert_eq!(stored(&json).unwrap(), stored(&json).unwrap());
    assert!(decode_text("Pod", &json).is_err());
    let Ok(Object::Pod(pod)) = stored(&json.replace(r#""b""#, r#""b", "c": "d""#)) else {
        panic!()
    };
    assert_eq!(pod.shape.labels, Labels::from_iter([("a", "b"), ("c", "d")]));
}
