//! Recommended sizes, from the result to the notes.

use std::cmp::Reverse;

use kubefit_model::{CPU, ContainerId, MEMORY, Quantity, StableSort};
use kubefit_plan::{Advice, ContainerAdvice, NoteKind, Plan, Resizing, Sizing, Verdict};

use super::grounds::{self, bytes, cores, duration};
use super::page::Page;
use super::style::{FAINT, PLAIN, WARNING};
use super::table::Align::{Left, Right};
use super::table::{Cell, Table};
use super::words::{count, names, number, owner, price, rough};
use super::{notes, replay, unplaced, victims};
use crate::Answer;
use crate::advice::amounts;
use crate::wording::Worded;
use kubefit_model::printable;

pub const MOST_CONTAINERS: usize = 40;
/// To rank containers by both resources: nodes commonly have about 4Gi for each core.
const BYTES_LIKE_A_MILLICORE: u64 = 4 << 20;

pub fn advice(advice: &Advice) -> Page {
    let mut page = match advice.fit().is_some() || advice.is_partial {
        true => Page::new(advice.verdict(), &format!("the {}", summary(advice))),
        false => Page::headed(&format!("The {}", summary(advice))),
    };
    let short = advice.containers.iter().filter(|it| it.is_short_for(advice.policy)).count();
    if short > 0 {
        let text = format!("Too little history for {}: see below.", count(short, "container"));
        page.paragraph("", WARNING, &text);
    }
    victims::warn(&mut page, advice.fit().into_iter().flat_map(Plan::victims));
    notes::opening(&mut page, advice.verdict(), &advice.notes);
    if let Some(plan) = advice.fit() {
        unplaced::print_causes(&mut page, plan);
        super::rollouts::print(&mut page, &plan.rollouts);
    }
    requests(&mut page, advice);
    limits(&mut page, advice);
    money(&mut page, advice);
    if let Some(replay) = &advice.replay {
        replay::print(&mut page, replay, advice.policy);
    }
    page.drawings();
    notes::closing(&mut page, advice.verdict(), &advice.notes);
    page
}

/// What goes beside the patches, on standard error.
pub fn remarks(advice: &Advice) -> String {
    let warning = match advice.verdict() {
        Verdict::Fits => None,
        Verdict::DoesNotFit => Some("the new sizes do not fit; run without -o patch to see why"),
        Verdict::CannotTell if advice.is_partial => {
            Some("the usage is partial, so nothing is lowered")
        }
        Verdict::CannotTell => Some("cannot tell whether the new sizes fit"),
    };
    let mut lines: Vec<_> = warning.iter().map(|text| format!("warning: {text}\n")).collect();
    if advice.sizing.as_ref().is_none_or(|it| it.patches.is_empty()) {
        lines.push("note: There is nothing to patch.\n".to_owned());
    }
    for note in &advice.notes {
        let label = if note.kind == NoteKind::NotChecked { "not checked" } else { "note" };
        lines.push(format!("{label}: {}\n", printable(&note.message())));
    }
    lines.concat()
}

fn summary(advice: &Advice) -> String {
    let containers = count(advice.containers.len(), "container");
    let outcome = match &advice.sizing {
        None => String::new(),
        Some(it) if it.containers.is_empty() => ", but none matches a workload".to_owned(),
        Some(it) => {
            let money = advice.prices.map(|prices| prices.a_month(it.saved)).map(|saved| {
                format!(
                    ", and so {} {} a month",
                    if saved < 0.0 { "adds" } else { "saves" },
                    cents(saved.abs())
                )
            });
            format!(", which {}{}", savings(it), money.unwrap_or_default())
        }
    };
    format!("{} policy sized {containers}{outcome}.", advice.policy.name())
}

fn savings(sizing: &Sizing) -> String {
    let (cpu, memory) = (i128::from(sizing.saved.cpu.0), i128::from(sizing.saved.memory.0));
    let verb = |saved| if saved < 0 { "adds" } else { "saves" };
    let cores = rough(Quantity::from_millis(cpu.abs()), CPU);
    let bytes = rough(Quantity::from_units(memory.abs()), MEMORY);
    match verb(cpu) == verb(memory) {
        true => format!("{} {cores} CPU and {bytes} of memory", verb(cpu)),
        false => format!("{} {cores} CPU and {} {bytes} of memory", verb(cpu), verb(memory)),
    }
}

/// By name, or the largest first if not all can be shown.
pub fn ranked(advice: &Advice) -> Vec<(&ContainerAdvice, Option<&Resizing>)> {
    let mut rows: Vec<_> = advice.containers.iter().map(|it| (it, advice.resizing(it))).collect();
    if rows.len() > MOST_CONTAINERS {
        rows.sort_by_cached_key(|&(container, resizing)| Reverse(weight(container, resizing)));
    }
    rows
}

