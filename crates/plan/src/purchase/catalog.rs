//! The pods and the offers in numbers, and which offers each pod could use.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashSet;
use kubefit_model::{CPU, PODS, Pod, PodTerm, PodVolume, Quantity, Resources, StableSort, Text};
use kubefit_place::{NodeLoad, Reason, ReasonKind};

use super::architecture::{Architectures, architecture};
use super::offers::Offer;
use kubefit_simulate::controllers::only_node;
use kubefit_simulate::scheduler::{gaps, stand_in};
use kubefit_simulate::{ControlPlane, Remark, WorkloadId};
use kubefit_simulate::{PodId, State};

pub(super) struct Catalog {
    pub offers: Vec<Offer>,
    /// What each offer has left beside its daemons.
    pub rooms: Vec<Vec<u64>>,
    /// In the scheduler's usual order.
    pub pods: Vec<PendingPod>,
    /// The resource that each position of a room or a demand stands for.
    resources: Vec<Text>,
}

/// A pod that needs a node.
#[derive(Clone)]
pub(super) struct PendingPod {
    pub pod: Pod,
    pub demand: Arc<[u64]>,
    /// By offer: an empty such node takes it, or might once other pods are placed.
    pub allowed: Arc<[bool]>,
    /// Where it may go depends on other pods, or the reverse.
    pub has_ties: bool,
    /// It has the shape of the pod before it, so the same offers take it.
    pub is_replica: bool,
}

/// Whether placing other pods could overcome it.
pub(super) fn awaits_others(reason: &Reason) -> bool {
    reason.kind() == ReasonKind::AbsentPods
}

pub(super) fn selects(term: &PodTerm, pod: &Pod) -> bool {
    term.selector.as_ref().is_some_and(|it| it.matches(&pod.shape.labels))
}

/// The topology keys of the pod's required rules about other pods.
pub(super) fn topology_keys(pod: &Pod) -> impl Iterator<Item = &Text> {
    let spec = pod.spec();
    let terms = spec.affinity.required.iter().chain(&spec.anti_affinity.required);
    let spread = spec.spread.iter().filter(|it| it.required).map(|spread| &spread.topology_key);
    terms.map(|term| &term.topology_key).chain(spread)
}

/// The pods that the run under the innermost mark has taken as running, each with whether it is like
/// the one before.
pub(super) fn waiting(cp: &ControlPlane) -> Vec<(Pod, bool)> {
    let mut ids = Vec::from_iter(cp.touched().into_iter().filter(|&it| {
        cp.pod(it).turn > 0 && cp.pod(it).state >= State::Unready && cp.pod(it).state.is_live()
    }));
    ids.stable_sort_by_key(|&it| cp.pod(it).turn);
    let mut pods: Vec<(Pod, bool)> = Vec::new();
    for pod in ids.into_iter().filter_map(|it| at_best(cp, it)) {
        let is_alike =
            |last: &(Pod, bool)| Arc::ptr_eq(&last.0.shape, &pod.shape) && last.0.node == pod.node;
        let is_replica = pods.last().is_some_and(is_alike)
            && !pod.spec().volumes.iter().any(|it| matches!(it, PodVolume::Ephemeral { .. }));
        pods.push((pod, is_replica));
    }
    pods
}

impl Catalog {
    pub fn new(cp: &mut ControlPlane, offers: Vec<Offer>, pods: Vec<(Pod, bool)>) -> Self {
        let unlike = || pods.iter().filter(|(_, is_replica)| !is_replica).map(|(pod, _)| pod);
        let mut resources = BTreeSet::from([Text::from(PODS)]);
        for requests in unlike().map(|pod| pod.shape.requests()) {
            resources.extend(requests.iter().map(|(name, _)| name.clone()));
        }
        let attractions: HashSet<PodTerm> =
            unlike().flat_map(|pod| pod.spec().affinity.required.clone()).collect();
        let resources = resources.into_iter().collect();
        let mut catalog = Self { offers, rooms: Vec::new(), pods: Vec::new(), resources };

        let architectures = Architectures::new(cp, &catalog.offers);
        let mark = cp.cluster.mark();
        catalog.open_samples(cp);
        let samples = catalog.offers.iter().filter_map(|offer| cp.cluster.node(&offer.sample));
        catalog.rooms = samples.map(|load| catalog.room(&load)).collect();
        for (pod, is_replica) in pods {
            let pending = match catalog.pods.last().filter(|_| is_replica) {
                Some(last) => PendingPod { pod, is_replica, ..last.clone() },
                None => catalog.pending(cp, pod, &attractions, &architectures),
            };
            catalog.pods.push(pending);
        }
        cp.cluster.rollback(mark);
        catalog
    }

    pub fn open_samples(&self, cp: &mut ControlPlane) {
        self.offers.iter().for_each(|offer| offer.open(cp, &offer.sample));
    }

    pub fn room(&self, load: &NodeLoad) -> Vec<u64> {
        let taken = |name: &str| match name {
            PODS => Quantity::from_units(load.pods as i128),
            _ => load.requested(name),
        };
        let free = |name: &Text| whole(name, load.node.allocatable.amount(name) - taken(name));
        self.resources.iter().map(free).collect()
    }

    /// How many such pods an empty node of the offer has room for.
    pub fn copies(&self, pending: &PendingPod, offer: usize) -> u64 {
        let each = self.rooms[offer].iter().zip(&*pending.demand);
        each.filter_map(|(room, demand)| room.checked_div(*demand)).min().unwrap_or(0)
    }

    fn pending(
        &self,
        cp: &mut ControlPlane,
        pod: Pod,
        attractions: &HashSet<PodTerm>,
        architectures: &Architectures,
    ) -> PendingPod {
        let mut requests: Resources = pod.shape.requests();
        requests.set(PODS, Quantity::from_units(1));
        let rules = cp.facts.profile(&pod);
        let shown = architectures.of(&pod);
        let allows = |offer: &Offer| {
            if shown.as_ref().is_some_and(|shown| !shown.contains(&architecture(&offer.model))) {
                cp.notes.about(
                    Remark::OtherArchitecture,
                    WorkloadId::named(architecture(&offer.model)),
                );
                return false;
            }
            let reasons = cp.cluster.reasons_on(&offer.sample, &pod, &rules);
            reasons.is_some_and(|reasons| reasons.iter().all(awaits_others))
        };
        PendingPod {
            demand: self.resources.iter().map(|name| whole(name, requests.amount(name))).collect(),
            allowed: self.offers.iter().map(allows).collect(),
            has_ties: topology_keys(&pod).next().is_some()
                || attractions.iter().any(|term| selects(term, &pod)),
            is_replica: false,
            pod,
        }
    }
}

/// The pod with every unknown at its best; `None` if it then needs no node.
fn at_best(cp: &ControlPlane, id: PodId) -> Option<Pod> {
    let pod = Some(&cp.pod(id).pod)
        .filter(|pod| only_node(pod).is_none_or(|node| cp.cluster.node(node).is_some()))?;
    Some(if gaps(cp, id).is_empty() { pod.clone() } else { stand_in(cp, pod) })
}

/// In the units that the scheduler counts.
fn whole(resource: &str, amount: Quantity) -> u64 {
    let count = if resource == CPU { amount.millis() } else { amount.units() };
    count.clamp(0, i64::MAX.into()) as u64
}
