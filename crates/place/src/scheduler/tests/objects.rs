//! The objects that the tests are made of.

use kubefit_model::{Kind, Object, Pod, Pvc, PvcRef, Volume, decode};
use serde_json::json;

use crate::scheduler::{Condition, Record};

pub fn decoded(kind: Kind, json: &str) -> Object {
    decode::object(&kind, json.as_bytes(), &decode::Options::default()).unwrap()
}

pub fn node(name: &str, cpu: u32) -> Object {
    let status = format!(r#"{{"allocatable": {{"cpu": "{cpu}", "pods": "110"}}}}"#);
    let metadata = json!({"name": name, "labels": {"kubernetes.io/hostname": name}});
    decoded(Kind::Node, &format!(r#"{{"metadata": {metadata}, "status": {status}}}"#))
}

/// Its UID is its name. `more` is further fields of its spec, each ending with a comma.
pub fn pod_with(name: &str, cpu: u32, more: &str) -> Pod {
    let json = format!(
        r#"{{"metadata": {{"name": "{name}", "uid": "{name}", "resourceVersion": "1"}},
            "spec": {{{more} "containers": [
                {{"name": "app", "resources": {{"requests": {{"cpu": "{cpu}"}}}}}}]}}}}"#
    );
    let Object::Pod(pod) = decoded(Kind::Pod, &json) else { panic!("not a pod") };
    pod
}

pub fn pod(name: &str, cpu: u32) -> Pod {
    pod_with(name, cpu, "")
}

pub fn on(node: &str, pod: &Pod) -> Pod {
    Pod { node: Some(node.into()), version: pod.version + 1, ..pod.clone() }
}

pub fn owned_by(claim: &Pvc, volume: Volume) -> Volume {
    let Pvc { namespace, name, uid, .. } = claim.clone();
    Volume { claim: Some(PvcRef { namespace, name, uid }), version: volume.version + 1, ..volume }
}

/// The pod as the watch shows it once the record is written.
pub fn showing(pod: &Pod, record: &Record) -> Pod {
    let mut attempt = pod.attempt.clone().unwrap_or_default();
    if let Some(Condition { reason, message }) = record.condition.clone() {
        (attempt.reason, attempt.message) = (reason.into(), message);
    }
    if let Some(node) = &record.nomination {
        attempt.nominated_node = Some(node.clone()).filter(|node| !node.is_empty());
    }
    Pod { version: record.pod.version + 1, attempt: Some(attempt), ..pod.clone() }
}

pub fn nominated_to(node: &str, mut pod: Pod) -> Pod {
    pod.attempt.get_or_insert_default().nominated_node = Some(node.into());
    pod
}

/// A pod of one CPU.
pub fn mounting(name: &str, claim: &str) -> Pod {
    let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": claim}});
    pod_with(name, 1, &format!(r#""volumes": [{volume}],"#))
}

/// The class `late`, of all the claims and volumes here.
pub fn late_class(provisioner: &str) -> Object {
    let class = json!({
        "metadata": {"name": "late"},
        "provisioner": provisioner,
        "volumeBindingMode": "WaitForFirstConsumer",
    });
    decoded(Kind::StorageClass, &class.to_string())
}

pub fn claim(name: &str) -> Pvc {
    let claim = json!({
        "metadata": {"name": name, "uid": name, "resourceVersion": "1"},
        "spec": {"storageClassName": "late", "resources": {"requests": {"storage": "1Gi"}}},
    });
    let Object::Pvc(claim) = decoded(Kind::Pvc, &claim.to_string()) else { panic!("not a claim") };
    *claim
}

pub fn volume(name: &str, node: &str) -> Volume {
    let host = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [node]});
    let volume = json!({
        "metadata": {"name": name, "resourceVersion": "1"},
        "spec": {
            "storageClassName": "late",
            "capacity": {"storage": "1Gi"},
            "csi": {"driver": "csi", "volumeHandle": name},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [host]}]}},
        },
    });
    let Object::Volume(volume) = decoded(Kind::Volume, &volume.to_string()) else {
        panic!("not a volume")
    };
    *volume
}

pub fn bound_to(volume: &str, claim: &Pvc) -> Pvc {
    let mut bound = Pvc { bind_completed: true, version: claim.version + 1, ..claim.clone() };
    bound.spec.volume = Some(volume.into());
    bound
}

/// Its UID is its name.
pub fn from_json(json: &serde_json::Value) -> Object {
    let mut json = json.clone();
    json["metadata"]["uid"] = json["metadata"]["name"].clone();
    decoded(
        decode::kind_of(json["apiVersion"].as_str(), json["kind"].as_str().unwrap()),
        &json.to_string(),
    )
}
