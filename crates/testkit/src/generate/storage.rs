//! Classes, volumes, claims, disks, and their limits.

use serde_json::{Value, json};

use super::nodes::node_name;
use super::{Generator, ZONES};
use crate::build::{Build, HOSTNAME, ZONE, bound, claim, late_class, nodes_with, object, volume};

const API: &str = "storage.k8s.io/v1";
/// It has attach limits, as has the driver that took over from `awsElasticBlockStore`.
const DISKS: &str = "disks.example.com";
/// It reports its capacity.
const POOLED: &str = "pooled.example.com";
const CLASSES: [&str; 4] = ["local", "zonal", "pooled", "instant"];
const SHARED_CLAIMS: usize = 6;

impl Generator {
    pub(super) fn storage(&mut self) -> Vec<Value> {
        let mut objects: Vec<Value> = CLASSES.map(|name| self.class(name)).into();
        objects.push(self.driver());
        for index in 0..self.node_count {
            objects.push(self.attach_limits(index));
        }
        for index in 0..self.node_count.min(20) {
            objects.extend([self.spare_volume(index), self.capacity(index)]);
        }
        for index in 0..SHARED_CLAIMS {
            objects.extend(self.claim(&format!("shared-{index}"), "default"));
            objects.push(self.attachment(index));
        }
        objects
    }

    pub(super) fn storage_change(&mut self) -> Vec<Value> {
        let (index, shared) = (self.below(self.node_count.min(20)), self.below(SHARED_CLAIMS));
        let class = self.pick(&CLASSES);
        vec![match self.below(12) {
            0 => self.class(class),
            1 => self.driver(),
            2 => self.attachment(shared),
            3 | 4 => self.attach_limits(index),
            5 | 6 => self.spare_volume(index),
            7 | 8 => self.capacity(index),
            _ => return self.claim(&format!("shared-{shared}"), "default"),
        }]
    }

    /// The pod, given some volumes, after the objects that only it uses.
    pub(super) fn with_volumes(&mut self, mut pod: Value) -> Vec<Value> {
        let mut objects = Vec::new();
        let metadata = pod["metadata"].clone();
        let [name, namespace] =
            ["name", "namespace"].map(|field| metadata[field].as_str().unwrap_or_default());
        let count = if self.chance(self.odds.volumes) { self.pick(&[1, 1, 2, 3]) } else { 0 };
        for index in 0..count {
            let own = format!("{name}-v{index}");
            let source = match self.below(if self.comparable { 8 } else { 10 }) {
                0 | 1 => self.inline_disk(),
                2 | 3 if namespace == "default" => {
                    // One beyond the last is a claim that does not exist.
                    let shared = format!("shared-{}", index * 2 + self.below(2 + index / 2));
                    json!({"persistentVolumeClaim": {"claimName": shared}})
                }
                0..8 => {
                    objects.extend(self.claim(&own, namespace));
                    json!({"persistentVolumeClaim": {"claimName": own}})
                }
                _ => {
                    objects.extend(self.ephemeral_claim(&own, namespace, &metadata));
                    let spec = claim(&own, "zonal", "1Gi")["spec"].take();
                    json!({"ephemeral": {"volumeClaimTemplate": {"spec": spec}}})
                }
            };
            pod = pod.push("volumes", source.with(json!({"name": format!("v{index}")})));
        }
        objects.push(pod);
        objects
    }

    fn class(&mut self, name: &str) -> Value {
        match name {
            "local" => late_class(name, "kubernetes.io/no-provisioner"),
            "pooled" => late_class(name, POOLED),
            "instant" => late_class(name, DISKS).with(json!({"volumeBindingMode": "Immediate"})),
            _ => {
                let first = self.below(2);
                let zones = json!({"key": ZONE, "values": ZONES[first..first + 2]});
                let allowed = self.maybe(70, |_| json!([{"matchLabelExpressions": [zones]}]));
                late_class(name, DISKS).with(json!({"allowedTopologies": allowed}))
            }
        }
    }

    fn driver(&mut self) -> Value {
        let must_be_installed = self.newer(30, |_| true);
        object(API, "CSIDriver", POOLED)
            .spec(json!({"storageCapacity": self.chance(85)}))
            .spec(json!({"preventPodSchedulingIfMissing": must_be_installed}))
    }

    fn attach_limits(&mut self, index: usize) -> Value {
        let name = node_name(index);
        let drivers = [DISKS, "ebs.csi.aws.com"].map(|driver| {
            let limit = self.maybe(75, |it| json!({"count": it.pick(&[1, 2, 3, 16])}));
            json!({"name": driver, "nodeID": name}).with(json!({"allocatable": limit}))
        });
        let node = object(API, "CSINode", &name).spec(json!({"drivers": drivers}));
        match self.newer(70, |_| json!({"name": POOLED, "nodeID": name})) {
            Value::Null => node,
            driver => node.push("drivers", driver),
        }
    }

    fn attachment(&mut self, index: usize) -> Value {
        let source = json!({"persistentVolumeName": format!("default-shared-{index}")});
        object(API, "VolumeAttachment", &format!("attachment-{index}"))
            .spec(json!({"attacher": DISKS, "nodeName": self.any_node(), "source": source}))
    }

