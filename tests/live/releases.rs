//! The scheduler follows the release of its API server, or the one that it is told.

use kubefit_testkit::build::{Build, node, pod};
use kubefit_testkit::{ControlPlane, Process, mock};
use serde_json::json;

use crate::{KUBEFIT, bound};

#[test]
fn the_balance_score_is_that_of_the_release() {
    let plane = ControlPlane::start();
    // The pod evens out `uneven` most, and leaves `even` the better balanced.
    for (name, cpu, memory) in [("uneven", "3", "1Gi"), ("even", "1", "2Gi")] {
        plane.create(&node(name));
        plane.create(&pod(name).request("cpu", cpu).request("memory", memory).on(name));
    }
    let score = json!({"disabled": [{"name": "*"}], "enabled": [{"name": "NodeResourcesBalancedAllocation"}]});
    let profile = json!({"schedulerName": "default-scheduler", "plugins": {"score": score}});
    let settings = json!({"profiles": [profile], "leaderElection": {"leaderElect": false}});
    for (flags, name, node) in
        [(&[][..], "old", "even"), (&["--kubernetes-version=1.36"], "new", "uneven")]
    {
        let _scheduler = plane.kubefit(KUBEFIT, settings.clone(), flags);
        plane.create(&pod(name).request("cpu", "0").request("memory", "1Gi"));
        assert_eq!(bound(&plane, name), node);
    }
}

#[test]
fn an_upgrade_of_the_api_server_is_noticed() {
    let mut versions = [json!({"gitVersion": "v1.37.1", "emulationMinor": "36"})].into_iter();
    let server = mock::serve(move |request| {
        let body = match request.path.as_str() {
            "/version" => {
                versions.next().unwrap_or(json!({"gitVersion": "v1.37.1-gke.9", "minor": "37+"}))
            }
            path if path.contains("watch=true") => return ("200 OK".into(), String::new()),
            _ => json!({"metadata": {"resourceVersion": "1"}, "items": []}),
        };
        ("200 OK".into(), body.to_string())
    });
    let folder = tempfile::tempdir().unwrap();
    let config = json!({
        "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": server}}],
    });
    std::fs::write(folder.path().join("config"), config.to_string()).unwrap();
    let mut command = std::process::Command::new(KUBEFIT);
    command.current_dir(&folder).args([
        "scheduler",
        "--shadow",
        "--secure-port=0",
        "--kubeconfig=config",
    ]);
    let mut shadow = Process::spawn(&mut command, folder.path().join("log"));
    shadow.wait_for_log("the API server is 1.36: following the rules of Kubernetes 1.36");
    shadow.wait_for_log("the API server is 1.37.1: following the rules of Kubernetes 1.37");
}
