//! What the nodes cost, and the way to cheaper ones.

use kubefit_model::Text;

use super::{Basket, Stay};

#[derive(Clone, Debug, Default)]
pub struct Bill {
    pub now: Cost,
    pub cheapest: Cost,
    /// With usage: the price of the cheapest without new sizes.
    pub at_present_sizes: Option<f64>,
    /// Each was tried after those before it.
    pub steps: Vec<BillStep>,
    /// The dearest first.
    pub blocked: Vec<BlockedSaving>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub nodes: usize,
    /// Of those that have one.
    pub price: f64,
}

#[derive(Clone, Debug)]
pub struct BillStep {
    /// These come first; none for a mere removal.
    pub added: Basket,
    /// Each with its instance type, in the order in which to drain them.
    pub removed: Vec<(Text, Option<Text>)>,
    pub saved: f64,
}

/// A node that must stay as it is.
#[derive(Clone, Debug)]
pub struct BlockedSaving {
    pub node: Text,
    /// The most that it could save.
    pub price: f64,
    pub why: Stay,
}
