//! One control plane that runs many scenarios, each in its own namespace and on its own nodes.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use kubefit_testkit::build::{Build, late_class, pod, priority_class};
use kubefit_testkit::{ControlPlane, Player, Process, object_path, wait_until};
use serde_json::{Value, json};

use super::kubelet;
use super::scenario::{POOL, PRIORITY_CLASS, Question, STORAGE_CLASS, Scenario};
use crate::{DRIVER, text};

/// Longer than the scheduler's backoff and the volume controller's round.
const QUIET: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(300);

/// Each with the name under which it logs that its caches are synced.
const CONTROLLERS: [(&str, &str); 8] = [
    ("daemonset-controller", "daemon sets"),
    ("deployment-controller", "deployment"),
    ("disruption-controller", "disruption"),
    ("job-controller", "job"),
    ("persistentvolume-binder-controller", "persistent volume"),
    ("replicaset-controller", "ReplicaSet"),
    ("resourcequota-controller", "resource quota"),
    ("statefulset-controller", "stateful set"),
];
const NAMESPACED: [(&str, &[&str]); 4] = [
    ("api/v1", &["pods", "persistentvolumeclaims", "resourcequotas"]),
    (
        "apis/apps/v1",
        &["deployments", "replicasets", "statefulsets", "daemonsets", "controllerrevisions"],
    ),
    ("apis/batch/v1", &["jobs"]),
    ("apis/policy/v1", &["poddisruptionbudgets"]),
];

pub struct Batch {
    dead: BTreeSet<String>,
    draining: BTreeSet<String>,
    programs: Vec<Process>,
    _provisioner: Player,
    plane: ControlPlane,
}

impl Batch {
    /// Returns once the scenarios' workloads run, and their nodes and pods have failed.
    pub fn start(scenarios: &[Scenario]) -> Self {
        let plane = ControlPlane::start();
        plane.create_all(&[late_class(STORAGE_CLASS, DRIVER), priority_class(PRIORITY_CLASS, 10)]);
        scenarios.iter().flat_map(|it| &it.objects).for_each(|it| drop(plane.create(it)));
        let mut batch = Self {
            dead: BTreeSet::new(),
            draining: BTreeSet::new(),
            programs: Vec::new(),
            _provisioner: Player::provisioner(&plane, DRIVER),
            plane,
        };
        batch.restart_programs();
        batch.run_until_quiet();
        scenarios.iter().for_each(|it| batch.inject_failures(it));
        batch.settle();
        batch
    }

    /// What `kubectl get` would show of a cluster that held only this scenario.
    pub fn dump(&self, scenario: &Scenario) -> Vec<Value> {
        let namespace = &scenario.namespace;
        let mut paths = vec![
            format!("/api/v1/namespaces?fieldSelector=metadata.name={namespace}"),
            format!("/api/v1/nodes?labelSelector={POOL}={namespace}"),
            "/apis/scheduling.k8s.io/v1/priorityclasses".into(),
            "/apis/storage.k8s.io/v1/storageclasses".into(),
        ];
        for (group, kinds) in NAMESPACED {
            paths.extend(kinds.iter().map(|it| format!("/{group}/namespaces/{namespace}/{it}")));
        }
        let mut objects = Vec::from_iter(paths.iter().flat_map(|path| self.plane.list(path)));
        let volumes = objects.iter().filter_map(|it| it["spec"]["volumeName"].as_str());
        let volumes = volumes.map(|it| self.plane.get(&format!("/api/v1/persistentvolumes/{it}")));
        objects.extend(Vec::from_iter(volumes));
        objects
    }

    pub fn carry_out(&mut self, scenario: &Scenario) {
        if let Question::Drain(node) = &scenario.question {
            let path = self.taint(node, "unschedulable", "NoSchedule");
            self.plane.patch(&path, &json!({"spec": {"unschedulable": true}}));
            self.draining.insert(node.clone());
        }
        for manifest in scenario.question.applied() {
            let path = object_path(manifest);
            match scenario.objects.iter().any(|it| object_path(it) == path) {
                true => self.plane.patch(&path, manifest),
                false => self.plane.create(manifest),
            };
        }
    }

