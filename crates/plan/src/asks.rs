//! What a plan is asked besides whether the pods fit.

use crate::{NodeType, Outages, Scaling};

#[derive(Clone, Debug, Default)]
pub struct Asks {
    pub outages: Outages,
    /// Step the next rollout of every Deployment and StatefulSet.
    pub rollout: bool,
    pub scaling: Scaling,
    /// The workloads, as the user wrote them, of which to count how many more replicas fit.
    pub headroom: Vec<String>,
    /// The only one in which to look for the workloads that the user names.
    pub namespace: Option<String>,
    /// How many orders to try; `None` for as many as the budget of work allows.
    pub trials: Option<usize>,
    /// What may be bought; with none, nothing is.
    pub node_types: Vec<NodeType>,
}

impl Asks {
    /// Whether an answer depends on the room that the finished plan leaves.
    pub(crate) fn counts_room(&self) -> bool {
        self.outages.moves_pods() || !self.headroom.is_empty()
    }
}