    fn capacity(&mut self, index: usize) -> Value {
        let reach = match self.below(12) {
            0 => Value::Null,
            1 => json!({"matchLabels": {ZONE: self.pick(&ZONES)}}),
            _ => json!({"matchLabels": {HOSTNAME: node_name(index)}}),
        };
        // Too little for any claim or enough for all, so that adding claims up changes nothing.
        let sizes = if self.comparable { ["1Mi", "9Ti", "9Ti"] } else { ["4Gi", "12Gi", "40Gi"] };
        let size = self.pick(&sizes);
        object(API, "CSIStorageCapacity", &format!("capacity-{index}")).namespace("default").with(
            json!({
                "storageClassName": "pooled",
                "nodeTopology": reach,
                "capacity": self.maybe(92, |_| size),
                "maximumVolumeSize": self.maybe(if size == "1Mi" { 0 } else { 25 }, |_| "4Gi"),
            }),
        )
    }

    /// A volume that no claim has yet.
    fn spare_volume(&mut self, index: usize) -> Value {
        let class = self.pick(&["local", "local", "local", "zonal"]);
        // kube-scheduler takes any one of equal volumes, which can decide a second claim's fate.
        let excess = if self.comparable { index } else { 0 };
        let size = format!("{}Mi", self.pick(&[2048, 5120, 20480]) + excess);
        let promised = format!("shared-{}", self.below(SHARED_CLAIMS));
        let spec = json!({
            "nodeAffinity": self.maybe(90, Self::volume_reach),
            "accessModes": self.pick(&[&["ReadWriteOnce"][..], &["ReadWriteOnce", "ReadWriteMany"]]),
            "volumeMode": self.maybe(10, |_| "Block"),
            "claimRef": self.maybe(8, |_| json!({"namespace": "default", "name": promised})),
        });
        let phase = if self.chance(90) { "Available" } else { "Released" };
        volume(&format!("spare-{index}"), class, &size, DISKS)
            .label("speed", self.pick(&["fast", "slow"]))
            .with(json!({"spec": spec, "status": {"phase": phase}}))
    }

    fn volume_reach(&mut self) -> Value {
        let (host, zone) = (self.any_node(), self.pick(&ZONES));
        let (key, value) = self.pick(&[(HOSTNAME, host.as_str()), (ZONE, zone)]);
        json!({"required": nodes_with(key, value)})
    }

    /// A claim, first, and its volume if it has one.
    fn claim(&mut self, name: &str, namespace: &str) -> Vec<Value> {
        let class = if self.chance(4) { "instant" } else { self.pick(&CLASSES[..3]) };
        let size = self.pick(&["1Gi", "3Gi", "5Gi", "10Gi"]);
        let claim = claim(name, class, size).namespace(namespace);
        if self.chance(45) {
            return self.bind(claim, &format!("{namespace}-{name}"), class);
        }
        let selected = self.maybe(10, Self::any_node);
        let deleted = self.maybe(2, |_| "2025-01-01T00:00:00Z");
        vec![claim.with(json!({
            "metadata": {
                "annotations": {"volume.kubernetes.io/selected-node": selected},
                "deletionTimestamp": deleted,
            },
            "spec": {
                "accessModes": [if self.chance(10) { "ReadWriteMany" } else { "ReadWriteOnce" }],
                "volumeMode": self.maybe(5, |_| "Block"),
                "selector": self.maybe(10, |_| json!({"matchLabels": {"speed": "fast"}})),
            },
        }))]
    }

    fn bind(&mut self, claim: Value, volume_name: &str, class: &str) -> Vec<Value> {
        let modes = json!({"accessModes": [self.pick(&["ReadWriteOnce", "ReadWriteOncePod"])]});
        let mut volume = volume(volume_name, class, "10Gi", DISKS).spec(modes.clone());
        if self.chance(50) {
            volume = volume.spec(json!({"nodeAffinity": self.volume_reach()}));
        }
        if self.chance(30) {
            let key = self.pick(&[ZONE, "failure-domain.beta.kubernetes.io/zone"]);
            volume = volume.label(key, self.pick(&["north", "south__west"]));
        }
        let [claim, volume] = bound(claim.spec(modes), volume);
        match self.below(40) {
            0 => vec![claim],
            1 => vec![claim.with(json!({"status": {"phase": "Lost"}}))],
            // kube-scheduler takes this one for unbound.
            2 if !self.comparable => {
                vec![claim.with(json!({"metadata": {"annotations": null}})), volume]
            }
            _ => vec![claim, volume],
        }
    }

    /// What the ephemeral volume controller makes; now and then late, or a stranger's.
    fn ephemeral_claim(&mut self, name: &str, namespace: &str, pod: &Value) -> Vec<Value> {
        if self.chance(5) {
            return Vec::new();
        }
        let uid = if self.chance(95) { pod["uid"].clone() } else { "uid-stranger".into() };
        let owner = json!({"apiVersion": "v1", "kind": "Pod", "controller": true})
            .with(json!({"name": pod["name"], "uid": uid}));
        let mut objects = self.claim(name, namespace);
        objects[0]["metadata"]["ownerReferences"] = json!([owner]);
        objects
    }

    fn inline_disk(&mut self) -> Value {
        let (id, read_only) = (self.pick(&["one", "two"]), self.chance(50));
        let (kind, source) = match self.below(5) {
            0 => ("gcePersistentDisk", json!({"pdName": id})),
            1 => {
                let iqn = format!("iqn.2025-01.com.example:{id}");
                ("iscsi", json!({"targetPortal": "192.0.2.9", "iqn": iqn, "lun": 0}))
            }
            2 => {
                let monitor = self.pick(&["192.0.2.10", "192.0.2.11"]);
                ("rbd", json!({"monitors": [monitor], "pool": "rbd", "image": id}))
            }
            _ => ("awsElasticBlockStore", json!({"volumeID": format!("vol-{id}")})),
        };
        json!({kind: source.with(json!({"readOnly": read_only}))})
    }
}
