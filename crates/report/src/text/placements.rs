//! Where each workload of a plan lands.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kubefit_plan::{NodeUse, Plan, WorkloadChange, WorkloadPlan};

use super::page::Page;
use super::table::{Align, Cell, Table};
use super::words::{count, number, workload};
use kubefit_model::StableSort;

const MOST_WORKLOADS: usize = 30;
/// What is shown of a list that is too long to read anyway.
const LARGEST_WORKLOADS: usize = 10;
const MOST_ZONES: usize = 4;
const MOST_NODES_IN_A_ZONE: usize = 4;

pub fn print(page: &mut Page, plan: &Plan) {
    let has_news = |plan: &&WorkloadPlan| changed(plan) + plan.kept > 0 || plan.pods.is_empty();
    let mut workloads: Vec<&WorkloadPlan> = plan
        .workloads
        .iter()
        .filter(|plan| plan.change != WorkloadChange::Moved)
        .filter(has_news)
        .filter(|it| !serves_new_nodes(it, &plan.nodes))
        .collect();
    if workloads.is_empty() {
        return;
    }
    let all = workloads.len();
    if all > MOST_WORKLOADS {
        workloads.sort_by_cached_key(|plan| Reverse(changed(plan)));
        workloads.truncate(LARGEST_WORKLOADS);
    }
    workloads.stable_sort_by_key(|plan| changed(plan) == 0);

    let namespace = &workloads[0].id.namespace;
    let one_namespace = workloads.iter().all(|plan| plan.id.namespace == *namespace);
    match one_namespace {
        true => page.heading(&format!("Where the pods go (namespace {namespace})")),
        false => page.heading("Where the pods go"),
    }
    let mut table = Table::new(["WORKLOAD", "PODS", "NODES"].map(|title| (title, Align::Left)));
    for it in &workloads {
        let homes = Cell::lines(homes(it, &plan.nodes));
        let name = if one_namespace { it.id.to_string() } else { workload(&it.id) };
        table.row([Cell::new(name), Cell::lines(tally(it)), homes]);
    }
    page.table(table);
    page.left_out(all, workloads.len(), "of the workloads, none with a larger change");
}

/// That a node which is added gets its daemons is no news.
fn serves_new_nodes(workload: &WorkloadPlan, nodes: &[NodeUse]) -> bool {
    let is_new = |name| {
        nodes
            .binary_search_by(|node| node.name.cmp(name))
            .is_ok_and(|at| nodes[at].bought_as.is_some())
    };
    workload.id.kind == "DaemonSet"
        && workload.kept > 0
        && !workload.pods.is_empty()
        && workload.pods.iter().all(|pod| pod.outcome.as_ref().is_ok_and(is_new))
}

fn placed(workload: &WorkloadPlan) -> usize {
    workload.pods.iter().filter(|pod| pod.outcome.is_ok()).count()
}

fn changed(workload: &WorkloadPlan) -> usize {
    placed(workload) + workload.removed + workload.preempted
}

fn tally(workload: &WorkloadPlan) -> Vec<String> {
    let placed = placed(workload);
    let parts = [
        (
            placed,
            if workload.change == WorkloadChange::Pending && workload.preempted == 0 {
                "pending"
            } else {
                "new"
            },
        ),
        (workload.pods.len() - placed, "left out"),
        (workload.kept, "kept"),
        (workload.removed, "removed"),
        (workload.preempted, "preempted"),
    ];
    let parts = parts.into_iter().filter(|&(pods, _)| pods > 0);
    let lines: Vec<String> = parts.map(|(pods, what)| format!("{} {what}", number(pods))).collect();
    if lines.is_empty() { vec!["none".into()] } else { lines }
}

/// One line for each zone.
fn homes(workload: &WorkloadPlan, nodes: &[NodeUse]) -> Vec<String> {
    let mut zones: BTreeMap<Option<&str>, BTreeMap<&str, usize>> = BTreeMap::new();
    for name in workload.pods.iter().filter_map(|pod| pod.outcome.as_ref().ok()) {
        let at = nodes.binary_search_by(|node| node.name.cmp(name)).ok();
        let zone = at.and_then(|at| nodes[at].zone.as_deref());
        *zones.entry(zone).or_default().entry(name).or_default() += 1;
    }
    if zones.len() > MOST_ZONES {
        let nodes = zones.values().map(BTreeMap::len).sum();
        return vec![format!("{} in {}", count(nodes, "node"), count(zones.len(), "zone"))];
    }
    let line = |(zone, pods): (&Option<&str>, _)| match zone {
        Some(zone) => format!("{zone}: {}", spread(pods)),
        None => spread(pods),
    };
    zones.iter().map(line).collect()
}

fn spread(pods_by_node: &BTreeMap<&str, usize>) -> String {
    if pods_by_node.len() > MOST_NODES_IN_A_ZONE {
        let pods = pods_by_node.values().sum();
        return format!("{} on {}", count(pods, "pod"), count(pods_by_node.len(), "node"));
    }
    let entry = |(node, &pods): (&&str, &usize)| match pods {
        1 => node.to_string(),
        _ => format!("{node} ({})", number(pods)),
    };
    pods_by_node.iter().map(entry).collect::<Vec<_>>().join(", ")
}
