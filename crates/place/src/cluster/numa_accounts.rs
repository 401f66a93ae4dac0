//! Keeps the nodes' NUMA accounts in step with their pods.

use std::sync::Arc;

use kubefit_model::{Key, Kind, Pod, PodShape, PodSpec};

use super::Cluster;
use crate::Changes;
use crate::numa::NumaAccount;

impl Cluster {
    /// For a cluster that is watched, where a pod that is not known does not run.
    pub(crate) fn assume_every_pod_is_seen(&mut self) {
        self.state.reports.sees_every_pod = true;
    }

    /// How many CPUs of its own `node pin` lacks to give a running pod `spec`. `promised` gives the
    /// shapes that other pods are about to have.
    pub fn pinned_cpus_lacking(
        &self,
        pod: &Pod,
        spec: &PodSpec,
        promised: impl Fn(&Pod) -> Option<Arc<PodShape>>,
    ) -> u64 {
        let Some((node, account)) =
            pod.node.as_ref().and_then(|it| Some((it, self.state.reports.get(it)?)))
        else {
            return 0;
        };
        let others = self.pods_on(node).filter(|other| other.uid != pod.uid);
        let others =
            Vec::from_iter(others.map(|it| (it, promised(it).unwrap_or_else(|| it.shape.clone()))));
        account.cpus_lacking(pod, spec, others.iter().map(|(pod, shape)| (*pod, &shape.spec)))
    }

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
