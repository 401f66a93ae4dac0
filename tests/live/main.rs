//! `kubefit scheduler` against a real etcd and kube-apiserver.

mod devices;
mod extenders;
mod numa;
mod preemption;
mod protobuf;
mod releases;
mod scheduling;
mod starting;
mod volumes;

use kubefit_testkit::{ControlPlane, Process, wait_for};
use serde_json::{Value, json};

const KUBEFIT: &str = env!("CARGO_BIN_EXE_kubefit");
const PODS: &str = "/api/v1/namespaces/default/pods";

/// With no more rights than kube-scheduler has.
fn start(plane: &ControlPlane) -> Process {
    let settings = json!({"clientConnection": {"kubeconfig": plane.scheduler_kubeconfig()}});
    plane.kubefit(KUBEFIT, settings, &[])
}

#[track_caller]
fn bound(plane: &ControlPlane, pod: &str) -> String {
    wait_for(&format!("{pod} to be bound"), || plane.node_of(pod))
}

fn condition(plane: &ControlPlane, pod: &str) -> Option<Value> {
    let pod = plane.get(&format!("{PODS}/{pod}"));
    pod["status"]["conditions"].as_array()?.iter().find(|it| it["type"] == "PodScheduled").cloned()
}

/// Waits for a `PodScheduled` condition whose message holds `words`.
#[track_caller]
fn refused(plane: &ControlPlane, pod: &str, words: &str) -> Value {
    wait_for(&format!("{pod} to be refused with {words:?}"), || {
        condition(plane, pod)
            .filter(|it| it["message"].as_str().is_some_and(|it| it.contains(words)))
    })
}

fn events(plane: &ControlPlane, pod: &str, reason: &str) -> Vec<Value> {
    let mut events = plane.list("/apis/events.k8s.io/v1/namespaces/default/events");
    events.retain(|event| event["regarding"]["name"] == pod && event["reason"] == reason);
    events
}

/// Admission learns of a class a moment after it is stored.
fn create_with_priority(plane: &ControlPlane, mut pod: Value, class: &str) -> Value {
    pod["spec"]["priorityClassName"] = class.into();
    wait_for("the pod to be admitted", || {
        let reply = plane.send("POST", PODS, Some(&pod)).ok();
        reply.filter(|reply| reply.status == 201).map(|reply| reply.body)
    })
}