fn requests(page: &mut Page, advice: &Advice) {
    let rows = ranked(advice);
    let mut heading = "Requests".to_owned();
    if rows.iter().any(|(_, resizing)| resizing.is_some()) {
        heading += ", current -> recommended";
    }
    if rows.len() > MOST_CONTAINERS {
        heading += ", the largest first";
    }
    page.heading(&heading);
    let mut table = Table::new([
        ("Container", Left),
        ("Pods", Right),
        ("CPU", Right),
        ("Memory", Right),
        ("History", Right),
        ("Rests on", Left),
    ]);
    for &(container, resizing) in rows.iter().take(MOST_CONTAINERS) {
        let grounds = &container.grounds;
        let style = if container.is_short_for(advice.policy) { WARNING } else { PLAIN };
        table.row([
            title(&container.id),
            Cell::new(resizing.map_or(String::new(), |resizing| number(resizing.current.replicas))),
            request(container, resizing, 0, cores),
            request(container, resizing, 1, bytes),
            Cell::new(duration(grounds.basis.seconds())).styled(style),
            Cell::lines(grounds::measures(grounds)).styled(FAINT),
        ]);
    }
    page.table(table);
    page.left_out(rows.len(), MOST_CONTAINERS, "containers");
}

fn title(id: &ContainerId) -> Cell {
    let name = (!id.container.is_empty()).then(|| format!("({})", id.container));
    Cell::lines([owner(id)].into_iter().chain(name)).breakable()
}

fn limits(page: &mut Page, advice: &Advice) {
    let mut rows = ranked(advice);
    let has_current = rows.iter().any(|(_, resizing)| resizing.is_some());
    let is_limited = |resizing: &Resizing| amounts(&resizing.current.limits) != [None; 2];
    rows.retain(|(_, resizing)| !has_current || resizing.is_some_and(is_limited));
    if rows.is_empty() {
        return page.heading("Limits: no container has one, and none is added");
    }
    // Those that change come first, so that none of them is among those left out.
    rows.stable_sort_by_key(|(_, resizing)| {
        resizing.is_some_and(|resizing| resizing.limits == resizing.current.limits)
    });
    page.heading(if has_current {
        "Limits, current -> patched"
    } else {
        "Limits, if any, should be at least"
    });
    let mut table = Table::new([("Container", Left), ("CPU", Right), ("Memory", Right)]);
    for &(container, resizing) in rows.iter().take(MOST_CONTAINERS) {
        let limit = |at: usize, show: fn(u64) -> String| {
            let Some(resizing) = resizing else {
                return container.known(container.needed_limits)[at].map_or("unknown".into(), show);
            };
            match amounts(&resizing.current.limits)[at].zip(amounts(&resizing.limits)[at]) {
                Some((old, new)) if old == new => format!("{} stays", show(old)),
                Some((old, new)) => format!("{} -> {}", show(old), show(new)),
                None => "none".to_owned(),
            }
        };
        table.row([names(&[&container.id]), limit(0, cores), limit(1, bytes)].map(Cell::new));
    }
    page.table(table);
    page.left_out(rows.len(), MOST_CONTAINERS, "containers");
}

fn money(page: &mut Page, advice: &Advice) {
    let (savings, Some(prices)) = (advice.savings(), advice.prices) else { return };
    if savings.is_empty() {
        return;
    }
    page.heading("Saved a month");
    let mut table =
        Table::new([("Namespace", Left), ("CPU", Right), ("Memory", Right), ("Saved", Right)]);
    let signed = |amount: Quantity, resource| {
        let sign = if amount < Quantity::ZERO { "-" } else { "" };
        format!("{sign}{}", rough(Quantity::from_millis(amount.millis().abs()), resource))
    };
    for &(namespace, saving, money) in savings.iter().take(MOST_CONTAINERS) {
        let cpu = signed(Quantity::from_millis(saving.cpu.0.into()), CPU);
        let memory = signed(Quantity::from_units(saving.memory.0.into()), MEMORY);
        table.row([namespace.to_owned(), cpu, memory, cents(money)].map(Cell::new));
    }
    page.table(table);
    page.left_out(savings.len(), MOST_CONTAINERS, "namespaces");
    let (core, gibibyte) = (price(prices.core), price(prices.gibibyte));
    let legend = format!(
        "At {core} for a core and {gibibyte} for a GiB an hour, and 730 hours. The bill falls only \
         once nodes go."
    );
    page.paragraph("  ", FAINT, &legend);
}

fn cents(money: f64) -> String {
    format!("{money:.2}")
}

/// `resource` is an index into pairs of CPU and memory.
fn request(
    container: &ContainerAdvice,
    resizing: Option<&Resizing>,
    resource: usize,
    show: fn(u64) -> String,
) -> Cell {
    let target = container.known(container.recommendation.target)[resource].map(show);
    let advised = target.as_deref().unwrap_or("unknown");
    let Some(resizing) = resizing else { return Cell::new(advised) };
    let [current, patched] = [&resizing.current.requests, &resizing.requests]
        .map(|resources| amounts(resources)[resource].map_or("none".to_owned(), show));
    let departs = target.as_ref().is_some_and(|target| *target != patched);
    let departure = departs
        .then(|| if patched == current { "stays".into() } else { format!("patch: {patched}") });
    Cell::lines([format!("{current} -> {advised}")].into_iter().chain(departure))
}

/// Containers that match a workload come first, by how much all their replicas change.
fn weight(container: &ContainerAdvice, resizing: Option<&Resizing>) -> (bool, u64) {
    let target = container.known(container.recommendation.target);
    let current = resizing.map(|it| amounts(&it.current.requests)).unwrap_or_default();
    let change = |at: usize| target[at].map_or(0, |it| it.abs_diff(current[at].unwrap_or(0)));
    let each = change(0).saturating_add(change(1) / BYTES_LIKE_A_MILLICORE);
    (
        resizing.is_some(),
        each.saturating_mul(resizing.map_or(1, |resizing| resizing.current.replicas as u64)),
    )
}
