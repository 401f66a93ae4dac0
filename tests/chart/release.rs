//! An installed release, and its programs run as a kubelet would run them.

use std::process::Command;

use kubefit_testkit::{ControlPlane, Port, Process, wait_until};
use serde_json::{Value, json};

use crate::KUBEFIT;

pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/charts/kubefit");
pub const NAMESPACE: &str = "ops";

pub struct Release<'a>(&'a ControlPlane);

impl<'a> Release<'a> {
    /// Or upgrades it.
    pub fn install(plane: &'a ControlPlane, values: &[&str]) -> Self {
        let mut arguments = vec!["upgrade", "--install", "kubefit", CHART, "--reset-values"];
        arguments.extend(["--namespace", NAMESPACE, "--create-namespace"]);
        arguments.extend(values.iter().flat_map(|value| ["--set", value]));
        plane.helm(&arguments);
        Self(plane)
    }

    pub fn pod_spec(&self, part: &str) -> Value {
        let kind = if part == "agent" { "daemonsets" } else { "deployments" };
        let path = format!("/apis/apps/v1/namespaces/{NAMESPACE}/{kind}/kubefit-{part}");
        self.0.get(&path)["spec"]["template"]["spec"].take()
    }

    pub fn may(&self, part: &str, attributes: Value) -> bool {
        let account = format!("system:serviceaccount:{NAMESPACE}:kubefit-{part}");
        self.0.allows(&account, &json!({"resourceAttributes": attributes}))
    }

    /// Only what a pod would get from its node differs: files, addresses and the token's place.
    pub fn start(&self, part: &str, flags: &[String]) -> Process {
        let (plane, spec, port) = (self.0, self.pod_spec(part), Port::reserve());
        let review =
            json!({"verb": "create", "group": "authentication.k8s.io", "resource": "tokenreviews"});
        wait_until("the account's rights", || self.may(part, review.clone()));
        let home = format!("/api/v1/namespaces/{NAMESPACE}");
        let account = spec["serviceAccountName"].as_str().unwrap();
        let request = Some(&json!({"spec": {}}));
        let issued =
            plane.send("POST", &format!("{home}/serviceaccounts/{account}/token"), request);
        let token = issued.unwrap().body["status"]["token"].take();

        let mut command = Command::new(KUBEFIT);
        for argument in spec["containers"][0]["args"].as_array().unwrap() {
            let argument = argument.as_str().unwrap();
            if let Some(name) = argument.strip_prefix("--config=/etc/kubefit/") {
                let map = spec["volumes"][0]["configMap"]["name"].as_str().unwrap();
                let text = plane.get(&format!("{home}/configmaps/{map}"))["data"][name].take();
                let file = plane.new_file("config", "yaml");
                std::fs::write(&file, text.as_str().unwrap()).unwrap();
                command.arg("--config").arg(file);
            } else if argument.starts_with("--webhook-service=") {
                command.arg("--webhook-url").arg(port.url("https"));
            } else {
                command.arg(argument.replace("$(NODE_NAME)", "a"));
            }
        }
        command
            .arg("--kubeconfig")
            .arg(plane.kubeconfig_for(&plane.server(), json!({"token": token})));
        command.args(["--bind-address=127.0.0.1", "--secure-port", &port.number.to_string()]);
        plane.spawn(part, command.args(flags))
    }
}
