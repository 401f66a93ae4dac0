//! Pods, pending and running.

use serde_json::{Value, json};

use super::groups::TIERS;
use super::nodes::node_name;
use super::{APPS, GPU, Generator, HUGE_PAGES, NAMESPACES};
use crate::build::{Build, object};

const IMAGES: [&str; 5] = ["app:1", "model", "example.com:5000/tools", "proxy:2", "rare:9"];

fn overhead() -> Value {
    json!({"cpu": "150m", "memory": "96Mi"})
}

pub(super) fn runtime_class() -> Value {
    object("node.k8s.io/v1", "RuntimeClass", "sandbox")
        .with(json!({"handler": "sandbox", "overhead": {"podFixed": overhead()}}))
}

impl Generator {
    /// A pod to place, which comes last, after the claims and volumes that are its own.
    pub fn pending_pod(&mut self, name: &str) -> Vec<Value> {
        let pod = self.pod(name, 50);
        self.with_volumes(pod)
    }

    pub(super) fn running_pod(&mut self, index: usize) -> Vec<Value> {
        let pod = self.pod(&format!("running-{index}"), 15);
        // kube-scheduler overlooks the claims of a pod whose node is gone.
        let node = self.below(self.node_count + usize::from(!self.comparable));
        let mut pod = pod.on(&node_name(node));
        if self.chance(self.odds.odd_resources) {
            pod = self.resizing(pod);
        }
        let phase = if self.chance(5) { self.pick(&["Succeeded", "Failed"]) } else { "Running" };
        let deleted = self.maybe(8, |_| "2025-01-01T00:00:00Z");
        let state = json!({"metadata": {"deletionTimestamp": deleted}, "status": {"phase": phase}});
        self.with_volumes(pod.with(state))
    }

    /// `strictness` is the chance that its affinity to other pods has required terms.
    fn pod(&mut self, name: &str, strictness: u8) -> Value {
        let app = self.pick(&APPS);
        let namespace = if self.chance(70) { NAMESPACES[0] } else { self.pick(&NAMESPACES) };
        let metadata = json!({
            "namespace": namespace,
            "uid": (!self.comparable).then(|| format!("uid-{name}")),
            "ownerReferences": self.maybe(50, |it| vec![it.owner(app)]),
            "labels": {
                "app": app,
                "tier": self.maybe(70, |it| it.pick(&TIERS)),
                "revision": self.maybe(70, |it| it.pick(&["1", "2"])),
            },
        });
        let (nodes, neighbours) = (self.odds.node_affinity, self.odds.neighbours);
        let rules = json!({
            "tolerations": self.maybe(self.odds.taints, |it| it.several(4, Self::toleration)),
            "nodeSelector": self.maybe(nodes / 3, Self::node_selector),
            "topologySpreadConstraints": self.maybe(self.odds.spread, |it| it.spread(app)),
            "affinity": {
                "nodeAffinity": self.maybe(nodes, Self::node_affinity),
                "podAffinity": self.maybe(neighbours / 2, |it| it.pod_affinity(app, 40)),
                "podAntiAffinity": self.maybe(neighbours, |it| it.pod_affinity(app, strictness)),
            },
        });
        let pod = object("v1", "Pod", name).with(json!({"metadata": metadata}));
        let restarts =
            self.newer(self.odds.taints / 2, |_| json!([{"action": "RestartAllContainers"}]));
        let images = self
            .newer(20, |it| json!([{"name": "data", "image": {"reference": it.pick(&IMAGES)}}]));
        pod.spec(rules)
            .spec(self.containers())
            .spec(json!({"volumes": images}))
            .container(json!({"restartPolicyRules": restarts}))
    }

    fn containers(&mut self) -> Value {
        let odd = self.odds.odd_resources;
        let pod_level = self.chance(odd / 3);
        let mut ports = vec![80, 443, 9100];
        let mut container = |it: &mut Self, name: String| {
            let resources = if pod_level { it.small_share() } else { it.resources() };
            let port = (!ports.is_empty() && it.chance(it.odds.ports)).then(|| {
                let unused = ports.remove(it.below(ports.len()));
                [it.host_port(unused)]
            });
            let image = it.pick(&IMAGES);
            json!({"name": name, "image": image})
                .with(json!({"resources": resources, "ports": port}))
        };
        let mut spec = json!({"containers": [], "initContainers": []});
        for index in 0..self.pick(&[1, 1, 2]) {
            let main = container(self, format!("main-{index}"));
            spec["containers"].as_array_mut().expect("a list").push(main);
        }
        for index in 0..if self.chance(odd.max(self.odds.ports)) { self.below(4) } else { 0 } {
            let init = container(self, format!("init-{index}"))
                .with(json!({"restartPolicy": self.maybe(50, |_| "Always")}));
            spec["initContainers"].as_array_mut().expect("a list").push(init);
        }
        if pod_level {
            let memory = self.maybe(50, |_| "1Gi");
            spec = spec.with(json!({"resources": {"requests": {"cpu": "750m", "memory": memory}}}));
        }
        if self.chance(odd / 3) {
            spec = spec.with(json!({"runtimeClassName": "sandbox", "overhead": overhead()}));
        }
        spec
    }

    /// Five of these stay within the pod-level requests, as the API server demands.
    fn small_share(&mut self) -> Value {
        json!({"requests": {"cpu": self.maybe(50, |_| "120m"), "memory": self.maybe(50, |_| "200M")}})
    }

    fn resources(&mut self) -> Value {
        if self.chance(12) {
            return json!({});
        }
        let odd = self.odds.odd_resources;
        let cpu = self.maybe(90, |it| it.pick(&["0", "10m", "100m", "333m", "500m", "1", "2500m"]));
        let memory = self.pick(&["0", "64Mi", "123456789", "500M", "1Gi", "3Gi"]);
        let exact = json!({
            GPU: self.maybe(odd / 3, |it| it.pick(&["0", "1", "2"])),
            HUGE_PAGES: self.maybe(odd / 5, |it| it.pick(&["128Mi", "512Mi"])),
        });
        let disk = self.maybe(odd / 2, |it| it.pick(&["1Gi", "7Gi"]));
        let requests = json!({"cpu": cpu, "memory": memory, "ephemeral-storage": disk});
        json!({"requests": requests.with(exact.clone()), "limits": exact})
    }

    fn host_port(&mut self, port: u16) -> Value {
        json!({"containerPort": port, "hostPort": port}).with(json!({
            "protocol": self.maybe(30, |it| it.pick(&["TCP", "UDP", "SCTP"])),
            "hostIP": self.maybe(40, |it| it.pick(&["0.0.0.0", "192.0.2.1", "192.0.2.2"])),
        }))
    }

    fn resizing(&mut self, pod: Value) -> Value {
        let mut amounts = || json!({"cpu": self.pick(&["50m", "700m", "2"]), "memory": self.pick(&["32Mi", "2Gi"])});
        let container = json!({
            "name": "main-0",
            "image": "app:1",
            "imageID": "",
            "ready": true,
            "restartCount": 0,
            "allocatedResources": amounts(),
            "resources": {"requests": amounts()},
        });
        let reason = self.pick(&["Infeasible", "Deferred"]);
        let pending = json!([{"type": "PodResizePending", "status": "True", "reason": reason}]);
        let conditions = self.maybe(60, |_| pending);
        let own = self.newer(40, |it| json!({"requests": {"cpu": it.pick(&["100m", "3"])}}));
        pod.with(json!({"status": {"containerStatuses": [container], "conditions": conditions, "allocatedResources": own["requests"], "resources": own}}))
    }
}
