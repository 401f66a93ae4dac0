//! Failures as the users of each workload meet them.

use std::collections::BTreeMap;

use kubefit_plan::{Harm, Impact, Plan, WorkloadId};

use super::page::Page;
use super::style::{BAD, PLAIN, WARNING};
use super::table::Align::Left;
use super::table::{Cell, Table};
use super::words::{list, number, workload};

const MOST_NAMES: usize = 2;
const MOST_ROWS: usize = 12;

/// The worst first, each with the single failures that do it.
fn harms(plan: &Plan) -> Vec<(&Impact, Vec<&str>)> {
    let mut all: BTreeMap<(&Harm, &WorkloadId), (&Impact, Vec<&str>)> = BTreeMap::new();
    let at_once =
        plan.outage.iter().filter(|it| !it.failed.is_empty()).map(|it| (None, &it.impacts));
    let in_turn = plan
        .failures
        .iter()
        .flat_map(|it| &it.cases)
        .map(|it| (Some(it.name.as_str()), &it.impacts));
    for (name, impacts) in at_once.chain(in_turn) {
        for impact in impacts {
            let (worst, names) =
                all.entry((&impact.harm, &impact.workload)).or_insert((impact, Vec::new()));
            *worst = std::cmp::min_by_key(*worst, impact, |it| it.left);
            names.extend(name);
        }
    }
    all.into_values().collect()
}

/// For the headline, which a workload that goes down leads.
pub fn tally(plan: &Plan) -> Option<String> {
    let down = Vec::from_iter(harms(plan).into_iter().filter(|(it, _)| it.harm == Harm::Down));
    let names = Vec::from_iter(down.iter().map(|(it, _)| workload(&it.workload)));
    Some(match &down[..] {
        [] => return None,
        [(_, cases)] if cases.len() == 1 => format!("{} goes down if {} fails", names[0], cases[0]),
        [_] => format!("{} goes down", names[0]),
        _ => format!("{} go down", list(&names, MOST_NAMES)),
    })
}

pub fn print(page: &mut Page, plan: &Plan) {
    let mut harms = harms(plan);
    let brief = Vec::from_iter(
        harms
            .extract_if(.., |(it, _)| it.harm == Harm::Interrupted)
            .map(|(it, _)| workload(&it.workload)),
    );
    if harms.is_empty() && brief.is_empty() {
        return;
    }
    page.heading("What that does to each workload, worst first");
    let mut table =
        Table::new(["WORKLOAD", "IS", "PODS LEFT", "IF THIS FAILS"].map(|title| (title, Left)));
    for (it, cases) in harms.iter().take(MOST_ROWS) {
        let (state, style) = match &it.harm {
            Harm::Down => ("down", BAD),
            Harm::BelowBudget(_) => ("below its budget", WARNING),
            Harm::Degraded | Harm::Interrupted => ("degraded", PLAIN),
        };
        let waits = if it.waits_for_zone { ", waits for its zone" } else { "" };
        table.row([
            Cell::new(format!("{}/{}", it.workload.namespace, it.workload.name)),
            Cell::new(format!("{state}{waits}")).styled(style),
            Cell::new(format!("{} of {}", number(it.left), number(it.replicas))),
            Cell::new(match cases.len() {
                ..=1 => cases.concat(),
                all => format!("any of {}", number(all)),
            }),
        ]);
    }
    page.table(table);
    page.left_out(harms.len(), MOST_ROWS, "of the workloads, none worse");
    if !brief.is_empty() {
        page.paragraph(
            "  ",
            PLAIN,
            &format!("Down until their pods are made again: {}.", list(&brief, MOST_NAMES)),
        );
    }
}
