//! Every claim of the pod must have a volume that the node can reach, or be able to get one.

mod capacity;
mod offers;
mod reason;
mod score;

use std::sync::Arc;

use kubefit_model::{NodeSelector, Pod, PodVolume, Pvc, StableSort, Text};
use smallvec::SmallVec;

pub use self::reason::VolumeBindingReason;
use crate::search::{Filter, OUT, Objections, Scope, Setup, View};
use crate::state::{NodeId, NodeSet, State};
use crate::{Changes, Placement, Reason, VolumeChoice};
use capacity::Capacity;
use offers::Offers;

struct BoundPvc {
    volume: Text,
    exists: bool,
    /// `None` if every node reaches it.
    reach: Option<NodeSet>,
}

/// A claim that waits for its first consumer.
struct WaitingPvc {
    claim: Pvc,
    offers: Offers,
    can_provision: bool,
    /// Where its class provisions; `None` for everywhere.
    topologies: Option<NodeSet>,
}

struct VolumesAvailable {
    bound: Vec<BoundPvc>,
    waiting: Arc<WaitingPvcs>,
}

struct WaitingPvcs {
    /// Those already sent to a node, then the smallest first: the order in which they pick volumes.
    claims: Vec<WaitingPvc>,
    /// For each class whose driver reports it.
    capacities: Vec<Capacity>,
}

pub(super) fn prepare(setup: &mut Setup<'_>) {
    let (mut bound_to, mut waiting) = (Vec::new(), Vec::new());
    for claim in usable_claims(setup) {
        let class = setup.state.storage.class(claim.class());
        if let Some(volume) = claim.bound_volume() {
            bound_to.push(volume.clone());
        } else if claim.spec.volume.is_none() && class.is_some_and(|it| it.waits_for_consumer) {
            waiting.push(claim);
        } else {
            setup.block(
                Reason::VolumeBinding(VolumeBindingReason::PvcUnbound(claim.name)),
                Changes::STORAGE,
            );
        }
    }
    if !setup.filters() || (bound_to.is_empty() && waiting.is_empty()) {
        return;
    }
    let bound = bound_to.into_iter().map(|volume| BoundPvc::new(setup, volume)).collect();
    waiting.stable_sort_by_key(|claim| claim.selected_node.is_none().then_some(claim.spec.size));
    let capacities = Capacity::of_classes(setup.state, &waiting);
    let waiting = waiting.into_iter().map(|pvc| WaitingPvc::new(setup.state, pvc)).collect();
    let waiting = Arc::new(WaitingPvcs { claims: waiting, capacities });
    if setup.scores() && !waiting.claims.is_empty() {
        setup.add_node_score(score::Utilisation::new(Arc::clone(&waiting), setup.profile));
    }
    setup.add_filter(VolumesAvailable { bound, waiting });
}

/// The pod's distinct claims. One that is missing or unusable blocks the pod instead.
fn usable_claims(setup: &mut Setup<'_>) -> Vec<Pvc> {
    let (pod, mut claims) = (setup.pod, Vec::new());
    for volume in &pod.spec().volumes {
        let Some(name) = volume.claim_name(&pod.name) else { continue };
        let ephemeral = matches!(volume, PodVolume::Ephemeral { .. });
        let fault = match setup.state.storage.claim(pod.namespace(), &name) {
            None if ephemeral => {
                Reason::VolumeBinding(VolumeBindingReason::EphemeralPvcMissing(name))
            }
            None => Reason::VolumeBinding(VolumeBindingReason::PvcMissing(name)),
            Some(Pvc { lost: true, spec, .. }) => {
                Reason::VolumeBinding(VolumeBindingReason::PvcLost {
                    claim: name,
                    volume: spec.volume.clone().unwrap_or_default(),
                })
            }
            Some(Pvc { deleting: true, .. }) => {
                Reason::VolumeBinding(VolumeBindingReason::PvcDeleting(name))
            }
            Some(claim) if ephemeral && claim.owner_uid.as_ref() != Some(&pod.uid) => {
                let (namespace, pod) = (pod.namespace().clone(), pod.name.clone());
                Reason::VolumeBinding(VolumeBindingReason::PvcNotOwned {
                    claim: name,
                    namespace,
                    pod,
                })
            }
            Some(claim) => {
                claims.extend((!claims.contains(claim)).then(|| claim.clone()));
                continue;
            }
        };
        setup.block(fault, Changes::STORAGE);
    }
    claims
}

fn nodes_within(state: &mut State, selector: &NodeSelector) -> NodeSet {
    NodeSet::of(&state.topology.within(&state.nodes, selector))
}

