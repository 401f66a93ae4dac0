//! A pool's upgrade, and the nodes that cannot be drained.

use std::collections::BTreeMap;

use kubefit_plan::{Failures, Plan, Upgrade, Verdict};

use super::page::Page;
use super::style::{BAD, PLAIN, WARNING};
use super::words::{count, list, number, workload};
use crate::Worded;

const MOST_CAUSES: usize = 10;
const MOST_NAMES: usize = 6;

/// For the headline.
pub fn tallies(plan: &Plan) -> impl Iterator<Item = String> {
    plan.upgrade.iter().map(outcome).chain(plan.drains.iter().map(drainable))
}

fn outcome(Upgrade { verdict, nodes, surge, replaced, stop }: &Upgrade) -> String {
    let all = count(*nodes, "node");
    let hangs = match verdict {
        Verdict::Fits => "hangs, as it does now,",
        Verdict::CannotTell => "may hang",
        Verdict::DoesNotFit => "hangs",
    };
    match stop {
        Some((node, _)) => {
            format!("the upgrade {hangs} at {node}, with {} of {all} replaced", number(*replaced))
        }
        None => format!("the upgrade of {all} finishes, with a surge of {}", number(*surge)),
    }
}

fn drainable(drains: &Failures) -> String {
    let [sure, unsure] = [Verdict::DoesNotFit, Verdict::CannotTell]
        .map(|verdict| drains.cases.iter().filter(|it| it.verdict == verdict).count());
    let all = count(drains.cases.len(), "node");
    match (sure, unsure) {
        (0, 0) => format!("any one of {all} can be drained"),
        (0, _) => format!("{} of {all} may not be drained", number(unsure)),
        (_, 0) => format!("{} of {all} cannot be drained", number(sure)),
        _ => format!(
            "{} of {all} cannot be drained, and {} more may not",
            number(sure),
            number(unsure)
        ),
    }
}

pub fn print(page: &mut Page, plan: &Plan) {
    if let Some((node, why)) = plan
        .upgrade
        .as_ref()
        .filter(|it| it.verdict != Verdict::Fits)
        .and_then(|it| it.stop.as_ref())
    {
        page.heading(&format!("Why it hangs at {node}"));
        page.paragraph("  ", PLAIN, &why.message());
        if let kubefit_plan::Stay::Pod(moved) = why {
            super::unplaced::print_details(page, moved.pod.outcome.as_ref().err().map(|it| &**it));
        }
    }
    plan.drains.iter().for_each(|drains| print_drains(page, drains));
}

/// By the workload in the way, since one budget can hold many nodes.
fn print_drains(page: &mut Page, drains: &Failures) {
    let mut causes = BTreeMap::new();
    for case in &drains.cases {
        for moved in &case.casualties {
            let Err(obstacle) = &moved.pod.outcome else { continue };
            let (_, nodes) = causes
                .entry((!obstacle.sure, &moved.workload, moved.fate.name()))
                .or_insert((obstacle, Vec::new()));
            nodes.extend(Some(case.name.as_str()).filter(|name| nodes.last() != Some(name)));
        }
    }
    if !causes.is_empty() {
        page.heading("Nodes that cannot be drained, by what is in the way");
    }
    for ((is_unsure, id, _), (obstacle, nodes)) in causes.iter().take(MOST_CAUSES) {
        let (style, doubt) = if *is_unsure { (WARNING, ", in doubt") } else { (BAD, "") };
        page.paragraph(
            "  ",
            style,
            &format!("{}{doubt}: {}", workload(id), list(nodes, MOST_NAMES)),
        );
        page.paragraph("    ", PLAIN, &obstacle.message());
    }
    page.left_out(causes.len(), MOST_CAUSES, "of the causes");
}
