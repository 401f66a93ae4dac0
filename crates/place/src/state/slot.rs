//! One node's entry in the state.

use kubefit_model::{HostPort, Node, Quantity, Resources, Text};

use super::ids::PodId;

/// A node's name and load. The node is absent while only its pods are known.
#[derive(Clone, Debug, Default)]
pub(crate) struct Slot {
    pub(super) name: Text,
    /// Of the seed and the name.
    pub(super) hash: u64,
    pub node: Option<Node>,
    pub pods: Vec<PodId>,
    pub requested: Resources,
    pub scoring_cpu: Quantity,
    pub scoring_memory: Quantity,
    pub ports: Vec<HostPort>,
}
