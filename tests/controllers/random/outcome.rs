//! Whether a change really succeeded, read from dumps of the cluster before and after it.

use kubefit_testkit::object_path;
use serde_json::Value;

use super::kubelet::{has_condition, is_owned_by, is_terminating};
use super::scenario::{Question, Scenario};
use crate::text;

/// Why "fits" would be wrong, if it would.
pub fn failure(scenario: &Scenario, before: &[Value], after: &[Value]) -> Option<String> {
    let applied = scenario.question.applied();
    let incomplete = || applied.iter().find_map(|it| incomplete(scenario, it, after));
    // A workload that was short of pods already is not held against the change.
    let shrunk = || {
        let mut workloads = scenario.objects.iter().filter(|it| it["spec"]["template"].is_object());
        workloads.find_map(|it| {
            let [was, is] = [before, after].map(|dump| running(scenario, it, dump).len());
            (is < was).then(|| format!("{} went from {was} pods to {is}", name(it)))
        })
    };
    pending(after).or_else(|| undrained(scenario, after)).or_else(incomplete).or_else(shrunk)
}

pub fn pending(dump: &[Value]) -> Option<String> {
    let pod = pods(dump).find(|pod| pod["spec"]["nodeName"].is_null())?;
    Some(format!("{} has no node: {}", name(pod), pod["status"]["conditions"][0]["message"]))
}

fn undrained(scenario: &Scenario, dump: &[Value]) -> Option<String> {
    let Question::Drain(node) = &scenario.question else { return None };
    let mut left = pods(dump).filter(|pod| pod["spec"]["nodeName"] == *node);
    let pod = left.find(|pod| !is_owned_by(pod, "DaemonSet"))?;
    let why = if is_terminating(pod) { "never terminates" } else { "cannot be evicted" };
    Some(format!("{} {why}", name(pod)))
}

/// Scaling needs its pods to run. A rollout needs them updated and ready too.
fn incomplete(scenario: &Scenario, manifest: &Value, dump: &[Value]) -> Option<String> {
    let is_same = |it: &&Value| object_path(it) == object_path(manifest);
    let stored = dump.iter().find(is_same).unwrap();
    let (spec, status) = (&stored["spec"], &stored["status"]);
    let (wanted, updated) = match text(&stored["kind"]) {
        "DaemonSet" => (&status["desiredNumberScheduled"], &status["updatedNumberScheduled"]),
        "Job" => (&spec["parallelism"], &status["active"]),
        _ => (&spec["replicas"], &status["updatedReplicas"]),
    };
    let [wanted, updated] = [wanted, updated].map(|it| it.as_u64().unwrap_or(0) as usize);
    let pods = running(scenario, manifest, dump);
    let (running, ready) =
        (pods.len(), pods.iter().filter(|it| has_condition(it, "Ready")).count());
    let old = scenario.objects.iter().find(is_same);
    let is_rollout = old.is_some_and(|old| old["spec"]["template"] != manifest["spec"]["template"]);
    (running != wanted || is_rollout && (updated != wanted || ready != wanted)).then(|| {
        format!(
            "{} wants {wanted} pods: {running} run, {updated} updated, {ready} ready",
            name(stored)
        )
    })
}

fn running<'a>(scenario: &Scenario, workload: &Value, dump: &'a [Value]) -> Vec<&'a Value> {
    pods(dump)
        .filter(|pod| pod["metadata"]["labels"]["app"] == workload["metadata"]["name"])
        .filter(|pod| pod["status"]["phase"] == "Running" && !is_terminating(pod))
        .filter(|pod| pod["spec"]["nodeName"].as_str() != scenario.dead_node.as_deref())
        .collect()
}

fn pods(dump: &[Value]) -> impl Iterator<Item = &Value> {
    dump.iter().filter(|it| it["kind"] == "Pod")
}

fn name(object: &Value) -> String {
    format!("{}/{}", text(&object["kind"]), text(&object["metadata"]["name"]))
}
