//! The least harm that each node could do for one shape, kept in order for that shape's next pod.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::harm::Harm;
use crate::state::NodeId;

#[derive(Default)]
pub(crate) struct Prospects {
    by_node: Vec<Prospect>,
    /// It may hold what a node's prospect was earlier, and that more than once.
    least_first: BinaryHeap<Reverse<(Harm, NodeId)>>,
    /// The nodes' clock and the budgets' epoch when they were weighed.
    pub(super) weighed_at: Option<(u64, u64)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Prospect {
    /// It has no pod of lower priority.
    None,
    /// All those pods together hold too little.
    TooFull,
    AtLeast(Harm),
    /// As `AtLeast`, from a summary of its pods.
    Roughly(Harm),
}

impl Prospect {
    fn harm(self) -> Option<Harm> {
        match self {
            Self::AtLeast(harm) | Self::Roughly(harm) => Some(harm),
            Self::None | Self::TooFull => None,
        }
    }
}

impl Prospects {
    pub(super) fn set(&mut self, node: NodeId, prospect: Prospect) {
        self.by_node.resize(self.by_node.len().max(node.index() + 1), Prospect::None);
        self.by_node[node.index()] = prospect;
        self.least_first.extend(prospect.harm().map(|harm| Reverse((harm, node))));
        if self.least_first.len() > 2 * self.by_node.len() {
            let current = self.iter().filter_map(|(node, it)| Some(Reverse((it.harm()?, node))));
            self.least_first = current.collect();
        }
    }

    /// Takes out the node that might do the least harm, if that is less than `most`.
    pub(super) fn take_below(&mut self, most: Option<Harm>) -> Option<(NodeId, Prospect)> {
        loop {
            let &Reverse((harm, node)) = self.least_first.peek()?;
            if most.is_some_and(|most| harm >= most) {
                return None;
            }
            self.least_first.pop();
            let prospect = &mut self.by_node[node.index()];
            if prospect.harm() == Some(harm) {
                return Some((node, std::mem::replace(prospect, Prospect::None)));
            }
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (NodeId, Prospect)> {
        (0..).map(NodeId).zip(self.by_node.iter().copied())
    }
}
