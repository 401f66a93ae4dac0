//! What `plan --live --replace` foretells, against a real drain of each node in turn.

use std::time::{Duration, Instant};

use kubefit_testkit::build::*;
use kubefit_testkit::{object_path, wait_until};
use serde_json::{Value, json};

use crate::{Cluster, DRIVER, NODES, one_to_a_node, text, workload};

const PODS: &str = "/api/v1/namespaces/default/pods";
/// Longer than the scheduler's backoff, and than a budget's status lags.
const QUIET: Duration = Duration::from_secs(4);

#[test]
fn an_upgrade_hangs_where_planned() {
    let cluster = Cluster::scheduled_by(|plane, settings| plane.kube_scheduler(settings, &[]));
    let plane = &cluster.plane;
    NODES.iter().for_each(|name| {
        drop(plane.patch(&object_path(&node(name)), &json!({"metadata": {"labels": {ZONE: name}}})))
    });
    plane.create_all(&[late_class("local", DRIVER), local_volume("disk", "local", "1Gi", "d")]);
    let in_zone = |zone: &str, pod: Value| pod.spec(json!({"nodeSelector": {ZONE: zone}}));
    let workloads = [
        workload("Deployment", 4, one_to_a_node(pod("web").request("cpu", "3"))),
        workload("Deployment", 1, in_zone("c", pod("strict"))),
        workload("StatefulSet", 1, in_zone("d", pod("db")))
            .spec(json!({"volumeClaimTemplates": [claim("data", "local", "1Gi")]})),
    ];
    plane.create_all(&workloads);
    workloads.iter().for_each(|it| cluster.wait_until_complete(it));
    let budget = |app: &str, limit: &str| {
        object("policy/v1", "PodDisruptionBudget", app)
            .spec(json!({limit: 1, "selector": {"matchLabels": {"app": app}}}))
    };
    for budget in [budget("web", "maxUnavailable"), budget("strict", "minAvailable")] {
        plane.create(&budget);
        wait_until("a budget's status", || {
            plane.get(&object_path(&budget))["status"]["currentHealthy"] != 0
        });
    }
    let planned = |nodes: &[&str]| {
        let flags = Vec::from_iter(nodes.iter().flat_map(|name| ["--replace", name]));
        let upgrade = &cluster.failing_plan(&flags)["replace"];
        (text(&upgrade["hangsAt"]).to_owned(), text(&upgrade["message"]).to_owned())
    };

    let (stop, why) = planned(&NODES);
    assert!(why.contains("PodDisruptionBudget strict"), "{why}");
    assert_eq!(NODES.into_iter().find(|name| !replace(&cluster, name)), Some(&*stop));
    assert_eq!(stop, "c");

    let (stop, why) = planned(&["d"]);
    assert!(
        stop == "d" && why.contains("db-0") && why.contains("PersistentVolume's node affinity"),
        "{why}"
    );
    assert!(!replace(&cluster, "d"));
}

/// Returns whether the node empties, and every pod runs again.
fn replace(cluster: &Cluster, name: &str) -> bool {
    let (plane, path) = (&cluster.plane, object_path(&node(name)));
    plane.create(&node(&format!("{name}-next")).label(ZONE, name));
    plane.patch(&path, &json!({"spec": {"unschedulable": true}}));
    let (mut last, mut since) = (Vec::new(), Instant::now());
    while since.elapsed() < QUIET {
        let pods = plane.list(PODS);
        let left = Vec::from_iter(pods.iter().filter(|pod| pod["spec"]["nodeName"] == name));
        if left.is_empty()
            && pods.len() == 6
            && pods.iter().all(|pod| pod["status"]["phase"] == "Running")
        {
            return plane.send("DELETE", &path, None).unwrap().status == 200;
        }
        for name in left.iter().map(|pod| text(&pod["metadata"]["name"])) {
            plane
                .send(
                    "POST",
                    &format!("{PODS}/{name}/eviction"),
                    Some(&object("policy/v1", "Eviction", name)),
                )
                .unwrap();
        }
        if pods != last {
            (last, since) = (pods, Instant::now());
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    false
}
