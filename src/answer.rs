//! An answer's way out: its format, standard output and the exit code.

use std::io::{self, Write};
use std::process::ExitCode;

use kubefit_plan::Verdict;
use kubefit_report::Answer;

use crate::failure::Failure;

#[derive(clap::Args)]
pub struct Output {
    /// `text` for a summary, or `json` for everything
    #[arg(short, long, value_name = "FORMAT", default_value = "text", hide_possible_values = true)]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Output {
    pub fn deliver(&self, answer: impl Answer) -> Result<ExitCode, Failure> {
        let written = match self.output {
            Format::Text => anstream::stdout().write_all(answer.text().as_bytes()),
            Format::Json => answer.write_json(io::stdout().lock()),
        };
        let code = exit_code(answer.verdict());
        // The process is about to end, which frees millions of pods far sooner than dropping them.
        std::mem::forget(answer);
        match written {
            // A reader that stops early, such as `head`, does not change the verdict.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure::Output(error)),
            _ => Ok(code),
        }
    }
}

fn exit_code(verdict: Verdict) -> ExitCode {
    ExitCode::from(match verdict {
        Verdict::Fits => 0,
        Verdict::DoesNotFit => 1,
        Verdict::CannotTell => 3,
    })
}
