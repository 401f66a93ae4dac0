//! The answer is the same on one core and on all.

use std::process::Command;

use kubefit_testkit::build::{Build, node, pod};
use serde_json::json;

use crate::run::Run;

#[test]
fn a_cluster_that_is_worth_copying_gives_the_same_bytes() {
    let zone = "topology.kubernetes.io/zone";
    let nodes = (0..60).map(|at| {
        node(&format!("n{at}"))
            .label(zone, &format!("z{}", at % 3))
            .allocatable("cpu", "20")
            .allocatable("pods", "500")
    });
    let pods = (0..5400).map(|at| {
        let app = format!("a{}", at / 100);
        let owner =
            json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "controller": true});
        let pod = pod(&format!("{app}-{at}")).request("cpu", &format!("{}m", 50 + at / 100 * 4));
        pod.with(json!({"metadata": {"ownerReferences": [owner]}})).on(&format!("n{}", at % 60))
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, String::from_iter(nodes.chain(pods).map(|it| format!("{it}\n"))))
        .unwrap();

    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let cores = Vec::from_iter((0..1024).filter(|&it| allowed.is_set(it)).map(|it| it.to_string()));
    let [one, all] = [&cores[..1], &cores].map(|cores| {
        let mut command = Command::new("taskset");
        command
            .args(["-c", &cores.join(","), env!("CARGO_BIN_EXE_kubefit"), "plan", "-c"])
            .arg(file.path());
        Run::from(command.args("--fail-each zone --trials 3 -o json".split(' ')).output().unwrap())
            .answer(1)
    });
    assert!(one.contains("z2") && one == all);
}
