//! What the nodes cost, the steps to cheaper ones, and what blocks a saving.

use kubefit_plan::{Bill, BillStep, Cost};

use super::page::Page;
use super::style::PLAIN;
use super::words::{count, list, number, price};
use crate::Worded;

const MOST_STEPS: usize = 10;
const MOST_BLOCKED: usize = 6;
const MOST_NAMES: usize = 12;

/// For the headline.
pub fn tally(Bill { now, cheapest, at_present_sizes, steps, .. }: &Bill) -> String {
    let cost = |it: &Cost| format!("{} for {}", price(it.price), count(it.nodes, "node"));
    let percent = 100.0 * (1.0 - cheapest.price / now.price.max(f64::MIN_POSITIVE));
    let sizes =
        at_present_sizes.map(|it| format!(" with the new sizes ({} without them)", price(it)));
    let prospect = match steps.is_empty() {
        true if cheapest.nodes == now.nodes => "no cheaper cluster was found".into(),
        _ if cheapest.price > now.price => {
            format!("to place all pods it would be {}", cost(cheapest))
        }
        _ => format!("could be {}, {percent:.0}% less", cost(cheapest)),
    };
    format!("the bill is {}, and {prospect}{}", cost(now), sizes.unwrap_or_default())
}

pub fn print(page: &mut Page, Bill { steps, blocked, .. }: &Bill) {
    if !steps.is_empty() {
        page.heading("Steps, in this order");
    }
    for (at, step) in steps.iter().enumerate().take(MOST_STEPS) {
        page.paragraph(&format!("  {}. ", at + 1), PLAIN, &instruction(step));
    }
    page.left_out(steps.len(), MOST_STEPS, "steps");
    if !blocked.is_empty() {
        let sum = blocked.iter().map(|it| it.price).sum();
        page.heading(&format!("What blocks a saving, of up to {} in all", price(sum)));
    }
    for it in blocked.iter().take(MOST_BLOCKED) {
        page.paragraph(
            "  - ",
            PLAIN,
            &format!("{} ({}): {}", it.node, price(it.price), it.why.message()),
        );
    }
    page.left_out(blocked.len(), MOST_BLOCKED, "of these nodes");
}

fn instruction(BillStep { added, removed, saved }: &BillStep) -> String {
    let old = list(&Vec::from_iter(removed.iter().map(|(node, _)| node)), MOST_NAMES);
    let new = Vec::from_iter(added.0.iter().map(|lot| {
        let zone = lot.zone.as_ref().map(|zone| format!(" in {zone}"));
        format!("{} x {}{}", number(lot.nodes), lot.node_type, zone.unwrap_or_default())
    }));
    match new.is_empty() {
        true => format!("Remove {old}: saves {}.", price(*saved)),
        false => format!("Replace {old} with {}: saves {}.", list(&new, MOST_NAMES), price(*saved)),
    }
}
