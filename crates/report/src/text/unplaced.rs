//! The pods of a plan that got no node, and why.

use std::collections::HashMap;

use kubefit_place::{Reason, Refusal};
use kubefit_plan::{Change, Obstacle, Plan, WorkloadPlan};

use super::page::{BAD, FAINT, PLAIN, Page, WARNING};
use super::refusals::differs_by_node;
use super::words::{count, list, number, workload};

const MOST_GROUPS: usize = 12;
const MOST_REASONS: usize = 6;

/// Replicas that fail in the same words.
struct Group<'a> {
    workload: &'a WorkloadPlan,
    obstacle: &'a Obstacle,
    pods: Vec<&'a str>,
}

pub fn print(page: &mut Page, plan: &Plan) {
    let mut groups: Vec<Group> = plan.workloads.iter().flat_map(groups).collect();
    // What the user is applying matters more than what was pending before.
    groups.sort_by_key(|group| (!group.obstacle.sure, group.workload.change == Change::Pending));
    let Some(first) = groups.first() else { return };

    page.heading(if first.obstacle.sure { "What does not fit" } else { "What may not fit" });
    for group in groups.iter().take(MOST_GROUPS) {
        print_group(page, group);
    }
    let hidden: usize = groups.iter().skip(MOST_GROUPS).map(|group| group.pods.len()).sum();
    page.left_out(hidden, 0, "without a node");
    let hint = format!(
        "For every reason and for fixes, run with the same files: kubefit explain Pod/{} -n {}",
        first.pods[0], first.workload.id.namespace
    );
    page.paragraph("  ", FAINT, &hint);
}

fn groups(workload: &WorkloadPlan) -> Vec<Group<'_>> {
    let mut groups = Vec::new();
    let mut positions = HashMap::new();
    for pod in &workload.pods {
        let Err(obstacle) = &pod.outcome else { continue };
        let at = *positions.entry((&obstacle.message, obstacle.sure)).or_insert_with(|| {
            groups.push(Group { workload, obstacle, pods: Vec::new() });
            groups.len() - 1
        });
        groups[at].pods.push(&pod.name);
    }
    groups
}

fn print_group(page: &mut Page, group: &Group) {
    let Group { workload: plan, obstacle, pods } = group;
    let mut title = workload(&plan.id);
    if plan.id.kind != "Pod" {
        let all = count(plan.pods.len() + plan.kept, "pod");
        title += &format!(": {} of {all} ({})", number(pods.len()), list(pods, 2));
    }
    if plan.change == Change::Pending {
        title += ", already pending";
    }
    if !obstacle.sure {
        title += ", in doubt";
    }
    page.paragraph("  ", if obstacle.sure { BAD } else { WARNING }, &title);
    page.paragraph("    ", PLAIN, &obstacle.message);
    if let Some(refusal) = &obstacle.refusal {
        print_details(page, refusal);
    }
}

/// What kube-scheduler's message leaves out: the numbers and the names.
fn print_details(page: &mut Page, refusal: &Refusal) {
    if let Some(blocker) = &refusal.blocker {
        if *blocker != Reason::NoNodes {
            page.paragraph("    - ", PLAIN, &blocker.detail());
        }
        return;
    }
    let mut reasons: Vec<&(Reason, usize)> = refusal.reasons.iter().collect();
    reasons.sort_by_key(|(_, nodes)| std::cmp::Reverse(*nodes));
    for (reason, nodes) in reasons.into_iter().take(MOST_REASONS) {
        let example = if *nodes > 1 && differs_by_node(reason) { ", for example" } else { "" };
        let text = format!("{}{example}: {}", count(*nodes, "node"), reason.detail());
        page.paragraph("    - ", PLAIN, &text);
    }
}
