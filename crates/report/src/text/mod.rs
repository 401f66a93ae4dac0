//! Answers for people: the verdict first, like things grouped, and every list bounded.

pub(crate) mod advice;
mod explain;
pub(crate) mod grounds;
mod headroom;
pub(crate) mod loads;
mod node;
mod notes;
mod outage;
pub(crate) mod page;
mod placements;
mod plan;
mod purchase;
mod refusals;
mod replay;
mod rollouts;
mod scores;
mod shrink;
pub(crate) mod table;
mod unplaced;
mod victims;
pub(crate) mod words;
mod wrap;

pub(crate) use advice::advice;
pub use advice::{names, remarks};
pub(crate) use explain::explanation;
pub use grounds::duration;
pub(crate) use node::{inspection, repair};
pub(crate) use plan::plan;

use kubefit_model::printable;

/// An error of one or more lines. They are not wrapped, so that `file:line` stays whole.
pub fn error(message: &str) -> String {
    let lines: Vec<_> = message.lines().map(printable).collect();
    let style = page::BAD.bold();
    format!("{style}error{style:#}: {}\n", lines.join("\n"))
}
