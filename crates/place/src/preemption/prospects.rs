//! The least harm that each node could do for one shape, kept for that shape's next pod.

use super::harm::Harm;
use crate::state::NodeId;

#[derive(Default)]
pub(crate) struct Prospects {
    pub(super) by_node: Vec<Prospect>,
    /// The nodes' clock and the budgets' epoch when they were weighed.
    pub(super) weighed_at: Option<(u64, u64)>,
}

#[derive(Clone, Copy)]
pub(super) enum Prospect {
    /// It has no pod of lower priority.
    None,
    /// All those pods together hold too little.
    TooFull,
    AtLeast(Harm),
}

impl Prospects {
    pub(super) fn iter(&self) -> impl Iterator<Item = (NodeId, Prospect)> {
        (0..).map(NodeId).zip(self.by_node.iter().copied())
    }
}
