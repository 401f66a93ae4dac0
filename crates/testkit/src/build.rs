//! Small Kubernetes objects as JSON.
//!
//! ```
//! use kubefit_testkit::build::{Build, node, pod};
//! use serde_json::json;
//!
//! let node = node("a").label("pool", "batch").allocatable("cpu", "2");
//! let pod = pod("web").request("cpu", "1").spec(json!({"nodeSelector": {"pool": "batch"}}));
//! assert_eq!(node["metadata"]["labels"]["pool"], pod["spec"]["nodeSelector"]["pool"]);
//! ```

use serde_json::{Value, json};

use crate::versions::KUBERNETES_VERSION;

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

/// With 4 CPUs, 8Gi, room for 110 pods, its hostname label, and the version of the real programs.
pub fn node(name: &str) -> Value {
    let node = object("v1", "Node", name).label(HOSTNAME, name).with(
        json!({"status": {"nodeInfo": {"kubeletVersion": format!("v{KUBERNETES_VERSION}")}}}),
    );
    node.allocatable("cpu", "4").allocatable("memory", "8Gi").allocatable("pods", "110")
}

/// In the default namespace, with one container that requests nothing.
pub fn pod(name: &str) -> Value {
    let containers = json!({"containers": [{"name": "app", "image": "app:1"}]});
    object("v1", "Pod", name).namespace("default").spec(containers)
}

/// A `ReadWriteOnce` claim in the default namespace.
pub fn claim(name: &str, class: &str, size: &str) -> Value {
    object("v1", "PersistentVolumeClaim", name).namespace("default").spec(json!({
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": class,
        "resources": {"requests": {"storage": size}},
    }))
}

/// An available `ReadWriteOnce` volume of a CSI driver.
pub fn volume(name: &str, class: &str, size: &str, driver: &str) -> Value {
    let spec = json!({
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": class,
        "capacity": {"storage": size},
        "csi": {"driver": driver, "volumeHandle": name},
    });
    object("v1", "PersistentVolume", name)
        .spec(spec)
        .with(json!({"status": {"phase": "Available"}}))
}

/// A volume that only `node` can reach.
pub fn local_volume(name: &str, class: &str, size: &str, node: &str) -> Value {
    volume(name, class, size, "").spec(json!({
        "csi": null,
        "local": {"path": format!("/mnt/{name}")},
        "nodeAffinity": {"required": nodes_with(HOSTNAME, node)},
    }))
}

pub fn priority_class(name: &str, value: i32) -> Value {
    object("scheduling.k8s.io/v1", "PriorityClass", name).with(json!({"value": value}))
}

/// A StorageClass that waits for a volume's first pod.
pub fn late_class(name: &str, provisioner: &str) -> Value {
    object("storage.k8s.io/v1", "StorageClass", name)
        .with(json!({"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}))
}

/// A claim and a volume as the volume controller leaves them once they are bound.
pub fn bound(claim: Value, volume: Value) -> [Value; 2] {
    let metadata = &claim["metadata"];
    let owner = json!({"namespace": metadata["namespace"], "name": metadata["name"]});
    let claim = claim.with(json!({
        "metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {"volumeName": volume["metadata"]["name"]},
        "status": {"phase": "Bound"},
    }));
    [claim, volume.with(json!({"spec": {"claimRef": owner}, "status": {"phase": "Bound"}}))]
}

/// A node selector for one value of one label.
pub fn nodes_with(key: &str, value: &str) -> Value {
    let requirement = json!({"key": key, "operator": "In", "values": [value]});
    json!({"nodeSelectorTerms": [{"matchExpressions": [requirement]}]})
}

/// A JSON merge patch: maps merge, `null` removes, and anything else replaces.
pub fn merged(base: Value, patch: Value) -> Value {
    let Value::Object(patch) = patch else { return patch };
    let mut fields = if let Value::Object(fields) = base { fields } else { Default::default() };
    for (key, change) in patch {
        let old = fields.remove(&key).unwrap_or_default();
        if !change.is_null() {
            fields.insert(key, merged(old, change));
        }
    }
    fields.into()
}

/// Changes to an object that can be chained.
pub trait Build: Into<Value> {
    /// See [`merged`].
    fn with(self, patch: Value) -> Value {
        merged(self.into(), patch)
    }

    fn spec(self, patch: Value) -> Value {
        self.with(json!({"spec": patch}))
    }

    fn namespace(self, namespace: &str) -> Value {
        self.with(json!({"metadata": {"namespace": namespace}}))
    }

    fn label(self, key: &str, value: &str) -> Value {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    /// Sets a node's capacity too.
    fn allocatable(self, resource: &str, amount: &str) -> Value {
        let amount = json!({resource: amount});
        self.with(json!({"status": {"allocatable": amount, "capacity": amount}}))
    }

    /// Adds to a list in the spec, such as `taints` or `volumes`.
    fn push(self, list: &str, item: Value) -> Value {
        let mut object = self.into();
        match &mut object["spec"][list] {
            Value::Array(items) => items.push(item),
            absent => *absent = json!([item]),
        }
        object
    }

    /// Patches a pod's first container.
    fn container(self, patch: Value) -> Value {
        let mut pod = self.into();
        let container = &mut pod["spec"]["containers"][0];
        *container = merged(container.take(), patch);
        pod
    }

    /// Sets the limit too where the API server insists on one.
    fn request(self, resource: &str, amount: &str) -> Value {
        let exact = resource.contains('/') || resource.starts_with("hugepages-");
        let amount = json!({resource: amount});
        let limits = if exact { amount.clone() } else { json!({}) };
        self.container(json!({"resources": {"requests": amount, "limits": limits}}))
    }

    /// Binds a pod to a node.
    fn on(self, node: &str) -> Value {
        self.spec(json!({"nodeName": node}))
    }

    /// Gives a pod a volume from a claim.
    fn mounting(self, claim: &str) -> Value {
        self.push("volumes", json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}}))
    }
}

impl Build for Value {}
