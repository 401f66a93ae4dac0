//! `kubefit explain` and `plan` against the real kube-scheduler, on generated clusters.
//!
//! `KUBEFIT_SEEDS=20..40` tries other clusters.

mod oracle;
mod preemption;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use assert_cmd::Command;
use kubefit_testkit::{Generator, for_seeds};
use serde_json::{Value, json};

use oracle::{Decision, Oracle, Scores};

const PODS_A_CLUSTER: usize = 40;

#[test]
fn small_clusters_get_kube_schedulers_decisions() {
    for_seeds([1, 2, 4], compare_on);
}

#[test]
fn a_large_cluster_gets_kube_schedulers_decisions() {
    // The generator makes every fourth cluster large.
    for_seeds([1], |seed| compare_on(seed * 4 + 3));
}

fn compare_on(seed: u64) {
    let mut generator = Generator::comparable(seed);
    let (mut objects, profile) = (generator.cluster(), generator.profile());
    let mut pods = Vec::new();
    for index in 0..PODS_A_CLUSTER {
        objects.extend(generator.pending_pod(&format!("new-{index}")));
        pods.extend(objects.pop());
    }
    let mut oracle = Oracle::start(&objects, &profile);
    let folder = tempfile::tempdir().unwrap();
    let config = json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [profile],
    });
    fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
    fs::write(folder.path().join("cluster.json"), oracle.dump().to_string()).unwrap();

    let mut decisions = Vec::new();
    for pod in &pods {
        decisions.push(oracle.decide(&oracle.admit(pod)));
    }
    drop(oracle);
    for (pod, decision) in pods.iter().zip(&decisions) {
        check(folder.path(), pod, decision);
    }
}

fn check(folder: &Path, pod: &Value, expected: &Decision) {
    let [name, namespace] = ["name", "namespace"].map(|it| pod["metadata"][it].as_str().unwrap());
    let explanation = kubefit(folder, &["explain", name, "-n", namespace], pod);
    let chosen = kubefit(folder, &["plan"], pod)["pods"][0]["node"].take();
    let feasible = feasible_nodes(&explanation);
    match expected {
        Decision::Refused(message) => {
            assert_eq!(
                explanation["message"].as_str().map(first_sentence),
                Some(first_sentence(message)),
                "{pod}"
            );
            assert!(feasible.is_empty() && chosen.is_null(), "{pod}");
        }
        Decision::Preempts { .. } => panic!("all pods here have one priority"),
        Decision::OnlyNode(node) => {
            assert_eq!(Vec::from_iter(feasible.keys()), [node], "{pod}");
            assert_eq!(chosen, **node, "{pod}");
        }
        Decision::Scored(nodes) => {
            assert_eq!(Vec::from_iter(feasible.keys()), Vec::from_iter(nodes.keys()), "{pod}");
            for (node, scores) in nodes {
                assert_eq!(&feasible[node], scores, "{node}, for {pod}");
            }
            let total = |scores: &Scores| scores.values().sum::<i64>();
            let of_chosen = chosen.as_str().and_then(|node| nodes.get(node)).map(total);
            assert_eq!(of_chosen, nodes.values().map(total).max(), "plan chose {chosen} for {pod}");
        }
    }
}

fn kubefit(folder: &Path, arguments: &[&str], pod: &Value) -> Value {
    let output = Command::new(env!("CARGO_BIN_EXE_kubefit"))
        .current_dir(folder)
        .args(arguments)
        .args(["-c", "cluster.json", "-f", "-", "--config", "config.json", "-o", "json"])
        .write_stdin(pod.to_string())
        .output()
        .unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| {
        panic!("{arguments:?} said {} about {pod}", String::from_utf8_lossy(&output.stderr))
    })
}

fn feasible_nodes(explanation: &Value) -> BTreeMap<String, Scores> {
    let nodes = explanation["nodes"].as_array().unwrap().iter();
    let entry = |node: &Value| {
        let mut scores: Scores = serde_json::from_value(node["scores"].clone()).unwrap();
        scores.retain(|_, score| *score != 0);
        (node["name"].as_str().unwrap().to_owned(), scores)
    };
    nodes.filter(|node| node["feasible"] == true).map(entry).collect()
}

/// What follows it is about preemption.
fn first_sentence(message: &str) -> &str {
    message.find(". ").map_or(message, |end| &message[..=end])
}
