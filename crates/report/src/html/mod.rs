//! A page as one HTML file, with no script and no request. Users' text is never in an attribute.

mod nodes;
mod usage;

use anstream::adapter::strip_str;
use anstyle::Style;

use crate::text::page::{BAD, Block, FAINT, GOOD, Page, WARNING};
use crate::text::table::{Align, Cell, Table};
use kubefit_model::printable;

pub use nodes::nodes;
pub use usage::usage;

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">"#;
const STYLE: &str = include_str!("page.css");

/// `drawings` are HTML. They go where the page has marked their place, or else last.
pub fn render(title: &str, page: &Page, mut drawings: &str) -> String {
    let mut body = String::new();
    for block in page.blocks() {
        body += &match block {
            Block::Verdict { style, text } => {
                format!("<h1 class=\"{}\">{}</h1>\n", tone(*style), escape(text))
            }
            Block::Heading(text) => format!("<h2>{}</h2>\n", escape(text)),
            Block::Paragraph { lead, style, text } => paragraph(lead, *style, text),
            Block::Command(command) => format!("<pre>{}</pre>\n", escape(command)),
            Block::Line(line) => format!("<pre>{}</pre>\n", escape(&strip_str(line).to_string())),
            Block::Table(it) => table(it),
            Block::Drawings => std::mem::take(&mut drawings).to_owned(),
        };
    }
    let version = env!("CARGO_PKG_VERSION");
    format!(
        "{HEAD}\n<title>{title}</title>\n<style>\n{STYLE}</style>\n<main>\n{body}{drawings}</main>\n\
         <footer>Made by {title}, version {version}.</footer>\n</html>\n"
    )
}

fn paragraph(lead: &str, style: Style, text: &str) -> String {
    let indent = lead.len() - lead.trim_start().len();
    let depth = if indent > 2 { " inner" } else { "" };
    let (class, text) = (format!("{}{depth}", tone(style)), escape(text));
    match lead.trim() {
        "" => format!("<p class=\"{class}\">{text}</p>\n"),
        marker => {
            let marker = if marker == "-" { "•".to_owned() } else { escape(marker) };
            format!("<p class=\"item {class}\"><span>{marker}</span>{text}</p>\n")
        }
    }
}

/// The end tags of rows and cells are optional, and left out to keep large tables small.
fn table(table: &Table) -> String {
    let mut out = "<div class=\"wide\"><table>\n".to_owned();
    for (index, row) in table.grid().into_iter().enumerate() {
        out += "<tr>";
        out.extend(row.into_iter().map(|it| cell(if index == 0 { "th" } else { "td" }, it)));
        out += "\n";
    }
    out + "</table></div>\n"
}

fn cell(tag: &str, (cell, align): (&Cell, Align)) -> String {
    let class = match (align, tone(cell.style)) {
        (Align::Left, "") => String::new(),
        (Align::Right, "") => " class=n".to_owned(),
        (Align::Left, tone) => format!(" class={tone}"),
        (Align::Right, tone) => format!(" class=\"n {tone}\""),
    };
    let lines: Vec<_> = cell.lines.iter().map(|line| escape(line)).collect();
    format!("<{tag}{class}>{}", lines.join("<br>"))
}

fn tone(style: Style) -> &'static str {
    let colours = [(GOOD, "good"), (WARNING, "warning"), (BAD, "bad")];
    match colours.iter().find(|(it, _)| it.get_fg_color() == style.get_fg_color()) {
        Some((_, name)) => name,
        None if style == FAINT => "faint",
        None => "",
    }
}

fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
