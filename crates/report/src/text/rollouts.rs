//! The rollouts that were stepped: each that does not finish, and a list of those that do.

use kubefit_plan::{RolloutOutcome, RolloutPlan};

use super::page::Page;
use super::style::{BAD, GOOD, PLAIN, WARNING};
use super::words::{count, list, number, workload};
use crate::wording::Worded;

const MOST_ROLLOUTS: usize = 15;
const MOST_NAMES: usize = 5;

/// For the headline: "1 of 3 rollouts stalls"
pub fn tally(rollouts: &[RolloutPlan]) -> Option<String> {
    let worst = rollouts.first()?.outcome;
    let (one, many) = match worst {
        RolloutOutcome::Stalls => ("stalls", "stall"),
        RolloutOutcome::CannotTell => ("may stall", "may stall"),
        RolloutOutcome::Held => ("is held", "are held"),
        RolloutOutcome::Finishes => ("finishes", "finish"),
    };
    Some(match (rollouts.iter().filter(|it| it.outcome == worst).count(), rollouts.len()) {
        (_, 1) => format!("the rollout {one}"),
        (1, all) => format!("1 of {} {one}", count(all, "rollout")),
        (some, all) if some == all => format!("all {} {many}", count(all, "rollout")),
        (some, all) => format!("{} of {} {many}", number(some), count(all, "rollout")),
    })
}

pub fn print(page: &mut Page, rollouts: &[RolloutPlan]) {
    if rollouts.is_empty() {
        return;
    }
    page.heading("Rollouts");
    let (troubled, smooth) =
        rollouts.split_at(rollouts.partition_point(|it| it.outcome != RolloutOutcome::Finishes));
    for rollout in troubled.iter().take(MOST_ROLLOUTS) {
        let style = if rollout.outcome == RolloutOutcome::Stalls { BAD } else { WARNING };
        page.paragraph("  ", style, &name(rollout));
        page.paragraph("    ", PLAIN, &rollout.message());
        match (rollout.fix.map(|it| it.message()), rollout.outcome) {
            (Some(fix), _) => page.paragraph("    ", GOOD, &format!("It finishes if you {fix}.")),
            (None, RolloutOutcome::Stalls) => {
                page.paragraph("    ", PLAIN, "No change of strategy was found that helps.");
            }
            _ => {}
        }
    }
    page.left_out(troubled.len(), MOST_ROLLOUTS, "rollouts that do not finish");
    let growing = Vec::from_iter(
        rollouts
            .iter()
            .filter(|it| it.added > 0)
            .map(|it| format!("{} ({})", workload(&it.id), count(it.added, "node"))),
    );
    if !growing.is_empty() {
        page.paragraph(
            "  ",
            PLAIN,
            &format!("Autoscalers add nodes for the surge of {}.", list(&growing, MOST_NAMES)),
        );
    }
    for (is_change, lead) in [(true, "This change"), (false, "The next rollout")] {
        let these = smooth.iter().filter(|rollout| rollout.is_change == is_change);
        let names: Vec<_> = these.map(|rollout| workload(&rollout.id)).collect();
        if !names.is_empty() {
            page.paragraph(
                "  ",
                PLAIN,
                &format!("{lead} finishes for {}.", list(&names, MOST_NAMES)),
            );
        }
    }
}

fn name(rollout: &RolloutPlan) -> String {
    let which = if rollout.is_change { "this change" } else { "its next rollout" };
    format!("{}, {which}", workload(&rollout.id))
}
