//! What the nodes report of their NUMA nodes, and what that leaves for the next pod.
//!
//! A report is always a little old. `ledger` decides which pods its counts include, `departures`
//! gives back what those that left held, and `outlook` admits the others in every possible order.

mod departures;
mod ledger;
mod needs;
mod outlook;
mod refusal;

use hashbrown::HashMap;
use kubefit_model::{NodeTopology, Pod, Text};

pub(crate) use ledger::Ledger;
pub use needs::may_need_alignment;
pub use refusal::Misalignment;

/// Only of the nodes whose policy can refuse a pod.
#[derive(Default)]
pub(crate) struct Reports(HashMap<Text, Ledger>);

impl Reports {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, node: &str) -> Option<&Ledger> {
        if self.is_empty() { None } else { self.0.get(node) }
    }

    /// What follows from a new report, given the pods that are on its node.
    pub fn open(&self, report: NodeTopology, pods: &[&Pod]) -> Option<Ledger> {
        let previous = self.get(&report.name);
        report.policy.can_refuse().then(|| Ledger::new(report, pods, previous))
    }

    /// Returns the ledger that it replaces.
    pub fn set(&mut self, node: &Text, ledger: Option<Ledger>) -> Option<Ledger> {
        match ledger {
            Some(ledger) => self.0.insert(node.clone(), ledger),
            None => self.0.remove(node),
        }
    }
}
