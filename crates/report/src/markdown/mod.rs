//! A page as GitHub's Markdown, short enough for a comment.

mod escape;

use anstream::adapter::strip_str;

use crate::text::page::{Block, Page};
use crate::text::style::{BAD, WARNING};
use crate::text::table::{Align, Cell, Table};
use escape::{fence, inline, opening, shortened};

/// GitHub takes 65,536 characters. The rest is left for what a pipeline adds around the answer.
const MOST_BYTES: usize = 60_000;
const CUT: &str = "\nThe rest is left out, to fit a comment. See -o json.\n";

pub fn render(page: &Page) -> String {
    let mut out = String::new();
    let mut open_item = None;
    for piece in page.blocks().iter().flat_map(|block| pieces(block, &mut open_item)) {
        if out.len() + piece.len() > MOST_BYTES {
            return out + CUT;
        }
        out += &piece;
    }
    out
}

/// The output may end after any piece. `open_item` is the indent of a list that is under way.
fn pieces(block: &Block, open_item: &mut Option<usize>) -> Vec<String> {
    let list = open_item.take();
    let piece = match block {
        Block::Verdict { text, .. } => format!("## {}\n", inline(text)),
        Block::Heading(text) => format!("\n### {}\n", inline(text)),
        Block::Paragraph { lead, style, text } => {
            let text = opening(text.trim());
            let is_alarm = [BAD, WARNING].contains(style) && !text.is_empty();
            let text = if is_alarm { format!("**{text}**") } else { text };
            match lead.trim() {
                "" => format!("\n{text}\n"),
                marker => {
                    let outer = list.unwrap_or(lead.len()).min(lead.len());
                    *open_item = Some(outer);
                    let gap = if list.is_some() { "" } else { "\n" };
                    let indent = if lead.len() > outer + 1 { "   " } else { "" };
                    format!("{gap}{indent}{marker} {text}\n")
                }
            }
        }
        Block::Command(command) => fenced(command),
        Block::Line(line) if !line.is_empty() => fenced(&strip_str(line).to_string()),
        Block::Table(table) => return rows(table),
        Block::Line(_) | Block::Drawings => return Vec::new(),
    };
    vec![piece]
}

fn fenced(line: &str) -> String {
    let line = shortened(line);
    let fence = fence(&line, 3);
    format!("\n{fence}\n{line}\n{fence}\n")
}

fn rows(table: &Table) -> Vec<String> {
    let grid = table.grid();
    let Some((header, rows)) = grid.split_first() else { return Vec::new() };
    let rule = header.iter().map(|(_, align)| match align {
        Align::Left => "---|",
        Align::Right => "--:|",
    });
    let head = format!("\n{}|{}\n", row(header), rule.collect::<String>());
    [head].into_iter().chain(rows.iter().map(|cells| row(cells))).collect()
}

fn row(cells: &[(&Cell, Align)]) -> String {
    let cell = |(cell, _): &(&Cell, Align)| {
        let lines: Vec<_> = cell.lines.iter().map(|line| inline(line)).collect();
        // A table splits at a pipe even within a code span.
        format!(" {} |", lines.join("<br>").replace('|', "\\|"))
    };
    format!("|{}\n", cells.iter().map(cell).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_answer_ends_at_a_whole_row_and_says_so() {
        let mut page = Page::headed("Many");
        let mut table = Table::new([("NAME", Align::Left), ("EMPTY", Align::Left)]);
        (0..20_000).for_each(|_| table.row([Cell::new("a|b"), Cell::new("")]));
        page.table(table);
        let markdown = render(&page);
        assert!(markdown.starts_with("## Many\n\n| NAME |\n|---|\n| `a\\|b` |\n"));
        assert!(markdown.len() < 65_536 && markdown.ends_with(&format!("` |\n{CUT}")));
    }
}