impl BoundPvc {
    fn new(setup: &mut Setup<'_>, volume: Text) -> Self {
        let affinity = setup.state.storage.volume(&volume).map(|it| it.node_affinity.clone());
        let exists = affinity.is_some();
        let reach = affinity.flatten().map(|affinity| {
            let nodes = setup.state.topology.within(&setup.state.nodes, &affinity);
            let reach = NodeSet::of(&nodes);
            setup.narrow(nodes);
            reach
        });
        Self { volume, exists, reach }
    }
}

impl WaitingPvc {
    fn new(state: &mut State, claim: Pvc) -> Self {
        let class = state.storage.class(claim.class());
        let can_provision = class.is_some_and(|class| class.can_provision());
        let topologies = class
            .and_then(|class| class.topologies.clone())
            .map(|selector| nodes_within(state, &selector));
        Self { offers: Offers::to(state, &claim), claim, can_provision, topologies }
    }
}

impl WaitingPvcs {
    /// For each waiting claim, the volume that it would take on the node, or `None` to provision.
    fn assign<'a>(
        &'a self,
        state: &'a State,
        node: NodeId,
    ) -> Result<SmallVec<[Option<&'a Text>; 2]>, Reason> {
        let mut taken: SmallVec<[Option<&Text>; 2]> = SmallVec::new();
        for WaitingPvc { claim, offers, .. } in &self.claims {
            if claim.selected_node.as_ref().is_some_and(|name| *name != state.nodes.node(node).name)
            {
                return Err(Reason::VolumeBinding(VolumeBindingReason::NoVolume(
                    claim.name.clone(),
                )));
            }
            let volume = offers.best(state, node, &taken);
            taken.push(volume);
        }
        let to_make = || self.claims.iter().zip(&taken).filter(|it| it.1.is_none()).map(|it| it.0);
        for (made, WaitingPvc { claim, can_provision, topologies, .. }) in (1..).zip(to_make()) {
            if !can_provision || topologies.as_ref().is_some_and(|it| !it.contains(node)) {
                return Err(Reason::VolumeBinding(VolumeBindingReason::NoVolume(
                    claim.name.clone(),
                )));
            }
            if let Some(capacity) = self.capacities.iter().find(|it| it.class == claim.class()) {
                let so_far = to_make().take(made).map(|waiting| &waiting.claim);
                capacity.check(node, so_far.filter(|other| other.class() == claim.class()))?;
            }
        }
        Ok(taken)
    }
}

impl Filter for VolumesAvailable {
    fn scope(&self) -> Scope {
        Scope::Node
    }

    fn queueing_hint(&self) -> Changes {
        Changes::STORAGE | Changes::NODE_TRAITS | Changes::NODE_REMOVED
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        for BoundPvc { volume, exists, reach } in &self.bound {
            if !exists {
                objections.raise(|| {
                    Reason::VolumeBinding(VolumeBindingReason::BoundVolumeMissing(volume.clone()))
                });
                break;
            }
            if reach.as_ref().is_some_and(|reach| !reach.contains(node)) {
                objections.raise(|| {
                    Reason::VolumeBinding(VolumeBindingReason::VolumeElsewhere(volume.clone()))
                });
                break;
            }
        }
        if let Err(reason) = self.waiting.assign(view.state, node) {
            objections.raise(|| reason);
        }
    }

    /// A lone waiting claim needs some volume, and which one does not matter yet.
    fn sweep(&self, view: View<'_>, first: usize, totals: &mut [f64]) {
        let lone = self
            .waiting
            .claims
            .first()
            .filter(|_| self.waiting.claims.len() == 1 && self.bound.is_empty());
        let open = (first as u32..).map(NodeId).zip(totals).filter(|(_, total)| **total != OUT);
        for (node, total) in open {
            let is_served = lone.is_some_and(|pvc| pvc.offers.has_any(view.state, node));
            if !is_served
                && (lone.is_some_and(|pvc| !pvc.can_provision) || !self.passes(view, node))
            {
                *total = OUT;
            }
        }
    }

    fn reserve(&self, view: View<'_>, node: NodeId, _: &Pod, placement: &mut Placement) {
        let taken = self.waiting.assign(view.state, node).unwrap_or_default();
        let choices = self.waiting.claims.iter().zip(taken).map(|(waiting, volume)| {
            let claim = waiting.claim.name.clone();
            match volume {
                Some(volume) => VolumeChoice::Bind { claim, volume: volume.clone() },
                None => VolumeChoice::Provision { claim },
            }
        });
        placement.volumes.extend(choices);
    }
}
