use kubefit_input::{Loaded, Options, read_stream};
use serde_json::{Value, json};

use crate::{assert_says, load, refusal};

const POD_SPEC: &str = "/spec/template/spec";

fn deployment(parent: &str, key: &str, value: Value) -> String {
    let spec = json!({"containers": [{"name": "app"}], "affinity": {"nodeAffinity": {}}});
    let mut it = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {
            "selector": {"matchLabels": {"a": "b"}},
            "template": {"metadata": {"labels": {"a": "b"}}, "spec": spec},
        },
    });
    it.pointer_mut(parent).unwrap()[key] = value;
    it.to_string()
}

fn applied(text: &str) -> Loaded {
    read_stream("in.json", text.as_bytes(), &Options::default().for_manifests()).unwrap()
}

#[test]
fn a_near_miss_another_case_and_a_misplaced_name_are_misspelt() {
    for (parent, key, path) in [
        ("/spec", "replica", "spec.replica"),
        ("", "replicas", "replicas"),
        ("/metadata", "namespce", "metadata.namespce"),
        ("/spec", "updateStrategy", "spec.updateStrategy"),
        (POD_SPEC, "nodeselector", "spec.template.spec.nodeselector"),
        (POD_SPEC, "priority_class_name", "spec.template.spec.priority_class_name"),
        (
            "/spec/template/spec/containers/0",
            "resource",
            "spec.template.spec.containers[0].resource",
        ),
        (
            "/spec/template/spec/affinity/nodeAffinity",
            "requiredDuringScheduling",
            "spec.template.spec.affinity.nodeAffinity.requiredDuringScheduling",
        ),
    ] {
        let text = deployment(parent, key, json!(3));
        let Loaded { misspelt, notes, objects, .. } = applied(&text);
        assert_eq!((misspelt, notes), (vec![(objects[0].key(), path.to_owned())], vec![]));
        assert_eq!(load(&text).misspelt, [], "what is stored is not checked");
    }
}

#[test]
fn device_claims_and_pod_groups_are_checked_too() {
    let claim = |request: &str, constraints: &str| {
        let spec = format!(
            "{{devices: {{requests: [{{name: r, {request}}}], constraints: [{constraints}]}}}}"
        );
        format!(
            "{{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {{name: c}}, spec: {spec}}}"
        )
    };
    let group = "{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: g}, spec: {minmember: 4}}";
    for text in [&claim("exactly: {deviceClassName: gpu, cuont: 8}", ""), group] {
        assert_eq!(applied(text).misspelt.len(), 1, "{text}");
    }
    assert_says(
        &refusal(&claim("count: 8, exactly: {deviceClassName: gpu}", "")),
        &["belong within it"],
    );
    let stray = claim("exactly: {deviceClassName: gpu}", "{requests: [s], matchAttribute: a/b}");
    assert_says(&refusal(&stray), &["a request that it lacks"]);
}

#[test]
fn a_field_that_is_new_or_empty_is_only_a_note() {
    for (key, value) in [("gangPolicy", json!("All")), ("toleration", json!([]))] {
        let loaded = applied(&deployment(POD_SPEC, key, value));
        assert_eq!(loaded.misspelt, []);
        assert_says(&loaded.notes.concat(), &["1 unknown field", key, "Deployment default/web"]);
    }
}
