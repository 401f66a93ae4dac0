//! Collects notes, so that one cause is told once however many workloads it touches.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Note, NoteKind, WorkloadId};

const LISTED: usize = 5;

#[derive(Debug, Default)]
pub(crate) struct Notes(BTreeMap<(NoteKind, String), BTreeSet<String>>);

impl Notes {
    pub fn add(&mut self, kind: NoteKind, sentence: impl Into<String>) {
        self.0.entry((kind, sentence.into())).or_default();
    }

    /// Told as `<cause>: <subject>, <subject>.`
    pub fn about(&mut self, kind: NoteKind, cause: impl Into<String>, subject: impl Into<String>) {
        self.0.entry((kind, cause.into())).or_default().insert(subject.into());
    }

    pub fn absorb(&mut self, other: Self) {
        for (cause, subjects) in other.0 {
            self.0.entry(cause).or_default().extend(subjects);
        }
    }

    pub fn has_doubts(&self) -> bool {
        self.0.keys().any(|(kind, _)| *kind == NoteKind::Doubt)
    }

    /// Takes back what [`Self::about`] said.
    pub fn withdraw(&mut self, kind: NoteKind, cause: &str, subject: &str) {
        let key = (kind, cause.to_owned());
        if self.0.get_mut(&key).is_some_and(|it| it.remove(subject) && it.is_empty()) {
            self.0.remove(&key);
        }
    }

    pub fn finish(self) -> Vec<Note> {
        let tell = |((kind, mut message), subjects): ((NoteKind, String), BTreeSet<String>)| {
            if !subjects.is_empty() {
                message = format!("{message}: {}", list(subjects.iter()));
            }
            if !message.ends_with('.') {
                message.push('.');
            }
            Note { kind, message }
        };
        self.0.into_iter().map(tell).collect()
    }
}

/// The first few items, and a count of the others.
pub(crate) fn list(items: impl ExactSizeIterator<Item = impl AsRef<str>>) -> String {
    let more = items.len().saturating_sub(LISTED);
    let shown: Vec<String> = items.take(LISTED).map(|item| item.as_ref().to_owned()).collect();
    match more {
        0 => shown.join(", "),
        _ => format!("{} and {more} more", shown.join(", ")),
    }
}

impl WorkloadId {
    /// `Deployment shop/web`
    pub(crate) fn in_full(&self) -> String {
        format!("{} {}/{}", self.kind, self.namespace, self.name)
    }
}
