//! The pods of a plan that got no node, and why.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use kubefit_place::plugins::{NodeAffinityReason, UnqueuedReason, VolumeBindingReason};
use kubefit_place::{Reason, Refusal};
use kubefit_plan::{Note, Obstacle, Plan, WorkloadChange, WorkloadPlan};

use super::notes::MOST_NOTES;
use super::page::Page;
use super::style::{BAD, FAINT, PLAIN, WARNING};
use super::words::{count, list, number, workload};
use crate::wording::Worded;
use kubefit_model::StableSort;

const MOST_CAUSES: usize = 10;
const MOST_WORKLOADS_OF_A_CAUSE: usize = 6;
const MOST_REASONS: usize = 6;

/// Replicas that fail in the same words.
struct Replicas<'a> {
    workload: &'a WorkloadPlan,
    obstacle: &'a Obstacle,
    pods: Vec<&'a str>,
}

/// Workloads that fail in the same words, and with the same details.
struct Cause<'a> {
    details: Vec<String>,
    sufferers: Vec<Replicas<'a>>,
}

pub fn print(page: &mut Page, plan: &Plan) {
    let Some((namespace, pod)) = print_causes(page, plan) else { return };
    // `explain` would see another cluster, or a shell more than a name.
    let is_plain = |it: char| it.is_ascii_alphanumeric() || matches!(it, '-' | '.' | '_');
    if plan.outage.is_some()
        || !plan.is_as_given
        || !pod.chars().chain(namespace.chars()).all(is_plain)
    {
        return;
    }
    page.paragraph("  ", FAINT, "For every reason and for fixes, run this with the same files:");
    page.command(&format!("kubefit explain Pod/{pod} -n {namespace}"));
}

/// Returns the namespace and the name of the first pod.
pub fn print_causes<'a>(page: &mut Page, plan: &'a Plan) -> Option<(&'a str, &'a str)> {
    let causes = causes(plan);
    let first = &causes.first()?.sufferers[0];

    page.heading(if first.obstacle.sure { "What does not fit" } else { "What may not fit" });
    for cause in causes.iter().take(MOST_CAUSES) {
        print_cause(page, cause, &plan.notes);
    }
    let hidden = causes.iter().skip(MOST_CAUSES).flat_map(|cause| &cause.sufferers);
    page.left_out(
        hidden.map(|replicas| replicas.pods.len()).sum(),
        0,
        "of the pods without a node",
    );
    Some((&first.workload.id.namespace, first.pods[0]))
}

fn causes(plan: &Plan) -> Vec<Cause<'_>> {
    let mut all: Vec<Replicas> = plan.workloads.iter().flat_map(replicas).collect();
    // What the user is applying matters more than what was pending before.
    all.stable_sort_by_key(|replicas| {
        (!replicas.obstacle.sure, replicas.workload.change == WorkloadChange::Pending)
    });

    let mut causes = Vec::new();
    let mut positions = HashMap::new();
    for replicas in all {
        let obstacle = replicas.obstacle;
        let details = obstacle.refusal().map(|it| details(it)).unwrap_or_default();
        let at = *positions
            .entry((obstacle.message(), obstacle.sure, details.clone()))
            .or_insert_with(|| {
                causes.push(Cause { details, sufferers: Vec::new() });
                causes.len() - 1
            });
        causes[at].sufferers.push(replicas);
    }
    causes
}

fn replicas(workload: &WorkloadPlan) -> Vec<Replicas<'_>> {
    let mut groups = Vec::new();
    let mut positions = HashMap::new();
    let unplaced = Vec::from_iter(
        workload.pods.iter().filter_map(|pod| Some((pod.outcome.as_ref().err()?, &*pod.name))),
    );
    for alike in unplaced.chunk_by(|a, b| Arc::ptr_eq(a.0, b.0)) {
        let obstacle = alike[0].0;
        let at = *positions.entry((obstacle.message(), obstacle.sure)).or_insert_with(|| {
            groups.push(Replicas { workload, obstacle, pods: Vec::new() });
            groups.len() - 1
        });
        groups[at].pods.extend(alike.iter().map(|it| it.1));
    }
    groups
}

fn print_cause(page: &mut Page, Cause { details, sufferers }: &Cause, notes: &[Note]) {
    let (message, sure) = (&sufferers[0].obstacle.message(), &sufferers[0].obstacle.sure);
    let style = if *sure { BAD } else { WARNING };
    for replicas in sufferers.iter().take(MOST_WORKLOADS_OF_A_CAUSE) {
        page.paragraph("  ", style, &title(replicas));
    }
    if let Some(others @ [_, ..]) = sufferers.get(MOST_WORKLOADS_OF_A_CAUSE..) {
        let pods = count(others.iter().map(|replicas| replicas.pods.len()).sum(), "pod");
        let workloads = count(others.len(), "more workload");
        page.paragraph("  ", style, &format!("and {pods} of {workloads} (see -o json)"));
    }
    let repeats = |note: &Note| note.message().starts_with(message.trim_end_matches('.'));
    if *sure || !notes.iter().take(MOST_NOTES).any(repeats) {
        page.paragraph("    ", PLAIN, message);
    }
    for detail in details {
        page.paragraph("    - ", PLAIN, detail);
    }
}

fn title(Replicas { workload: plan, obstacle, pods }: &Replicas) -> String {
    let mut title = workload(&plan.id);
    match plan.pods.len() + plan.kept {
        1 => {}
        all => {
            title +=
                &format!(": {} of {} ({})", number(pods.len()), count(all, "pod"), list(pods, 2))
        }
    }
    if plan.preempted > 0 {
        title += ", after preemption";
    } else if plan.change == WorkloadChange::Pending {
        title += ", already pending";
    }
    if !obstacle.sure {
        title += ", in doubt";
    }
    title
}

pub fn print_details(page: &mut Page, obstacle: Option<&Obstacle>) {
    for detail in obstacle.and_then(Obstacle::refusal).map(|it| details(it)).unwrap_or_default() {
        page.paragraph("    - ", PLAIN, &detail);
    }
}

/// What kube-scheduler's message leaves out: the numbers and the names.
fn details(refusal: &Refusal) -> Vec<String> {
    match &refusal.blocker {
        // The message says it all.
        Some(
            Reason::Unqueued(UnqueuedReason::NoNodes)
            | Reason::VolumeBinding(VolumeBindingReason::PvcMissing(_))
            | Reason::Unqueued(UnqueuedReason::Gated(_)),
        ) => return Vec::new(),
        Some(blocker) => return vec![blocker.detail()],
        None => {}
    }
    let mut reasons: Vec<&(Reason, usize)> = refusal.reasons.iter().collect();
    reasons.stable_sort_by_key(|(_, nodes)| Reverse(*nodes));
    let line = |(reason, nodes): &(Reason, usize)| {
        let example = if *nodes > 1 && differs_by_node(reason) { ", e.g." } else { ":" };
        format!("{}{example} {}", count(*nodes, "node"), reason.detail())
    };
    reasons.into_iter().take(MOST_REASONS).map(line).collect()
}

/// Whether nodes that refuse in the same words of kube-scheduler's may differ in the detail.
fn differs_by_node(reason: &Reason) -> bool {
    match reason {
        Reason::Taint(taint) => !taint.value.is_empty(),
        Reason::Cordoned
        | Reason::OtherNodeNamed(_)
        | Reason::NodeAffinity(NodeAffinityReason::NotANamedNode)
        | Reason::NodeAffinity(NodeAffinityReason::Enforced) => false,
        _ => true,
    }
}
