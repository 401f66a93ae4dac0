//! Drains and failures: what moves, and what does not.

use std::collections::{BTreeSet, HashSet};

use kubefit_plan::{Failure, Failures, Fate, Move, Outage, Plan, Verdict};

use super::page::Page;
use super::style::{BAD, GOOD, PLAIN, WARNING};
use super::table::{Align, Cell, Table};
use super::unplaced::print_details;
use super::words::{count, list, number};
use crate::wording::Worded;
use kubefit_model::CollectSorted;

const MOST_NAMES: usize = 3;
const MOST_MOVES: usize = 30;
const MOST_FAILURES: usize = 10;
const MOST_CASUALTIES: usize = 3;

/// For the headline; empty unless the plan was asked about outages.
pub fn tallies(plan: &Plan) -> Vec<String> {
    let mut parts = Vec::from_iter(plan.outage.as_ref().map(outcome));
    parts.extend(plan.failures.as_ref().map(survival));
    if parts.is_empty() {
        return parts;
    }
    let moves = plan.outage.iter().flat_map(|it| &it.moves);
    let moved: HashSet<_> = moves.map(|moved| (&moved.workload, &moved.pod.name)).collect();
    let others = plan.pods().filter(|&(id, pod)| !moved.contains(&(id, &pod.name)));
    match others.filter(|(_, pod)| pod.outcome.is_err()).count() {
        0 => {}
        pods => parts.push(format!("even before that, no node takes {}", count(pods, "pod"))),
    }
    parts
}

fn outcome(Outage { drained, failed, moves, .. }: &Outage) -> String {
    let events = [(drained, "drained"), (failed, "down")];
    let events = events.iter().filter(|(nodes, _)| !nodes.is_empty());
    let events = events.map(|(nodes, state)| match nodes.len() {
        ..=MOST_NAMES => format!("{} {state}", list(nodes, MOST_NAMES)),
        all => format!("{} {state}", count(all, "node")),
    });
    let fates = [
        (Fate::Moved, "moves", "move"),
        (Fate::Stuck, "is stuck", "are stuck"),
        (Fate::Lost, "is lost", "are lost"),
        (Fate::Blocked, "cannot be evicted", "cannot be evicted"),
    ];
    let tell = |(fate, one, many): (Fate, &str, &str)| match fate.count(moves) {
        0 => None,
        1 => Some(format!("1 pod {one}")),
        pods => Some(format!("{} {many}", count(pods, "pod"))),
    };
    let fates: Vec<String> = fates.into_iter().filter_map(tell).collect();
    let fates = if fates.is_empty() { "no pod has to move".into() } else { list(&fates, 4) };
    format!("with {}, {fates}", Vec::from_iter(events).join(" and "))
}

fn survival(failures: &Failures) -> String {
    let (unit, verdict) = (unit(failures), failures.verdict());
    let alike = failures.cases.iter().filter(|failure| failure.verdict == verdict).count();
    let share = format!("{} of {}", number(alike), number(failures.cases.len()));
    match verdict {
        _ if failures.cases.is_empty() => format!("no {unit} is left to fail"),
        Verdict::Fits => format!("the cluster survives any one {unit} failing ({share} tried)"),
        Verdict::CannotTell => format!("the cluster may not survive one {unit} failing ({share})"),
        Verdict::DoesNotFit => {
            format!("the cluster does not survive every {unit} failure ({share} leave pods down)")
        }
    }
}

fn unit(failures: &Failures) -> String {
    match failures.unit.as_str() {
        unit @ ("node" | "zone") => unit.into(),
        label => format!("{label:?} group"),
    }
}

/// The budgets that block a drain belong right under the verdict.
pub fn warn(page: &mut Page, plan: &Plan) {
    let moves = plan.outage.iter().flat_map(|it| &it.moves);
    let named =
        moves.flat_map(|moved| moved.pdbs.iter().map(|name| (&moved.workload.namespace, name)));
    let budgets: BTreeSet<_> =
        named.map(|(namespace, name)| format!("{namespace}/{name}")).collect_sorted();
    if !budgets.is_empty() {
        let budgets = Vec::from_iter(budgets);
        let (all, names) = (count(budgets.len(), "disruption budget"), list(&budgets, MOST_NAMES));
        page.paragraph("", BAD, &format!("The drain is blocked by {all}: {names}."));
    }
}

