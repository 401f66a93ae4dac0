//! `inspect` and `repair`, held against the kubelet's own verdict.

use kubefit_testkit::guest::{Guest, KUBELET_CONFIG};
use serde_json::{Value, json};

use crate::pods::{self, COMPARED};

fn node(guest: &Guest, command: &str) -> (i32, Value) {
    let script = format!(
        "kubefit node {command} --kubelet-config {KUBELET_CONFIG} --kubelet-version 1.34 -o json"
    );
    let (code, said) = guest.try_run(&script).unwrap();
    (code, serde_json::from_str(&said).unwrap_or_else(|_| panic!("{said}")))
}

/// With the kubelet stopped, `inspect` and the kubelet agree that it cannot start.
#[track_caller]
fn refuses(guest: &Guest, words: &str) {
    let (code, answer) = node(guest, "inspect");
    assert_eq!(code, 1, "{answer}");
    let last_words = guest.start_kubelet().expect_err("the kubelet's refusal");
    assert!(last_words.contains(words), "{last_words}");
}

fn repair(guest: &Guest) -> Value {
    let (code, answer) = node(guest, "repair --write");
    assert_eq!(code, 0, "{answer}");
    answer
}

fn static_policy(reserved: &str) -> Value {
    json!({"cpuManagerPolicy": "static", "reservedSystemCPUs": reserved, "cpuManagerReconcilePeriod": "3s"})
}

pub fn run(guest: &Guest) {
    guest.configure(static_policy("0-1"));
    guest.start_kubelet().unwrap();
    pods::start_compared(guest);
    let (code, answer) = node(guest, "inspect");
    assert_eq!((code, answer["assignments"].as_array().unwrap().len()), (0, 4), "{answer}");
    let claims =
        answer["files"].as_array().unwrap().iter().find(|it| it["name"] == "dra_manager_state");
    assert_eq!(claims.unwrap()["checksumOk"], true);
    let (code, refusal) = guest.try_run("kubefit node pin").unwrap();
    assert!(code == 2 && refusal.contains("has the policy \"static\""), "{refusal}");

    // What a power loss leaves.
    guest.stop("kubelet", "KILL");
    guest.run(": >/var/lib/kubelet/dra_manager_state");
    refuses(guest, "dra_manager_state");
    repair(guest);
    guest.run("cd /var/lib/kubelet/pods; head -c 9 /dev/zero >$(ls | head -n 1)/userns");
    refuses(guest, "user namespace");
    repair(guest);

    // More is reserved, and a running container holds one of those CPUs.
    guest.configure(static_policy("0-1,7"));
    refuses(guest, "not all reserved cpus");
    let answer = repair(guest);
    assert_eq!(
        (answer["restart"].as_array().unwrap().len(), &answer["drainReasons"]),
        (1, &json!([]))
    );
    guest.run(": >/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint");
    assert_eq!(node(guest, "inspect").0, 0);
    guest.start_kubelet().unwrap();
    pods::expect_cpus(guest, &COMPARED, &["0-1,6-7,10-15", "2", "4-5", "8-9"]);

    guest.stop("kubelet", "KILL");
    guest.configure(json!({}));
    refuses(guest, "differs from state checkpoint policy");
    let restarts = repair(guest)["restart"].to_string();
    assert!(restarts.contains("confined to the old shared pool, 0-1,6-7,10-15"), "{restarts}");
    guest.start_kubelet().unwrap();
    assert_eq!(pods::cpus(guest, &["web"]), ["0-1,6-7,10-15"]);
    pods::delete_all(guest);
}

/// With the policy `none`, unless an earlier part left it so.
pub fn ensure_kubelet(guest: &Guest) {
    if guest.try_run("kill -0 $(cat /run/kubelet.pid)").unwrap().0 != 0 {
        guest.configure(json!({}));
        guest.start_kubelet().unwrap();
    }
}
