//! What a change does to the totals, and the problems that it did not cause.

use kubefit_model::{CPU, MEMORY, Quantity};
use kubefit_plan::{Change, KnownProblem, Occasion, Totals};

use super::page::Page;
use super::style::PLAIN;
use super::table::Align::{Left, Right};
use super::table::{Cell, Table};
use super::words::{count, number, price, rough, workload};
use crate::Worded;

const MOST_KNOWN: usize = 5;

pub fn print(page: &mut Page, Change { before, after }: &Change) {
    page.heading("What changes");
    let mut table =
        Table::new([("", Left), ("BEFORE", Right), ("AFTER", Right), ("CHANGE", Right)]);
    let mut row =
        |name: &str, of: &dyn Fn(&Totals) -> Option<f64>, show: &dyn Fn(f64) -> String| {
            let Some((old, new)) = of(before).zip(of(after)) else { return };
            let change = match show((new - old).abs()) {
                amount if amount == show(0.0) => "none".to_owned(),
                amount => format!("{}{amount}", if new < old { '-' } else { '+' }),
            };
            table.row([name.to_owned(), show(old), show(new), change].map(Cell::new));
        };
    row("Pods", &|it| Some(it.pods as f64), &|it| number(it as usize));
    for (name, resource) in [("CPU requested", CPU), ("Memory requested", MEMORY)] {
        row(name, &|it| Some(it.requested.amount(resource).millis() as f64), &|it| {
            rough(Quantity::from_millis(it as i128), resource)
        });
    }
    row("Nodes", &|it| Some(it.nodes as f64), &|it| number(it as usize));
    row("Price", &|it| it.price, &price);
    page.table(table);
}

pub fn print_known(page: &mut Page, known: &[KnownProblem]) {
    if !known.is_empty() {
        page.heading("Known: these fare no better without the change");
    }
    for KnownProblem { occasion, workload: id, pods, cause } in known.iter().take(MOST_KNOWN) {
        let when = match occasion {
            Occasion::Now => String::new(),
            Occasion::Outage => ", in the outage".into(),
            Occasion::Failure(name) => format!(", if {name} fails"),
            Occasion::Drain(name) => format!(", if {name} is drained"),
            Occasion::Upgrade => ", in the upgrade".into(),
            Occasion::Rollout => ", in its next rollout".into(),
        };
        page.paragraph(
            "  - ",
            PLAIN,
            &format!("{} ({}){when}: {}", workload(id), count(*pods, "pod"), cause.message()),
        );
    }
    page.left_out(known.len(), MOST_KNOWN, "of these");
}
