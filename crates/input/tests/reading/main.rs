//! Input as people have it, through the crate's public functions.

mod autoscalers;
mod duplicates;
mod encodings;
mod faults;
mod files;
mod lists;
mod node_types;
mod stored;
mod unknown_fields;
mod yaml;

use kubefit_input::{Loaded, Options, read_stream};
use kubefit_model::{Object, Pod};
use serde_json::{Value, json};

fn load(text: &str) -> Loaded {
    read_stream("in.yaml", text.as_bytes(), &Options::default())
        .unwrap_or_else(|error| panic!("{error}"))
}

fn refusal(text: &str) -> String {
    read_stream("in.yaml", text.as_bytes(), &Options::default()).unwrap_err().to_string()
}

/// Each object as `Kind/name`.
fn names(loaded: &Loaded) -> Vec<String> {
    let keys = loaded.objects.iter().map(Object::key);
    keys.map(|key| format!("{}/{}", key.kind.name(), key.name)).collect()
}

fn only_pod(loaded: &Loaded) -> &Pod {
    match loaded.objects.as_slice() {
        [Object::Pod(pod)] => pod,
        other => panic!("not one pod: {other:?}"),
    }
}

fn bare_pod(name: &str) -> Value {
    json!({"metadata": {"name": name}, "spec": {"containers": [{"name": "app", "image": "app"}]}})
}

fn pod(name: &str) -> Value {
    let mut pod = bare_pod(name);
    pod["apiVersion"] = "v1".into();
    pod["kind"] = "Pod".into();
    pod
}

fn pod_yaml(name: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Pod\nmetadata:\n  name: {name}\nspec:\n  containers:\n  - name: app\n    image: app\n"
    )
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in:\n{message}");
    }
}
