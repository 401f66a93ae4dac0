//! How full the nodes end up.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kubefit_model::{CPU, MEMORY, PODS, Quantity, Resources, StableSort, is_extended_resource};
use kubefit_plan::NodeUse;

use super::page::Page;
use super::style::{BAD, FAINT, PLAIN, WARNING};
use super::table::{Align, Cell, Table};
use super::words::{count, list, number, range, rough};

const MOST_SINGLE_NODES: usize = 20;
const MOST_GROUPS: usize = 15;
const FULLEST_NODES: usize = 5;
pub const NEARLY_FULL_PERCENT: i128 = 90;

pub fn print(page: &mut Page, nodes: &[NodeUse]) {
    if nodes.is_empty() {
        return;
    }
    let in_use = &resources_in_use(nodes);
    page.heading("How full the nodes end up (requests, as a share of allocatable)");
    if nodes.len() <= MOST_SINGLE_NODES {
        let mut table = table("NODE");
        for node in nodes {
            table.row(row(&node.name, &[node], in_use));
        }
        if nodes.len() > 1 {
            table.row(total(nodes, in_use));
        }
        page.table(table);
    } else {
        print_groups(page, nodes, in_use);
        print_fullest(page, nodes, in_use);
    }
}

/// Of CPU and memory, those that are above 0% on some node, or that some node lacks.
pub fn resources_in_use(nodes: &[NodeUse]) -> Vec<&'static str> {
    let tells = |node: &NodeUse, name| {
        percent(node, name) > 0 || node.allocatable.amount(name) == Quantity::ZERO
    };
    [CPU, MEMORY].into_iter().filter(|name| nodes.iter().any(|node| tells(node, name))).collect()
}

fn print_groups(page: &mut Page, nodes: &[NodeUse], in_use: &[&str]) {
    let mut groups = like_nodes(nodes, |node| node.zone.as_deref());
    if groups.len() > MOST_GROUPS {
        groups = like_nodes(nodes, |_| None);
    }
    if groups.len() > MOST_GROUPS {
        groups.stable_sort_by_key(|group| Reverse(group.len()));
    }
    let mut table = table("LIKE NODES");
    for group in groups.iter().take(MOST_GROUPS) {
        let label = match (group.as_slice(), &group[0].instance_type) {
            ([only], _) => only.name.to_string(),
            (_, Some(instance_type)) => format!("{} x {instance_type}", number(group.len())),
            (_, None) => count(group.len(), "node"),
        };
        table.row(row(&label, group, in_use));
    }
    table.row(total(nodes, in_use));
    page.table(table);
    page.left_out(groups.iter().skip(MOST_GROUPS).map(Vec::len).sum(), 0, "of the nodes");
}

fn print_fullest(page: &mut Page, nodes: &[NodeUse], in_use: &[&str]) {
    let mut fullest: Vec<&NodeUse> = nodes.iter().collect();
    fullest.sort_by_cached_key(|node| Reverse(percent(node, CPU).max(percent(node, MEMORY))));
    page.heading("The fullest nodes");
    let mut table = table("NODE");
    for node in fullest.into_iter().take(FULLEST_NODES) {
        table.row(row(&node.name, &[node], in_use));
    }
    page.table(table);
    page.paragraph("  ", FAINT, &format!("For all {}, see -o json.", count(nodes.len(), "node")));
}

/// Sizes are compared as they are shown: machines of one type differ by a few pages of memory.
fn like_nodes<'a>(
    nodes: &'a [NodeUse],
    zone: impl Fn(&'a NodeUse) -> Option<&'a str>,
) -> Vec<Vec<&'a NodeUse>> {
    let mut groups: BTreeMap<_, Vec<&NodeUse>> = BTreeMap::new();
    for node in nodes {
        let size = (node.allocatable.amount(CPU), rough(node.allocatable.amount(MEMORY), MEMORY));
        let devices: Vec<_> =
            node.allocatable.iter().filter(|(name, _)| is_extended_resource(name)).collect();
        let key = (&node.instance_type, size, devices, node.tainted, node.cordoned, zone(node));
        groups.entry(key).or_default().push(node);
    }
    groups.into_values().collect()
}

fn table(first: &str) -> Table {
    use Align::{Left, Right};
    let numbers = ["PODS", "NEW", "CPU", "MEMORY"].map(|title| (title, Right));
    Table::new([(first, Left), ("ZONE", Left)].into_iter().chain(numbers).chain([("", Left)]))
}

