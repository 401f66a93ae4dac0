//! Why a command gave no answer, and how that is told.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

const LEASE_LOST: u8 = 1;
const BAD_INPUT: u8 = 2;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{cause}\n  help: {help}")]
    Usage { cause: String, help: &'static str },
    #[error(transparent)]
    Input(#[from] kubefit_input::Error),
    #[error(transparent)]
    Node(#[from] kubefit_pin::Error),
    #[error(transparent)]
    Plan(#[from] kubefit_plan::Error),
    #[error(transparent)]
    Prometheus(#[from] kubefit_live::prometheus::Error),
    #[error(transparent)]
    Scheduler(#[from] kubefit_live::Error),
    #[error(transparent)]
    Snapshot(#[from] kubefit_live::snapshot::Error),
    #[error("cannot write {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot write the answer: {0}")]
    Output(io::Error),
}

impl Failure {
    pub fn report(&self) -> ExitCode {
        let text = kubefit_report::text::error(&self.to_string());
        // With standard error gone too, the exit code is all that is left to tell.
        let _ = anstream::stderr().write_all(text.as_bytes());
        self.exit_code()
    }

    pub fn exit_code(&self) -> ExitCode {
        let is_lease_lost = matches!(self, Self::Scheduler(kubefit_live::Error::LeaseLost { .. }));
        ExitCode::from(if is_lease_lost { LEASE_LOST } else { BAD_INPUT })
    }
}
