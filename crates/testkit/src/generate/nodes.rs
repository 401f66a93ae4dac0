//! Nodes, and what pods ask of them.

use serde_json::{Value, json};

use super::{GPU, Generator, HUGE_PAGES, POOLS, RACK, ZONES};
use crate::build::{Build, HOSTNAME, ZONE, node};

/// Each as a node lists it, with its size in MiB.
const IMAGES: [(&str, u64); 4] = [
    ("app:1", 90),
    ("model:latest", 2400),
    ("example.com:5000/tools:latest", 700),
    ("proxy:2", 15),
];
const TAINT_KEYS: [&str; 3] = ["dedicated", "spot", "draining"];
const TAINT_VALUES: [&str; 3] = ["", "yes", "batch"];
const EFFECTS: [&str; 4] = ["NoSchedule", "NoExecute", "PreferNoSchedule", "PreferNoSchedule"];

pub(super) fn node_name(index: usize) -> String {
    format!("node-{index}")
}

impl Generator {
    pub(super) fn node(&mut self, index: usize) -> Value {
        let (cpu, memory) =
            self.pick(&[("2", "4Gi"), ("3920m", "15033Mi"), ("8", "16G"), ("15890m", "64Gi")]);
        let labels = self.node_labels(index);
        let mut node = node(&node_name(index))
            .with(json!({"metadata": {"labels": labels}, "status": {"images": self.images()}}))
            .allocatable("cpu", cpu)
            .allocatable("memory", memory)
            .allocatable("pods", self.pick(&["3", "8", "110", "110"]));
        for (resource, amounts) in [
            ("ephemeral-storage", ["10Gi", "95551679124"]),
            (GPU, ["1", "8"]),
            (HUGE_PAGES, ["0", "1Gi"]),
        ] {
            if self.chance(65) {
                node = node.allocatable(resource, self.pick(&amounts));
            }
        }
        for key in TAINT_KEYS {
            if self.chance(self.odds.taints / 2) {
                let (value, effect) = (self.pick(&TAINT_VALUES), self.pick(&EFFECTS));
                let value = self
                    .newer(25, |it| it.pick(&["3", "12", "07"]))
                    .as_str()
                    .unwrap_or(value)
                    .to_owned();
                node = node.push("taints", json!({"key": key, "value": value, "effect": effect}));
            }
        }
        let features = self.newer(70, |_| json!(["RestartAllContainersOnContainerExits"]));
        node.with(json!({"status": {"declaredFeatures": features}}))
            .spec(json!({"unschedulable": self.chance(self.odds.taints / 4)}))
    }

    fn node_labels(&mut self, index: usize) -> Value {
        let usual = 100 - self.odds.odd_labels;
        let host = if self.chance(usual) { index } else { index / 3 };
        let zone = if self.chance(100 - self.odds.odd_labels / 3) { self.pick(&ZONES) } else { "" };
        json!({
            HOSTNAME: self.maybe(usual, |_| node_name(host)),
            ZONE: self.maybe(usual, |_| zone),
            RACK: self.maybe(usual, |_| format!("rack-{}", index / 2)),
            "pool": self.maybe(85, |it| it.pick(&POOLS)),
            "generation": self.maybe(70, |it| it.pick(&["3", "5", "12", "new"])),
        })
    }

    fn images(&mut self) -> Vec<Value> {
        let mut images = Vec::new();
        for (name, mebibytes) in IMAGES {
            // kube-scheduler keeps the size from whichever node it happens to see first.
            let excess = if self.comparable { 0 } else { self.pick(&[0, 0, 300]) };
            if self.chance(40) {
                let names = [format!("{name}-alias"), name.into()];
                images.push(json!({"names": names, "sizeBytes": (mebibytes + excess) << 20}));
            }
        }
        images
    }

    /// Now and then, one that does not exist.
    pub(super) fn any_node(&mut self) -> String {
        node_name(self.below(self.node_count + 1))
    }

    pub(super) fn toleration(&mut self) -> Value {
        let (key, effect) = (self.pick(&TAINT_KEYS), self.maybe(40, |it| it.pick(&EFFECTS)));
        json!({"effect": effect}).with(match self.below(7) {
            0 => json!({"operator": "Exists"}),
            1 => json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}),
            4 if !self.comparable => {
                json!({"key": key, "operator": self.pick(&["Gt", "Lt"]), "value": "5"})
            }
            2 | 3 => json!({"key": key, "value": self.pick(&TAINT_VALUES)}),
            _ => json!({"key": key, "operator": "Exists"}),
        })
    }

    pub(super) fn node_selector(&mut self) -> Value {
        match self.below(5) {
            0 => json!({HOSTNAME: self.any_node()}),
            1 | 2 => json!({ZONE: self.pick(&ZONES)}),
            _ => json!({"pool": self.pick(&POOLS)}),
        }
    }

    pub(super) fn node_affinity(&mut self) -> Value {
        let required = |it: &mut Self| json!({"nodeSelectorTerms": it.several(3, Self::node_term)});
        let preferred =
            |it: &mut Self| json!({"weight": it.rng.u8(1..=100), "preference": it.node_term()});
        json!({
            "requiredDuringSchedulingIgnoredDuringExecution": self.maybe(60, required),
            "preferredDuringSchedulingIgnoredDuringExecution":
                self.maybe(60, |it| it.several(4, preferred)),
        })
    }

    fn node_term(&mut self) -> Value {
        let by_name = |it: &mut Self| {
            let operator = it.pick(&["In", "In", "NotIn"]);
            json!({"key": "metadata.name", "operator": operator, "values": [it.any_node()]})
        };
        match self.below(20) {
            0 => json!({}),
            1..4 => json!({"matchFields": self.several(2, by_name)}),
            4 => json!({"matchFields": [by_name(self)], "matchExpressions": [self.node_test()]}),
            _ => json!({"matchExpressions": self.several(2, Self::node_test)}),
        }
    }

    fn node_test(&mut self) -> Value {
        let listed = self.pick(&["In", "In", "NotIn"]);
        let (key, operator, values) = match self.below(7) {
            0 => ("generation", self.pick(&["Gt", "Lt"]), json!([self.pick(&["3", "10"])])),
            1 => (self.pick(&["pool", RACK]), self.pick(&["Exists", "DoesNotExist"]), json!([])),
            2 => (HOSTNAME, listed, json!([self.any_node(), self.any_node()])),
            3 => (RACK, listed, json!(["rack-1", format!("rack-{}", self.below(40))])),
            4 => ("pool", listed, json!([self.pick(&POOLS)])),
            _ => (ZONE, listed, json!([self.pick(&ZONES), self.pick(&ZONES)])),
        };
        json!({"key": key, "operator": operator, "values": values})
    }
}
