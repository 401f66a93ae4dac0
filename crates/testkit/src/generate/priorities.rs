//! Clusters in which a pod must often evict others: priorities, start times, budgets and nominees.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::groups::TIERS;
use super::nodes::node_name;
use super::{APPS, Generator, NAMESPACES};
use crate::build::{Build, object, priority_class};

const PRIORITIES: [i32; 5] = [-10, 0, 5, 100, 1_000_000_000];
const PODS_A_NODE: usize = 6;

fn class_name(priority: i32, may_preempt: bool) -> String {
    format!("{}.at{priority}", if may_preempt { "pushy" } else { "patient" })
}

fn policy(may_preempt: bool) -> &'static str {
    if may_preempt { "PreemptLowerPriority" } else { "Never" }
}

fn ranked(pod: Value, priority: i32, may_preempt: bool) -> Value {
    pod.spec(json!({
        "priorityClassName": class_name(priority, may_preempt),
        "priority": priority,
        "preemptionPolicy": policy(may_preempt),
    }))
}

/// No cluster has two pods on one port or one `ReadWriteOncePod` claim, and kube-scheduler would
/// take it to be free when either had gone.
fn give_up_what_is_taken(pod: &mut Value, taken: &mut HashSet<Value>) {
    if let Some(Value::Array(volumes)) = pod["spec"].get_mut("volumes") {
        volumes
            .retain(|it| it.get("persistentVolumeClaim").is_none_or(|it| taken.insert(it.clone())));
    }
    let node = pod["spec"]["nodeName"].clone();
    for list in ["containers", "initContainers"] {
        for container in pod["spec"][list].as_array_mut().into_iter().flatten() {
            if let Some(Value::Array(ports)) = container.get_mut("ports") {
                ports.retain(|port| taken.insert(json!([node, port["hostPort"]])));
            }
        }
    }
}

impl Generator {
    /// Like [`Self::cluster`], with full nodes. No two pods started at once, so nothing ties.
    pub fn crowded_cluster(&mut self) -> Vec<Value> {
        let mut objects = Vec::new();
        for (priority, may_preempt) in PRIORITIES.iter().flat_map(|&it| [(it, true), (it, false)]) {
            let class = priority_class(&class_name(priority, may_preempt), priority);
            objects.push(class.with(json!({"preemptionPolicy": policy(may_preempt)})));
        }
        objects.extend(self.cluster());
        let pods = self.node_count * PODS_A_NODE;
        for index in self.running_pods()..pods {
            objects.extend(self.running_pod(index));
        }
        let mut starts: Vec<usize> = (0..pods).collect();
        self.rng.shuffle(&mut starts);
        let mut taken = HashSet::new();
        for object in &mut objects {
            if object["kind"] == "Node" {
                *object = object.take().allocatable("cpu", self.pick(&["3", "4", "5500m"]));
            } else if object["kind"] == "Pod" {
                give_up_what_is_taken(object, &mut taken);
                *object = self.resident(object.take(), starts.pop().expect("a start for each pod"));
            }
        }
        for index in 0..self.pick(&[2, 5, 8]) {
            objects.push(self.budget(index));
        }
        for index in 0..self.node_count / 3 {
            objects.extend(self.nominee(index));
        }
        objects
    }

    /// Like [`Self::pending_pod`], for a crowded cluster.
    pub fn preemptor(&mut self, name: &str) -> Vec<Value> {
        let mut objects = self.pending_pod(name);
        let mut pod = objects.pop().expect("a pod");
        // With pod-level requests, the containers' may not grow.
        if pod["spec"]["resources"].is_null() && self.chance(75) {
            pod = pod.request("cpu", self.pick(&["1500m", "2", "3"]));
        }
        let priority = self.pick(&PRIORITIES).max(self.pick(&PRIORITIES));
        objects.push(ranked(pod, priority, self.chance(93)));
        objects
    }

    /// The first has not started yet.
    fn resident(&mut self, mut pod: Value, start: usize) -> Value {
        // kube-scheduler takes a terminating victim off a spread count that it was never in.
        if self.comparable && self.odds.spread > 0 {
            pod = pod.with(json!({"metadata": {"deletionTimestamp": null}}));
        }
        let time = format!("2025-01-01T00:{:02}:{:02}Z", start / 60, start % 60);
        let priority = self.pick(&PRIORITIES).min(self.pick(&PRIORITIES));
        let status = json!({"status": {"startTime": (start > 0).then_some(time)}});
        ranked(pod.with(status), priority, self.chance(90))
    }

    fn budget(&mut self, index: usize) -> Value {
        let selector = match self.below(8) {
            0 => Value::Null,
            // kube-scheduler overlooks this one.
            1 if !self.comparable => json!({}),
            1..4 => json!({"matchLabels": {"tier": self.pick(&TIERS)}}),
            _ => json!({"matchLabels": {"app": self.pick(&APPS)}}),
        };
        let mut disrupted = json!({});
        for _ in 0..self.pick(&[0, self.node_count]) {
            let pod = self.below(self.node_count * PODS_A_NODE);
            disrupted[format!("running-{pod}")] = "2025-01-02T00:00:00Z".into();
        }
        let allowed = self.pick(&[0, 0, 1, 2]);
        object("policy/v1", "PodDisruptionBudget", &format!("budget-{index}"))
            .namespace(if self.chance(80) { NAMESPACES[0] } else { self.pick(&NAMESPACES) })
            .spec(json!({"selector": selector, "minAvailable": 1}))
            .with(json!({"status": {"disruptionsAllowed": allowed, "disruptedPods": disrupted}}))
    }

    /// It fits nowhere and evicts nothing, so a scheduler leaves its nomination as it is.
    fn nominee(&mut self, index: usize) -> Vec<Value> {
        let mut objects = self.pending_pod(&format!("nominee-{index}"));
        let pod = objects.pop().expect("a pod").with(json!({
            "spec": {"nodeSelector": {"pool": "none"}, "volumes": null},
            "status": {"nominatedNodeName": node_name(self.below(self.node_count))},
        }));
        objects.push(ranked(pod, self.pick(&PRIORITIES), false));
        objects
    }
}
