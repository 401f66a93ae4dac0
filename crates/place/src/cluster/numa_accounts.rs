//! Keeps the nodes' NUMA accounts in step with their pods.

use kubefit_model::{Key, Kind, Pod};

use super::Cluster;
use crate::Changes;
use crate::numa::NumaAccount;

impl Cluster {
    /// Tells a node's NUMA account of a pod that really comes or goes, unlike one that is only tried.
    pub(super) fn reported(&mut self, namespace: &str, name: &str, now: Option<&Pod>) -> Changes {
        if self.state.reports.is_empty() {
            return Changes::empty();
        }
        let (before, now) =
            (self.pod(namespace, name).cloned(), now.filter(|pod| !pod.is_finished()));
        if before.as_ref().map(|pod| (&pod.uid, &pod.node)) == now.map(|pod| (&pod.uid, &pod.node))
        {
            return Changes::empty();
        }
        self.revise_account(before.as_ref(), NumaAccount::after_departure)
            | self.revise_account(now, NumaAccount::with_latecomer)
    }

    fn revise_account(
        &mut self,
        pod: Option<&Pod>,
        revise: fn(&NumaAccount, &Pod) -> Option<NumaAccount>,
    ) -> Changes {
        let revised = pod.and_then(|pod| {
            let node = pod.node.as_ref()?;
            Some((node, revise(self.state.reports.get(node)?, pod)?))
        });
        let Some((node, account)) = revised else { return Changes::empty() };
        self.save(&Key::global(Kind::NodeTopology, node.clone()));
        self.state.set_account(node, Some(account))
    }
}
