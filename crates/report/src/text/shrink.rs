//! The nodes that can go, and why the others stay.

use kubefit_model::{CPU, MEMORY};
use kubefit_plan::Shrink;

use super::page::Page;
use super::style::PLAIN;
use super::table::Align::{Left, Right};
use super::table::{Cell, Table};
use super::words::{count, number, price, rough};
use crate::wording::Worded;

const MOST_REMOVED: usize = 30;
const MOST_KEPT: usize = 10;

/// For the headline.
pub fn tally(shrink: &Shrink) -> String {
    let (gone, saved) = (shrink.removed.len(), shrink.saved());
    if gone == 0 {
        return "no node can go".into();
    }
    let [cpu, memory] = [CPU, MEMORY].map(|name| rough(saved.amount(name), name));
    let money = shrink.saved_price().map(|it| format!(", and lowers the bill by {}", price(it)));
    format!(
        "{} of {} can go, which saves {cpu} cpu and {memory} memory{}",
        number(gone),
        count(gone + shrink.kept.len(), "node"),
        money.unwrap_or_default()
    )
}

pub fn print(page: &mut Page, Shrink { removed, kept }: &Shrink) {
    if !removed.is_empty() {
        page.heading("Nodes that can go: drain and delete them in this order");
        let names = ["NODE", "ZONE", "TYPE"].map(|title| (title, Left));
        let figures = ["PODS TO MOVE", "CPU", "MEMORY", "PRICE"].map(|title| (title, Right));
        let mut table = Table::new(names.into_iter().chain(figures));
        for it in removed.iter().take(MOST_REMOVED) {
            table.row([
                Cell::new(&it.node),
                Cell::lines(&it.zone),
                Cell::lines(&it.instance_type),
                Cell::new(number(it.moved)),
                Cell::new(rough(it.allocatable.amount(CPU), CPU)),
                Cell::new(rough(it.allocatable.amount(MEMORY), MEMORY)),
                Cell::lines(it.price.map(price)),
            ]);
        }
        page.table(table);
        page.left_out(removed.len(), MOST_REMOVED, "of the nodes that can go");
    }
    if !kept.is_empty() {
        page.heading("Nodes that stay");
        for (node, reason) in kept.iter().take(MOST_KEPT) {
            page.paragraph("  - ", PLAIN, &format!("{node}: {}", reason.message()));
        }
        page.left_out(kept.len(), MOST_KEPT, "of the nodes that stay");
    }
}
