//! The page that all text goes through, to be made printable and wrapped.

use anstyle::{AnsiColor, Style};
use kubefit_plan::Verdict;

use super::words::number;
use super::wrap::wrap;
use crate::printable::printable;

pub const WIDTH: usize = 100;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = PLAIN.bold();
pub const FAINT: Style = PLAIN.dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

pub struct Page(String);

impl Page {
    /// A page that opens with the verdict, followed by `summary`.
    pub fn new(verdict: Verdict, summary: &str) -> Self {
        let (words, style) = match verdict {
            Verdict::Fits => ("Fits", GOOD),
            Verdict::DoesNotFit => ("Does not fit", BAD),
            Verdict::CannotTell => ("Cannot tell", WARNING),
        };
        Self::opening(style, &format!("{words}: {summary}"))
    }

    /// A page that opens with a verdict in other words.
    pub fn opening(style: Style, verdict: &str) -> Self {
        let mut page = Self(String::new());
        page.paragraph("", style.bold(), verdict);
        page
    }

    /// A page for an answer that has no verdict.
    pub fn headed(summary: &str) -> Self {
        Self::opening(PLAIN, summary)
    }

    pub fn heading(&mut self, text: &str) {
        self.0.push('\n');
        self.paragraph("", STRONG, text);
    }

    /// `text` after `lead`, which is an indent or a bullet. Further lines align with the first.
    pub fn paragraph(&mut self, lead: &str, style: Style, text: &str) {
        let indent = " ".repeat(lead.len());
        for (index, line) in wrap(&printable(text), WIDTH - lead.len()).into_iter().enumerate() {
            let lead = if index == 0 { lead } else { &indent };
            self.finished_line(&format!("{lead}{style}{line}{style:#}"));
        }
    }

    /// Never wrapped, so that it can be pasted.
    pub fn command(&mut self, command: &str) {
        self.finished_line(&format!("    {}", printable(command)));
    }

    /// Owns up to the end of a list that was cut after `shown` of its `all` items.
    pub fn left_out(&mut self, all: usize, shown: usize, what: &str) {
        if all > shown {
            let text = format!("Not shown: {} more {what}. See -o json.", number(all - shown));
            self.paragraph("  ", FAINT, &text);
        }
    }

    /// A line that is printable, and narrow enough, already.
    pub fn finished_line(&mut self, line: &str) {
        self.0.push_str(line.trim_end_matches(' '));
        self.0.push('\n');
    }

    pub fn finish(self) -> String {
        self.0
    }
}
