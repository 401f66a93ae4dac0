//! Whether a kubelet would start on its state files, and what a repair does to them.

mod drawing;

use kubefit_pin::checkup::{Inspection, Severity, Start};

use super::notes::{self, MOST_NOTES};
use super::page::Page;
use super::style::{BAD, FAINT, GOOD, PLAIN, WARNING};
use super::table::{Align, Cell, Table};
use super::words::count;
use crate::Answer;
use crate::node::RepairOutcome;

pub fn inspection(inspection: &Inspection) -> String {
    let mut page = match inspection.start() {
        Start::Yes => Page::opening(GOOD, "Would start: nothing here stops the kubelet."),
        Start::No => Page::opening(BAD, "Would not start: the kubelet would stop at its checks."),
        Start::CannotTell => Page::opening(WARNING, "Cannot tell whether the kubelet would start."),
    };
    problems(&mut page, inspection);
    if inspection.files.iter().any(|file| file.findings.start() == Start::No) {
        page.heading("Next");
        page.paragraph("  ", PLAIN, "`kubefit node repair` takes the same flags, and shows a fix.");
    }
    files(&mut page, inspection);
    if let Some(holdings) = &inspection.holdings {
        drawing::draw(&mut page, holdings);
    }
    close(page, inspection)
}

pub fn repair(RepairOutcome { repair, backups }: &RepairOutcome) -> String {
    let files = count(repair.changes.len(), "file");
    let (done, then) = match backups {
        _ if repair.changes.is_empty() => ("Nothing changed".to_owned(), ""),
        Some(_) => (format!("Repaired {files}"), " now"),
        None => (format!("Would repair {files}"), " then"),
    };
    let (style, start) = match repair.after.start() {
        Start::Yes => (GOOD, format!("the kubelet would{then} start")),
        Start::No => (BAD, "the kubelet would still not start".to_owned()),
        Start::CannotTell => (WARNING, format!("cannot tell if the kubelet would{then} start")),
    };
    let mut page = if repair.drain.is_empty() {
        Page::opening(style, &format!("{done}: {start}."))
    } else {
        Page::opening(WARNING, &format!("{done}: {start}, but only a drain is safe."))
    };
    section(&mut page, "Drain the node before the kubelet starts", &repair.drain);
    for (index, change) in repair.changes.iter().enumerate() {
        section(&mut page, change.file.name(), &change.steps);
        if let Some(backup) = backups.as_ref().and_then(|all| all.get(index)) {
            page.paragraph("  ", FAINT, "The old file is kept as");
            page.command(&backup.to_string_lossy());
        }
    }
    if !repair.restarts.is_empty() {
        page.heading("Containers that must restart");
        for (holder, reason) in &repair.restarts {
            page.paragraph("  - ", PLAIN, &format!("{holder}: {reason}"));
        }
    }
    problems(&mut page, &repair.after);
    if backups.is_none() && !repair.changes.is_empty() {
        page.heading("Next");
        page.paragraph("  ", PLAIN, "Nothing was written. Stop the kubelet, then add --write.");
    }
    close(page, &repair.after)
}

fn problems(page: &mut Page, inspection: &Inspection) {
    let files = inspection.files.iter().map(|file| (file.file.name(), &file.findings));
    let sources: Vec<_> =
        [("configuration", &inspection.config), ("node pin", &inspection.pinning)]
            .into_iter()
            .chain(files)
            .collect();
    for (severity, heading) in [
        (Severity::Fatal, "What stops it"),
        (Severity::Doubt, "What is in doubt"),
        (Severity::Overlooked, "What the kubelet overlooks"),
        (Severity::Caution, "Worth knowing"),
    ] {
        let lines = sources.iter().flat_map(|(name, findings)| {
            let found = findings.iter().filter(|(it, _)| *it == severity);
            found.map(move |(_, message)| format!("{name}: {message}"))
        });
        section(page, heading, &lines.collect::<Vec<_>>());
    }
}

fn files(page: &mut Page, inspection: &Inspection) {
    page.heading("Files");
    if inspection.files.is_empty() {
        return page.paragraph("  ", PLAIN, "None. A kubelet creates them as it starts.");
    }
    let mut table = Table::new(["NAME", "CHECKSUM", "AT START"].map(|it| (it, Align::Left)));
    for file in &inspection.files {
        let checksum = match file.checksum_ok {
            Some(true) => Cell::new("holds"),
            Some(false) => Cell::new("fails").styled(BAD),
            None => Cell::new("cannot be checked"),
        };
        let start = match file.findings.start() {
            Start::Yes => Cell::new("passes"),
            Start::No => Cell::new("refused").styled(BAD),
            Start::CannotTell => Cell::new("cannot tell").styled(WARNING),
        };
        table.row([Cell::new(file.file.name()), checksum, start]);
    }
    page.table(table);
}

fn section(page: &mut Page, heading: &str, lines: &[String]) {
    if !lines.is_empty() {
        page.heading(heading);
    }
    for line in lines.iter().take(MOST_NOTES) {
        page.paragraph("  - ", PLAIN, line);
    }
    page.left_out(lines.len(), MOST_NOTES, "of these");
}

fn close(mut page: Page, inspection: &Inspection) -> String {
    notes::closing(&mut page, inspection.verdict(), &crate::node::notes(inspection));
    page.finish()
}
