//! `kubefit scheduler` among kube-controller-manager's real controllers.

mod deployments;
mod drains;
mod random;
mod rollouts;
mod stateful_sets;
mod upgrades;

use std::process::Command;

use kubefit_testkit::build::{Build, HOSTNAME, node, object};
use kubefit_testkit::{ControlPlane, Player, Process, object_path, wait_until};
use serde_json::{Value, json};

const DRIVER: &str = "disks.example.com";
const NODES: [&str; 4] = ["a", "b", "c", "d"];

struct Cluster {
    _players: [Player; 2],
    _programs: [Process; 2],
    plane: ControlPlane,
}

impl Cluster {
    fn start() -> Self {
        Self::scheduled_by(|plane, settings| {
            plane.kubefit(env!("CARGO_BIN_EXE_kubefit"), settings, &[])
        })
    }

    fn scheduled_by(scheduler: impl FnOnce(&ControlPlane, Value) -> Process) -> Self {
        let plane = ControlPlane::start();
        plane.create_all(&NODES.map(node));
        let controllers = plane.controllers(&[
            "deployment-controller",
            "replicaset-controller",
            "statefulset-controller",
            "disruption-controller",
            "ephemeral-volume-controller",
            "persistentvolume-binder-controller",
        ]);
        let settings = json!({"clientConnection": {"kubeconfig": plane.scheduler_kubeconfig()}});
        let scheduler = scheduler(&plane, settings);
        let players = [Player::kubelet(&plane), Player::provisioner(&plane, DRIVER)];
        Self { _players: players, _programs: [controllers, scheduler], plane }
    }

    /// Changes the workload's spec, and waits as `kubectl rollout status` would.
    fn change(&self, workload: &Value, spec: Value) {
        self.plane.patch(&object_path(workload), &json!({"spec": spec}));
        self.wait_until_complete(workload);
    }

    fn wait_until_complete(&self, workload: &Value) {
        wait_until(&format!("{} to be complete", object_path(workload)), || {
            let now = self.plane.get(&object_path(workload));
            let (status, wanted) = (&now["status"], &now["spec"]["replicas"]);
            status["observedGeneration"] == now["metadata"]["generation"]
                && ["replicas", "updatedReplicas", "readyReplicas"]
                    .iter()
                    .all(|it| status[it] == *wanted)
                && self.pods(workload).len() == *wanted
        });
    }

    /// The JSON of a plan that does not fit.
    fn failing_plan(&self, flags: &[&str]) -> Value {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubefit"));
        command.args(["plan", "--live", "-o", "json", "--kubeconfig"]).arg(self.plane.kubeconfig());
        let output = command.args(flags).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// In order of name.
    fn pods(&self, workload: &Value) -> Vec<Value> {
        let app = text(&workload["metadata"]["name"]);
        self.plane.list(&format!("/api/v1/namespaces/default/pods?labelSelector=app={app}"))
    }

    /// The node of each pod, in order of the pods' names.
    fn nodes(&self, workload: &Value) -> Vec<String> {
        self.pods(workload).iter().map(|pod| text(&pod["spec"]["nodeName"]).to_owned()).collect()
    }

    /// The node that can reach the claim's volume.
    fn home_of(&self, claim: &str) -> String {
        let claim =
            self.plane.get(&format!("/api/v1/namespaces/default/persistentvolumeclaims/{claim}"));
        let volume = text(&claim["spec"]["volumeName"]);
        let volume = self.plane.get(&format!("/api/v1/persistentvolumes/{volume}"));
        let terms = &volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"];
        text(&terms[0]["matchExpressions"][0]["values"][0]).to_owned()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn sorted(mut nodes: Vec<String>) -> Vec<String> {
    nodes.sort();
    nodes
}

/// Its name, and its pods' `app` label, is the name of `pod`.
fn workload(kind: &str, replicas: usize, pod: Value) -> Value {
    let labels = json!({"app": pod["metadata"]["name"]});
    object("apps/v1", kind, text(&labels["app"])).spec(json!({
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod["spec"]},
    }))
}

fn one_to_a_node(pod: Value) -> Value {
    let selector = json!({"matchLabels": {"app": pod["metadata"]["name"]}});
    let terms = json!([{"topologyKey": HOSTNAME, "labelSelector": selector}]);
    let rule = json!({"requiredDuringSchedulingIgnoredDuringExecution": terms});
    pod.spec(json!({"affinity": {"podAntiAffinity": rule}}))
}

/// A change to the template, which replaces every pod.
fn new_release() -> Value {
    json!({"template": {"metadata": {"labels": {"release": "2"}}}})
}
