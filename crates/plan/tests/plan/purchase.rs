//! `--node-types`

use std::collections::BTreeSet;

use kubefit_model::{Object, ZONE_LABEL};
use kubefit_plan::{NodeType, NoteKind, Plan, Purchase, Verdict};
use kubefit_report::Worded;

use crate::manifests::*;

/// Each type is its name, its CPUs and its price.
fn buy(cluster: &[String], apply: &[String], types: &[(&str, u32, f64)]) -> Plan {
    let node_type = |&(name, cpu, price): &(&str, u32, f64)| {
        let Object::Node(mut node) = question(&[node(name, cpu)], &[]).cluster.remove(0) else {
            panic!("not a node")
        };
        node.labels.remove(ZONE_LABEL);
        NodeType { node: *node, price }
    };
    let mut question = question(cluster, apply);
    question.asks.node_types = types.iter().map(node_type).collect();
    kubefit_plan::plan(question).unwrap()
}

#[track_caller]
fn purchase(plan: &Plan) -> &Purchase {
    assert_eq!(plan.verdict, Verdict::Fits, "{:#?} {:#?}", messages(plan), plan.notes);
    plan.purchase.as_ref().unwrap()
}

fn types(plan: &Plan) -> Vec<&str> {
    plan.nodes.iter().filter_map(|node| node.bought_as.as_deref()).collect()
}

fn full_zones() -> Vec<String> {
    let zone = |zone| [node_in(zone, 1, zone, ""), running(zone, "1", zone)];
    ["z1", "z2", "z3"].into_iter().flat_map(zone).collect()
}

fn spread(key: &str) -> String {
    format!(
        "topologySpreadConstraints: [{{maxSkew: 1, topologyKey: {key}, whenUnsatisfiable: \
         DoNotSchedule, labelSelector: {{matchLabels: {{app: web}}}}}}]"
    )
}

const SIZES: &[(&str, u32, f64)] = &[("small", 2, 3.0), ("large", 8, 8.0)];

#[test]
fn buys_the_cheapest_mix_without_a_cluster() {
    let plan = buy(&[], &[deployment("web", 10, "1", "")], SIZES);
    assert_eq!(types(&plan), ["large", "small"]);
    assert_eq!(purchase(&plan).packed.price(), 11.0);
    assert!((9.9..=11.0).contains(&purchase(&plan).lower_bound));
    assert!(plan.notes.iter().all(|note| !note.message().contains("no nodes")));
}

#[test]
fn fills_existing_nodes_first() {
    let buy = |replicas| buy(&[node("a", 4)], &[deployment("web", replicas, "1", "")], SIZES);
    assert_eq!(purchase(&buy(4)).packed.nodes(), 0);
    assert_eq!(types(&buy(6)), ["small"]);
    assert_eq!(purchase(&buy(6)).lower_bound, 2.0);
}

#[test]
fn keeps_existing_nodes_for_pods_that_no_type_takes() {
    let apply = [deployment("a", 2, "1", ""), pod("z", "16", "")];
    let plan = buy(&[node("huge", 16)], &apply, SIZES);
    assert_eq!(purchase(&plan).packed.price(), 3.0);
}

#[test]
fn bought_nodes_run_the_daemon_sets_of_both_inputs() {
    let daemon =
        |name| workload("DaemonSet", name, "1", "", "nodeSelector: {kubernetes.io/os: linux}");
    let plan = buy(&[daemon("logs")], &[daemon("mesh"), deployment("web", 7, "1", "")], SIZES);
    assert_eq!(purchase(&plan).packed.price(), 16.0);
    let pods: Vec<_> =
        plan.workloads.iter().map(|it| (it.id.name.as_str(), it.pods.len())).collect();
    assert_eq!(pods, [("logs", 2), ("mesh", 2), ("web", 7)]);
    assert!(plan.notes.iter().all(|note| !note.message().contains("No node suits")));
}

#[test]
fn a_daemon_set_known_only_by_its_pods_is_a_doubt() {
    let cluster = [node("a", 1), member("DaemonSet", "logs", "logs-x", "1", "a")];
    let plan = buy(&cluster, &[pod("web", "2", "")], SIZES);
    assert_eq!(plan.verdict, Verdict::CannotTell);
    assert_noted(&plan, NoteKind::Doubt, "DaemonSet default/logs");
}

#[test]
fn each_bought_node_is_a_host_of_its_own() {
    let apart = affinity("podAntiAffinity", "web", "");
    let plan = buy(&[], &[deployment("web", 3, "100m", &apart)], SIZES);
    assert_eq!(types(&plan), ["small"; 3]);
    assert!((purchase(&plan).lower_bound - 9.0).abs() < 0.01);
}

