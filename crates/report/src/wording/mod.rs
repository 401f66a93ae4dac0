//! The sentences for what `plan` and `explain` give as data.

mod answers;
mod causes;
mod pools;
mod remarks;
mod unknowns;
mod worded;

use kubefit_plan::{Note, NoteKind, Remark, Topic, WorkloadId};

pub use self::answers::runs_out;
pub use self::worded::Worded;
use self::worded::first_few;

/// A topic's words lead up to its subjects, and have no full stop.
impl Worded for Note {
    fn message(&self) -> String {
        let subjects =
            first_few(self.subjects.iter().map(WorkloadId::in_full), self.subjects.len());
        let mut message = match (&self.topic, &self.cause) {
            (Topic::Remark(Remark::RunDoesNotFit(is_sure)), Some(cause)) => {
                let would = if *is_sure { "would" } else { "might" };
                return format!(
                    "{}; one run of {subjects} {would} not fit: {}",
                    remarks::NOT_COUNTED,
                    cause.message()
                );
            }
            (_, Some(cause)) => return format!("{subjects}: {}", cause.message()),
            (Topic::Unknown(unknown), _) if self.kind == NoteKind::Assumed => {
                format!("Accepted, and taken at its best. {}", unknown.message())
            }
            (Topic::Unknown(unknown), _) => unknown.message(),
            (Topic::Remark(remark), _) => remark.message(),
        };
        if !subjects.is_empty() {
            message = format!("{message}: {subjects}");
        }
        if !message.ends_with('.') {
            message.push('.');
        }
        message
    }
}
