//! What counts in place of a bound pod that cannot be decoded.

use kubefit_model::{Kind, Object, Text, decode};
use serde::Deserialize;
use serde_json::json;

/// Nothing is known of what the pod holds, so this one fills its node, repels every pod from it,
/// and is no pod's victim. `None` for a pod without a node.
pub fn stand_in(json: &[u8]) -> Option<Object> {
    #[derive(Deserialize)]
    struct Outline {
        metadata: Metadata,
        spec: Spec,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Metadata {
        namespace: Text,
        name: Text,
        uid: Text,
        resource_version: Text,
    }
    #[derive(Deserialize)]
    struct Spec {
        #[serde(rename = "nodeName")]
        node: Text,
    }
    let Outline { metadata, spec } = serde_json::from_slice(json).ok()?;
    let requests = json!({"cpu": "1M", "memory": "1Pi", "ephemeral-storage": "1Pi"});
    let every_pod = json!({
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {},
        "namespaceSelector": {},
    });
    let repels = json!({"requiredDuringSchedulingIgnoredDuringExecution": [every_pod]});
    let pod = json!({
        "metadata": {
            "namespace": metadata.namespace,
            "name": metadata.name,
            "uid": metadata.uid,
            "resourceVersion": metadata.resource_version,
        },
        "spec": {
            "nodeName": spec.node,
            "priority": i32::MAX,
            "affinity": {"podAntiAffinity": repels},
            "containers": [{"name": "unreadable", "resources": {"requests": requests}}],
        },
    });
    let pod = decode::object(&Kind::Pod, pod.to_string().as_bytes(), &decode::Options::default());
    pod.ok().filter(|_| !spec.node.is_empty())
}