/// `nodes` are alike, and at least one.
fn row(label: &str, nodes: &[&NodeUse], in_use: &[&str]) -> [Cell; 7] {
    let same_zone = nodes.iter().all(|node| node.zone == nodes[0].zone);
    let zone = if same_zone { nodes[0].zone.as_deref().unwrap_or_default() } else { "several" };
    let any_new = nodes.iter().any(|node| node.new_pods > 0);
    let new_pods = range(nodes.iter().map(|node| node.new_pods as i128));
    let [cpu, memory] = [CPU, MEMORY]
        .map(|name| if in_use.contains(&name) { share(nodes, name) } else { Cell::new("") });
    [
        Cell::new(label),
        Cell::new(zone),
        Cell::new(range(nodes.iter().map(|node| node.pods as i128))),
        Cell::new(if any_new { &new_pods } else { "" }),
        cpu,
        memory,
        Cell::lines(remarks(nodes)),
    ]
}

fn total(nodes: &[NodeUse], in_use: &[&str]) -> [Cell; 7] {
    let (mut requested, mut allocatable) = (Resources::default(), Resources::default());
    for node in nodes {
        requested.add(&node.requested);
        allocatable.add(&node.allocatable);
    }
    let share = |resource: &str| {
        let whole = allocatable.amount(resource);
        format!("{}% of {}", percent_of(requested.amount(resource), whole), rough(whole, resource))
    };
    let devices = requested
        .iter()
        .filter(|&(name, amount)| is_extended_resource(name) && amount > Quantity::ZERO)
        .map(|(name, _)| format!("{name} {}", share(name)));
    let new_pods = nodes.iter().map(|node| node.new_pods).sum();
    [
        Cell::new(format!("all {}", count(nodes.len(), "node"))),
        Cell::new(""),
        Cell::new(number(nodes.iter().map(|node| node.pods).sum())),
        Cell::new(if new_pods > 0 { number(new_pods) } else { String::new() }),
        Cell::lines(in_use.contains(&CPU).then(|| share(CPU))),
        Cell::lines(in_use.contains(&MEMORY).then(|| share(MEMORY))),
        Cell::lines(devices),
    ]
}

/// "53% of 7.91", or "40-62% of 7.91" for nodes that differ.
fn share(nodes: &[&NodeUse], resource: &str) -> Cell {
    let whole = nodes[0].allocatable.amount(resource);
    if whole == Quantity::ZERO {
        return Cell::new("none").styled(WARNING);
    }
    let percents = nodes.iter().map(|node| percent(node, resource));
    let style = match percents.clone().max() {
        Some(101..) => BAD,
        Some(NEARLY_FULL_PERCENT..) => WARNING,
        _ => PLAIN,
    };
    Cell::new(format!("{}% of {}", range(percents), rough(whole, resource))).styled(style)
}

/// Whatever else keeps pods off these nodes, and the other resources that are in use.
pub fn remarks(nodes: &[&NodeUse]) -> Vec<String> {
    let first = nodes[0];
    let is_full = |node: &&NodeUse| node.pods as i128 >= node.allocatable.amount(PODS).units();
    let states = [
        (first.cordoned, "cordoned"),
        (first.tainted && !first.cordoned, "tainted"),
        (nodes.iter().all(is_full), "at pod limit"),
    ];
    let states: Vec<&str> = states.iter().filter(|(holds, _)| *holds).map(|it| it.1).collect();
    let mut lines: Vec<String> = Vec::new();
    if !states.is_empty() {
        lines.push(list(&states, states.len()));
    }
    for (name, _) in first.requested.iter().filter(|(name, _)| *name != CPU && *name != MEMORY) {
        let amounts = nodes.iter().map(|node| node.requested.amount(name));
        if amounts.clone().all(|amount| amount == Quantity::ZERO) {
            continue;
        }
        if is_extended_resource(name) {
            let whole = first.allocatable.amount(name).units();
            lines.push(format!("{name} {} of {whole}", range(amounts.map(Quantity::units))));
        } else if nodes.iter().any(|node| percent(node, name) > 0) {
            lines.push(format!("{name} {}%", range(nodes.iter().map(|it| percent(it, name)))));
        }
    }
    lines
}

pub fn percent(node: &NodeUse, resource: &str) -> i128 {
    percent_of(node.requested.amount(resource), node.allocatable.amount(resource))
}

/// Rounded away from 100, which is kept for a node that is exactly full.
fn percent_of(part: Quantity, whole: Quantity) -> i128 {
    let percent = part.millis().saturating_mul(100).checked_div(whole.millis()).unwrap_or(0);
    if part > whole { percent.max(101) } else { percent }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_node_that_is_exactly_full_shows_100_percent() {
        let of_4000 = |part| percent_of(Quantity::from_millis(part), Quantity::from_millis(4000));
        assert_eq!([3999, 4000, 4001].map(of_4000), [99, 100, 101]);
    }
}
