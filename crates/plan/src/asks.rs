//! What a plan is asked besides whether the pods fit.

#[derive(Clone, Debug, Default)]
pub struct Asks {
    pub outages: crate::Outages,
    // Rollouts

    // Replicas and trials

    // Nodes to buy

    // Nodes to give up
}