#[test]
fn workloads_that_repel_each_other_get_separate_nodes() {
    let apply = [
        deployment("a", 1, "1", ""),
        deployment("b", 1, "1", &affinity("podAntiAffinity", "a", "")),
    ];
    assert_eq!(purchase(&buy(&[], &apply, SIZES)).packed.price(), 6.0);
}

#[test]
fn pods_that_must_be_together_get_a_node_for_both() {
    let apply =
        [deployment("a", 1, "2", &affinity("podAffinity", "b", "")), deployment("b", 1, "2", "")];
    assert_eq!(purchase(&buy(&[], &apply, SIZES)).packed.price(), 8.0);
}

#[test]
fn spread_buys_in_every_zone() {
    let plan = buy(&full_zones(), &[deployment("web", 6, "1", &spread(ZONE_LABEL))], SIZES);
    let zones: BTreeSet<_> = purchase(&plan).packed.0.iter().map(|lot| &lot.zone).collect();
    assert_eq!((zones.len(), types(&plan)), (3, vec!["small"; 3]));
    assert!(purchase(&plan).lower_bound <= 8.0);
}

#[test]
fn spread_over_hosts_counts_the_full_nodes() {
    let web = deployment("web", 4, "1", &spread("kubernetes.io/hostname"));
    assert_eq!(purchase(&buy(&full_zones(), &[web], SIZES)).packed.price(), 12.0);
}

#[test]
fn a_zonal_volume_decides_the_zone() {
    let term = format!("{{matchExpressions: [{{key: {ZONE_LABEL}, operator: In, values: [z2]}}]}}");
    let size = "accessModes: [ReadWriteOnce]";
    let volume = format!(
        "spec: {{{size}, capacity: {{storage: 1Gi}}, nodeAffinity: {{required: {{nodeSelectorTerms: [{term}]}}}}}}"
    );
    let claim = format!("spec: {{{size}, resources: {{requests: {{storage: 1Gi}}}}}}");
    let apply = [
        object("v1", "PersistentVolume", "disk", &volume),
        object("v1", "PersistentVolumeClaim", "data", &claim),
        pod("db", "1", USES_DATA),
    ];
    let plan = buy(&full_zones(), &apply, SIZES);
    assert_eq!(purchase(&plan).packed.0[0].zone.as_deref(), Some("z2"));
}

#[test]
fn a_pod_that_no_type_takes_does_not_fit() {
    let plan = buy(&[], &[pod("giant", "9", ""), pod("web", "1", "")], SIZES);
    assert_eq!(plan.verdict, Verdict::DoesNotFit);
    assert_eq!(placed(&plan), ["giant@-", "web@new-small-1"]);
    assert!(messages(&plan)[0].contains("No node type takes it: large ("), "{:?}", messages(&plan));
}

#[test]
fn a_scheduler_that_spreads_needs_more_than_the_packing() {
    let apply = [deployment("a", 2, "4", ""), deployment("b", 1, "8", "")];
    let plan = buy(&[], &apply, &SIZES[1..]);
    let Purchase { packed, unpacked, .. } = purchase(&plan);
    assert_eq!((packed.nodes(), unpacked.as_ref().unwrap().nodes()), (2, 3));
}

#[test]
fn a_change_is_rolled_out_on_the_bought_nodes_too() {
    let set = workload("ReplicaSet", "idle", "1", "replicas: 0", "");
    let cluster = [node("a", 4), replica("web", 0, "3", "a"), deployment("web", 1, "3", ""), set];
    let own = "replicas: 2, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}";
    let plan = buy(&cluster, &[workload("Deployment", "web", "4", own, "")], &[("small", 4, 1.0)]);
    assert_eq!((plan.verdict, types(&plan)), (Verdict::Fits, vec!["small"]));
}

#[test]
fn the_bound_counts_no_room_on_tainted_nodes() {
    let cluster = [node("a", 4), node_in("pool", 64, "z1", TAINT)];
    let plan = buy(&cluster, &[deployment("web", 12, "1", "")], &[("small", 4, 1.0)]);
    assert_eq!(purchase(&plan).lower_bound, 2.0);
}

#[test]
fn the_daemons_of_bought_nodes_count_against_quotas() {
    let verdict = |pods| {
        let quota = crate::quotas::quota(&format!("hard: {{pods: {pods}}}"), "");
        let apply =
            [deployment("web", 2, "3", ""), workload("DaemonSet", "logs", "1", "", ""), quota];
        buy(&[], &apply, &[("small", 4, 1.0)]).verdict
    };
    assert_eq!([4, 3].map(verdict), [Verdict::Fits, Verdict::DoesNotFit]);
}
