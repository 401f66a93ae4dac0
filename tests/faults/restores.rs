//! etcd is restored from a backup under a running scheduler.

use kubefit_testkit::build::{Build, claim, late_class, local_volume, node, object, pod};
use kubefit_testkit::{ControlPlane, Signal, object_path, wait_for, wait_until};
use serde_json::json;

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-scheduler";
const DISK: &str = "/api/v1/persistentvolumes/disk";
const DATA: &str = "/api/v1/namespaces/default/persistentvolumeclaims/data";

fn revision(plane: &ControlPlane) -> u64 {
    let list = plane.get("/api/v1/nodes");
    list["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

/// Does the volume controller's part, so that the test decides when the claim is bound.
fn give_db_its_volume(plane: &ControlPlane) {
    wait_until("the volume to be asked for", || plane.get(DISK)["spec"]["claimRef"].is_object());
    assert_eq!(plane.node_of("db"), None);
    let notes = json!({"pv.kubernetes.io/bind-completed": "yes"});
    plane.patch(DATA, &json!({"metadata": {"annotations": notes}, "spec": {"volumeName": "disk"}}));
    wait_for("db to be bound", || plane.node_of("db"));
}

fn recovers(bump: u64, sleeps_until_versions_have_caught_up: bool) {
    let mut plane = ControlPlane::start();
    let big = pod("big").request("cpu", "3").spec(json!({"nodeName": "a"}));
    let mount = json!({"name": "data", "persistentVolumeClaim": {"claimName": "data"}});
    let lease = object("coordination.k8s.io/v1", "Lease", "kube-scheduler");
    plane.create_all(&[
        node("a"),
        big.clone(),
        pod("second").request("cpu", "3"),
        late_class("local", "kubernetes.io/no-provisioner"),
        local_volume("disk", "local", "1Gi", "a"),
        claim("data", "local", "1Gi"),
        pod("db").push("volumes", mount),
        lease.namespace("kube-system").spec(json!({
            "holderIdentity": "predecessor",
            "leaseDurationSeconds": 1,
            "leaseTransitions": 0,
            "renewTime": "2020-01-01T00:00:00.000000Z",
        })),
    ]);
    plane.back_up();

    let election = json!({
        "leaderElect": true, "leaseDuration": "301s", "renewDeadline": "300s", "retryPeriod": "500ms",
    });
    let settings = json!({"leaderElection": election});
    let mut scheduler = plane.kubefit(env!("CARGO_BIN_EXE_kubefit"), settings, &[]);
    plane.delete(&object_path(&big));
    wait_for("second to be bound", || plane.node_of("second"));
    give_db_its_volume(&plane);
    let holder = |plane: &ControlPlane| plane.get(LEASE)["spec"]["holderIdentity"].take();
    let leader = holder(&plane);
    let tick = |plane: &ControlPlane| {
        let notes = json!({"metadata": {"annotations": {"tick": revision(plane).to_string()}}});
        plane.patch("/api/v1/nodes/a", &notes);
    };
    // More than a start of the API server writes.
    (0..50).for_each(|_| tick(&plane));

    if sleeps_until_versions_have_caught_up {
        scheduler.signal(Signal::Stop);
        let reached = revision(&plane);
        plane.restore(bump);
        while revision(&plane) <= reached {
            tick(&plane);
        }
        scheduler.signal(Signal::Continue);
    } else {
        plane.restore(bump);
    }

    let refusal = wait_for("second to be refused", || {
        let second = plane.get("/api/v1/namespaces/default/pods/second");
        assert!(second["spec"]["nodeName"].is_null(), "the node is overfilled");
        second["status"]["conditions"][0]["message"].as_str().map(str::to_owned)
    });
    assert!(refusal.contains("1 Insufficient cpu"), "{refusal}");
    give_db_its_volume(&plane);
    wait_until("the lease to be taken back", || holder(&plane) == leader);
    scheduler.assert_running();
}

#[test]
fn the_scheduler_recovers_when_versions_go_back() {
    recovers(0, false);
}

#[test]
fn the_scheduler_recovers_when_versions_have_caught_up_unseen() {
    recovers(0, true);
}

#[test]
fn the_scheduler_recovers_when_the_revision_is_bumped() {
    recovers(300, false);
}
