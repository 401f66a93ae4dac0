//! What the agent publishes, and when it holds back.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use kubefit_pin::state::CpuState;
use kubefit_pin::store::replace_file;
use kubefit_testkit::build::{Build, object};
use kubefit_testkit::{ControlPlane, Process, Signal, wait_until};
use serde_json::{Value, json};

use crate::machine::Machine;
use crate::{REPORTS, agent_account, install_definition};

/// The stages share a control plane, since starting one costs more than any of them.
#[test]
fn the_agent_keeps_its_report_true() {
    let mut plane = ControlPlane::start();
    let kubeconfig = agent_account(&plane);
    let mut machine = Machine::new("a");
    machine.admit("first", 4).unwrap();

    let mut nobody = machine.agent(&plane, &plane.user("nobody", &[]).kubeconfig);
    nobody.wait_for_log("docs/numa.md");
    assert_eq!(nobody.wait_for_exit().code(), Some(2));

    let mut agent = machine.agent(&plane, &kubeconfig);
    agent.wait_for_log("--node-name");
    let node = plane.create(&machine.node());
    agent.wait_for_log("--print-crds");
    install_definition(&plane);
    machine.wait_for_free_cpus(&plane, [3, 7]);
    describes_the_machine(&machine.report(&plane), &node);

    // Any write would put the owner back.
    let path = format!("{REPORTS}/a");
    let edit = json!({"metadata": {"labels": {"team": "db"}, "ownerReferences": null}});
    let edited = plane.patch(&path, &edit);
    leaves_another_exporters_object_alone(&plane, &kubeconfig);
    assert_eq!(machine.report(&plane), edited, "written without a change");

    machine.admit("second", 5).unwrap();
    machine.wait_for_free_cpus(&plane, [3, 2]);
    assert_eq!(machine.report(&plane)["metadata"]["labels"]["team"], "db");
    publishes_nothing_from_a_damaged_file(&plane, &machine, &mut agent);

    let tries = |agent: &Process| agent.log().matches("will try again").count();
    let tries_before = tries(&agent);
    plane.stop_api_server();
    wait_until("the agent to miss the server", || tries(&agent) > tries_before);
    // The entry of a pod that is gone lingers in the file.
    fs::remove_dir(machine.path("pods/first")).unwrap();
    plane.restart_api_server();
    machine.wait_for_free_cpus(&plane, [7, 2]);

    plane.delete(&path);
    wait_until("the report to be made again", || !machine.report(&plane).is_null());
    agent.signal(Signal::Terminate);
    assert_eq!(agent.wait_for_exit().code(), Some(0));
}

fn describes_the_machine(report: &Value, node: &Value) {
    let attributes = report["attributes"].as_array().unwrap();
    for (name, value) in [("Policy", "single-numa-node"), ("Scope", "container")] {
        let attribute = json!({"name": format!("topologyManager{name}"), "value": value});
        assert!(attributes.contains(&attribute), "{report}");
    }
    let zone = &report["zones"][0];
    assert_eq!((&zone["name"], &zone["type"]), (&json!("node-0"), &json!("Node")));
    let cpus = json!({"name": "cpu", "capacity": "8", "allocatable": "7", "available": "3"});
    assert_eq!(zone["resources"], json!([cpus]));
    assert_eq!(zone["attributes"], json!([{"name": "kubefit/pod/first", "value": "cpu=4"}]));
    let uid = &node["metadata"]["uid"];
    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": "a", "uid": uid});
    assert_eq!(report["metadata"]["ownerReferences"], json!([owner]));
}

fn leaves_another_exporters_object_alone(plane: &ControlPlane, kubeconfig: &Path) {
    let machine = Machine::new("b");
    plane.create(&machine.node());
    let theirs = object("topology.node.k8s.io/v1alpha2", "NodeResourceTopology", "b")
        .with(json!({"zones": [{"name": "node-0", "type": "Node"}]}));
    let path = format!("{REPORTS}?fieldManager=their-updater");
    let theirs = plane.send("POST", &path, Some(&theirs)).unwrap().body;
    let mut agent = machine.agent(plane, kubeconfig);
    agent.wait_for_log("another exporter (their-updater)");
    sleep(Duration::from_millis(2200));
    assert_eq!(machine.report(plane), theirs);
    assert_eq!(agent.log().matches("another exporter").count(), 1);

    plane.delete(&format!("{REPORTS}/b"));
    machine.wait_for_free_cpus(plane, [7, 7]);
}

/// Each of these would show CPUs as free that are taken.
fn publishes_nothing_from_a_damaged_file(
    plane: &ControlPlane,
    machine: &Machine,
    agent: &mut Process,
) {
    let file = machine.path(CpuState::FILE);
    let (sound, reported) = (fs::read_to_string(&file).unwrap(), machine.report(plane));
    let mut half_written = CpuState::parse(sound.as_bytes()).unwrap().state;
    half_written.entries.remove("second");
    for (damaged, cause) in [
        (sound.replace("second", "edited").into_bytes(), "checksum"),
        (half_written.encode().unwrap(), "9-13"),
        (Vec::new(), "empty"),
    ] {
        replace_file(&file, &damaged).unwrap();
        agent.wait_for_log(cause);
        assert_eq!(machine.report(plane), reported);
    }
    fs::remove_file(&file).unwrap();
    agent.wait_for_log("missing");
    assert_eq!(machine.report(plane), reported);
    replace_file(&file, sound.as_bytes()).unwrap();
}
