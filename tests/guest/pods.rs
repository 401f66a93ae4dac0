//! Pods on the guest, and what their cgroups say.

use kubefit_testkit::build::{Build, object};
use kubefit_testkit::guest::{Guest, NODE, PATIENCE, SHELL_IMAGE};
use kubefit_testkit::wait_within;
use serde_json::{Value, json};

pub const PODS: &str = "/api/v1/namespaces/default/pods";

/// The pods that run under both the kubelet's static policy and `node pin`, in this order.
pub const COMPARED: [&str; 4] = ["web", "odd", "migrated", "db"];
/// What each gets. The init container's CPU, 3, stays with its pod.
pub const STATIC_RESULT: [&str; 4] = ["0-1,8-15", "2", "4-5", "6-7"];

pub fn size(cpu: &str) -> Value {
    let amounts = json!({"cpu": cpu, "memory": "64Mi"});
    json!({"requests": amounts, "limits": amounts})
}

pub fn pod(name: &str, cpu: &str) -> Value {
    let main = json!({"name": "main", "image": SHELL_IMAGE, "resources": size(cpu)});
    let spec = json!({"nodeName": NODE, "hostNetwork": true, "terminationGracePeriodSeconds": 0, "containers": [main]});
    object("v1", "Pod", name).spec(spec)
}

pub fn start_compared(guest: &Guest) {
    let init = json!({"name": "migrate", "image": SHELL_IMAGE, "command": ["true"], "resources": size("1")});
    let migrated = pod("migrated", "2").spec(json!({"initContainers": [init]}));
    for pod in [pod("web", "500m"), pod("odd", "1"), migrated, pod("db", "2")] {
        guest.plane.create(&pod);
        running(guest, pod["metadata"]["name"].as_str().unwrap());
    }
    expect_cpus(guest, &COMPARED, &STATIC_RESULT);
}

#[track_caller]
pub fn wait(what: &str, mut check: impl FnMut() -> bool) {
    wait_within(PATIENCE, what, || check().then_some(()).or_else(pause));
}

/// Each look costs the guest, or the API server, time that it needs.
fn pause<T>() -> Option<T> {
    std::thread::sleep(std::time::Duration::from_millis(500));
    None
}

/// The id of its container, which has never restarted.
#[track_caller]
pub fn running(guest: &Guest, name: &str) -> String {
    wait_within(PATIENCE, &format!("{name} to run"), || {
        let status = guest.plane.get(&format!("{PODS}/{name}"))["status"].take();
        let container = &status["containerStatuses"][0];
        assert!(
            status["phase"] != "Failed" && container["restartCount"].as_u64().unwrap_or(0) == 0,
            "{status}"
        );
        let id =
            container["containerID"].as_str().filter(|_| container["state"]["running"].is_object());
        id.map(|id| id.replace("containerd://", "")).or_else(pause)
    })
}

/// That file of each pod's container.
pub fn cgroups(guest: &Guest, names: &[&str], file: &str) -> Vec<String> {
    let reads = names.iter().map(|name| format!("cat /sys/fs/cgroup/kubepods/*/{0}/{file} /sys/fs/cgroup/kubepods/*/*/{0}/{file} 2>/dev/null;", running(guest, name)));
    guest.run(&format!("{} true", reads.collect::<String>())).lines().map(Into::into).collect()
}

pub fn cpus(guest: &Guest, names: &[&str]) -> Vec<String> {
    cgroups(guest, names, "cpuset.cpus.effective")
}

#[track_caller]
pub fn expect_cpus(guest: &Guest, names: &[&str], expected: &[&str]) {
    let mut seen = Vec::new();
    wait(&format!("{names:?} to be on {expected:?}"), || {
        let before = std::mem::replace(&mut seen, cpus(guest, names));
        if seen != before && seen != expected {
            eprintln!("  {names:?} are on {seen:?} for now");
        }
        seen == expected
    });
}

pub fn resize(guest: &Guest, name: &str, resources: Value) {
    let mut containers = guest.plane.get(&format!("{PODS}/{name}"))["spec"]["containers"].take();
    containers[0]["resources"] = resources;
    guest
        .plane
        .patch(&format!("{PODS}/{name}/resize"), &json!({"spec": {"containers": containers}}));
}

pub fn delete_all(guest: &Guest) {
    guest.plane.delete(PODS);
    wait("the pods to go", || guest.run("ls /var/lib/kubelet/pods").is_empty());
}
