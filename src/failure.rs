//! Why a command gave no answer, and how that is told.

use std::io::{self, Write};
use std::process::ExitCode;

const BAD_INPUT: u8 = 2;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{cause}\n  help: {help}")]
    Usage { cause: String, help: &'static str },
    #[error(transparent)]
    Input(#[from] kubefit_input::Error),
    #[error(transparent)]
    Plan(#[from] kubefit_plan::Error),
    #[error(transparent)]
    Scheduler(#[from] kubefit_live::Error),
    #[error("cannot write the answer: {0}")]
    Output(io::Error),
}

impl Failure {
    pub fn report(&self) -> ExitCode {
        let text = kubefit_report::text::error(&self.to_string());
        // With standard error gone too, the exit code is all that is left to tell.
        let _ = anstream::stderr().write_all(text.as_bytes());
        ExitCode::from(BAD_INPUT)
    }
}
