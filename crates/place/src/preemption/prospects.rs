//! The least harm that each node could do for one shape, kept for that shape's next pod.

use super::harm::Harm;
use crate::search::Attempt;
use crate::state::NodeId;

#[derive(Default)]
pub(crate) struct Prospects {
    by_node: Vec<Prospect>,
    /// The nodes' clock and the budgets' epoch when they were weighed.
    weighed_at: Option<(u64, u64)>,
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
    /// `entangled` says, by node, whether more than its pods' requests may matter.
    pub(super) fn update(&mut self, attempt: &mut Attempt<'_>, entangled: &[bool]) {
        attempt.state.update_rosters();
        let (state, priority) = (&*attempt.state, attempt.pod.priority());
        // A nominee comes without a touch.
        let nodes =
            [state.nodes_changed_since(self.weighed_at), attempt.nominated_nodes()].concat();
        self.by_node.resize(state.nodes.span(), Prospect::None);
        self.weighed_at = Some((state.nodes.clock(), state.budgets.epoch));
        nodes.iter().for_each(|node| self.by_node[node.index()] = Prospect::None);
        attempt.for_each_shortfall(&nodes, |state, node, shortfalls| {
            let (roster, luck) = (state.rosters.of(node), state.nodes.luck()[node.index()]);
            if roster.pods.last().is_some_and(|&(lowest, _)| lowest < priority) {
                let harm =
                    Harm::at_least(roster, priority, shortfalls, !entangled[node.index()], luck);
                self.by_node[node.index()] = harm.map_or(Prospect::TooFull, Prospect::AtLeast);
            }
        });
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (NodeId, Prospect)> {
        (0..).map(NodeId).zip(self.by_node.iter().copied())
    }
}
