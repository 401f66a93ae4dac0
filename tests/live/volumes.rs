use kubefit_testkit::Player;
use kubefit_testkit::build::{Build, claim, late_class, local_volume, node, pod};

use super::*;

const BINDER: &str = "persistentvolume-binder-controller";
const CLAIMS: &str = "/api/v1/namespaces/default/persistentvolumeclaims";
const DRIVER: &str = "disk.example.com";
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

fn selected_node(plane: &ControlPlane, claim: &str) -> String {
    wait_for("a node to be selected", || {
        let claim = plane.get(&format!("{CLAIMS}/{claim}"));
        claim["metadata"]["annotations"][SELECTED_NODE].as_str().map(String::from)
    })
}

#[test]
fn a_local_volume_is_claimed_and_the_pod_follows_after_a_restart() {
    let plane = ControlPlane::start();
    plane.create_all(&[
        node("a"),
        node("b"),
        late_class("local", "kubernetes.io/no-provisioner"),
        local_volume("disk", "local", "5Gi", "b"),
        pod("first").mounting("data"),
        pod("second").mounting("data"),
    ]);
    let uid = plane.create(&claim("data", "local", "1Gi"))["metadata"]["uid"].take();
    let mut scheduler = start(&plane);
    let volume = wait_for("the volume to be claimed", || {
        Some(plane.get("/api/v1/persistentvolumes/disk"))
            .filter(|it| it["spec"]["claimRef"].is_object())
    });
    let owner = &volume["spec"]["claimRef"];
    assert_eq!((&owner["name"], &owner["uid"]), (&json!("data"), &uid));
    assert_eq!(volume["metadata"]["annotations"]["pv.kubernetes.io/bound-by-controller"], "yes");
    plane.create(&pod("plain"));
    bound(&plane, "plain");
    assert_eq!(plane.node_of("first"), None);

    scheduler.kill();
    let _running = (start(&plane), plane.controllers(&[BINDER]));
    assert_eq!([bound(&plane, "first"), bound(&plane, "second")], ["b", "b"]);
}

#[test]
fn provisioning_outlasts_a_timeout_and_moves_on_when_the_provisioner_gives_up() {
    let plane = ControlPlane::start();
    plane.create_all(&[
        node("a"),
        node("b"),
        late_class("late", DRIVER),
        claim("data", "late", "1Gi"),
        pod("db").mounting("data"),
    ]);
    let arguments = json!({"name": "VolumeBinding", "args": {"bindTimeoutSeconds": 1}});
    let settings = json!({
        "clientConnection": {"kubeconfig": plane.scheduler_kubeconfig()},
        "profiles": [{"pluginConfig": [arguments]}],
    });
    let mut scheduler = plane.kubefit(KUBEFIT, settings, &[]);
    let first = selected_node(&plane, "data");
    assert_eq!(refused(&plane, "db", "context deadline exceeded")["reason"], "SchedulerError");
    let nominated = || plane.get(&format!("{PODS}/db"))["status"]["nominatedNodeName"].take();
    wait_for("the nomination", || (nominated() == *first).then_some(()));

    scheduler.kill();
    let _scheduler = start(&plane);
    // A later pod is bound only after `db` has had its turn, and is waiting again.
    plane.create(&pod("plain"));
    bound(&plane, "plain");
    let give_up = json!({"metadata": {"annotations": {SELECTED_NODE: null}}});
    plane.patch(&format!("{CLAIMS}/data"), &give_up);
    let second = selected_node(&plane, "data");
    assert_ne!(second, first);
    let _running = (plane.controllers(&[BINDER]), Player::provisioner(&plane, DRIVER));
    assert_eq!(bound(&plane, "db"), second);
}

#[test]
fn an_ephemeral_volume_is_provisioned_where_its_pod_goes() {
    let plane = ControlPlane::start();
    let template = json!({"volumeClaimTemplate": {"spec": claim("", "late", "1Gi")["spec"]}});
    let pod = pod("job").push("volumes", json!({"name": "tmp", "ephemeral": template}));
    plane.create_all(&[node("a"), node("b"), late_class("late", DRIVER), pod]);
    let _scheduler = start(&plane);
    refused(&plane, "job", "waiting for ephemeral volume controller");
    let _controllers = plane.controllers(&[BINDER, "ephemeral-volume-controller"]);
    let _provisioner = Player::provisioner(&plane, DRIVER);
    assert_eq!(bound(&plane, "job"), selected_node(&plane, "job-tmp"));
}
