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

/// Applies the manual's manifests, and gives a kubeconfig for the account that they make.
fn install_as_documented(plane: &ControlPlane) -> PathBuf {
    let page = include_str!("../../docs/agent.md");
    apply(plane, page.split("```yaml").nth(1).unwrap().split("```").next().unwrap());
    let access = json!({"resourceAttributes": {"verb": "get", "resource": "nodes"}});
    let account = "system:serviceaccount:kube-system:kubefit-agent";
    wait_until("the agent's rights", || plane.allows(account, &access));
    let path = "/api/v1/namespaces/kube-system/serviceaccounts/kubefit-agent/token";
    let issued = plane.send("POST", path, Some(&json!({"spec": {}}))).unwrap().body;
    plane.kubeconfig_for(&plane.server(), json!({"token": issued["status"]["token"]}))
}
