//! How each way of sizing would have gone.

use kubefit_model::{CPU, MEMORY, Quantity};
use kubefit_plan::Replay;
use kubefit_size::{Contender, Policy, Score};

use super::grounds::duration;
use super::page::Page;
use super::style::{FAINT, PLAIN, STRONG};
use super::table::Align::{Left, Right};
use super::table::{Cell, Table};
use super::words::{count, number, rough};
use crate::advice::contender_name;

const LEGEND: &str = "Reserved: on average, by the pods that the usage names, or else by one of each. \
    Over: samples, or a container's days, with usage above the request. Unmet: the share of CPU \
    usage above it. Excess: by how much, on such a day. Changes are for one container.";

pub fn print(page: &mut Page, replay: &Replay, chosen: Policy) {
    if replay.scores.is_empty() {
        return;
    }
    page.heading(&format!(
        "Backtest of {}, scored after the first {}",
        count(replay.containers, "container"),
        period(replay.intervals.warm_up()),
    ));
    let mut table = Table::new([
        ("Policy", Left),
        ("Every", Right),
        ("CPU reserved", Right),
        ("Over", Right),
        ("Unmet", Right),
        ("Memory reserved", Right),
        ("Days over", Right),
        ("Excess", Right),
        ("Changes/day", Right),
    ]);
    for (contender, score) in &replay.scores {
        let style = if *contender == Contender::Policy(chosen) { STRONG } else { PLAIN };
        let changes = format!("{:.2}", score.changes as f64 / score.days.max(1) as f64);
        let name = contender_name(*contender).to_owned();
        let every =
            (*contender != Contender::Current).then(|| period(replay.intervals.of(*contender)));
        let cells = [name, every.unwrap_or_default()]
            .into_iter()
            .chain(cpu(score))
            .chain(memory(score))
            .chain([changes]);
        table.row(cells.map(|text| Cell::new(text).styled(style)));
    }
    page.table(table);
    page.paragraph("  ", FAINT, LEGEND);
    over_limits(page, replay, chosen);
}

fn over_limits(page: &mut Page, replay: &Replay, chosen: Policy) {
    if !replay.scores.iter().any(|(_, it)| it.cpu_samples_limited + it.memory_days_limited > 0) {
        return;
    }
    page.heading("Usage over the limit, in that backtest");
    let mut table = Table::new([("Policy", Left), ("CPU samples", Right), ("Memory days", Right)]);
    for (contender, score) in &replay.scores {
        let style = if *contender == Contender::Policy(chosen) { STRONG } else { PLAIN };
        let share = |over: u64, all: u64| match all {
            0 => "no limit".to_owned(),
            _ => format!("{} of {}", number(over as usize), number(all as usize)),
        };
        let cells = [
            contender_name(*contender).to_owned(),
            share(score.cpu_samples_over_limit, score.cpu_samples_limited),
            share(score.memory_days_over_limit, score.memory_days_limited),
        ];
        table.row(cells.map(|text| Cell::new(text).styled(style)));
    }
    page.table(table);
}

/// "day", "5 minutes"
fn period(seconds: i64) -> String {
    let text = duration(seconds);
    text.strip_prefix("1 ").unwrap_or(&text).to_owned()
}

fn cpu(score: &Score) -> [String; 3] {
    if score.cpu_samples == 0 {
        return Default::default();
    }
    [
        rough(Quantity::from_millis(score.reserved.cpu_millis.into()), CPU),
        percent(score.cpu_samples_over as f64, score.cpu_samples as f64),
        percent(score.cpu_millis_unmet, score.cpu_millis_used),
    ]
}

fn memory(score: &Score) -> [String; 3] {
    if score.memory_days == 0 {
        return Default::default();
    }
    let [over, days] = [score.memory_days_over, score.memory_days].map(|it| number(it as usize));
    let excess = score.memory_bytes_over / score.memory_days_over.max(1) as f64;
    [
        rough(Quantity::from_units(score.reserved.memory_bytes.into()), MEMORY),
        format!("{over} of {days}"),
        rough(Quantity::from_units(excess.ceil() as i128), MEMORY),
    ]
}

/// Only none at all shows as zero.
fn percent(part: f64, whole: f64) -> String {
    match 100.0 * part / whole {
        _ if part == 0.0 => "0%".to_owned(),
        ..0.1 => "<0.1%".to_owned(),
        share => format!("{share:.1}%"),
    }
}
