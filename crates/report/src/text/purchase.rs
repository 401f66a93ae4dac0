//! The nodes to buy: for a packing, and for the cluster's own scheduler.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kubefit_plan::{Basket, Lot, Purchase};

use super::page::Page;
use super::style::{FAINT, PLAIN, WARNING};
use super::table::Align::{Left, Right};
use super::table::{Cell, Table};
use super::words::{count, number, price};
use kubefit_model::StableSort;

const MOST_ROWS: usize = 20;

/// Adds to a headline what it costs.
pub fn qualify(outcome: String, purchase: Option<&Purchase>) -> String {
    match purchase.map(|it| &it.packed) {
        None => outcome,
        Some(basket) if basket.nodes() == 0 => format!("{outcome}, with no node bought"),
        Some(basket) => format!("{outcome}, if packed with {}", bill(basket)),
    }
}

pub fn print(page: &mut Page, purchase: Option<&Purchase>) {
    let Some(purchase) = purchase.filter(|it| it.packed.nodes() > 0) else { return };
    let Purchase { packed, lower_bound, unpacked } = purchase;
    page.heading(&format!("Buy {} (lower bound {})", bill(packed), price(*lower_bound)));
    let own = "The cluster's own scheduler profile";
    let (style, needs) = match unpacked {
        Some(same) if same == packed => (PLAIN, format!("{own} also fits the pods on these.")),
        Some(more) => (WARNING.bold(), format!("{own} does not pack so: it needs {}.", bill(more))),
        None => (
            WARNING.bold(),
            format!("{own} does not pack so, and no set of nodes was found for it."),
        ),
    };
    page.paragraph("  ", style, &needs);
    lots(page, packed, unpacked.as_ref().filter(|it| *it != packed));
    let ignored = "No nodes that hold these pods cost less than the bound. It ignores spread and \
                   most rules between pods, and counts parts of nodes, so it may be out of reach.";
    page.paragraph("  ", FAINT, ignored);
}

fn lots(page: &mut Page, packed: &Basket, unpacked: Option<&Basket>) {
    let mut rows = BTreeMap::new();
    for (column, basket) in [packed].into_iter().chain(unpacked).enumerate() {
        for lot in &basket.0 {
            rows.entry((&lot.node_type, &lot.zone)).or_insert((lot, [0; 2])).1[column] = lot.nodes;
        }
    }
    let mut rows: Vec<(&Lot, [usize; 2])> = rows.into_values().collect();
    rows.stable_sort_by_key(|(_, nodes)| Reverse(*nodes));
    let mut table = Table::new([
        ("TYPE", Left),
        ("ZONE", Left),
        ("EACH", Right),
        ("NODES", Right),
        ("PRICE", Right),
        ("NODES, OWN PROFILE", Right),
    ]);
    for (lot, [nodes, own]) in rows.iter().take(MOST_ROWS) {
        table.row([
            Cell::new(&lot.node_type),
            Cell::lines(&lot.zone),
            Cell::new(price(lot.price_each)),
            Cell::new(number(*nodes)),
            Cell::new(price(*nodes as f64 * lot.price_each)),
            Cell::lines(unpacked.map(|_| number(*own))),
        ]);
    }
    page.table(table);
    page.left_out(rows.len(), MOST_ROWS, "rows");
}

fn bill(basket: &Basket) -> String {
    format!("{} for {}", count(basket.nodes(), "new node"), price(basket.price()))
}
