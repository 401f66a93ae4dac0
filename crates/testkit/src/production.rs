//! What a pod of a production cluster carries beside what placement reads: about 10 KB in all.

use serde_json::{Map, Value, json};

use crate::build::Build;

const VARIABLES: usize = 36;
const MOUNTS: usize = 6;

/// With variables, mounts, probes and annotations. An API server adds the managed fields.
pub fn fattened(pod: Value) -> Value {
    let app = pod["metadata"]["labels"]["app"].as_str().unwrap_or("app").to_owned();
    let variable = |at: usize| json!({"name": format!("SERVICE_SETTING_{at}"), "value": format!("https://{app}.example.com/settings/{at}")});
    let mount = |at: usize| json!({"name": format!("files-{at}"), "mountPath": format!("/etc/app/{at}"), "readOnly": true});
    let volume = |at: usize| json!({"name": format!("files-{at}"), "configMap": {"name": format!("{app}-{at}")}});
    let probe = json!({"httpGet": {"path": "/healthy", "port": 8080}, "periodSeconds": 5});
    let annotations = json!({
        "example.com/settings": json!({"app": app, "flags": Vec::from_iter(0..60)}).to_string(),
        "example.com/checksum": "0123456789abcdef".repeat(4),
    });
    let container = json!({
        "env": Vec::from_iter((0..VARIABLES).map(variable)),
        "volumeMounts": Vec::from_iter((0..MOUNTS).map(mount)),
        "ports": [{"name": "http", "containerPort": 8080}],
        "livenessProbe": probe,
        "readinessProbe": probe,
        "securityContext": {"runAsNonRoot": true, "capabilities": {"drop": ["ALL"]}},
    });
    let pod = pod.with(json!({"metadata": {"annotations": annotations}})).container(container);
    (0..MOUNTS).fold(pod, |pod, at| pod.push("volumes", volume(at)))
}

/// As in a dump: the object, with an entry that names each of its fields.
pub fn with_managed_fields(object: Value) -> Value {
    let entry = json!({"manager": "controller", "operation": "Update", "fieldsV1": names(&object)});
    object.with(json!({"metadata": {"managedFields": [entry]}}))
}

fn names(value: &Value) -> Value {
    let item = |item: &Value| (format!("k:{}", json!({"name": item["name"]})), names(item));
    Value::Object(match value {
        Value::Object(fields) => {
            fields.iter().map(|(name, it)| (format!("f:{name}"), names(it))).collect()
        }
        Value::Array(items) => items.iter().map(item).collect(),
        _ => Map::new(),
    })
}
