//! What a plan is asked besides whether the pods fit.

#[derive(Clone, Debug, Default)]
pub struct Asks {
    pub outages: crate::Outages,
    /// Step the next rollout of every Deployment and StatefulSet.
    pub rollout: bool,
    // Replicas and trials
    /// What may be bought; with none, nothing is.
    pub node_types: Vec<crate::NodeType>,
    // Nodes to give up
}
