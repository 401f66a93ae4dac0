//! Random changes to a cluster of steady size. No name or label value is ever used twice, so
//! anything that is not freed piles up.

use std::collections::VecDeque;

use fastrand::Rng;
use kubefit_testkit::build::{Build, HOSTNAME, ZONE, node, object, pod};
use kubefit_testkit::{Client, USAGE, collection_path, object_path};
use serde_json::{Value, json};

const NODES: usize = 16;
const APPS: usize = 30;
const NAMESPACES: [&str; 3] = ["red", "green", "blue"];
const METRICS: &str = "/apis/metrics.k8s.io/v1beta1";

pub struct Churn<'a> {
    client: &'a Client,
    random: Rng,
    pub steps: usize,
    nodes: VecDeque<Value>,
    /// Each ReplicaSet, with its VPA.
    apps: VecDeque<[Value; 2]>,
}

impl<'a> Churn<'a> {
    pub fn new(client: &'a Client, seed: u64) -> Self {
        client.create_all(&NAMESPACES.map(|name| object("v1", "Namespace", name)));
        let (nodes, apps) = (VecDeque::new(), VecDeque::new());
        Self { client, random: Rng::with_seed(seed), steps: 0, nodes, apps }
    }

    pub fn step(&mut self) {
        self.steps += 1;
        let fresh = format!("v{}", self.steps);
        let labels = json!({"metadata": {"labels": {"churn": fresh}}});
        match self.random.u8(..20) {
            _ if self.nodes.len() < NODES => self.add_node(&fresh),
            _ if self.apps.len() < APPS => self.add_app(&fresh),
            0 => {
                let oldest = self.nodes.pop_front().expect("a node");
                self.client.delete(&object_path(&oldest));
                self.clear_orphans();
            }
            1..5 => {
                let oldest = self.apps.pop_front().expect("an application");
                oldest.iter().for_each(|it| _ = self.client.delete(&object_path(it)));
            }
            5..8 => {
                let node = &self.nodes[self.random.usize(..NODES)];
                let taint = json!([{"key": "churn", "value": fresh, "effect": "NoSchedule"}]);
                let taints = json!({"taints": (self.random.u8(..8) == 0).then_some(taint)});
                self.client.patch(&object_path(node), &labels.spec(taints));
            }
            8 => {
                let name = NAMESPACES[self.random.usize(..NAMESPACES.len())];
                self.client.patch(&format!("/api/v1/namespaces/{name}"), &labels);
            }
            9..12 => {
                let [set, _] = &self.apps[self.random.usize(..APPS)];
                let replicas = json!({"spec": {"replicas": self.random.u8(1..8)}});
                self.client.patch(&object_path(set), &replicas);
            }
            12..16 => self.touch_a_pod("PATCH", &labels),
            _ => self.touch_a_pod("DELETE", &json!({})),
        }
    }

    /// Does the work of the pod garbage collector, and drops the metrics of pods that are gone.
    pub fn clear_orphans(&self) {
        let pods = self.client.list("/api/v1/pods");
        let is_node = |name: &Value| self.nodes.iter().any(|it| it["metadata"]["name"] == *name);
        for pod in &pods {
            if pod["spec"]["nodeName"].is_string() && !is_node(&pod["spec"]["nodeName"]) {
                self.try_to("DELETE", &object_path(pod), &json!({"gracePeriodSeconds": 0}));
            }
        }
        for sample in self.client.list(&format!("{METRICS}/pods")) {
            let [namespace, name] = ["namespace", "name"].map(|it| sample["metadata"][it].as_str());
            if !pods.iter().any(|pod| pod["metadata"]["name"].as_str() == name) {
                let (namespace, name) = (namespace.unwrap_or_default(), name.unwrap_or_default());
                let path = format!("{METRICS}/namespaces/{namespace}/pods/{name}");
                self.try_to("DELETE", &path, &json!({}));
            }
        }
    }

    fn add_node(&mut self, name: &str) {
        let zone = format!("z{}", self.random.u8(..3));
        self.nodes.push_back(self.client.create(&node(name).label(ZONE, &zone)));
    }

    fn add_app(&mut self, name: &str) {
        let namespace = NAMESPACES[self.random.usize(..NAMESPACES.len())];
        let selector = json!({"matchLabels": {"app": name}});
        let across = |key| json!({"topologyKey": key, "labelSelector": selector});
        let apart = across(HOSTNAME).with(json!({"namespaceSelector": {}}));
        let rule = match self.random.u8(..5) {
            0 => json!({"affinity": {"podAntiAffinity":
                {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}}),
            1 => {
                json!({"affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution":
                [{"weight": 5, "podAffinityTerm": across(ZONE)}]}}})
            }
            2 => json!({"topologySpreadConstraints":
                [across(ZONE).with(json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}))]}),
            3 if self.random.bool() => json!({"nodeSelector": {"nowhere": name}}),
            _ => json!({}),
        };
        let mut pod = pod(name).container(json!({"image": name})).spec(rule);
        pod = pod
            .request("cpu", &format!("{}m", self.random.u32(50..600)))
            .request("memory", "128Mi");
        let usage = format!("{}m,{}Mi", self.random.u32(50..600), self.random.u32(64..512));
        let metadata = json!({"labels": {"app": name}, "annotations": {USAGE: usage}});
        let set = object("apps/v1", "ReplicaSet", name).spec(json!({
            "replicas": self.random.u8(1..8),
            "selector": selector,
            "template": {"metadata": metadata, "spec": pod["spec"]},
        }));
        let mode = ["Off", "Initial", "InPlace", "InPlace"][self.random.usize(..4)];
        let vpa = object("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", name).spec(json!({
            "targetRef": {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name},
            "updatePolicy": {"updateMode": mode},
        }));
        self.apps.push_back([set, vpa].map(|it| self.client.create(&it.namespace(namespace))));
    }

    fn touch_a_pod(&mut self, method: &str, body: &Value) {
        let [set, _] = &self.apps[self.random.usize(..APPS)];
        let [namespace, app] = ["namespace", "name"].map(|it| set["metadata"][it].as_str());
        let pods = collection_path(&pod("any").namespace(namespace.unwrap_or_default()));
        let pods =
            self.client.list(&format!("{pods}?labelSelector=app={}", app.unwrap_or_default()));
        if let Some(pod) = self.random.choice(&pods) {
            self.try_to(method, &object_path(pod), body);
        }
    }

    /// The object may have gone meanwhile.
    fn try_to(&self, method: &str, path: &str, body: &Value) {
        let reply = self.client.send(method, path, Some(body)).expect("an answer");
        assert!([200, 202, 404, 409].contains(&reply.status), "{method} {path}: {}", reply.body);
    }
}
