//! The nodes to buy.

use kubefit_model::Text;

#[derive(Clone, Debug)]
pub struct Purchase {
    /// The nodes of the plan's packing.
    pub packed: Basket,
    /// No set of nodes that holds the same pods costs less.
    pub lower_bound: f64,
    /// Enough nodes for the cluster's scheduler, in its usual order; `None` if none were found.
    pub unpacked: Option<Basket>,
}

/// By type and zone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Basket(pub Vec<Lot>);

#[derive(Clone, Debug, PartialEq)]
pub struct Lot {
    pub node_type: Text,
    pub zone: Option<Text>,
    pub nodes: usize,
    pub price_each: f64,
}

impl Lot {
    pub fn price(&self) -> f64 {
        self.nodes as f64 * self.price_each
    }
}

impl Basket {
    pub fn nodes(&self) -> usize {
        self.0.iter().map(|lot| lot.nodes).sum()
    }

    pub fn price(&self) -> f64 {
        self.0.iter().fold(0.0, |sum, lot| sum + lot.price())
    }
}
