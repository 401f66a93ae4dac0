//! Objects of Dynamic Resource Allocation and PodGroups, as JSON.

use serde_json::{Value, json};

use crate::build::{Build, object};

pub const DRIVER: &str = "gpu.example.com";
pub const GROUP_API: &str = "scheduling.x-k8s.io/v1alpha1";
const API: &str = "resource.k8s.io/v1";

/// The class `gpu`, of all the driver's devices.
pub fn class() -> Value {
    let selector = json!({"cel": {"expression": format!("device.driver == '{DRIVER}'")}});
    object(API, "DeviceClass", "gpu").spec(json!({"selectors": [selector]}))
}

/// With 80Gi each, and two on each PCIe root.
pub fn gpus(count: usize) -> Vec<Value> {
    let gpu = |at| {
        let attributes = json!({"index": {"int": at}, "example.com/root": {"int": at / 2}});
        json!({"name": format!("gpu-{at}"), "attributes": attributes, "capacity": {"memory": {"value": "80Gi"}}})
    };
    (0..count).map(gpu).collect()
}

/// A whole pool, local to the node.
pub fn slice(node: &str, devices: Vec<Value>) -> Value {
    let pool = json!({"name": node, "generation": 1, "resourceSliceCount": 1});
    object(API, "ResourceSlice", node)
        .spec(json!({"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices}))
}

/// With a request of the class `gpu` for each item, which holds its further fields.
pub fn resource_claim(name: &str, requests: &[Value]) -> Value {
    let requests = requests.iter().enumerate().map(|(at, fields)| {
        json!({"name": format!("r{at}"), "exactly": json!({"deviceClassName": "gpu"}).with(fields.clone())})
    });
    object(API, "ResourceClaim", name)
        .namespace("default")
        .spec(json!({"devices": {"requests": Value::from_iter(requests)}}))
}

pub fn claiming(pod: Value, claim: &str) -> Value {
    pod.push("resourceClaims", json!({"name": claim, "resourceClaimName": claim}))
}

pub fn pod_group(name: &str, least: usize) -> Value {
    object(GROUP_API, "PodGroup", name).namespace("default").spec(json!({"minMember": least}))
}

pub fn in_group(pod: Value, group: &str) -> Value {
    pod.label("scheduling.x-k8s.io/pod-group", group)
}
