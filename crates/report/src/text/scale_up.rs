//! The nodes that node autoscalers would add.

use std::collections::BTreeMap;

use kubefit_plan::ScaleUp;

use super::page::Page;
use super::table::Align::{Left, Right};
use super::table::{Cell, Table};
use super::words::{count, list, number, price};

const MOST_TYPES: usize = 2;
const MOST_ROWS: usize = 10;

/// "3 nodes (2 m6i.large and 1 c6i.xlarge) for 0.362"
pub fn tally(added: &ScaleUp) -> Option<String> {
    let mut types = BTreeMap::new();
    for lot in &added.0 {
        *types.entry(lot.node_type.as_ref().unwrap_or(&lot.pool)).or_insert(0) += lot.nodes;
    }
    let types =
        Vec::from_iter(types.iter().map(|(name, nodes)| format!("{} x {name}", number(*nodes))));
    let cost = added.price().map(|it| format!(" for {}", price(it))).unwrap_or_default();
    (added.nodes() > 0)
        .then(|| format!("{} ({}){cost}", count(added.nodes(), "node"), list(&types, MOST_TYPES)))
}

pub fn print(page: &mut Page, ScaleUp(lots): &ScaleUp) {
    if lots.is_empty() {
        return;
    }
    page.heading("What node autoscalers add");
    let names = ["POOL", "TYPE", "ZONE", ""].map(|title| (title, Left));
    let mut table = Table::new(names.into_iter().chain([("NODES", Right), ("PRICE", Right)]));
    for lot in lots.iter().take(MOST_ROWS) {
        table.row([
            Cell::new(&lot.pool),
            Cell::lines(&lot.node_type),
            Cell::lines(&lot.zone),
            Cell::lines(lot.is_spot.then_some("spot")),
            Cell::new(number(lot.nodes)),
            Cell::lines(lot.price_each.map(|each| price(each * lot.nodes as f64))),
        ]);
    }
    page.table(table);
    page.left_out(lots.len(), MOST_ROWS, "rows");
}
