//! The nodes of each pool with their load, the fullest first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kubefit_model::{CPU, MEMORY, PODS, Quantity, StableSort, printable};
use kubefit_plan::NodeUse;

use crate::text::loads::{NEARLY_FULL_PERCENT, percent, remarks, resources_in_use};
use crate::text::table::Align::{Left, Right};
use crate::text::table::{Cell, Table};
use crate::text::words::{count, number, rough};

const MOST_POOLS: usize = 24;
const MOST_CARDS: usize = 12;
const MOST_COLUMNS: usize = 200;

/// A small one has a card for each node. A large one has charts and a listing.
#[derive(Default)]
pub struct Pool {
    pub name: String,
    pub size: String,
    pub cards: Vec<Card>,
    pub charts: Vec<Chart>,
    pub listing: Option<Table>,
}

pub struct Card {
    pub name: String,
    pub facts: String,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub label: &'static str,
    /// At most 100.
    pub percent: i128,
    pub share: String,
}

/// All nodes side by side. A column that stands for several shows the fullest of them.
pub struct Chart {
    pub label: &'static str,
    pub nodes: usize,
    pub median: i128,
    pub nearly_full: String,
    pub outline: String,
}

pub fn pools(nodes: &[NodeUse]) -> Vec<Pool> {
    let mut pools: BTreeMap<Option<&str>, Vec<&NodeUse>> = BTreeMap::new();
    for node in nodes {
        let name = node.pool.as_ref().or(node.instance_type.as_ref()).or(node.bought_as.as_ref());
        pools.entry(name.map(|name| name.as_str())).or_default().push(node);
    }
    let mut pools =
        Vec::from_iter(pools.into_iter().map(|(name, nodes)| (name.unwrap_or("No pool"), nodes)));
    if pools.len() > MOST_POOLS {
        let others = pools.drain(MOST_POOLS - 1..).flat_map(|(_, nodes)| nodes).collect();
        pools.push(("Other pools", others));
    }
    let resources = resources_in_use(nodes);
    pools.into_iter().map(|(name, nodes)| pool(name, nodes, &resources)).collect()
}

fn pool(name: &str, mut nodes: Vec<&NodeUse>, resources: &[&str]) -> Pool {
    nodes.sort_by_cached_key(|node| Reverse(fullness(node)));
    let pool = Pool { name: printable(name), size: count(nodes.len(), "node"), ..Pool::default() };
    if nodes.len() <= MOST_CARDS {
        return Pool { cards: nodes.iter().map(|node| card(node, resources)).collect(), ..pool };
    }
    let charts = resources.iter().map(|resource| chart(resource, &nodes)).collect();
    Pool { charts, listing: Some(listing(&nodes, resources)), ..pool }
}

/// By whatever runs out first.
fn fullness(node: &NodeUse) -> i128 {
    let pods = (node.pods as i128 * 100).checked_div(node.allocatable.amount(PODS).units());
    node.requested.iter().map(|(name, _)| percent(node, name)).chain(pods).max().unwrap_or(0)
}

fn label(resource: &str) -> &'static str {
    if resource == CPU { "CPU" } else { "Memory" }
}

fn card(node: &NodeUse, resources: &[&str]) -> Card {
    let new =
        if node.new_pods > 0 { format!(", {} new", number(node.new_pods)) } else { "".into() };
    let zone = node.zone.iter().map(ToString::to_string);
    let facts =
        Vec::from_iter(zone.chain([count(node.pods, "pod") + &new]).chain(remarks(&[node])));
    let bar = |&resource: &&str| {
        let (percent, whole) = (percent(node, resource), node.allocatable.amount(resource));
        let share = match whole {
            Quantity::ZERO => "none".to_owned(),
            _ => format!("{percent}% of {}", rough(whole, resource)),
        };
        Bar { label: label(resource), percent: percent.clamp(0, 100), share }
    };
    Card {
        name: printable(&node.name),
        facts: printable(&facts.join(" · ")),
        bars: resources.iter().map(bar).collect(),
    }
}

fn chart(resource: &str, nodes: &[&NodeUse]) -> Chart {
    let mut percents = Vec::from_iter(nodes.iter().map(|node| percent(node, resource)));
    percents.stable_sort_by_key(|&percent| Reverse(percent));
    let column = |nodes: &[i128]| format!("V{}h{}", 100 - nodes[0].clamp(0, 100), nodes.len());
    Chart {
        label: label(resource),
        nodes: nodes.len(),
        median: percents[nodes.len() / 2],
        nearly_full: number(percents.partition_point(|&percent| percent >= NEARLY_FULL_PERCENT)),
        outline: percents.chunks(nodes.len().div_ceil(MOST_COLUMNS)).map(column).collect(),
    }
}

fn listing(nodes: &[&NodeUse], resources: &[&str]) -> Table {
    let numbers = ["CPU", "MEMORY", "PODS"].map(|title| (title, Right));
    let mut listing =
        Table::new([("NODE", Left), ("ZONE", Left)].into_iter().chain(numbers).chain([("", Left)]));
    for node in nodes {
        let share = |name| resources.contains(&name).then(|| format!("{}%", percent(node, name)));
        let [cpu, memory] = [CPU, MEMORY].map(share).map(Cell::lines);
        let (pods, remarks) = (Cell::new(number(node.pods)), Cell::lines(remarks(&[node])));
        listing.row([Cell::new(&node.name), Cell::lines(&node.zone), cpu, memory, pods, remarks]);
    }
    listing
}
