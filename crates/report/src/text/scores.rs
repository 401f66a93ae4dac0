//! How the nodes that can take a pod rank.

use std::cmp::Reverse;

use kubefit_model::{Plugin, StableSort};
use kubefit_place::NodeVerdict;

use super::page::Page;
use super::style::{FAINT, GOOD, PLAIN};
use super::table::{Align, Cell, Table};
use super::words::list;

const MOST_ROWS: usize = 10;
const MOST_NAMES: usize = 2;

pub fn print(page: &mut Page, nodes: &[NodeVerdict], chosen: Option<&str>) {
    let is_chosen = |node: &NodeVerdict| Some(node.name.as_str()) == chosen;
    let mut ranked: Vec<&NodeVerdict> = nodes.iter().filter(|it| it.reasons.is_empty()).collect();
    ranked.stable_sort_by_key(|node| (!is_chosen(node), Reverse(total(node)), &node.scores));
    let Some(&best) = ranked.first() else { return };
    let rows: Vec<&[&NodeVerdict]> =
        ranked.chunk_by(|a, b| a.scores == b.scores && !is_chosen(a)).collect();

    // A plugin that gives every node the same score decides nothing, and needs no column.
    let (level, deciding): (Vec<Plugin>, Vec<Plugin>) =
        best.scores.iter().map(|&(plugin, _)| plugin).partition(|&plugin| {
            ranked.iter().all(|node| score(node, plugin) == score(best, plugin))
        });

    page.heading("Nodes that can take it, by weighted score");
    let numbers = ["TOTAL"].into_iter().chain(deciding.iter().map(|&plugin| title(plugin)));
    let columns = [("NODE", Align::Left)].into_iter().chain(numbers.map(|it| (it, Align::Right)));
    let mut table = Table::new(columns);
    for row in rows.iter().take(MOST_ROWS) {
        let names: Vec<&str> = row.iter().map(|node| node.name.as_str()).collect();
        let scores = deciding.iter().map(|&plugin| score(row[0], plugin));
        let numbers = [total(row[0])].into_iter().chain(scores).map(|it| it.to_string());
        let style = if is_chosen(row[0]) { GOOD } else { PLAIN };
        let cells = [list(&names, MOST_NAMES)].into_iter().chain(numbers);
        table.row(cells.map(|text| Cell::new(text).styled(style)));
    }
    page.table(table);
    page.left_out(rows.iter().skip(MOST_ROWS).map(|row| row.len()).sum(), 0, "of these nodes");

    let shortened = deciding.iter().filter(|&&plugin| title(plugin) != plugin.name());
    let titles = shortened.map(|&plugin| format!("{} is {}", title(plugin), plugin.name()));
    footnote(page, "", titles.collect());
    let level = level.iter().filter(|&&plugin| score(best, plugin) != 0);
    let level = level.map(|&plugin| format!("{} {}", plugin.name(), score(best, plugin)));
    footnote(page, "Each total includes ", level.collect());
    if ranked.get(1).is_some_and(|second| total(second) == total(best)) {
        page.paragraph(
            "  ",
            FAINT,
            "The best nodes tie: --seed decides; kube-scheduler draws lots.",
        );
    }
}

fn footnote(page: &mut Page, lead: &str, items: Vec<String>) {
    if !items.is_empty() {
        page.paragraph("  ", FAINT, &format!("{lead}{}.", list(&items, items.len())));
    }
}

fn score(node: &NodeVerdict, plugin: Plugin) -> i64 {
    node.scores.iter().find(|(have, _)| *have == plugin).map_or(0, |&(_, score)| score)
}

fn total(node: &NodeVerdict) -> i64 {
    node.scores.iter().map(|&(_, score)| score).sum()
}

/// The plugins' own names would not fit side by side.
fn title(plugin: Plugin) -> &'static str {
    match plugin {
        Plugin::TaintToleration => "TAINTS",
        Plugin::NodeAffinity => "LABELS",
        Plugin::NodeResourcesFit => "FIT",
        Plugin::PodTopologySpread => "SPREAD",
        Plugin::InterPodAffinity => "PEERS",
        Plugin::NodeResourcesBalancedAllocation => "BALANCE",
        Plugin::ImageLocality => "IMAGES",
        other => other.name(),
    }
}
