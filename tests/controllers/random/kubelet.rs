//! What kubelets, the node controller and `kubectl drain` do to pods, as writes to the API server.
//!
//! A refused write is ignored: the next round sees what is still to do.

use kubefit_testkit::build::{Build, object};
use kubefit_testkit::{Client, object_path};
use serde_json::{Value, json};

use crate::text;

/// Its pods run, and never become ready.
pub const CRASHING_IMAGE: &str = "app:crashing";

pub fn is_terminating(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

pub fn is_owned_by(pod: &Value, kind: &str) -> bool {
    pod["metadata"]["ownerReferences"][0]["kind"] == kind
}

pub fn has_condition(object: &Value, kind: &str) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|it| it["type"] == kind && it["status"] == "True")
}

pub fn on_live_node(client: &Client, pod: &Value, is_draining: bool) {
    let (path, this) = (object_path(pod), json!({"uid": pod["metadata"]["uid"]}));
    if is_terminating(pod) {
        // A Job with a failure policy waits for its pod's last phase.
        if is_owned_by(pod, "Job") {
            report(client, pod, "Failed", false);
        }
        let options = json!({"gracePeriodSeconds": 0, "preconditions": this});
        client.send("DELETE", &path, Some(&options)).unwrap();
    } else if pod["status"]["phase"] == "Pending" {
        report(client, pod, "Running", pod["spec"]["containers"][0]["image"] != CRASHING_IMAGE);
    } else if is_draining && !is_owned_by(pod, "DaemonSet") {
        let eviction = object("policy/v1", "Eviction", text(&pod["metadata"]["name"]))
            .with(json!({"deleteOptions": {"preconditions": this}}));
        client.send("POST", &format!("{path}/eviction"), Some(&eviction)).unwrap();
    }
}

/// As once the pod's toleration has run out. No kubelet is there to finish the deletion.
pub fn on_dead_node(client: &Client, pod: &Value) {
    if has_condition(pod, "Ready") {
        report(client, pod, "Running", false);
    } else if !is_terminating(pod) && !is_owned_by(pod, "DaemonSet") {
        client.send("DELETE", &object_path(pod), None).unwrap();
    }
}

/// Whether the API server took the new status.
pub fn report(client: &Client, pod: &Value, phase: &str, is_ready: bool) -> bool {
    let since = &pod["metadata"]["creationTimestamp"];
    let mut conditions = pod["status"]["conditions"].as_array().cloned().unwrap_or_default();
    conditions.retain(|it| it["type"] != "Ready");
    let status = if is_ready { "True" } else { "False" };
    conditions.push(json!({"type": "Ready", "status": status, "lastTransitionTime": since}));
    let patch = json!({
        "metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]},
        "status": {"phase": phase, "startTime": since, "conditions": conditions},
    });
    let path = format!("{}/status", object_path(pod));
    client.send("PATCH", &path, Some(&patch)).unwrap().status == 200
}
