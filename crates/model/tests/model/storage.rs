use kubefit_model::{AccessMode, PodVolume, VolumeHandle, masked};
use serde_json::{Value, json};

use crate::fixtures::{amount, decoded, shape};

#[test]
fn only_volumes_that_affect_placement_are_kept() {
    let volumes = shape(json!({"volumes": [
        {"name": "a", "emptyDir": {}},
        {"name": "b", "persistentVolumeClaim": {"claimName": "data"}, "rbd": null},
        {"name": "c", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}},
        {"name": "d", "rbd": {"image": "disk", "monitors": ["m"], "readOnly": true}},
        {"name": "e", "image": {"reference": "models"}},
    ]}))
    .spec
    .volumes;
    let [claim, ephemeral, PodVolume::Disk(disk)] = &volumes[..] else { panic!("{volumes:?}") };
    assert_eq!(claim.claim_name("web").unwrap(), "data");
    assert_eq!(ephemeral.claim_name("web").unwrap(), "web-c");
    assert_eq!((&*disk.id, disk.read_only, disk.monitors.len()), ("rbd/disk", true, 1));
}

#[test]
fn a_volume_without_a_phase_is_available_unless_claimed() {
    let available = |body: Value| decoded!(Volume, "PersistentVolume", body).available;
    assert!(available(json!({})));
    assert!(available(json!({"status": {"phase": "Available"}})));
    assert!(!available(json!({"spec": {"claimRef": {"name": "data"}}})));
    assert!(!available(json!({"status": {"phase": "Released"}})));
}

#[test]
fn an_in_tree_disk_counts_against_its_csi_driver() {
    let handle = |spec: Value| decoded!(Volume, "PersistentVolume", {"spec": spec}).handle;
    let expected = Some(VolumeHandle { driver: "ebs.csi.aws.com".into(), id: masked("vol-1") });
    assert_eq!(handle(json!({"awsElasticBlockStore": {"volumeID": "aws://zone/vol-1"}})), expected);
    assert_eq!(
        handle(json!({"csi": {"driver": "ebs.csi.aws.com", "volumeHandle": "vol-1"}})),
        expected
    );
    assert_eq!(handle(json!({"iscsi": {"iqn": "target"}})), None);
}

#[test]
fn a_claim_is_bound_by_its_annotation_or_its_phase() {
    let spec =
        json!({"volumeName": "v", "accessModes": ["ReadWriteOncePod"], "volumeMode": "Block"});
    let claim = |annotations: Value, phase: &str| {
        decoded!(Pvc, "PersistentVolumeClaim",
            {"metadata": {"annotations": annotations}, "spec": spec, "status": {"phase": phase}})
    };
    assert!(claim(json!({"pv.kubernetes.io/bind-completed": "yes"}), "").bound_volume().is_some());
    assert!(claim(json!({}), "Bound").bound_volume().is_some());
    let pending = claim(json!({"volume.kubernetes.io/selected-node": "a"}), "Pending");
    assert_eq!((pending.bound_volume(), pending.selected_node.as_deref()), (None, Some("a")));
    assert_eq!(
        (pending.spec.block, pending.spec.access_modes),
        (true, vec![AccessMode::ReadWriteOncePod])
    );
}

#[test]
fn a_class_has_a_mode_topologies_and_maybe_the_old_default_mark() {
    let class = decoded!(StorageClass, "StorageClass", {
        "metadata": {"annotations": {"storageclass.beta.kubernetes.io/is-default-class": "true"}},
        "volumeBindingMode": "WaitForFirstConsumer",
        "allowedTopologies": [{"matchLabelExpressions": [{"key": "zone", "values": ["a", "b"]}]}],
    });
    assert!(class.is_default && class.waits_for_consumer);
    assert_eq!(class.topologies.unwrap().terms[0].labels[0].to_string(), "zone in (a,b)");
}

#[test]
fn csi_limits_capacities_and_attachments_are_read() {
    let drivers = json!([{"name": "a", "allocatable": {"count": 0}}, {"name": "b"}]);
    assert_eq!(
        decoded!(CsiNode, "CSINode", {"spec": {"drivers": drivers}}).limits,
        [("a".into(), 0)]
    );
    assert!(decoded!(CsiDriver, "CSIDriver", {"spec": {"storageCapacity": true}}).reports_capacity);
    let it = decoded!(StorageCapacity, "CSIStorageCapacity", {"capacity": "1Ti"});
    assert_eq!((it.capacity, it.largest_volume, it.nodes), (Some(amount("1Ti")), None, None));
    let spec = json!({"nodeName": "n", "attacher": "a", "source": {"persistentVolumeName": "v"}});
    let it = decoded!(Attachment, "VolumeAttachment", {"spec": spec});
    assert_eq!((&*it.node, &*it.driver, it.volume.as_deref()), ("n", "a", Some("v")));
}

#[test]
fn a_volumes_class_comes_from_the_old_annotation_first() {
    let volume = |annotations: Value| {
        decoded!(Volume, "PersistentVolume",
            {"metadata": {"annotations": annotations}, "spec": {"storageClassName": "new"}})
    };
    assert_eq!(volume(json!({"volume.beta.kubernetes.io/storage-class": "old"})).class, "old");
    assert_eq!(volume(json!({})).class, "new");
}
