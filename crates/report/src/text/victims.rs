//! The pods that preemption evicts, and what becomes of them.

use std::collections::BTreeSet;

use kubefit_plan::{Replacement, Victim};

use super::page::Page;
use super::style::{BAD, PLAIN, WARNING};
use super::table::{Align, Cell, Table};
use super::words::{count, list, number};
use kubefit_model::StableSort;

const MOST_VICTIMS: usize = 20;
const MOST_NAMES: usize = 3;

/// "2 pods are preempted"
pub fn tally(victims: usize) -> String {
    format!("{} {} preempted", count(victims, "pod"), if victims == 1 { "is" } else { "are" })
}

/// The harm that no placement undoes. It belongs right under the verdict.
pub fn warn<'a>(page: &mut Page, victims: impl Iterator<Item = &'a Victim>) {
    let (mut lost, mut budgets) = (Vec::new(), BTreeSet::new());
    for victim in victims {
        if victim.replacement.is_none() {
            lost.push(full_name(victim));
        }
        let namespace = &victim.workload.namespace;
        budgets.extend(victim.violated_budget.iter().map(|name| format!("{namespace}/{name}")));
    }
    if !lost.is_empty() {
        let pods = match lost.len() {
            1 => "1 pod has no controller, and is".to_owned(),
            pods => format!("{} pods have no controller, and are", number(pods)),
        };
        page.paragraph("", BAD, &format!("{pods} lost for good: {}.", list(&lost, MOST_NAMES)));
    }
    if !budgets.is_empty() {
        let budgets = Vec::from_iter(budgets);
        let (all, names) = (count(budgets.len(), "disruption budget"), list(&budgets, MOST_NAMES));
        page.paragraph("", WARNING, &format!("Preemption violates {all}: {names}."));
    }
}

/// Each victim comes with its preemptor and that pod's node, where they need saying.
pub fn print(page: &mut Page, mut victims: Vec<(&Victim, String)>) {
    if victims.is_empty() {
        return;
    }
    let is_harmless = |victim: &Victim| {
        victim.violated_budget.is_none()
            && victim.replacement.as_ref().is_some_and(|it| it.node.is_some())
    };
    victims.stable_sort_by_key(|(victim, _)| is_harmless(victim));
    page.heading("What is preempted");
    let mut table = Table::new(["POD", "FOR", "THEN"].map(|title| (title, Align::Left)));
    for (victim, preemptor) in victims.iter().take(MOST_VICTIMS) {
        let fate = match &victim.replacement {
            None => "lost".to_owned(),
            Some(Replacement { name, node: Some(node) }) => format!("{name} goes to {node}"),
            Some(Replacement { name, node: None }) => format!("{name} gets no node"),
        };
        let budget =
            victim.violated_budget.iter().map(|name| format!("violates the budget {name}"));
        let then = Cell::lines([fate].into_iter().chain(budget));
        let style = if is_harmless(victim) { PLAIN } else { BAD };
        table.row([Cell::new(full_name(victim)), Cell::new(preemptor), then.styled(style)]);
    }
    page.table(table);
    page.left_out(victims.len(), MOST_VICTIMS, "of the preempted pods");
}

fn full_name(victim: &Victim) -> String {
    format!("{}/{}", victim.workload.namespace, victim.name)
}
