//! Answers for people: the verdict first, like things grouped, and every list bounded.

mod accelerators;
pub(crate) mod advice;
mod bill;
mod change;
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
mod scale_up;
mod scores;
mod services;
mod shrink;
pub(crate) mod style;
pub(crate) mod table;
mod unplaced;
mod upgrade;
mod victims;
pub(crate) mod words;

pub(crate) use advice::advice;
pub use advice::remarks;
pub(crate) use explain::explanation;
pub(crate) use node::{inspection, repair};
pub(crate) use plan::{Medium, plan};

use kubefit_model::printable;

/// An error of one or more lines. They are not wrapped, so that `file:line` stays whole.
pub fn error(message: &str) -> String {
    let lines: Vec<_> = message.lines().map(printable).collect();
    let style = style::BAD.bold();
    format!("{style}error{style:#}: {}\n", lines.join("\n"))
}
