//! The engine against a plain implementation of the same plugins, and each plugin by example.

mod devices;
mod histories;
mod numa;
mod pair;
mod plain;
mod plugins;
mod preemption;

use std::sync::Arc;

use kubefit_model::{Object, Pod, Profile, decode};
use serde_json::{Value, json};

fn object(json: &Value) -> Object {
    let kind = decode::kind_of(json["apiVersion"].as_str(), json["kind"].as_str().unwrap());
    decode::object(&kind, json.to_string().as_bytes(), &decode::Options::default())
        .unwrap_or_else(|error| panic!("{error:?} in {json}"))
}

fn pod(json: &Value) -> Pod {
    let Object::Pod(pod) = object(json) else { panic!("not a pod: {json}") };
    pod
}

fn profile(json: &Value) -> Arc<Profile> {
    let config = json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [json],
    });
    let config = decode::scheduler_config(config.to_string().as_bytes());
    config.unwrap_or_else(|error| panic!("{error:?} in {json}")).profiles.remove(0)
}
