//! `kubefit node agent` and NUMA-aware scheduling, against a real etcd and kube-apiserver.

mod agent;
mod burst;
mod machine;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use kubefit_testkit::{ControlPlane, wait_until};
use serde_json::json;

const KUBEFIT: &str = env!("CARGO_BIN_EXE_kubefit");
const REPORTS: &str = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies";

fn apply(plane: &ControlPlane, manifest: impl AsRef<[u8]>) {
    let file = plane.new_file("manifest", "yaml");
    fs::write(&file, manifest).unwrap();
    plane.kubectl(&["apply", "-f", file.to_str().unwrap()]);
}

fn install_definition(plane: &ControlPlane) {
    let printed = Command::new(KUBEFIT).args(["node", "agent", "--print-crds"]).output().unwrap();
    apply(plane, printed.stdout);
    wait_until("reports to be served", || plane.send("GET", REPORTS, None).unwrap().status == 200);
}

/// A kubeconfig with the rights that the manual names.
fn agent_account(plane: &ControlPlane) -> PathBuf {
    let rules = json!([
        {"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]},
        {
            "apiGroups": ["topology.node.k8s.io"],
            "resources": ["noderesourcetopologies"],
            "verbs": ["get", "create", "update"],
        },
    ]);
    plane.user_with_rules("agent", rules).kubeconfig
}
