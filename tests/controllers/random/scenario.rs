//! A small, tight cluster and a question about it, drawn from a seed.

use fastrand::Rng;
use kubefit_testkit::build::{Build, HOSTNAME, ZONE, claim, node, object, pod};
use serde_json::{Value, json};

use super::kubelet::CRASHING_IMAGE;
use crate::{one_to_a_node, text, workload};

/// The label that keeps a scenario's pods on its own nodes. Its value is the namespace.
pub const POOL: &str = "example.com/pool";
pub const STORAGE_CLASS: &str = "disks";
pub const PRIORITY_CLASS: &str = "urgent";

const KINDS: [&str; 6] =
    ["Deployment", "Deployment", "StatefulSet", "StatefulSet", "DaemonSet", "Job"];

pub struct Scenario {
    pub seed: u64,
    pub namespace: String,
    /// In the order of their creation.
    pub objects: Vec<Value>,
    /// It becomes unreachable once the workloads run.
    pub dead_node: Option<String>,
    /// One pod of this workload stops being ready. A replacement would be ready.
    pub unready: Option<String>,
    pub question: Question,
}

pub enum Question {
    Apply(Vec<Value>),
    Drain(String),
    /// With the next release of the only workload that `--rollout` steps.
    Rollout(Value),
}

impl Question {
    pub fn applied(&self) -> &[Value] {
        match self {
            Self::Apply(changed) => changed,
            Self::Drain(_) => &[],
            Self::Rollout(next) => std::slice::from_ref(next),
        }
    }
}

impl Scenario {
    pub fn new(seed: u64) -> Self {
        let namespace = format!("seed-{seed}");
        let mut draw = Draw { rng: Rng::with_seed(seed), namespace: namespace.clone() };
        let nodes = Vec::from_iter((0..draw.rng.usize(3..=4)).map(|index| draw.node(index)));
        // `--rollout` steps each workload alone, and only one can start from the dumped cluster.
        let is_rollout = draw.one_in(6);
        let kinds = match is_rollout {
            true => vec![draw.any(["Deployment", "StatefulSet"]), "Job"],
            false => Vec::from_iter((0..draw.rng.usize(2..=3)).map(|_| draw.any(KINDS))),
        };
        let named = kinds.into_iter().zip(["a", "b", "c"]);
        let workloads = Vec::from_iter(named.map(|(kind, name)| draw.workload(kind, name)));

        let question = if is_rollout {
            Question::Rollout(edit_pod(workloads[0].clone(), released))
        } else if draw.rng.u8(0..5) < 2 {
            Question::Drain(draw.name_among(&nodes))
        } else {
            Question::Apply(draw.manifests(&workloads))
        };
        let dead_node = draw.one_in(4).then(|| draw.name_among(&nodes));
        let unready = draw.one_in(4).then(|| draw.name_among(&workloads));
        let policies = draw.policies(&workloads, nodes.len());
        let objects = [vec![object("v1", "Namespace", &namespace)], nodes, policies, workloads];
        Self { seed, namespace, objects: objects.concat(), dead_node, unready, question }
    }
}

struct Draw {
    rng: Rng,
    namespace: String,
}

impl Draw {
    fn one_in(&mut self, chances: u8) -> bool {
        self.rng.u8(0..chances) == 0
    }

