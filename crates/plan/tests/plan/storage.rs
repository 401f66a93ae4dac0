use kubefit_plan::{NoteKind, Verdict};

use crate::manifests::*;

const CLAIM: &str = "spec: {accessModes: [ReadWriteOnce], storageClassName: disk, resources: {requests: {storage: 1Gi}}}";

fn class(provisioner: &str, mode: &str) -> String {
    object(
        "storage.k8s.io/v1",
        "StorageClass",
        "disk",
        &format!("provisioner: {provisioner}, volumeBindingMode: {mode}"),
    )
}

fn claim(name: &str) -> String {
    object("v1", "PersistentVolumeClaim", name, CLAIM)
}

fn volume(name: &str, zone: &str) -> String {
    let term = format!(
        "{{matchExpressions: [{{key: topology.kubernetes.io/zone, operator: In, values: [{zone}]}}]}}"
    );
    let spec = format!(
        "spec: {{accessModes: [ReadWriteOnce], storageClassName: disk, capacity: {{storage: 1Gi}}, \
         nodeAffinity: {{required: {{nodeSelectorTerms: [{term}]}}}}}}"
    );
    object("v1", "PersistentVolume", name, &spec)
}

fn database(replicas: u32) -> String {
    let own = format!(
        "replicas: {replicas}, volumeClaimTemplates: [{{metadata: {{name: data}}, {CLAIM}}}]"
    );
    workload("StatefulSet", "db", "2", &own, "")
}

#[test]
fn a_stateful_pod_follows_the_claim_that_it_had() {
    let bound = claim("data-db-0").replace("spec: {", "spec: {volumeName: old, ");
    let bound = with_meta(bound, "annotations: {pv.kubernetes.io/bind-completed: 'yes'}");
    let cluster = [
        node("a", 64),
        node_in("b", 2, "z2", ""),
        class("csi.example", "WaitForFirstConsumer"),
        bound,
        volume("old", "z2"),
    ];
    assert_eq!(placed(&plan(&cluster, &[database(2)])), ["db-0@b", "db-1@a"]);
}

#[test]
fn a_static_volume_serves_one_claim() {
    for mode in ["Immediate", "WaitForFirstConsumer"] {
        let cluster =
            [node("a", 64), node_in("b", 4, "z2", ""), class("kubernetes.io/no-provisioner", mode)];
        let plan = plan(&cluster, &[database(2), volume("only", "z2")]);
        assert_eq!(
            (plan.verdict, placed(&plan).join(" ")),
            (Verdict::DoesNotFit, "db-0@b db-1@-".into()),
            "{mode}"
        );
    }
}

#[test]
fn an_immediate_volume_is_a_doubt_only_if_some_zone_has_no_room() {
    let with_second_zone = |cpu| {
        plan(
            &[node("a", 8), node_in("b", cpu, "z2", ""), class("csi.example", "Immediate")],
            &[database(1)],
        )
    };
    assert_eq!(
        [with_second_zone(8).verdict, with_second_zone(1).verdict],
        [Verdict::Fits, Verdict::CannotTell]
    );
    assert_noted(&with_second_zone(8), NoteKind::Assumed, "Immediate");
}

#[test]
fn an_unbound_immediate_claim_in_the_cluster_is_a_sure_refusal() {
    let plan = plan(
        &[node("a", 4), class("csi.example", "Immediate"), claim("data")],
        &[pod("p", "1", USES_DATA)],
    );
    assert_eq!(plan.verdict, Verdict::DoesNotFit);
    assert_eq!(
        messages(&plan),
        ["0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims."]
    );
}

#[test]
fn a_missing_storage_class_is_a_doubt() {
    let plan = plan(&[node("a", 8)], &[database(3)]);
    assert_eq!(plan.verdict, Verdict::CannotTell);
    assert_noted(&plan, NoteKind::Doubt, "StorageClass \"disk\"");
}

#[test]
fn each_pod_gets_the_claim_of_its_ephemeral_volume() {
    let scratch =
        format!("volumes: [{{name: tmp, ephemeral: {{volumeClaimTemplate: {{{CLAIM}}}}}}}]");
    let cluster = [
        node("a", 4),
        class("kubernetes.io/no-provisioner", "WaitForFirstConsumer"),
        volume("only", "z1"),
    ];
    assert_eq!(
        placed(&plan(&cluster, &[deployment("web", 2, "1", &scratch)])),
        ["web-0@a", "web-1@-"]
    );
}

#[test]
fn replicas_share_a_new_read_write_many_claim_across_nodes() {
    let cluster = [node("a", 1), node("b", 1), class("csi.example", "WaitForFirstConsumer")];
    let apply =
        [claim("data").replace("WriteOnce", "WriteMany"), deployment("web", 2, "1", USES_DATA)];
    assert_eq!(plan(&cluster, &apply).verdict, Verdict::Fits);
}

#[test]
fn a_read_write_once_claim_used_on_two_nodes_is_a_doubt() {
    let cluster = [node("a", 1), node("b", 1), class("csi.example", "Immediate")];
    let plan = plan(&cluster, &[claim("data"), deployment("web", 2, "1", USES_DATA)]);
    assert_eq!(plan.verdict, Verdict::CannotTell);
    assert_noted(&plan, NoteKind::Doubt, "ReadWriteOnce");
}

#[test]
fn a_claim_template_replaces_the_volume_of_the_same_name() {
    let placeholder =
        "volumes: [{name: data, persistentVolumeClaim: {claimName: unused}}], containers:";
    let cluster = [node("a", 4), class("csi.example", "WaitForFirstConsumer")];
    assert_eq!(
        placed(&plan(&cluster, &[database(1).replace("containers:", placeholder)])),
        ["db-0@a"]
    );
}

#[test]
fn a_volume_that_is_set_aside_goes_to_its_claim() {
    let reserved = volume("mine", "z2")
        .replace("spec: {", "spec: {claimRef: {namespace: default, name: data-db-1}, ");
    let cluster = [node("a", 4), node_in("b", 4, "z2", ""), class("csi.example", "Immediate")];
    let plan = plan(&cluster, &[database(2), reserved, volume("spare", "z1")]);
    assert_eq!(placed(&plan), ["db-0@a", "db-1@b"]);
}
