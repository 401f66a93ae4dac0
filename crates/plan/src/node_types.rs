//! What the node types of a question are for: autoscalers choose from them, or else they are bought.

use kubefit_model::{NodeType, PriceList};
use kubefit_simulate::{ControlPlane, Remark};

use crate::error::Error;
use crate::question::Asks;

pub(crate) struct NodeTypes {
    /// Those on sale where the cluster is.
    pub all: Vec<NodeType>,
    pub prices: PriceList,
    pub are_bought: bool,
}

impl NodeTypes {
    /// Also gives the control plane its pools.
    pub fn new(cp: &mut ControlPlane, asks: &Asks) -> Result<Self, Error> {
        let mut nodes = Vec::from_iter(cp.cluster.nodes().map(|load| load.node));
        nodes.sort_unstable_by_key(|node| &node.name);
        let all = NodeType::local(&asks.node_types, nodes.iter().copied());
        if all.is_empty() && !asks.node_types.is_empty() {
            return Err(Error::NoLocalTypes);
        }
        for group in &asks.groups {
            let (key, value) = &group.label;
            crate::outage::labelled(&cp.cluster, "--pool", &format!("{key}={value}"))?;
        }
        let sources = &cp.facts.pool_sources;
        let are_bought =
            !all.is_empty() && !asks.bill && (asks.no_scale_up || !sources.names_pools());
        if !are_bought && !asks.no_scale_up {
            cp.facts.pools = sources.pools(&nodes, &all).into();
        }
        if !cp.facts.pools.is_empty() {
            cp.notes.withdraw(Remark::NodeAutoscaler);
            cp.notes.withdraw(Remark::NoNodes);
        }
        Ok(Self { prices: PriceList::of(&all), all, are_bought })
    }
}
