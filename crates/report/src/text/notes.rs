//! The notes of an answer, under one heading for each kind.

use kubefit_plan::{Note, NoteKind, Remark, Topic, Verdict};

use super::page::Page;
use super::style::PLAIN;
use crate::wording::Worded;

pub const MOST_NOTES: usize = 25;

/// Doubts that decide the verdict belong right under it.
pub fn opening(page: &mut Page, verdict: Verdict, notes: &[Note]) {
    if verdict == Verdict::CannotTell {
        section(page, "What is in doubt", NoteKind::Doubt, notes);
    }
}

pub fn closing(page: &mut Page, verdict: Verdict, notes: &[Note]) {
    if verdict != Verdict::CannotTell {
        section(page, "Also in doubt", NoteKind::Doubt, notes);
    }
    section(page, "Worth knowing", NoteKind::Finding, notes);
    section(page, "Assumed", NoteKind::Assumed, notes);
    section(page, "Not checked", NoteKind::NotChecked, notes);
}

fn section(page: &mut Page, heading: &str, kind: NoteKind, notes: &[Note]) {
    let notes: Vec<&Note> =
        notes.iter().filter(|note| note.kind == kind && !is_refusal(note)).collect();
    if notes.is_empty() {
        return;
    }
    page.heading(heading);
    for note in notes.iter().take(MOST_NOTES) {
        let is_open = kind == NoteKind::Doubt && matches!(note.topic, Topic::Unknown(_));
        let code = if is_open { format!(" [{}]", note.topic.code()) } else { String::new() };
        page.paragraph("  - ", PLAIN, &(note.message() + &code));
    }
    page.left_out(notes.len(), MOST_NOTES, "of these");
}

/// These settle the verdict, and so come first.
pub fn is_refusal(note: &Note) -> bool {
    matches!(
        note.topic,
        Topic::Remark(Remark::Immutable(_) | Remark::GateOff(_) | Remark::RefusedClaim)
    )
}
