//! An answer's way out: its format, standard output and the exit code.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use kubefit_plan::{Advice, Patch, Sizing, Verdict};
use kubefit_report::{Answer, Origin, Report};

use crate::failure::Failure;
use crate::replacement;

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

/// The ways out of an answer that can be sent to others.
#[derive(clap::Args)]
pub struct ReportOutput {
    /// `text` or `markdown` for a summary, `json` for all
    #[arg(short, long, value_name = "FORMAT", default_value = "text", hide_possible_values = true)]
    output: ReportFormat,

    #[command(flatten)]
    pub page: PageFlag,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ReportFormat {
    Text,
    Json,
    Markdown,
}

#[derive(clap::Args)]
pub struct PageFlag {
    /// Also write the answer as one self-contained page, with drawings
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl PageFlag {
    pub fn is_given(&self) -> bool {
        self.html.is_some()
    }

    /// `others` are the files that the command's other flags name.
    pub fn check<'a>(&self, others: impl IntoIterator<Item = &'a PathBuf>) -> Result<(), Failure> {
        replacement::check("--html", self.html.as_deref(), others)
    }

    pub fn save(&self, report: &impl Report, cluster: String) -> Result<(), Failure> {
        let Some(path) = &self.html else { return Ok(()) };
        let date = jiff::Timestamp::now().strftime("%Y-%m-%d (UTC)").to_string();
        let page = report.html(&Origin { cluster, command: command_line(), date });
        replacement::write(path, |mut file| file.write_all(page.as_bytes()))
    }
}

/// The page is for sending to others, so an address and a header, which may hold secrets, are left
/// out. So is the page's own path: the same question gives the same page.
fn command_line() -> String {
    let mut words = vec!["kubefit".to_owned()];
    let mut given = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    while let Some(word) = given.next() {
        let flag = word.split('=').next().unwrap_or_default();
        if ["--prometheus", "--prometheus-header", "--html"].contains(&flag) {
            if flag == word {
                given.next();
            }
            words.push(format!("{flag} ..."));
        } else {
            words.push(word);
        }
    }
    words.join(" ")
}

impl ReportOutput {
    pub fn deliver(&self, report: impl Report) -> Result<ExitCode, Failure> {
        match self.output {
            ReportFormat::Text => Format::Text.deliver(report),
            ReportFormat::Json => Format::Json.deliver(report),
            ReportFormat::Markdown => deliver_markdown(report),
        }
    }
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
            Self::Json => answer.write_json(&mut io::stdout().lock()),
        };
        let verdict = answer.verdict();
        // The process is about to end, which frees millions of pods far sooner than dropping them.
        std::mem::forget(answer);
        conclude(written, verdict)
    }
}

pub fn deliver_markdown(report: impl Report) -> Result<ExitCode, Failure> {
    conclude(io::stdout().write_all(report.markdown().as_bytes()), report.verdict())
}

/// For output that has no verdict.
pub fn deliver_text(text: impl AsRef<[u8]>) -> Result<ExitCode, Failure> {
    conclude(io::stdout().write_all(text.as_ref()), Verdict::Fits)
}

pub fn deliver_patches(
    advice: &Advice,
    pick: fn(&Sizing) -> &[Patch],
) -> Result<ExitCode, Failure> {
    let patches = advice.sizing.iter().flat_map(pick);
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