    fn any<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.choice(choices).unwrap()
    }

    fn name_among(&mut self, objects: &[Value]) -> String {
        text(&self.rng.choice(objects).unwrap()["metadata"]["name"]).into()
    }

    fn node(&mut self, index: usize) -> Value {
        node(&format!("{}-{index}", self.namespace))
            .label(POOL, &self.namespace)
            .label(ZONE, ["east", "west"][index % 2])
            .allocatable("cpu", self.any(["2", "2500m", "3"]))
            .with(json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}))
    }

    fn pod(&mut self, kind: &str, name: &str) -> Value {
        let cpus = if kind == "DaemonSet" { ["100m", "250m"] } else { ["450m", "900m"] };
        let mut pod = pod(name).request("cpu", self.any(cpus));
        pod = pod.spec(json!({"nodeSelector": {POOL: self.namespace}}));
        // A quota counts a pod on a dead node until this has passed.
        pod = pod.spec(json!({"terminationGracePeriodSeconds": 1}));
        if kind != "Job" && self.one_in(8) {
            pod = pod.container(json!({"image": CRASHING_IMAGE}));
        }
        let spread = json!({
            "topologyKey": self.any([ZONE, HOSTNAME]),
            "maxSkew": 1,
            "whenUnsatisfiable": "DoNotSchedule",
            "nodeTaintsPolicy": self.any(["Honor", "Ignore"]),
            "labelSelector": {"matchLabels": {"app": name}},
        });
        match self.rng.u8(0..9) {
            0 => pod.container(json!({"ports": [{"containerPort": 9000, "hostPort": 9000}]})),
            1 => pod.spec(json!({"priorityClassName": PRIORITY_CLASS})),
            2 => pod.spec(json!({"nodeSelector": {ZONE: "east"}})),
            3 if kind != "DaemonSet" => one_to_a_node(pod),
            4 if kind != "DaemonSet" => pod.push("topologySpreadConstraints", spread),
            _ => pod,
        }
    }

    fn workload(&mut self, kind: &str, name: &str) -> Value {
        let plain = workload(kind, self.rng.usize(1..=3), self.pod(kind, name));
        let data = claim("data", STORAGE_CLASS, "1Gi").namespace(&self.namespace);
        let workload = match kind {
            "Deployment" => {
                let paced = pace(self.any([(1, 0), (0, 1), (2, 1), (3, 0)]));
                let strategy =
                    self.any([json!({"type": "Recreate"}), json!({}), paced.clone(), paced]);
                plain.spec(json!({"strategy": strategy}))
            }
            "StatefulSet" => plain.spec(json!({
                "podManagementPolicy": self.any(["OrderedReady", "Parallel"]),
                "volumeClaimTemplates": self.rng.bool().then_some([data]),
            })),
            "DaemonSet" => {
                let strategy = pace(self.any([(0, 1), (0, 2), (1, 0), (2, 0)]));
                plain.spec(json!({"replicas": null, "updateStrategy": strategy}))
            }
            _ => self.job(plain),
        };
        workload.namespace(&self.namespace)
    }

    fn job(&mut self, plain: Value) -> Value {
        let pods = self.rng.u8(1..=2);
        let action = self.any(["Ignore", "FailJob"]);
        let rule = json!({"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]});
        plain.with(json!({"apiVersion": "batch/v1"})).spec(json!({
            "replicas": null,
            "selector": null,
            "parallelism": pods,
            "completions": pods,
            "backoffLimit": self.any([0, 0, 1, 6]),
            "podFailurePolicy": self.one_in(4).then(|| json!({"rules": [rule]})),
            "template": {"spec": {"restartPolicy": "Never"}},
        }))
    }

    fn policies(&mut self, workloads: &[Value], nodes: usize) -> Vec<Value> {
        let mut policies = Vec::new();
        let mut pods = self.rng.u64(0..=1);
        for workload in workloads {
            let count = workload["spec"]["replicas"].as_u64();
            pods += count.or(workload["spec"]["parallelism"].as_u64()).unwrap_or(nodes as u64);
            if workload["kind"] != "DaemonSet" && self.one_in(3) {
                let app = text(&workload["metadata"]["name"]);
                let limit = self.any(["minAvailable", "maxUnavailable"]);
                policies.push(object("policy/v1", "PodDisruptionBudget", app).spec(json!({
                    limit: self.any([json!(1), json!("50%")]),
                    "unhealthyPodEvictionPolicy": self.one_in(4).then_some("AlwaysAllow"),
                    "selector": {"matchLabels": {"app": app}},
                })));
            }
        }
        if self.one_in(5) {
            let hard = json!({"hard": {"pods": pods.to_string()}});
            policies.push(object("v1", "ResourceQuota", "pods").spec(hard));
        }
        policies.into_iter().map(|policy| policy.namespace(&self.namespace)).collect()
    }

    /// Changes to one or two workloads, and at times a new one. A Job's template cannot change.
    fn manifests(&mut self, workloads: &[Value]) -> Vec<Value> {
        let mutable = workloads.iter().filter(|it| it["kind"] != "Job").take(self.rng.usize(1..=2));
        let mut manifests = Vec::from_iter(mutable.map(|it| self.changed(it.clone())));
        if manifests.is_empty() || self.one_in(5) {
            let kind = self.any(KINDS);
            manifests.push(edit_pod(self.workload(kind, "added"), released));
        }
        manifests
    }

    fn changed(&mut self, workload: Value) -> Value {
        let restart = json!({"kubectl.kubernetes.io/restartedAt": "2025-06-01T12:00:00Z"});
        let cpu = self.any(["300m", "1100m", "1600m"]);
        let more = workload["spec"]["replicas"].as_u64().map(|it| it + self.rng.u64(1..=3));
        match self.rng.u8(0..6) {
            0 => edit_pod(workload, |pod| pod.with(json!({"metadata": {"annotations": restart}}))),
            1 if more.is_some() => workload.spec(json!({"replicas": more})),
            2 => edit_pod(workload, released).spec(json!({"replicas": more})),
            3 | 4 => edit_pod(workload, |pod| released(pod).request("cpu", cpu)),
            _ => edit_pod(workload, released),
        }
    }
}

fn pace((surge, unavailable): (u8, u8)) -> Value {
    json!({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}})
}

fn edit_pod(mut workload: Value, edit: impl FnOnce(Value) -> Value) -> Value {
    let template = &mut workload["spec"]["template"];
    *template = edit(template.take());
    workload
}

/// A new image, which never crashes: `plan` assumes that of any changed template.
fn released(pod: Value) -> Value {
    pod.container(json!({"image": "app:2"}))
}
