//! What `plan --live --drain` foretells, against what evictions and the controllers really do.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use kubefit_testkit::build::pod;

use super::*;

const PODS: &str = "/api/v1/namespaces/default/pods";

/// How many pods of each workload meet each fate.
type Fates = BTreeMap<(String, String), usize>;

#[test]
fn a_drain_ends_as_planned() {
    let cluster = Cluster::scheduled_by(|plane, settings| plane.kube_scheduler(settings, &[]));
    let cordon = |name: &str, closed: bool| {
        cluster.plane.patch(&object_path(&node(name)), &json!({"spec": {"unschedulable": closed}}));
    };
    let tied = |pod: Value| pod.spec(json!({"nodeSelector": {HOSTNAME: "a"}}));
    let workloads = [
        workload("Deployment", 3, pod("waves")),
        workload("Deployment", 2, tied(pod("tied"))),
        workload("Deployment", 1, pod("strict")),
        workload("StatefulSet", 2, pod("db")),
        workload("Deployment", 1, pod("large").request("cpu", "3")),
    ];
    let limits =
        [("waves", "maxUnavailable"), ("tied", "maxUnavailable"), ("strict", "minAvailable")];
    let budgets = limits.map(|(app, limit)| {
        let spec = json!({limit: 1, "selector": {"matchLabels": {"app": app}}});
        object("policy/v1", "PodDisruptionBudget", app).spec(spec)
    });
    let on = |name: &str, pod: Value| pod.spec(json!({"nodeName": name}));
    for other in &NODES[1..] {
        cordon(other, true);
        cluster.plane.create_all(&[on(other, pod(other).request("cpu", "2"))]);
    }
    cluster.plane.create_all(&[on("a", pod("solo"))]);
    cluster.plane.create_all(&workloads);
    workloads.iter().for_each(|it| cluster.wait_until_complete(it));
    cluster.plane.create_all(&budgets);
    for budget in &budgets {
        wait_until("a budget's status", || {
            let status = &cluster.plane.get(&object_path(budget))["status"];
            status["currentHealthy"] != 0 && status["currentHealthy"] == status["expectedPods"]
        });
    }
    NODES[1..].iter().for_each(|other| cordon(other, false));

    let mut planned = Fates::new();
    for pod in cluster.failing_plan(&["--drain", "a"])["outage"]["pods"].as_array().unwrap() {
        let app = text(&pod["workload"]).split_once('/').unwrap().1;
        *planned.entry((app.into(), text(&pod["fate"]).into())).or_default() += 1;
    }
    assert_eq!(planned.remove(&("solo".into(), "lost".into())), Some(1));
    assert_eq!(planned.len(), 6, "{planned:?}");

    cordon("a", true);
    wait_until(&format!("the drain to end as {planned:?}"), || evict_all(&cluster) == planned);
    // A budget that only lagged would give way in this time.
    let since = Instant::now();
    while since.elapsed() < Duration::from_secs(2) {
        assert_eq!(evict_all(&cluster), planned);
        std::thread::sleep(Duration::from_millis(200));
    }
    assert!(cluster.plane.list(PODS).iter().all(|pod| pod["metadata"]["name"] != "solo"));
}

/// One round of what `kubectl drain` does, and where the workloads' pods were before it.
fn evict_all(cluster: &Cluster) -> Fates {
    let mut fates = Fates::new();
    for pod in cluster.plane.list(PODS) {
        let fate = match pod["spec"]["nodeName"].as_str() {
            Some("a") => {
                let name = text(&pod["metadata"]["name"]);
                let eviction = object("policy/v1", "Eviction", name);
                let path = format!("{PODS}/{name}/eviction");
                let reply = cluster.plane.send("POST", &path, Some(&eviction)).unwrap();
                if reply.status == 429 { "blocked" } else { "leaving" }
            }
            Some(_) => "moved",
            None if pod["status"]["conditions"][0]["reason"] == "Unschedulable" => "stuck",
            None => "waiting",
        };
        if let Some(app) = pod["metadata"]["labels"]["app"].as_str() {
            *fates.entry((app.into(), fate.into())).or_default() += 1;
        }
    }
    fates
}
