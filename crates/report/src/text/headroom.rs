//! How many more replicas fit, and what stops the next.

use kubefit_plan::Headroom;

use super::page::Page;
use super::style::{PLAIN, STRONG};
use super::unplaced::print_details;
use super::words::{count, number, workload};
use crate::wording::{Worded, runs_out};

/// For the headline.
pub fn tally(all: &[Headroom]) -> Option<String> {
    let least = all.iter().min_by_key(|headroom| headroom.more)?;
    Some(format!("{} has {}", workload(&least.id), room(least)))
}

pub fn print(page: &mut Page, all: &[Headroom]) {
    if all.is_empty() {
        return;
    }
    page.heading(if all.len() == 1 { "Headroom" } else { "Headroom, for each workload alone" });
    for it in all {
        let (name, total) = (workload(&it.id), number(it.replicas + it.more));
        let span = if it.more > 0 { format!(", {total} in all") } else { String::new() };
        let added = super::scale_up::tally(&it.added)
            .map(|added| format!(", once autoscalers add {added}"))
            .unwrap_or_default();
        let text =
            format!("{name}: {}{span}{added}. First to run out: {}.", room(it), runs_out(it));
        page.paragraph("  ", STRONG, &text);
        let Some(obstacle) = &it.obstacle else { continue };
        page.paragraph("    ", PLAIN, &format!("For the next one: {}", obstacle.message()));
        print_details(page, Some(obstacle));
    }
}

fn room(it: &Headroom) -> String {
    let is_exact = it.obstacle.as_ref().is_some_and(|obstacle| obstacle.sure);
    match (it.more, is_exact) {
        (0, true) => "no room for another replica".into(),
        (0, false) => "no sure room for another replica".into(),
        (more, true) => format!("room for {}", count(more, "more replica")),
        (more, false) => format!("room for at least {}", count(more, "more replica")),
    }
}
