use kubefit_place::plugins::{AttachLimit, VolumeBindingReason, VolumeInUse};
use kubefit_place::{Reason, VolumeChoice};
use kubefit_testkit::build::{
    Build, HOSTNAME, ZONE, bound, claim, late_class, node, nodes_with, object, pod, volume,
};
use serde_json::{Value, json};

use super::{Scene, cluster, two_zones};

const API: &str = "storage.k8s.io/v1";
const DRIVER: &str = "disks.example.com";

fn local(name: &str, size: &str, node: &str) -> Value {
    let reach = json!({"nodeAffinity": {"required": nodes_with(HOSTNAME, node)}});
    volume(name, "local", size, DRIVER).spec(reach)
}

fn disk(name: &str) -> [Value; 2] {
    bound(claim(name, "disks", "1Gi"), volume(name, "disks", "1Gi", DRIVER))
}

/// One node with 100Gi to provision from, and two claims of 60Gi.
fn limited_pool() -> Scene {
    let pool = json!({"storageClassName": "disks", "capacity": "100Gi", "nodeTopology": {}});
    cluster([
        node("a"),
        late_class("disks", DRIVER),
        object(API, "CSIDriver", DRIVER).spec(json!({"storageCapacity": true})),
        object(API, "CSIStorageCapacity", "pool").with(pool),
        claim("one", "disks", "60Gi"),
        claim("two", "disks", "60Gi"),
    ])
}

#[test]
fn a_missing_claim_stops_the_pod_before_any_node() {
    assert_eq!(
        two_zones().refusal(&pod("p").mounting("data")),
        "0/3 nodes are available: persistentvolumeclaim \"data\" not found."
    );
}

#[test]
fn a_claim_that_binds_at_once_must_be_bound_first() {
    assert_eq!(
        two_zones().with([claim("data", "", "1Gi")]).refusal(&pod("p").mounting("data")),
        "0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims."
    );
}

#[test]
fn a_bound_volume_keeps_the_pod_within_its_reach() {
    let mut scene = two_zones().with(bound(claim("data", "local", "1Gi"), local("v", "1Gi", "b")));
    assert_eq!(scene.feasible(&pod("p").mounting("data")), ["b"]);
}

#[test]
fn a_zone_label_on_a_volume_spares_nodes_without_zones() {
    let [claim, volume] = disk("data");
    let old_style = volume.label("failure-domain.beta.kubernetes.io/zone", "south__west");
    let mut scene = two_zones().with([claim, old_style, node("unzoned")]);
    assert_eq!(scene.feasible(&pod("p").mounting("data")), ["c", "unzoned"]);
}

#[test]
fn each_claim_takes_the_smallest_volume_that_is_left() {
    let mut scene = cluster([node("a"), late_class("local", "kubernetes.io/no-provisioner")])
        .with(
            [("big", "9Gi"), ("y", "5Gi"), ("x", "5Gi"), ("tiny", "1Gi")]
                .map(|(name, size)| local(name, size, "a")),
        )
        .with(["one", "two", "three", "four"].map(|name| claim(name, "local", "2Gi")));
    for (claim, volume) in [("one", "x"), ("two", "y"), ("three", "big")] {
        let choice = VolumeChoice::Bind { claim: claim.into(), volume: volume.into() };
        assert_eq!(scene.place(&pod(claim).mounting(claim)).volumes, [choice]);
    }
    assert_eq!(
        scene.reasons(&pod("p").mounting("four")),
        [Reason::VolumeBinding(VolumeBindingReason::NoVolume("four".into()))]
    );
}

#[test]
fn a_volume_is_provisioned_where_its_class_allows_and_a_second_pod_follows_it() {
    let north = json!([{"matchLabelExpressions": [{"key": ZONE, "values": ["north"]}]}]);
    let class = late_class("disks", DRIVER).with(json!({"allowedTopologies": north}));
    let mut scene = two_zones().with([class, claim("data", "disks", "1Gi")]);
    assert_eq!(scene.feasible(&pod("first").mounting("data")), ["a", "b"]);
    let placement = scene.place(&pod("first").mounting("data"));
    assert_eq!(placement.volumes, [VolumeChoice::Provision { claim: "data".into() }]);
    assert_eq!(scene.feasible(&pod("second").mounting("data")), [placement.node.as_str()]);
}

#[test]
fn a_pods_claims_are_summed_against_capacity() {
    assert_eq!(
        limited_pool().refusal(&pod("p").mounting("one").mounting("two")),
        "0/1 nodes are available: 1 node(s) did not have enough free storage."
    );
}

