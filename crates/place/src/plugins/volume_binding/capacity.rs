//! How much a storage class can still provision for each node.
//!
//! kube-scheduler checks each claim alone against what the driver last reported. Here a pod's
//! claims are added up, and volumes that are still being made are taken off the report.

use hashbrown::HashMap;
use kubefit_model::{Pvc, Quantity, Text};
use smallvec::SmallVec;

use crate::Reason;
use crate::plugins::VolumeBindingReason;
use crate::state::{NodeId, State};

#[derive(Clone, Copy)]
struct Pool {
    largest_volume: Quantity,
    /// `None` where the driver reports only the largest volume.
    free: Option<Quantity>,
    /// As reported.
    capacity: Quantity,
}

pub(super) struct Capacity {
    pub class: Text,
    /// By node, the pools that it reaches.
    pools: Vec<SmallVec<[Pool; 1]>>,
}

impl Capacity {
    /// For each class of these claims whose driver reports its capacity.
    pub fn of_classes(state: &mut State, claims: &[Pvc]) -> Vec<Self> {
        let mut classes: Vec<&str> = claims.iter().map(Pvc::class).collect();
        classes.sort_unstable();
        classes.dedup();
        let storage = &state.storage;
        classes.retain(|class| {
            let driver = storage.class(class).and_then(|class| storage.driver(&class.provisioner));
            driver.is_some_and(|driver| driver.reports_capacity)
        });
        classes.into_iter().map(|class| Self::new(state, class, claims)).collect()
    }

    fn new(state: &mut State, class: &str, own_claims: &[Pvc]) -> Self {
        let State { storage, nodes, topology, .. } = state;
        let mut in_flight: HashMap<NodeId, Quantity> = HashMap::new();
        for claim in storage.provisioning(class).filter(|claim| !own_claims.contains(claim)) {
            if let Some(node) = claim.selected_node.as_ref().and_then(|it| nodes.find(it)) {
                *in_flight.entry(node).or_default() += claim.spec.size;
            }
        }
        let mut pools = vec![SmallVec::new(); nodes.span()];
        for report in storage.capacities(class) {
            let Some((selector, largest_volume)) =
                report.nodes.as_ref().zip(report.largest_volume.or(report.capacity))
            else {
                continue;
            };
            let mut reached = topology.select(nodes, &selector.requirements);
            reached.sort_unstable();
            reached.dedup();
            let promised = reached.iter().filter_map(|node| in_flight.get(node));
            let free = report.capacity.map(|all| promised.fold(all, |free, &size| free - size));
            let pool = Pool { largest_volume, free, capacity: report.capacity.unwrap_or_default() };
            reached.iter().for_each(|node| pools[node.index()].push(pool));
        }
        Self { class: class.into(), pools }
    }

    /// Of the node's first pool that can make a volume of this size.
    pub fn reported(&self, node: NodeId, size: Quantity) -> Option<Quantity> {
        self.pools[node.index()]
            .iter()
            .find(|pool| pool.largest_volume >= size)
            .map(|pool| pool.capacity)
    }

    /// Whether one pool of the node holds all the claims; if not, the last is blamed.
    pub fn check<'a>(
        &self,
        node: NodeId,
        claims: impl Iterator<Item = &'a Pvc>,
    ) -> Result<(), Reason> {
        let (mut needs, mut largest, mut last) = (Quantity::ZERO, Quantity::ZERO, None);
        for claim in claims {
            needs += claim.spec.size;
            (largest, last) = (largest.max(claim.spec.size), Some(claim));
        }
        let pools = &self.pools[node.index()];
        let room = |pool: &Pool| match pool.free {
            Some(free) if largest <= pool.largest_volume => free,
            None if largest <= pool.largest_volume => needs,
            free => free.unwrap_or(pool.largest_volume).min(pool.largest_volume),
        };
        let free = pools.iter().map(room).max().unwrap_or_default().max(Quantity::ZERO);
        match last {
            Some(claim) if needs > free => {
                Err(Reason::VolumeBinding(VolumeBindingReason::NoCapacity {
                    claim: claim.name.clone(),
                    needs,
                    free,
                }))
            }
            _ => Ok(()),
        }
    }
}
