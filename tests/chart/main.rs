//! The Helm chart, installed by the real Helm on a real API server. No kubelet runs its pods: each
//! program is started here, with its pod's arguments and its service account's token.

mod components;
mod release;

use std::process::Command;

use kubefit_testkit::build::{Build, object};
use kubefit_testkit::{ControlPlane, object_path};
use serde_json::{Value, json};

use release::{CHART, NAMESPACE, Release};

const KUBEFIT: &str = env!("CARGO_BIN_EXE_kubefit");
const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";

#[test]
fn the_chart_has_the_binarys_definitions_and_version() {
    for (part, command) in [("autoscaler", "autoscaler"), ("agent", "node agent")] {
        let printed = Command::new(KUBEFIT).args(command.split(' ')).arg("--print-crds").output();
        let stored = std::fs::read(format!("{CHART}/definitions/{part}.json")).unwrap();
        let [printed, stored] = [printed.unwrap().stdout, stored]
            .map(|it| serde_json::from_slice::<Value>(&it).unwrap());
        assert!(printed == stored, "{part}");
    }
    let chart = std::fs::read_to_string(format!("{CHART}/Chart.yaml")).unwrap();
    assert!(chart.contains(concat!("appVersion: ", env!("CARGO_PKG_VERSION"))));
}

#[test]
fn a_release_comes_and_goes_without_harm() {
    let plane = ControlPlane::start();
    plane.define("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "Namespaced");
    let theirs = format!("{DEFINITIONS}/verticalpodautoscalers.autoscaling.k8s.io");
    let before = plane.get(&theirs)["spec"].take();
    let release = Release::install(&plane, &[]);
    assert_eq!(plane.list(&format!("/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets")).len(), 0);

    let strict = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    plane.patch(
        &format!("/api/v1/namespaces/{NAMESPACE}"),
        &json!({"metadata": {"labels": strict}}),
    );
    let denied = [
        ("get", "", "secrets", ""),
        ("create", "", "pods", ""),
        ("patch", "", "pods", ""),
        ("patch", "", "nodes", ""),
        ("update", "coordination.k8s.io", "leases", "kube-scheduler"),
        ("patch", "autoscaling.k8s.io", "verticalpodautoscalers", ""),
        ("create", "admissionregistration.k8s.io", "mutatingwebhookconfigurations", ""),
    ];
    for part in ["scheduler", "autoscaler"] {
        let pod = object("v1", "Pod", part).namespace(NAMESPACE);
        plane.create(&pod.spec(release.pod_spec(part)));
        for (verb, group, resource, name) in denied {
            let attributes = json!({
                "verb": verb, "group": group, "resource": resource, "name": name,
                "namespace": "kube-system",
            });
            assert!(!release.may(part, attributes), "the {part} may {verb} {resource}");
        }
    }

    // Helm must not undo what the autoscaler writes, nor stumble over it.
    let mut autoscaler = release.start("autoscaler", &[]);
    autoscaler.wait_for_log("the webhook is serving");
    drop(autoscaler);
    Release::install(&plane, &["agent.enabled=true"]);
    assert!(plane.list(WEBHOOKS)[0]["webhooks"].is_array());

    let watching =
        ["scheduler.shadow=true", "scheduler.name=default-scheduler", "autoscaler.dryRun=true"];
    let release = Release::install(&plane, &watching);
    release.start("scheduler", &[]).wait_for_log("shadowing");
    release.start("autoscaler", &[]).wait_for_log("recommending");
    let binding = json!({"verb": "create", "resource": "pods", "subresource": "binding"});
    assert!(!release.may("scheduler", binding));

    let release = Release::install(&plane, &["scheduler.name=default-scheduler"]);
    release.start("scheduler", &[]).wait_for_log("scheduling");
    let lease =
        object("coordination.k8s.io/v1", "Lease", "kube-scheduler").namespace("kube-system");
    assert!(plane.get(&object_path(&lease))["spec"]["holderIdentity"].is_string());

    plane.helm(&["uninstall", "kubefit", "--namespace", NAMESPACE]);
    assert_eq!((plane.list(WEBHOOKS).len(), plane.list(DEFINITIONS).len()), (0, 3));
    assert_eq!(plane.get(&theirs)["spec"], before);
}
