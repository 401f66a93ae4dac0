//! Builders that keep a test to the facts that matter.

use kubefit_model::decode::{self, Error, Options};
use kubefit_model::{Kind, Object, Pod, PodShape, Quantity, Resources};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

/// Decodes an object named `it`, and takes it out of the `Object` variant given.
macro_rules! decoded {
    ($variant:ident, $kind:expr, $($body:tt)+) => {
        match $crate::fixtures::object($kind, serde_json::json!($($body)+)) {
            kubefit_model::Object::$variant(it) => it,
            other => panic!("decoded as {other:?}"),
        }
    };
}
pub(crate) use decoded;

/// The same for a kind that is decoded only on request.
macro_rules! requested {
    ($variant:ident, $($body:tt)+) => {
        match $crate::fixtures::object_of(&Kind::$variant, serde_json::json!($($body)+)) {
            kubefit_model::Object::$variant(it) => it,
            other => panic!("decoded as {other:?}"),
        }
    };
}
pub(crate) use requested;

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn decode_text(kind: &str, json: &str) -> Result<Object, Error> {
    let options = Options { is_manifest: true, ..Options::default() };
    decode::object(&decode::kind_of(None, kind), json.as_bytes(), &options)
}

pub fn object(kind: &str, body: Value) -> Object {
    object_of(&decode::kind_of(body["apiVersion"].as_str(), kind), body)
}

pub fn object_of(kind: &Kind, mut body: Value) -> Object {
    if body["metadata"]["name"].is_null() {
        body["metadata"]["name"] = "it".into();
    }
    decode::object(kind, body.to_string().as_bytes(), &Options::default()).unwrap()
}

/// Given one plain container, unless it has its own.
pub fn pod(mut body: Value) -> Pod {
    if body["spec"]["containers"].is_null() {
        body["spec"]["containers"] = json!([{"name": "app"}]);
    }
    decoded!(Pod, "Pod", body)
}

pub fn shape(spec: Value) -> PodShape {
    (*pod(json!({"spec": spec})).shape).clone()
}

pub fn container(requests: Value, limits: Value) -> Value {
    json!({"name": "app", "resources": {"requests": requests, "limits": limits}})
}

pub fn amount(text: &str) -> Quantity {
    text.parse().unwrap()
}

/// From `cpu=1 memory=2Gi`.
pub fn resources(text: &str) -> Resources {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(name, text)| (name, amount(text))).collect()
}
