//! `kubefit scheduler --shadow` beside the real kube-scheduler.

mod agreement;
mod disagreement;

use std::path::Path;

use kubefit_testkit::{ControlPlane, Process, Signal, User, wait_for, wait_until};
use serde_json::{Value, json};

const KUBEFIT: &str = env!("CARGO_BIN_EXE_kubefit");

/// With the rights that the manual lists, and no others.
fn documented_user(plane: &ControlPlane) -> User {
    let (_, rest) = include_str!("../../docs/scheduler.md").rsplit_once("```yaml").unwrap();
    let lists = rest.split_once("```").unwrap().0.split('[').skip(1);
    let words = |list: &'static str| {
        list.split_once(']').unwrap().0.split(',').map(|it| it.trim().trim_matches('"')).collect()
    };
    let lists: Vec<Vec<&str>> = lists.map(words).collect();
    let rule = |it: &[Vec<&str>]| json!({"apiGroups": it[0], "resources": it[1], "verbs": it[2]});
    plane.user_with_rules("shadow", lists.chunks(3).map(rule).collect())
}

/// Leader election is on, as in a real cluster's configuration.
fn spawn(plane: &ControlPlane, kubeconfig: &Path, flags: &[&str]) -> Process {
    let settings = json!({
        "clientConnection": {"kubeconfig": kubeconfig},
        "leaderElection": {"leaderElect": true},
    });
    plane.kubefit(KUBEFIT, settings, &[&["--shadow", "--logging-format=json"], flags].concat())
}

fn start(plane: &ControlPlane, kubeconfig: &Path, flags: &[&str]) -> Process {
    let mut shadow = spawn(plane, kubeconfig, flags);
    shadow.wait_for_log("shadowing");
    shadow
}

fn lines(shadow: &Process) -> Vec<Value> {
    shadow.log().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// Waits for the first line about a pod that holds `words`.
#[track_caller]
fn said(shadow: &Process, pod: &str, words: &str) -> Value {
    let name = format!("default/{pod}");
    wait_for(&format!("the shadow to say {words:?} of {pod}"), || {
        let is_wanted = |it: &Value| it["pod"] == name && it["msg"].to_string().contains(words);
        lines(shadow).into_iter().find(is_wanted)
    })
}

/// Returns the last summary.
fn stop(shadow: &mut Process) -> Value {
    shadow.signal(Signal::Terminate);
    assert!(shadow.wait_for_exit().success());
    lines(shadow).into_iter().rfind(|line| line["msg"] == "shadow summary").unwrap()
}

fn wait_until_bound(plane: &ControlPlane, pod: &str) {
    wait_until(&format!("{pod} to be bound"), || plane.node_of(pod).is_some());
}
