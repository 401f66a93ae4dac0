use serde_json::{Value, json};

use crate::controllers::with_template;
use crate::fixtures::object;

fn refused(kind: &str, stored: Value, applied: Value) -> Option<&'static str> {
    let read = |body: Value| match kind {
        "StorageClass" | "PriorityClass" => object(kind, body),
        "PersistentVolumeClaim" | "ResourceQuota" => object(kind, json!({"spec": body})),
        _ => object(kind, json!({"spec": with_template(body)})),
    };
    assert_eq!(read(json!({})).refused_change(&read(stored.clone())), None, "omitted: {stored}");
    assert_eq!(read(stored.clone()).refused_change(&read(stored.clone())), None, "same: {stored}");
    read(applied).refused_change(&read(stored))
}

fn storage(size: &str) -> Value {
    json!({"requests": {"storage": size}})
}

#[test]
fn a_change_to_an_immutable_field_is_named() {
    let claims =
        |size| json!([{"metadata": {"name": "data"}, "spec": {"resources": storage(size)}}]);
    for (kind, field, stored, applied) in [
        (
            "Deployment",
            "selector",
            json!({"matchLabels": {"a": "b"}}),
            json!({"matchLabels": {"c": "d"}}),
        ),
        ("StatefulSet", "volumeClaimTemplates", claims("1Gi"), claims("2Gi")),
        ("StatefulSet", "serviceName", json!("a"), json!("b")),
        ("StatefulSet", "podManagementPolicy", json!("Parallel"), json!("OrderedReady")),
        ("Job", "completions", json!(1), json!(2)),
        ("PersistentVolumeClaim", "storageClassName", json!("a"), json!("b")),
        (
            "PersistentVolumeClaim",
            "accessModes",
            json!(["ReadWriteOnce"]),
            json!(["ReadWriteMany"]),
        ),
        ("PersistentVolumeClaim", "volumeMode", json!("Filesystem"), json!("Block")),
        ("PersistentVolumeClaim", "resources", storage("2Gi"), storage("1Gi")),
        ("StorageClass", "provisioner", json!("a"), json!("b")),
        ("StorageClass", "volumeBindingMode", json!("WaitForFirstConsumer"), json!("Immediate")),
        ("PriorityClass", "value", json!(1), json!(2)),
        ("ResourceQuota", "scopes", json!(["BestEffort"]), json!(["Terminating"])),
    ] {
        let path = refused(kind, json!({field: stored}), json!({field: applied}));
        assert!(path.is_some_and(|path| path.contains(field)), "{kind} {field}: {path:?}");
    }
}

#[test]
fn what_the_api_server_allows_is_no_change() {
    let indexed =
        |count| json!({"completionMode": "Indexed", "completions": count, "parallelism": count});
    let scoped = |name| json!({"scopeSelector": {"matchExpressions": [{"scopeName": name, "operator": "Exists"}]}});
    for (kind, stored, applied) in [
        ("Job", indexed(2), indexed(3)),
        ("ReplicationController", json!({"selector": {"a": "b"}}), json!({"selector": {"c": "d"}})),
        (
            "PersistentVolumeClaim",
            json!({"resources": storage("1Gi")}),
            json!({"resources": storage("2Gi")}),
        ),
        ("PersistentVolumeClaim", json!({}), json!({"storageClassName": "a"})),
        ("StatefulSet", json!({}), json!({"serviceName": "a"})),
        ("ResourceQuota", scoped("BestEffort"), scoped("Terminating")),
    ] {
        assert_eq!(refused(kind, stored, applied), None, "{kind}");
    }
}
