//! Builds manifests, asks the questions, and reads the answers.

use kubefit_plan::{Acceptance, Asks, Error, Explanation, NoteKind, Plan, Question};
use kubefit_report::Worded;

pub fn question(cluster: &[String], apply: &[String]) -> Question {
    let read = |documents: &[String]| {
        if documents.is_empty() {
            return Vec::new();
        }
        let options = kubefit_input::Options::default();
        let text = documents.join("\n---\n");
        kubefit_input::read_stream("test.yaml", text.as_bytes(), &options)
            .unwrap_or_else(|it| panic!("{it}"))
            .objects
    };
    Question { cluster: read(cluster), apply: read(apply), ..Question::default() }
}

pub fn plan(cluster: &[String], apply: &[String]) -> Plan {
    kubefit_plan::plan(question(cluster, apply)).unwrap()
}

pub fn ask(
    cluster: &[String],
    apply: &[String],
    set: impl FnOnce(&mut Asks),
) -> Result<Plan, Error> {
    let mut question = question(cluster, apply);
    // These clusters have pods without their owners, and all their budgets and DaemonSets.
    question.accepted = ["absent-budgets", "absent-daemon-sets"]
        .map(|code| Acceptance { code, object: None })
        .into();
    set(&mut question.asks);
    kubefit_plan::plan(question)
}

pub fn explain(cluster: &[String], apply: &[String], target: &str) -> Explanation {
    kubefit_plan::explain(question(cluster, apply), target, None).unwrap()
}

/// Each pod as `name@node`, or `name@-`.
pub fn placed(plan: &Plan) -> Vec<String> {
    plan.pods()
        .map(|(_, pod)| format!("{}@{}", pod.name, pod.outcome.as_deref().unwrap_or("-")))
        .collect()
}

pub fn messages(plan: &Plan) -> Vec<String> {
    plan.pods().filter_map(|(_, pod)| Some(pod.outcome.as_ref().err()?.message())).collect()
}

#[track_caller]
pub fn assert_noted(plan: &Plan, kind: NoteKind, words: &str) {
    let noted = plan.notes.iter().any(|note| note.kind == kind && note.message().contains(words));
    assert!(noted, "no {kind:?} with {words:?} in {:#?}", plan.notes);
}

pub fn object(api: &str, kind: &str, name: &str, body: &str) -> String {
    format!("{{apiVersion: {api}, kind: {kind}, metadata: {{name: {name}}}, {body}}}")
}

/// Adds fields to an object's metadata.
pub fn with_meta(object: String, fields: &str) -> String {
    object.replacen("metadata: {", &format!("metadata: {{{fields}, "), 1)
}

pub fn node(name: &str, cpu: u32) -> String {
    node_in(name, cpu, "z1", "")
}

pub fn node_in(name: &str, cpu: u32, zone: &str, spec: &str) -> String {
    let body = format!(
        "spec: {{{spec}}}, status: {{allocatable: {{cpu: {cpu}, memory: 8Gi, pods: 110}}}}"
    );
    let labels =
        format!("labels: {{kubernetes.io/hostname: {name}, topology.kubernetes.io/zone: {zone}}}");
    with_meta(object("v1", "Node", name, &body), &labels)
}

fn pod_spec(cpu: &str, more: &str) -> String {
    format!(
        "spec: {{containers: [{{name: app, image: app, resources: {{requests: {{cpu: {cpu}}}}}}}], {more}}}"
    )
}

pub fn pod(name: &str, cpu: &str, more: &str) -> String {
    object("v1", "Pod", name, &pod_spec(cpu, more))
}

pub fn running(name: &str, cpu: &str, node: &str) -> String {
    pod(name, cpu, &format!("nodeName: {node}"))
}

/// A running pod of the workload `app`, whose direct owner is `kind`.
pub fn member(kind: &str, app: &str, name: &str, cpu: &str, node: &str) -> String {
    let (owner, hash) = match kind {
        "ReplicaSet" => (format!("{app}-5d8f"), ", pod-template-hash: 5d8f"),
        _ => (app.to_owned(), ""),
    };
    let api = if kind == "Job" { "batch/v1" } else { "apps/v1" };
    let owner = format!(
        "ownerReferences: [{{apiVersion: {api}, kind: {kind}, name: {owner}, controller: true}}]"
    );
    with_meta(running(name, cpu, node), &format!("labels: {{app: {app}{hash}}}, {owner}"))
}

/// The running pod `<app>-<n>` of the Deployment `app`.
pub fn replica(app: &str, n: usize, cpu: &str, node: &str) -> String {
    member("ReplicaSet", app, &format!("{app}-{n}"), cpu, node)
}

pub fn budget(app: &str, limit: &str) -> String {
    let spec = format!("spec: {{{limit}, selector: {{matchLabels: {{app: {app}}}}}}}");
    object("policy/v1", "PodDisruptionBudget", app, &spec)
}

/// `own` goes in the workload's spec, and `more` in its template's.
pub fn workload(kind: &str, name: &str, cpu: &str, own: &str, more: &str) -> String {
    let template =
        format!("template: {{metadata: {{labels: {{app: {name}}}}}, {}}}", pod_spec(cpu, more));
    let selector = format!("selector: {{matchLabels: {{app: {name}}}}}");
    match kind {
        "Job" => object("batch/v1", kind, name, &format!("spec: {{{template}, {own}}}")),
        "CronJob" => object(
            "batch/v1",
            kind,
            name,
            &format!("spec: {{jobTemplate: {{spec: {{{template}}}}}}}"),
        ),
        _ => object("apps/v1", kind, name, &format!("spec: {{{selector}, {template}, {own}}}")),
    }
}

pub fn deployment(name: &str, replicas: u32, cpu: &str, more: &str) -> String {
    workload("Deployment", name, cpu, &format!("replicas: {replicas}"), more)
}

/// A Deployment whose old pods go first, so that only the end of its rollout matters.
pub fn recreated(name: &str, replicas: u32, cpu: &str) -> String {
    let own = format!("replicas: {replicas}, strategy: {{type: Recreate}}");
    workload("Deployment", name, cpu, &own, "")
}

/// `kind` is `podAffinity` or `podAntiAffinity`.
pub fn affinity(kind: &str, app: &str, more: &str) -> String {
    let term = format!(
        "{{topologyKey: kubernetes.io/hostname, labelSelector: {{matchLabels: {{app: {app}}}}}, {more}}}"
    );
    format!("affinity: {{{kind}: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}")
}

pub const TAINT: &str = "taints: [{key: pool, value: gpu, effect: NoSchedule}]";
pub const USES_DATA: &str = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]";
