//! What users do to a small cluster.

use std::ops::Range;

use fastrand::Rng;
use kubefit_model::Pvc;
use serde_json::{Value, json};

use super::*;

const HOST: &str = "kubernetes.io/hostname";

/// The kinds of pod in one history: all, then those with affinity, with claims, and with neither.
/// Where pods are alike, one is more often held up by just one thing.
pub const MIXES: [Range<u8>; 4] = [0..9, 0..3, 5..8, 8..9];

pub fn change(server: &mut Server, random: &mut Rng, mix: &Range<u8>) {
    let host = ["a", "b", "c"][random.usize(..3)];
    let uid = format!("u{}", server.version);
    let (object, may_replace): (Object, bool) = match random.u8(..20) {
        0..5 => (new_pod(random, &uid, mix), false),
        5..9 => return change_pod(server, random, mix),
        9..12 => (new_node(random, host), true),
        12 => {
            let labels = json!({"team": random.u8(..2).to_string()});
            (
                from(Kind::Namespace, json!({"metadata": {"name": "default", "labels": labels}})),
                true,
            )
        }
        13..15 => (Pvc { uid: uid.into(), ..claim(&format!("c{}", random.u8(..2))) }.into(), false),
        15 => (volume(&format!("v{}", random.u8(..3)), host).into(), false),
        16 => (late_class(["csi", "csi", "kubernetes.io/no-provisioner"][random.usize(..3)]), true),
        17 => {
            let capacity = json!({
                "metadata": {"name": host},
                "storageClassName": "late",
                "capacity": format!("{}Gi", random.u8(..3)),
                "nodeTopology": {"matchLabels": {HOST: host}},
            });
            (from(Kind::StorageCapacity, capacity), true)
        }
        18 => {
            let driver = json!({"metadata": {"name": "csi"}, "spec": {"storageCapacity": true}});
            (from(Kind::CsiDriver, driver), false)
        }
        _ => {
            let driver = json!({"name": "csi", "allocatable": {"count": random.u8(..2)}});
            let limits = json!({"metadata": {"name": host}, "spec": {"drivers": [driver]}});
            (from(Kind::CsiNode, limits), true)
        }
    };
    let is_replaced = may_replace && random.u8(..4) > 0;
    if is_replaced || !server.delete(&object.key()) {
        server.store(object);
    }
}

fn from(kind: Kind, object: Value) -> Object {
    decoded(kind, &object.to_string())
}

fn new_node(random: &mut Rng, name: &str) -> Object {
    let labels = json!({HOST: name, "zone": random.u8(..2).to_string()});
    let pods = random.u8(1..5).to_string();
    let node = json!({
        "metadata": {"name": name, "labels": labels},
        "spec": {"unschedulable": random.u8(..5) == 0},
        "status": {"allocatable": {"cpu": NODE_CPU.to_string(), "pods": pods}},
    });
    from(Kind::Node, node)
}

fn new_pod(random: &mut Rng, uid: &str, mix: &Range<u8>) -> Object {
    let selector = json!({"matchLabels": {"app": random.u8(..2).to_string()}});
    let term = json!({"requiredDuringSchedulingIgnoredDuringExecution": [{
        "topologyKey": if random.bool() { HOST } else { "zone" },
        "labelSelector": selector,
        "namespaceSelector": {"matchLabels": {"team": "0"}},
    }]});
    let mut spec = match random.u8(mix.clone()) {
        0 => json!({"affinity": {"podAffinity": term}}),
        1 | 2 => json!({"affinity": {"podAntiAffinity": term}}),
        3 => json!({"nodeSelector": {"zone": "0"}}),
        4 => json!({"topologySpreadConstraints": [{
            "topologyKey": "zone",
            "maxSkew": 1,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": selector,
        }]}),
        5..8 => {
            let claim = json!({"claimName": format!("c{}", random.u8(..2))});
            json!({"volumes": [{"name": "data", "persistentVolumeClaim": claim}]})
        }
        _ => json!({}),
    };
    let requests = json!({"cpu": random.u32(1..=NODE_CPU).to_string()});
    spec["containers"] = json!([{"name": "app", "resources": {"requests": requests}}]);
    spec["priority"] = [0, 0, 1, 2][random.usize(..4)].into();
    let (name, app) = (format!("p{}", random.u8(..12)), random.u8(..2).to_string());
    let metadata = json!({"name": name, "uid": uid, "labels": {"app": app}});
    from(Kind::Pod, json!({"metadata": metadata, "spec": spec}))
}

/// Relabels a pod, or shrinks it in place.
fn change_pod(server: &mut Server, random: &mut Rng, mix: &Range<u8>) {
    let pods: Vec<Pod> = server.pods().cloned().collect();
    let Some(mut changed) = random.choice(pods) else { return };
    let Object::Pod(other) = new_pod(random, "", mix) else { unreachable!() };
    let shape = Arc::make_mut(&mut changed.shape);
    if random.bool() {
        shape.labels = other.shape.labels.clone();
    } else {
        shape.spec.containers = pod("small", 1).spec().containers.clone();
    }
    server.store(changed);
}