    /// Returns when no pod will change any more. A quiet spell may be a backoff, of minutes for a
    /// Job or after a quota's refusal. Backoffs live in memory, so a restart ends them.
    pub fn settle(&mut self) {
        let mut last = self.run_until_quiet();
        for _ in 0..10 {
            self.restart_programs();
            let now = self.run_until_quiet();
            if now == last {
                return;
            }
            last = now;
        }
        panic!("pods change after every restart of the controllers");
    }

    fn inject_failures(&mut self, scenario: &Scenario) {
        if let Some(app) = &scenario.unready {
            let path = format!("/api/v1/namespaces/{}/pods", scenario.namespace);
            wait_until("a pod to be marked unready", || {
                let pods = self.plane.list(&format!("{path}?labelSelector=app={app}"));
                let running = pods.iter().filter(|pod| pod["status"]["phase"] == "Running");
                let pod = fastrand::Rng::with_seed(scenario.seed).choice(Vec::from_iter(running));
                pod.is_none_or(|pod| kubelet::report(&self.plane, pod, "Running", false))
            });
        }
        if let Some(node) = &scenario.dead_node {
            self.taint(node, "unreachable", "NoSchedule");
            let path = self.taint(node, "unreachable", "NoExecute");
            let ready =
                json!({"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"});
            self.plane
                .patch(&format!("{path}/status"), &json!({"status": {"conditions": [ready]}}));
            self.dead.insert(node.clone());
        }
    }

    /// Adds one of the node controller's taints, and gives the node's path.
    fn taint(&self, node: &str, name: &str, effect: &str) -> String {
        let path = format!("/api/v1/nodes/{node}");
        let taint = json!({"key": format!("node.kubernetes.io/{name}"), "effect": effect});
        self.plane.patch(&path, &self.plane.get(&path).push("taints", taint));
        path
    }

    fn restart_programs(&mut self) {
        self.programs.clear();
        let mut controllers = self.plane.controllers(&CONTROLLERS.map(|(name, _)| name));
        let scheduler = self.plane.kube_scheduler(json!({"podMaxBackoffSeconds": 1}), &[]);
        for (_, name) in CONTROLLERS {
            controllers.wait_for_log(&format!("\"Caches are synced\" controller=\"{name}\""));
        }
        // The scheduler comes to this pod after all that were pending.
        let last = self.plane.create(&pod("last").request("cpu", "100"));
        wait_until("the scheduler to refuse a pod", || {
            self.plane.get(&object_path(&last))["status"]["conditions"].is_array()
        });
        self.plane.delete(&object_path(&last));
        self.programs = vec![controllers, scheduler];
    }

    /// Gives the state that the pods have kept for [`QUIET`].
    fn run_until_quiet(&self) -> BTreeSet<String> {
        let started = Instant::now();
        let (mut state, mut changed) = (BTreeSet::new(), started);
        loop {
            let (listed, pods) = (Instant::now(), self.plane.list("/api/v1/pods"));
            let now = BTreeSet::from_iter(pods.iter().map(progress));
            if now == state && listed > changed + QUIET {
                return state;
            }
            for pod in &pods {
                match pod["spec"]["nodeName"].as_str() {
                    Some(node) if self.dead.contains(node) => {
                        kubelet::on_dead_node(&self.plane, pod)
                    }
                    Some(node) => {
                        kubelet::on_live_node(&self.plane, pod, self.draining.contains(node))
                    }
                    None => {}
                }
            }
            if now != state {
                let changes = now.symmetric_difference(&state);
                assert!(started.elapsed() < PATIENCE, "pods keep changing: {changes:#?}");
                (state, changed) = (now, Instant::now());
            }
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

fn progress(pod: &Value) -> String {
    let (path, uid) = (object_path(pod), text(&pod["metadata"]["uid"]));
    let (node, phase) = (&pod["spec"]["nodeName"], &pod["status"]["phase"]);
    let (is_ready, is_terminating) =
        (kubelet::has_condition(pod, "Ready"), kubelet::is_terminating(pod));
    format!("{path} {uid} {node} {phase} ready={is_ready} terminating={is_terminating}")
}
