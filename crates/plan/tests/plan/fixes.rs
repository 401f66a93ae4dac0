use crate::manifests::*;

fn fixes(cluster: &[String], apply: String) -> Vec<String> {
    explain(cluster, &[apply], "web").fixes.iter().map(|fix| fix.steps.join(" + ")).collect()
}

#[test]
fn a_full_node_offers_a_lower_request_a_move_or_another_node() {
    let cluster = [node("a", 3), node("b", 1), running("x", "760m", "a"), running("z", "1", "a")];
    let expected = [
        "move default/x off a",
        "lower the cpu request from 2 to 1.24",
        "add a node like a (3 cpu, 8Gi memory, in z1)",
    ];
    assert_eq!(fixes(&cluster, pod("web", "2", "")), expected);
}

#[test]
fn a_pod_that_has_nowhere_to_go_is_not_moved() {
    let offered = fixes(&[node("a", 2), running("x", "2", "a")], pod("web", "1", ""));
    assert_eq!(offered, ["add a node like a (2 cpu, 8Gi memory, in z1)"]);
}

#[test]
fn changes_are_combined_where_one_is_not_enough() {
    let cluster = [node_in("a", 2, "z1", &format!("unschedulable: true, {TAINT}"))];
    let offered = fixes(&cluster, pod("web", "3", ""));
    assert_eq!(
        offered[0],
        "uncordon a + tolerate the taint pool=gpu:NoSchedule + lower the cpu request from 3 to 2"
    );
}

#[test]
fn a_selector_is_dropped_or_the_node_labelled() {
    let offered = fixes(&[node("a", 2)], pod("web", "1", "nodeSelector: {disk: ssd}"));
    assert_eq!(offered, ["drop disk=ssd from the nodeSelector", "label a with disk=ssd"]);
}

#[test]
fn a_spread_is_loosened_by_as_little_as_it_takes() {
    let spread = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, \
                  whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]";
    let offered =
        fixes(&[node("a", 8), node_in("b", 0, "z2", "")], deployment("web", 2, "1", spread));
    assert_eq!(offered[0], "raise maxSkew over topology.kubernetes.io/zone from 1 to 2");
}

#[test]
fn anti_affinity_is_softened_or_given_another_node() {
    let offered =
        fixes(&[node("a", 8)], deployment("web", 2, "1", &affinity("podAntiAffinity", "web", "")));
    assert!(
        offered.contains(&"add a node like a (8 cpu, 8Gi memory, in z1)".to_owned()),
        "{offered:?}"
    );
    assert!(offered.iter().any(|fix| fix.starts_with("make the pod anti-affinity")), "{offered:?}");
}

#[test]
fn a_host_port_is_freed() {
    let on_port = |pod: String| {
        pod.replace("image: app", "image: app, ports: [{containerPort: 80, hostPort: 80}]")
    };
    let cluster = [node("a", 8), node("b", 1), on_port(running("x", "1", "a"))];
    assert_eq!(
        fixes(&cluster, on_port(pod("web", "2", "")))[..2],
        ["move default/x off a", "stop using the host port 80"]
    );
}

#[test]
fn a_gate_is_removed_and_a_claim_created() {
    let held = pod("web", "1", &format!("schedulingGates: [{{name: quota}}], {USES_DATA}"));
    let expected =
        ["remove the scheduling gate quota + create the claim data, with a volume to bind to"];
    assert_eq!(fixes(&[node("a", 8)], held), expected);
}

#[test]
fn a_lower_request_stays_above_a_limit_ranges_floor() {
    let range =
        object("v1", "LimitRange", "floor", "spec: {limits: [{type: Container, min: {cpu: 3}}]}");
    assert_eq!(
        fixes(&[node("a", 2), range], pod("web", "3", "")),
        ["add a node like a (2 cpu, 8Gi memory, in z1), but with 3 cpu allocatable"]
    );
}

#[test]
fn a_new_node_has_room_for_its_daemons_too() {
    let cluster = [node("a", 2), member("DaemonSet", "logs", "logs-x", "1500m", "a")];
    let larger = "add a node like a (2 cpu, 8Gi memory, in z1), but with 4 cpu allocatable";
    assert_eq!(
        fixes(&cluster, pod("web", "2", "")),
        ["lower the cpu request from 2 to 500m", larger]
    );
}

#[test]
fn a_label_that_no_node_has_is_offered_as_it_was_probably_meant() {
    let cluster = [node_in("a", 2, "eu-west-1a", ""), node_in("b", 2, "us-east-1b", "")];
    let first = |selector: &str| {
        fixes(&cluster, pod("web", "1", &format!("nodeSelector: {{{selector}}}"))).remove(0)
    };
    let meant = "write topology.kubernetes.io/zone=eu-west-1a in the nodeSelector, as no node has";
    for (key, value) in [
        ("topology.kubernetes.io/zone", "eu-west1-A"),
        ("topology.kubernetes.io/zones", "eu-west-1a"),
    ] {
        assert_eq!(first(&format!("{key}: {value}")), format!("{meant} {key}={value}"));
    }
    assert!(first("topology.kubernetes.io/zone: mars").starts_with("drop "));
}
