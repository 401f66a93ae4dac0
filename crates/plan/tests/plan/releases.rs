//! Which release's rules a plan follows, and what differs between them.

use kubefit_model::{Feature, Version};
use kubefit_plan::Verdict::{self, CannotTell, DoesNotFit, Fits};
use kubefit_plan::{NoteKind, Plan};

use crate::manifests::*;

fn with_status(object: String, fields: &str) -> String {
    object.replacen("status: {", &format!("status: {{{fields}, "), 1)
}

fn on(version: &str, cluster: &[String], apply: &[String], gates: &[(Feature, bool)]) -> Plan {
    let mut question = question(cluster, apply);
    (question.server_version, question.overrides.gates) = (version.parse().ok(), gates.into());
    kubefit_plan::plan(question).unwrap()
}

/// On 1.34, 1.35, 1.36 and 1.37.
fn verdicts(cluster: &[String], apply: &[String]) -> [Verdict; 4] {
    ["1.34", "1.35", "1.36", "1.37"].map(|version| on(version, cluster, apply, &[]).verdict)
}

#[test]
fn the_flag_goes_before_the_server_and_that_before_the_newest_kubelet() {
    let kubelet = |name, version| {
        with_status(node(name, 4), &format!("nodeInfo: {{kubeletVersion: {version}}}"))
    };
    let mixed = [kubelet("a", "v1.35.2-eks-1"), kubelet("b", "v1.36.1+k3s1"), kubelet("c", "odd")];
    for (server, cluster, words) in [
        ("", &mixed[..], "Kubernetes 1.36, as the newest kubelet is 1.36.1"),
        ("", &mixed[2..], "Kubernetes 1.37, as the input shows no version"),
        ("v1.37.0", &mixed, "Kubernetes 1.37, as the API server is 1.37.0"),
        ("v1.29.4", &mixed, "Kubernetes 1.34, the nearest that kubefit knows, as"),
        ("v1.40.0", &mixed, "Kubernetes 1.37, the nearest that kubefit knows, as"),
    ] {
        assert_noted(&on(server, cluster, &[], &[]), NoteKind::Assumed, words);
    }
    let mut question = question(&mixed, &[]);
    (question.server_version, question.overrides.version) =
        (Some(Version::new(36, 0)), "1.35".parse().ok());
    assert_noted(
        &kubefit_plan::plan(question).unwrap(),
        NoteKind::Assumed,
        "Kubernetes 1.35, as --kubernetes-version",
    );
}

#[test]
fn a_gated_toleration_needs_a_sign_that_its_gate_is_on() {
    let tainted = node_in("a", 4, "z1", "taints: [{key: sla, value: '950', effect: NoSchedule}]");
    let above =
        |number: u32| format!("tolerations: [{{key: sla, operator: Gt, value: '{number}'}}]");
    let (cluster, apply) = ([tainted.clone()], [pod("new", "1", &above(900))]);
    assert_eq!(verdicts(&cluster, &apply), [DoesNotFit, CannotTell, CannotTell, CannotTell]);
    for (is_on, verdict) in [(true, Fits), (false, DoesNotFit)] {
        assert_eq!(
            on("1.36", &cluster, &apply, &[(Feature::NumericTolerations, is_on)]).verdict,
            verdict
        );
    }
    let shown = [tainted, pod("old", "1", &format!("nodeName: a, {}", above(900)))];
    assert_eq!(on("1.36", &shown, &apply, &[]).verdict, Fits);
    assert_eq!(on("1.36", &shown, &[pod("new", "1", &above(950))], &[]).verdict, DoesNotFit);
}

#[test]
fn a_pod_needs_a_node_that_declares_its_features() {
    let declaring =
        with_status(node("b", 1), "declaredFeatures: [RestartAllContainersOnContainerExits]");
    let restarts = |cpu| {
        [pod("new", cpu, "").replace(
            "image: app",
            "image: app, restartPolicyRules: [{action: RestartAllContainers}]",
        )]
    };
    assert_eq!(
        verdicts(&[node("a", 4)], &restarts("2")),
        [Fits, CannotTell, DoesNotFit, DoesNotFit]
    );
    let cluster = [node("a", 4), declaring];
    assert_eq!(placed(&on("1.36", &cluster, &restarts("1"), &[])), ["new@b"]);
    assert_eq!(on("1.35", &cluster, &restarts("2"), &[]).verdict, DoesNotFit);
}