pub fn print(page: &mut Page, plan: &Plan) {
    super::services::print(page, plan);
    if let Some(outage) = &plan.outage {
        print_moves(page, &outage.moves);
    }
    if let Some(failures) = plan.failures.as_ref().filter(|it| !it.cases.is_empty()) {
        print_failures(page, failures, if plan.known.is_some() { "NO WORSE" } else { "SURVIVED" });
        print_worst(page, &failures.cases[0]);
    }
}

fn print_moves(page: &mut Page, moves: &[Move]) {
    let moved = moves.iter().filter_map(|moved| Some((moved, moved.pod.outcome.as_ref().ok()?)));
    let moved = Vec::from_iter(moved);
    if moved.is_empty() {
        return;
    }
    page.heading("What moves");
    let mut table = Table::new(["POD", "FROM", "TO"].map(|title| (title, Align::Left)));
    for (it, node) in moved.iter().take(MOST_MOVES) {
        table.row([Cell::new(full_name(it)), Cell::new(&it.from), Cell::new(node)]);
    }
    page.table(table);
    page.left_out(moved.len(), MOST_MOVES, "of the pods that move");
}

fn print_failures(page: &mut Page, failures: &Failures, title: &str) {
    page.heading("Each failure, worst first");
    let counts =
        ["NODES", "MOVED", "STUCK", "LOST", "NODES ADDED"].map(|title| (title, Align::Right));
    let columns = [("FAILS", Align::Left), (title, Align::Left)];
    let mut table = Table::new(columns.into_iter().chain(counts));
    for it in failures.cases.iter().take(MOST_FAILURES) {
        let survived = match it.verdict {
            Verdict::Fits => Cell::new("yes").styled(GOOD),
            Verdict::CannotTell => Cell::new("cannot tell").styled(WARNING),
            Verdict::DoesNotFit => Cell::new("no").styled(BAD),
        };
        let [stuck, lost] = [Fate::Stuck, Fate::Lost].map(|fate| fate.count(&it.casualties));
        let counts = [it.nodes, it.moved, stuck, lost].map(|it| Cell::new(number(it)));
        let added = Cell::lines(Some(it.added.nodes()).filter(|nodes| *nodes > 0).map(number));
        table.row([Cell::new(&it.name), survived].into_iter().chain(counts).chain([added]));
    }
    page.table(table);
    page.left_out(failures.cases.len(), MOST_FAILURES, "of the failures, none worse");
}

fn print_worst(page: &mut Page, Failure { name, casualties, impacts, .. }: &Failure) {
    // Of those that only wait for their zone, all is said.
    let waits =
        |moved: &Move| impacts.iter().any(|it| it.waits_for_zone && it.workload == moved.workload);
    let casualties = Vec::from_iter(casualties.iter().filter(|moved| !waits(moved)));
    if casualties.is_empty() {
        return;
    }
    page.heading(&format!("What stays down if {name} fails"));
    let mut shown = 0;
    let alike = casualties.chunk_by(|a, b| a.workload == b.workload && message(a) == message(b));
    let mut alike = Vec::from_iter(alike);
    alike.sort_by_cached_key(|pods| impacts.iter().position(|it| it.workload == pods[0].workload));
    for pods in alike.into_iter().take(MOST_CASUALTIES) {
        let Err(obstacle) = &pods[0].pod.outcome else { continue };
        let names = Vec::from_iter(pods.iter().copied().map(full_name));
        page.paragraph("  ", if obstacle.sure { BAD } else { WARNING }, &list(&names, MOST_NAMES));
        page.paragraph("    ", PLAIN, &obstacle.message());
        print_details(page, Some(obstacle));
        shown += pods.len();
    }
    page.left_out(casualties.len(), shown, "of these pods");
}

fn message(it: &Move) -> Option<String> {
    it.pod.outcome.as_ref().err().map(|obstacle| obstacle.message())
}

fn full_name(it: &Move) -> String {
    format!("{}/{}", it.workload.namespace, it.pod.name)
}
