//! A page as one HTML file, with no script and no request. The templates escape all text.

mod nodes;
mod usage;

use anstyle::Style;
use askama::Template;
use kubefit_model::printable;
use kubefit_plan::{Advice, NodeUse};

use crate::text::loads::NEARLY_FULL_PERCENT;
use crate::text::page::{Block, Page};
use crate::text::style::{BAD, FAINT, GOOD, WARNING};
use crate::text::table::{Align, Cell};

/// What a page is about, for a reader who did not run the command.
pub struct Origin {
    pub cluster: String,
    pub command: String,
    pub date: String,
}

#[derive(Template)]
#[template(path = "page.html")]
struct Html<'a> {
    title: &'a str,
    origin: Origin,
    blocks: &'a [Block],
    usage: Option<usage::Usage>,
    pools: Vec<nodes::Pool>,
}

pub fn render(
    title: &str,
    origin: &Origin,
    page: &Page,
    advice: Option<&Advice>,
    nodes: &[NodeUse],
) -> String {
    let [cluster, command, date] =
        [&origin.cluster, &origin.command, &origin.date].map(|text| printable(text));
    let (origin, blocks) = (Origin { cluster, command, date }, page.blocks());
    Html { title, origin, blocks, usage: advice.map(usage::plot), pools: nodes::pools(nodes) }
        .to_string()
}

fn cell_class(cell: &Cell, align: &Align) -> String {
    let number = if matches!(align, Align::Right) { "n" } else { "" };
    format!("{number} {}", tone(&cell.style)).trim().into()
}

fn tone(style: &Style) -> &'static str {
    let colours = [(GOOD, "good"), (WARNING, "warning"), (BAD, "bad")];
    match colours.iter().find(|(colour, _)| colour.get_fg_color() == style.get_fg_color()) {
        Some((_, name)) => name,
        None if *style == FAINT => "faint",
        None => "",
    }
}
