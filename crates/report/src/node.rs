//! The answers of `node inspect` and `node repair`.

use std::io::{self, Write};
use std::path::PathBuf;

use kubefit_pin::checkup::{Inspection, Repair, Start};
use kubefit_plan::{Note, Remark, Verdict};

use crate::{Answer, json, text};

/// A repair, and what became of it.
pub struct RepairOutcome {
    pub repair: Repair,
    /// One for each change, if they were written.
    pub backups: Option<Vec<PathBuf>>,
}

impl Answer for Inspection {
    fn verdict(&self) -> Verdict {
        match self.start() {
            Start::Yes => Verdict::Fits,
            Start::No => Verdict::DoesNotFit,
            Start::CannotTell => Verdict::CannotTell,
        }
    }

    fn text(&self) -> String {
        text::inspection(self)
    }

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        json::inspection(self, out)
    }
}

impl Answer for RepairOutcome {
    fn verdict(&self) -> Verdict {
        self.repair.after.verdict()
    }

    fn text(&self) -> String {
        text::repair(self)
    }

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        json::repair(self, out)
    }
}

pub(crate) fn notes(inspection: &Inspection) -> Vec<Note> {
    let assumed = inspection.assumed.iter().cloned().map(Remark::NodeAssumed);
    assumed
        .chain(inspection.unchecked.iter().cloned().map(Remark::NodeUnchecked))
        .map(Note::from)
        .collect()
}
