//! Answers as text for people and as JSON for programs.
//!
//! This crate is internal to kubefit and promises no stable API.

mod advice;
mod json;
mod node;
mod printable;
pub mod text;
mod timeline;

use std::io::{self, Write};

use kubefit_plan::{Explanation, Fix, Plan, Verdict};

pub use advice::{Advice, ContainerAdvice, Replay};
pub use node::RepairOutcome;
pub use timeline::write_timeline;

pub trait Answer {
    fn verdict(&self) -> Verdict;

    /// A summary, 100 columns wide. It holds ANSI styles, to be stripped where unwanted.
    fn text(&self) -> String;

    /// Everything, written as it is produced. `out` needs no buffer.
    fn write_json(&self, out: impl Write) -> io::Result<()>;
}

impl Answer for Plan {
    fn verdict(&self) -> Verdict {
        self.verdict
    }

    fn text(&self) -> String {
        text::plan(self)
    }

    fn write_json(&self, out: impl Write) -> io::Result<()> {
        json::plan(self, out)
    }
}

impl Answer for Explanation {
    fn verdict(&self) -> Verdict {
        self.verdict
    }

    fn text(&self) -> String {
        text::explanation(self)
    }

    fn write_json(&self, out: impl Write) -> io::Result<()> {
        json::explanation(self, out)
    }
}

impl Answer for Advice {
    fn verdict(&self) -> Verdict {
        self.fit().map_or(Verdict::Fits, |plan| plan.verdict)
    }

    fn text(&self) -> String {
        text::advice(self)
    }

    fn write_json(&self, out: impl Write) -> io::Result<()> {
        json::advice(self, out)
    }
}

/// The node that the pod gets after `fix`, unless it is one that the fix adds.
fn destination<'a>(explanation: &Explanation, fix: &'a Fix) -> Option<&'a str> {
    explanation.nodes.iter().any(|node| node.name == fix.node).then_some(&fix.node)
}
