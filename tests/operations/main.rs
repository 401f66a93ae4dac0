//! Running `kubefit scheduler`: flags, credentials, leases, endpoints and logs, on a real API server.

mod election;
mod endpoints;
mod starting;

use std::path::Path;

use kubefit_testkit::build::{Build, node, object, pod};
use kubefit_testkit::{ControlPlane, Process, Signal, wait_for, wait_until};
use serde_json::{Value, json};

const KUBEFIT: &str = env!("CARGO_BIN_EXE_kubefit");
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";

/// With one node.
fn cluster() -> ControlPlane {
    let plane = ControlPlane::start();
    plane.create(&node("a"));
    plane
}

#[track_caller]
fn assert_schedules(plane: &ControlPlane, name: &str) {
    plane.create(&pod(name));
    wait_for(&format!("{name} to be bound"), || plane.node_of(name));
}

#[track_caller]
fn assert_ends(mut scheduler: Process, code: i32, words: &str) {
    assert_eq!(scheduler.wait_for_exit().code(), Some(code));
    assert!(scheduler.log().contains(words), "no {words:?} in its log");
}

/// `None` if there is no such lease.
fn holder(plane: &ControlPlane, lease: &str) -> Option<String> {
    let reply = plane.send("GET", &format!("{LEASES}/{lease}"), None).unwrap();
    reply.body["spec"]["holderIdentity"].as_str().map(str::to_owned)
}

fn flag(name: &str, path: &Path) -> String {
    format!("--{name}={}", path.display())
}
