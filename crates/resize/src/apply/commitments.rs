//! Writes whose effects the watches have not shown yet, and what they have been promised.

use std::time::Duration;

use hashbrown::HashMap;
use kubefit_model::{Ledger, Pod, Resources, Text};
use kubefit_place::Cluster;
use kubefit_size::AutoscalerId;

/// How long after its answer a write may take to show.
const WATCH_LAG: Duration = Duration::from_secs(60);
/// How long room is kept for a replacement once the evicted pod has been told to end.
const REPLACEMENT_TIME: Duration = Duration::from_secs(15 * 60);

pub(super) struct Commitment {
    /// As it was.
    pub pod: Pod,
    pub autoscaler: AutoscalerId,
    pub kind: Kind,
    pub charges: Charges,
    pub answered: Option<Duration>,
}

pub(super) enum Kind {
    Resize {
        restarts: bool,
    },
    /// The replacement is on its node, unless that is yet to be added.
    Eviction {
        replacement: Pod,
    },
}

impl Commitment {
    pub fn is_eviction(&self) -> bool {
        matches!(self.kind, Kind::Eviction { .. })
    }

    fn current<'a>(&self, cluster: &'a Cluster) -> Option<&'a Pod> {
        cluster.pod(self.pod.namespace(), &self.pod.name).filter(|pod| pod.uid == self.pod.uid)
    }

    /// An eviction also ends when its replacement gets a node.
    pub fn is_over(&self, cluster: &Cluster, ledger: &Ledger, now: Duration) -> bool {
        let Some(waited) = self.answered.map(|at| now.saturating_sub(at)) else { return false };
        let is_leaving = self.current(cluster).is_none_or(|pod| pod.terminating);
        match self.kind {
            Kind::Resize { restarts: false } if !ledger.is_promised(&self.pod.uid) => true,
            Kind::Eviction { .. } if is_leaving => waited >= REPLACEMENT_TIME,
            _ => waited >= WATCH_LAG,
        }
    }

    /// The pod that holds the replacement's room, and the room that the ledger does not count.
    /// On the evicted pod's own node, the one takes over from the other.
    pub fn stand_in(&self, cluster: &Cluster) -> Option<(Pod, Resources)> {
        let Kind::Eviction { replacement } = &self.kind else { return None };
        let mut stand_in = replacement.node.is_some().then(|| replacement.clone())?;
        let Some(old) = self.current(cluster).filter(|old| old.node == replacement.node) else {
            stand_in.name = format!("{}/replacement", self.pod.uid).into();
            return Some((stand_in, replacement.shape.requests()));
        };
        let (held, needed) = (old.shape.held(cluster.release()), replacement.shape.requests());
        let shape = std::sync::Arc::make_mut(&mut stand_in.shape);
        shape.spec.overhead.add(&held.beyond(&needed));
        Some((stand_in, needed.beyond(&held)))
    }
}

/// The sum of the commitments.
#[derive(Default)]
pub(super) struct Promised {
    /// By node, for replacements.
    pub room: HashMap<Text, Resources>,
    /// By namespace, the pods that are being evicted or restarted.
    pub disrupted: HashMap<Text, Vec<(AutoscalerId, Pod)>>,
    /// By namespace and name.
    pub quota: HashMap<(Text, Text), Resources>,
}

impl Promised {
    pub fn add(&mut self, commitment: &Commitment, cluster: &Cluster) {
        let Commitment { pod, autoscaler, kind, charges, .. } = commitment;
        if let Some((Pod { node: Some(node), .. }, room)) = commitment.stand_in(cluster) {
            self.room.entry(node).or_default().add(&room);
        }
        if !matches!(kind, Kind::Resize { restarts: false }) {
            let disrupted = self.disrupted.entry(pod.namespace().clone()).or_default();
            disrupted.push((autoscaler.clone(), pod.clone()));
        }
        for (quota, charge) in charges {
            self.quota.entry((pod.namespace().clone(), quota.clone())).or_default().add(charge);
        }
    }
}

/// By the name of the quota.
pub(super) type Charges = Vec<(Text, Resources)>;
