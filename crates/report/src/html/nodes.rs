//! The nodes of each zone, drawn with their load, the fullest first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kubefit_model::{CPU, MEMORY, PODS, Quantity};
use kubefit_plan::NodeUse;

use super::{escape, table};
use crate::text::loads::{NEARLY_FULL_PERCENT, percent, remarks};
use crate::text::table::Align::{Left, Right};
use crate::text::table::{Cell, Table};
use crate::text::words::{count, number, rough};

const MOST_ZONES: usize = 24;
const MOST_CARDS: usize = 12;
const FULLEST_CARDS: usize = 3;
const MOST_COLUMNS: usize = 200;
const RESOURCES: [(&str, &str); 2] = [("CPU", CPU), ("Memory", MEMORY)];

pub fn nodes(nodes: &[NodeUse]) -> String {
    if nodes.is_empty() {
        return String::new();
    }
    let mut zones: BTreeMap<Option<&str>, Vec<&NodeUse>> = BTreeMap::new();
    for node in nodes {
        zones.entry(node.zone.as_deref()).or_default().push(node);
    }
    let mut zones: Vec<_> = zones.into_iter().map(|(k, v)| (k.unwrap_or("No zone"), v)).collect();
    if zones.len() > MOST_ZONES {
        let others = zones.drain(MOST_ZONES - 1..).flat_map(|(_, nodes)| nodes).collect();
        zones.push(("Other zones", others));
    }
    let zones: String = zones.into_iter().map(|(name, nodes)| zone(name, nodes)).collect();
    format!(
        "<h2>Nodes by zone</h2>\n<p class=\"faint\">Requests as a share of allocatable, the \
         fullest nodes first. Stripes mark {NEARLY_FULL_PERCENT}% or more.</p>\n\
         <div class=\"zones\">\n{zones}</div>\n"
    )
}

fn zone(name: &str, mut nodes: Vec<&NodeUse>) -> String {
    nodes.sort_by_cached_key(|node| Reverse(fullness(node)));
    let size = count(nodes.len(), "node");
    let mut out = format!("<section><h3>{} <small>{size}</small></h3>\n", escape(name));
    if nodes.len() <= MOST_CARDS {
        out.extend(nodes.iter().map(|node| card(node)));
    } else {
        out.extend(RESOURCES.map(|(label, resource)| skyline(label, resource, &nodes)));
        out.extend(nodes.iter().take(FULLEST_CARDS).map(|node| card(node)));
        out += &format!("<details><summary>All {size}</summary>{}</details>", listing(&nodes));
    }
    out + "</section>\n"
}

/// By whatever runs out first.
fn fullness(node: &NodeUse) -> i128 {
    let pods = (node.pods as i128 * 100).checked_div(node.allocatable.amount(PODS).units());
    node.requested.iter().map(|(name, _)| percent(node, name)).chain(pods).max().unwrap_or(0)
}

fn card(node: &NodeUse) -> String {
    let new =
        if node.new_pods > 0 { format!(", {} new", number(node.new_pods)) } else { "".into() };
    let facts = [count(node.pods, "pod") + &new].into_iter().chain(remarks(&[node]));
    let facts = escape(&facts.collect::<Vec<_>>().join(" · "));
    let bars = RESOURCES.map(|(label, resource)| bar(label, resource, node)).concat();
    let name = escape(&node.name);
    format!("<div class=\"node\"><p><b>{name}</b> <small>{facts}</small></p>{bars}</div>\n")
}

fn bar(label: &str, resource: &str, node: &NodeUse) -> String {
    let (percent, whole) = (percent(node, resource), node.allocatable.amount(resource));
    let class = if percent >= NEARLY_FULL_PERCENT { " full" } else { "" };
    let share = match whole {
        Quantity::ZERO => "none".to_owned(),
        _ => format!("{percent}% of {}", rough(whole, resource)),
    };
    format!(
        "<span>{label}</span><span class=\"bar{class}\"><i style=\"width:{}%\"></i></span>\
         <span class=n>{share}</span>",
        percent.clamp(0, 100)
    )
}

/// All nodes side by side. A column that stands for several shows the fullest of them.
fn skyline(label: &str, resource: &str, nodes: &[&NodeUse]) -> String {
    let mut percents: Vec<_> = nodes.iter().map(|node| percent(node, resource)).collect();
    percents.sort_by_key(|&it| Reverse(it));
    let each = percents.len().div_ceil(MOST_COLUMNS);
    let column = |it: &[i128]| format!("V{}h{}", 100 - it[0].clamp(0, 100), it.len());
    let outline: String = percents.chunks(each).map(column).collect();
    let full = number(percents.iter().filter(|&&it| it >= NEARLY_FULL_PERCENT).count());
    let (all, median) = (percents.len(), percents[percents.len() / 2]);
    format!(
        "<figure><figcaption><b>{label}</b> median {median}%, {full} at {NEARLY_FULL_PERCENT}% or \
         more</figcaption><svg class=\"skyline\" viewBox=\"0 0 {all} 100\" role=\"img\" \
         aria-label=\"{label} of every node, from 0 to 100%\" preserveAspectRatio=\"none\">\
         <path d=\"M0 100{outline}V100z\"/></svg></figure>\n"
    )
}

fn listing(nodes: &[&NodeUse]) -> String {
    let numbers = ["CPU", "MEMORY", "PODS"].map(|title| (title, Right));
    let mut listing = Table::new([("NODE", Left)].into_iter().chain(numbers).chain([("", Left)]));
    for node in nodes {
        let [cpu, memory] = [CPU, MEMORY].map(|it| Cell::new(format!("{}%", percent(node, it))));
        let (pods, remarks) = (Cell::new(number(node.pods)), Cell::lines(remarks(&[node])));
        listing.row([Cell::new(&node.name), cpu, memory, pods, remarks]);
    }
    table(&listing)
}
