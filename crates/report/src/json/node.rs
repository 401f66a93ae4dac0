//! `node inspect` and `node repair`.

use std::io::{self, Write};

use kubefit_pin::checkup::{Findings, Inspection, Start};
use serde_json::{Value, json};

use super::{notes, write};
use crate::node::{self, RepairOutcome};

pub fn inspection(inspection: &Inspection, out: &mut dyn Write) -> io::Result<()> {
    write(&document(inspection), out)
}

pub fn repair(outcome: &RepairOutcome, out: &mut dyn Write) -> io::Result<()> {
    let RepairOutcome { repair, backups } = outcome;
    let changes = repair.changes.iter().enumerate().map(|(index, change)| {
        let backup = backups.as_ref().and_then(|all| all.get(index));
        json!({
            "name": change.file.name(),
            "action": if change.content.is_some() { "rewrite" } else { "move-aside" },
            "steps": change.steps,
            "backup": backup.map(|path| path.to_string_lossy()),
        })
    });
    let restart = repair.restarts.iter().map(
        |(it, reason)| json!({ "podUid": it.pod, "container": it.container, "reason": reason }),
    );
    let mut document = document(&repair.after);
    document["written"] = (backups.is_some() && !repair.changes.is_empty()).into();
    document["changes"] = changes.collect();
    document["restart"] = restart.collect();
    document["drainReasons"] = json!(repair.drain);
    write(&document, out)
}

fn document(inspection: &Inspection) -> Value {
    let files = inspection.files.iter().map(|file| {
        json!({
            "name": file.file.name(),
            "checksumOk": file.checksum_ok,
            "verdict": verdict(file.findings.start()),
            "problems": messages(&file.findings),
        })
    });
    let held = inspection.holdings.iter().flat_map(|it| &it.held).map(|(it, cpus)| {
        json!({ "podUid": it.pod, "container": it.container, "cpus": cpus.to_string() })
    });
    json!({
        "verdict": verdict(inspection.start()),
        "files": files.collect::<Value>(),
        "configProblems": messages(&inspection.config),
        "pinProblems": messages(&inspection.pinning),
        "assignments": held.collect::<Value>(),
        "notes": notes(&node::notes(inspection)),
    })
}

fn messages(findings: &Findings) -> Vec<&str> {
    findings.iter().map(|(_, message)| message).collect()
}

fn verdict(start: Start) -> &'static str {
    match start {
        Start::Yes => "would-start",
        Start::No => "would-not-start",
        Start::CannotTell => "cannot-tell",
    }
}
