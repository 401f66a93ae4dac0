//! The page that every answer goes through: printable blocks, which each format renders.

use anstyle::Style;
use kubefit_plan::Verdict;
use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter};

use super::style::{BAD, FAINT, GOOD, PLAIN, STRONG, WARNING, WIDTH};
use super::table::Table;
use super::words::number;
use kubefit_model::printable;

pub struct Page(Vec<Block>);

pub enum Block {
    Verdict {
        style: Style,
        text: String,
    },
    Heading(String),
    Paragraph {
        lead: String,
        style: Style,
        text: String,
    },
    Command(String),
    Table(Table),
    /// Laid out already, perhaps with a terminal's styles.
    Line(String),
    Drawings,
}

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
        Self(vec![Block::Verdict { style, text: printable(verdict) }])
    }

    /// A page for an answer that has no verdict.
    pub fn headed(summary: &str) -> Self {
        Self::opening(PLAIN, summary)
    }

    pub fn heading(&mut self, text: &str) {
        self.0.push(Block::Heading(printable(text)));
    }

    /// `text` after `lead`, which is an indent or a bullet. Further lines align with the first.
    pub fn paragraph(&mut self, lead: &str, style: Style, text: &str) {
        self.0.push(Block::Paragraph { lead: lead.to_owned(), style, text: printable(text) });
    }

    /// Never wrapped, so that it can be pasted.
    pub fn command(&mut self, command: &str) {
        self.0.push(Block::Command(printable(command)));
    }

    pub fn table(&mut self, table: Table) {
        self.0.push(Block::Table(table));
    }

    /// Marks the place of the drawings, in a format that has any.
    pub fn drawings(&mut self) {
        self.0.push(Block::Drawings);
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
        self.0.push(Block::Line(line.to_owned()));
    }

    pub fn blocks(&self) -> &[Block] {
        &self.0
    }

    /// The page as text for a terminal.
    pub fn finish(self) -> String {
        let lines = self.0.iter().flat_map(Block::lines);
        lines.map(|line| format!("{}\n", line.trim_end_matches(' '))).collect()
    }
}

impl Block {
    fn lines(&self) -> Vec<String> {
        match self {
            Self::Verdict { style, text } => wrapped("", style.bold(), text),
            Self::Heading(text) => [vec![String::new()], wrapped("", STRONG, text)].concat(),
            Self::Paragraph { lead, style, text } => wrapped(lead, *style, text),
            Self::Command(command) => vec![format!("    {command}")],
            Self::Table(table) => table.lines(),
            Self::Line(line) => vec![line.clone()],
            Self::Drawings => Vec::new(),
        }
    }
}

fn wrapped(lead: &str, style: Style, text: &str) -> Vec<String> {
    let indent = " ".repeat(lead.len());
    let leads = std::iter::once(lead).chain(std::iter::repeat(indent.as_str()));
    // A name that is wider than the page stays whole, so that it can be copied and searched for.
    let options = Options::new(WIDTH - lead.len())
        .break_words(false)
        .word_splitter(WordSplitter::NoHyphenation)
        .word_separator(WordSeparator::Custom(words));
    let lines = textwrap::wrap(text, options).into_iter().zip(leads);
    lines.map(|(line, lead)| format!("{lead}{style}{line}{style:#}")).collect()
}

/// A `command` counts as one word.
fn words(text: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let (mut is_command, is_paired) = (false, text.matches('`').count().is_multiple_of(2));
    let ends_word = move |letter| {
        is_command ^= letter == '`' && is_paired;
        letter == ' ' && !is_command
    };
    Box::new(text.split_inclusive(ends_word).map(Word::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_command_nor_a_name_is_broken() {
        let (lead, name) = ("x".repeat(90), "ip-10-0-1-2.ec2.internal".repeat(5));
        let lines = wrapped("", PLAIN, &format!("{lead} `get all -A` {name} end"));
        assert_eq!(lines, [&lead, "`get all -A`", &name, "end"]);
    }
}
