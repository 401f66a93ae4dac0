//! Keeps the nodes' NUMA ledgers in step with their pods.

use kubefit_model::{Key, Kind, Pod};

use super::Cluster;
use crate::Changes;
use crate::numa::Ledger;

impl Cluster {
    /// Tells a node's NUMA ledger of a pod that really comes or goes, unlike one that is only tried.
    pub(super) fn witness(&mut self, namespace: &str, name: &str, now: Option<&Pod>) -> Changes {
        if self.state.reports.is_empty() {
            return Changes::empty();
        }
        let (before, now) =
            (self.pod(namespace, name).cloned(), now.filter(|it| !it.is_finished()));
        if before.as_ref().map(|it| (&it.uid, &it.node)) == now.map(|it| (&it.uid, &it.node)) {
            return Changes::empty();
        }
        self.revise_ledger(before.as_ref(), Ledger::after_departure)
            | self.revise_ledger(now, Ledger::with_latecomer)
    }

    fn revise_ledger(
        &mut self,
        pod: Option<&Pod>,
        revise: fn(&Ledger, &Pod) -> Option<Ledger>,
    ) -> Changes {
        let revised = pod.and_then(|pod| {
            let node = pod.node.as_ref()?;
            Some((node, revise(self.state.reports.get(node)?, pod)?))
        });
        let Some((node, ledger)) = revised else { return Changes::empty() };
        self.save(&Key::global(Kind::NodeTopology, node.clone()));
        self.state.set_ledger(node, Some(ledger))
    }
}