#[test]
fn a_volume_being_provisioned_uses_up_capacity() {
    let mut scene = limited_pool();
    scene.place(&pod("first").mounting("one"));
    let [needs, free] = ["60Gi", "40Gi"].map(|size| size.parse().unwrap());
    let short =
        Reason::VolumeBinding(VolumeBindingReason::NoCapacity { claim: "two".into(), needs, free });
    assert_eq!(scene.reasons(&pod("second").mounting("two")), [short]);
}

#[test]
fn an_ephemeral_claim_must_belong_to_its_pod() {
    let scratch = claim("p-scratch", "disks", "1Gi");
    let source = json!({"volumeClaimTemplate": {"spec": scratch["spec"]}});
    let user = pod("p")
        .with(json!({"metadata": {"uid": "mine"}}))
        .push("volumes", json!({"name": "scratch", "ephemeral": source}));
    for (uid, feasible) in [("mine", 1), ("theirs", 0)] {
        let owner =
            json!({"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": uid, "controller": true});
        let owned = scratch.clone().with(json!({"metadata": {"ownerReferences": [owner]}}));
        assert_eq!(limited_pool().with([owned]).feasible(&user).len(), feasible, "{uid}");
    }
}

#[test]
fn a_read_write_once_pod_claim_has_one_user_in_the_cluster() {
    let exclusive = disk("data").map(|it| it.spec(json!({"accessModes": ["ReadWriteOncePod"]})));
    let mut scene = two_zones().with(exclusive).with([pod("old").mounting("data").on("c")]);
    assert_eq!(
        scene.reasons(&pod("p").mounting("data")),
        [Reason::VolumeRestrictions(VolumeInUse::Pvc("data".into()))]
    );
}

#[test]
fn a_pod_on_a_node_that_is_gone_still_holds_its_read_write_once_pod_claim() {
    let exclusive = disk("data").map(|it| it.spec(json!({"accessModes": ["ReadWriteOncePod"]})));
    let mut scene = two_zones().with(exclusive).with([pod("old").mounting("data").on("gone")]);
    assert_eq!(
        scene.reasons(&pod("p").mounting("data")),
        [Reason::VolumeRestrictions(VolumeInUse::Pvc("data".into()))]
    );
}

#[test]
fn an_inline_disk_is_shared_only_between_readers() {
    let using = |name, read_only| {
        let source = json!({"pdName": "shared", "readOnly": read_only});
        pod(name).push("volumes", json!({"name": "disk", "gcePersistentDisk": source}))
    };
    let mut scene = cluster([node("a"), using("old", true).on("a")]);
    assert_eq!(scene.feasible(&using("p", true)), ["a"]);
    assert_eq!(
        scene.reasons(&using("p", false)),
        [Reason::VolumeRestrictions(VolumeInUse::Disk("shared".into()))]
    );
}

#[test]
fn the_attach_limit_counts_a_shared_volume_once() {
    let drivers =
        json!({"drivers": [{"name": DRIVER, "nodeID": "a", "allocatable": {"count": 1}}]});
    let mut scene = cluster([node("a"), object(API, "CSINode", "a").spec(drivers)])
        .with([disk("one"), disk("two")].concat())
        .with([pod("old").mounting("one").on("a")]);
    assert_eq!(scene.feasible(&pod("p").mounting("one")), ["a"]);
    let full =
        Reason::AttachLimit(AttachLimit { driver: DRIVER.into(), limit: 1, attached: 1, needs: 1 });
    assert_eq!(scene.reasons(&pod("p").mounting("two")), [full]);
}

#[test]
fn the_reason_is_that_of_a_claim_already_sent_to_the_node_and_then_of_the_smallest() {
    let sent = json!({"metadata": {"annotations": {"volume.kubernetes.io/selected-node": "a"}}});
    let mut scene = limited_pool().with([
        late_class("local", "kubernetes.io/no-provisioner"),
        claim("small-local", "local", "1Gi"),
        claim("large-local", "local", "900Gi"),
        claim("large", "disks", "200Gi"),
        claim("sent", "disks", "200Gi").with(sent),
    ]);
    let no_volume = "node(s) didn't find available persistent volumes to bind";
    let no_room = "node(s) did not have enough free storage";
    for (first, second, reason) in [
        ("large", "small-local", no_volume),
        ("large-local", "large", no_room),
        ("small-local", "sent", no_room),
    ] {
        let refusal = scene.refusal(&pod("p").mounting(first).mounting(second));
        assert_eq!(refusal, format!("0/1 nodes are available: 1 {reason}."), "{first}, {second}");
    }
}