#[test]
fn a_resizing_pod_holds_what_its_release_says() {
    let cpu = |cores: u32| format!("{{requests: {{cpu: {cores}}}}}");
    let status = |name, cores| {
        format!("{{name: {name}, allocatedResources: {{cpu: {cores}}}, resources: {}}}", cpu(cores))
    };
    let swapping = format!(
        "spec: {{nodeName: a, containers: [{{name: x, resources: {}}}, {{name: z, resources: {}}}]}}, status: {{containerStatuses: [{}, {}]}}",
        cpu(3),
        cpu(1),
        status("x", 1),
        status("z", 3)
    );
    let shrinking = format!(
        "spec: {{nodeName: a, resources: {}, containers: [{{name: x}}]}}, status: {{allocatedResources: {{cpu: 6}}, resources: {}}}",
        cpu(1),
        cpu(6)
    );
    let claiming = "spec: {nodeName: a, containers: [{name: x}]}, status: {nodeAllocatableResourceClaimStatuses: [\
        {containers: [x], mapping: [{name: cpu, quantity: 4}], overhead: [{name: cpu, perPod: 1, perContainer: 1}]}]}";
    let beside =
        |body| verdicts(&[node("a", 7), object("v1", "Pod", "old", body)], &[pod("new", "2", "")]);
    assert_eq!(beside(&swapping), [DoesNotFit, DoesNotFit, DoesNotFit, Fits]);
    assert_eq!(beside(&shrinking), [Fits, Fits, DoesNotFit, DoesNotFit]);
    assert_eq!(beside(claiming), [DoesNotFit; 4]);
}

#[test]
fn late_pod_level_limits_count_against_a_quota() {
    let quota = object("v1", "ResourceQuota", "most", "spec: {hard: {limits.cpu: 3}}");
    let new = pod("new", "4", "resources: {requests: {cpu: 4}}").replacen(
        "requests: {cpu: 4}",
        "requests: {cpu: 1}, limits: {cpu: 2}",
        1,
    );
    assert_eq!(verdicts(&[node("a", 8), quota], &[new]), [Fits, Fits, Fits, DoesNotFit]);
}

/// The new pods must be beside every other on a new node, so they start only once all old ones have gone.
#[test]
fn a_stateful_set_replaces_as_many_pods_at_once_as_its_release_lets_it() {
    let old = |name| member("StatefulSet", "db", name, "2", "a");
    let cluster = [node("a", 4), node("b", 1), old("db-0"), old("db-1")];
    let update = |strategy: &str| {
        let more = format!(
            "nodeSelector: {{kubernetes.io/hostname: b}}, {}",
            affinity("podAffinity", "db", "")
        );
        [workload(
            "StatefulSet",
            "db",
            "500m",
            &format!("replicas: 2, updateStrategy: {strategy}"),
            &more,
        )]
    };
    let both = update("{rollingUpdate: {maxUnavailable: 100%}}");
    assert_eq!(verdicts(&cluster, &both), [DoesNotFit, DoesNotFit, DoesNotFit, Fits]);
    assert_eq!(on("1.35.3", &cluster, &both, &[]).verdict, Fits);
    assert_eq!(
        verdicts(&cluster, &update("{rollingUpdate: {maxUnavailable: 99%}}")),
        [DoesNotFit; 4]
    );
    let recreate = update("{type: Recreate}");
    assert_eq!(verdicts(&cluster, &recreate), [DoesNotFit, DoesNotFit, DoesNotFit, CannotTell]);
    assert_eq!(
        on("1.37", &cluster, &recreate, &[(Feature::StatefulSetRecreate, true)]).verdict,
        Fits
    );
}

#[test]
fn an_unknown_value_in_a_dump_is_no_error() {
    let odd = workload("Deployment", "odd", "1", "strategy: {type: Teleport}", "");
    assert_eq!(plan(&[node("a", 4), odd], &[pod("new", "1", "")]).verdict, Fits);
}

#[test]
fn a_pod_from_before_the_upgrade_is_replaced_with_the_late_defaults() {
    let old = replica("web", 0, "1", "a")
        .replace("requests: {", "limits: {cpu: 1}, requests: {")
        .replace("containers:", "resources: {requests: {cpu: 3}}, containers:");
    let quota = object("v1", "ResourceQuota", "q", "spec: {hard: {limits.cpu: 2}}");
    let drained = |version: &str| {
        let nodes = ["a", "b"].map(|name| {
            with_status(node(name, 4), &format!("nodeInfo: {{kubeletVersion: {version}}}"))
        });
        let cluster = [nodes, [old.clone(), quota.clone()]].concat();
        ask(&cluster, &[], |it| it.outages.drain.push("a".into())).unwrap().verdict
    };
    assert_eq!([drained("v1.36.1"), drained("v1.37.1")], [Fits, DoesNotFit]);
}

#[test]
fn an_empty_pod_level_size_is_a_doubt_under_a_quota_on_best_effort_pods() {
    let quota = object("v1", "ResourceQuota", "q", "spec: {hard: {pods: 0}, scopes: [BestEffort]}");
    let (cluster, empty) = ([node("a", 4), quota], [pod("p", "1", "resources: {}")]);
    assert_eq!(verdicts(&cluster, &empty), [CannotTell, CannotTell, CannotTell, Fits]);
    assert_eq!(verdicts(&cluster, &[pod("p", "1", "resources: null")]), [Fits; 4]);
    assert_eq!(verdicts(&cluster[..1], &empty), [Fits; 4]);
}
