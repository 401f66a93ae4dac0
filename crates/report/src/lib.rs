//! Answers as text, Markdown and HTML for people, and as JSON for programs.
//!
//! This crate is internal to kubefit and promises no stable API.

mod advice;
mod html;
mod json;
mod markdown;
mod node;
pub mod text;
mod timeline;
mod wording;

use std::io::{self, Write};

use kubefit_plan::{Advice, Explanation, Fix, Plan, Verdict};

use crate::text::Medium;

pub use html::Origin;
pub use node::RepairOutcome;
pub use timeline::write_timeline;
pub use wording::{Worded, runs_out};

pub trait Answer {
    fn verdict(&self) -> Verdict;

    /// A summary, 100 columns wide. It holds ANSI styles, to be stripped where unwanted.
    fn text(&self) -> String;

    /// Everything, written as it is produced. `out` needs no buffer.
    fn write_json(&self, out: &mut dyn Write) -> io::Result<()>;
}

/// An answer that can be sent to others.
pub trait Report: Answer {
    /// The summary, for a pull request's comment.
    fn markdown(&self) -> String;

    /// The summary with drawings, as one self-contained page.
    fn html(&self, origin: &Origin) -> String;
}

impl Report for Plan {
    fn markdown(&self) -> String {
        markdown::render(&text::plan(self, Medium::Comment))
    }

    fn html(&self, origin: &Origin) -> String {
        html::render("kubefit plan", origin, &text::plan(self, Medium::Drawn), None, &self.nodes)
    }
}

impl Report for Advice {
    fn markdown(&self) -> String {
        markdown::render(&text::advice(self))
    }

    fn html(&self, origin: &Origin) -> String {
        let nodes = self.fit().map_or(&[][..], |plan| &plan.nodes);
        html::render("kubefit size", origin, &text::advice(self), Some(self), nodes)
    }
}

impl Answer for Plan {
    fn verdict(&self) -> Verdict {
        self.verdict
    }

    fn text(&self) -> String {
        text::plan(self, Medium::Terminal).finish()
    }

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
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

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        json::explanation(self, out)
    }
}

impl Answer for Advice {
    fn verdict(&self) -> Verdict {
        match self.fit().map_or(Verdict::Fits, |plan| plan.verdict) {
            Verdict::Fits if self.is_partial => Verdict::CannotTell,
            verdict => verdict,
        }
    }

    fn text(&self) -> String {
        text::advice(self).finish()
    }

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        json::advice(self, out)
    }
}

/// The node that the pod gets after `fix`, unless it is one that the fix adds.
fn destination<'a>(explanation: &Explanation, fix: &'a Fix) -> Option<&'a str> {
    explanation.nodes.iter().any(|node| node.name == fix.node).then_some(&fix.node)
}
