//! What an answer rests on.

use std::sync::Arc;

use kubefit_simulate::{Cause, NoteKind, Notes, Remark, Topic, Unknown, WorkloadId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub kind: NoteKind,
    pub topic: Topic,
    pub subjects: Vec<WorkloadId>,
    /// What stands in the way of its subject.
    pub cause: Option<Arc<Cause>>,
}

impl Note {
    /// In the order of their kinds.
    pub fn list(notes: Notes) -> Vec<Self> {
        let note = |((kind, topic), subjects)| Self {
            kind,
            topic,
            subjects: Vec::from_iter(subjects),
            cause: None,
        };
        notes.finish().map(note).collect()
    }

    pub(crate) fn quoting(remark: Remark, subject: WorkloadId, cause: Arc<Cause>) -> Self {
        Self { subjects: vec![subject], cause: Some(cause), ..remark.into() }
    }
}

impl From<Remark> for Note {
    fn from(remark: Remark) -> Self {
        Self {
            kind: remark.kind(),
            topic: Topic::Remark(remark),
            subjects: Vec::new(),
            cause: None,
        }
    }
}

impl From<Unknown> for Note {
    fn from(unknown: Unknown) -> Self {
        Self {
            kind: unknown.kind(),
            topic: Topic::Unknown(unknown),
            subjects: Vec::new(),
            cause: None,
        }
    }
}
