//! An answer's way out: its format, standard output and the exit code.

use std::io::{self, Write};
use std::process::ExitCode;

use kubefit_plan::Verdict;
use kubefit_report::{Advice, Answer};

use crate::failure::Failure;

#[derive(clap::Args)]
pub struct Output {
    /// `text` for a summary, or `json` for everything
    #[arg(short, long, value_name = "FORMAT", default_value = "text", hide_possible_values = true)]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

impl Output {
    pub fn deliver(&self, answer: impl Answer) -> Result<ExitCode, Failure> {
        self.output.deliver(answer)
    }
}

impl Format {
    pub fn deliver(self, answer: impl Answer) -> Result<ExitCode, Failure> {
        let written = match self {
            Self::Text => anstream::stdout().write_all(answer.text().as_bytes()),
            Self::Json => answer.write_json(io::stdout().lock()),
        };
        let verdict = answer.verdict();
        // The process is about to end, which frees millions of pods far sooner than dropping them.
        std::mem::forget(answer);
        conclude(written, verdict)
    }
}

pub fn deliver_patches(advice: &Advice) -> Result<ExitCode, Failure> {
    let patches = advice.sizing.iter().flat_map(|it| &it.patches);
    let written =
        io::stdout().write_all(patches.map(ToString::to_string).collect::<String>().as_bytes());
    // The exit code tells the verdict even if this cannot be shown.
    let _ = io::stderr().write_all(kubefit_report::text::remarks(advice).as_bytes());
    conclude(written, advice.verdict())
}

fn conclude(written: io::Result<()>, verdict: Verdict) -> Result<ExitCode, Failure> {
    match written {
        // A reader that stops early, such as `head`, does not change the verdict.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure::Output(error)),
        _ => Ok(exit_code(verdict)),
    }
}

fn exit_code(verdict: Verdict) -> ExitCode {
    ExitCode::from(match verdict {
        Verdict::Fits => 0,
        Verdict::DoesNotFit => 1,
        Verdict::CannotTell => 3,
    })
}
