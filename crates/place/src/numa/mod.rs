//! What the nodes report of their NUMA nodes, and what that leaves for the next pod.
//!
//! A report is always a little old. `account` decides which pods its counts include, `departures`
//! gives back what those that left held, and `outlook` admits the others in every possible order.

mod account;
mod departures;
mod growth;
mod needs;
mod outlook;
mod refusal;

use hashbrown::HashMap;
use kubefit_model::{MEMORY, NodeTopology, Pod, Quantity, Text};

pub(crate) use account::NumaAccount;
pub use needs::may_need_alignment;
pub use refusal::Misalignment;

/// Only of the nodes where a pod can fail to get what it asks for.
#[derive(Clone, Default)]
pub(crate) struct Reports {
    accounts: HashMap<Text, NumaAccount>,
    /// A pod that is not known has then finished or gone. Files may hold only some of the pods.
    pub sees_every_pod: bool,
}

impl Reports {
    pub fn is_empty(&self) -> bool {
        self.accounts.is_empty()
    }

    pub fn get(&self, node: &str) -> Option<&NumaAccount> {
        if self.is_empty() { None } else { self.accounts.get(node) }
    }

    /// What follows from a new report, given the pods that are on its node.
    pub fn open(&self, report: NodeTopology, pods: &[&Pod]) -> Option<NumaAccount> {
        let previous = self.get(&report.name);
        let with_memory = report.zones.iter().filter_map(|zone| zone.resources.get(MEMORY));
        let has_groups = with_memory.filter(|it| it.allocatable > Quantity::ZERO).count() > 1;
        (report.policy.can_refuse() || report.is_pinned_by_plugin || has_groups)
            .then(|| NumaAccount::new(report, pods, previous))
    }

    /// Returns the account that it replaces.
    pub fn set(&mut self, node: &Text, account: Option<NumaAccount>) -> Option<NumaAccount> {
        match account {
            Some(account) => self.accounts.insert(node.clone(), account),
            None => self.accounts.remove(node),
        }
    }
}
