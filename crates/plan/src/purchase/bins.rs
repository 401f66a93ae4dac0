//! Pods and offers as the packer's items and bins, and the lower bound that follows.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{
    CollectSorted, Effect, HOSTNAME_LABEL, HostPort, Plugin, Pod, PodTerm, Taint, Text,
};
use kubefit_place::NodeLoad;

use super::catalog::{Catalog, awaits_others, selects};
use super::placer::Layout;
use crate::packing::{BinType, Item, pack};
use kubefit_simulate::ControlPlane;

pub(super) struct Packed {
    /// Each node's offer and pods.
    pub nodes: Vec<(usize, Vec<usize>)>,
    pub lower_bound: f64,
}

/// What two pods cannot both have on one node.
#[derive(PartialEq, Eq, Hash)]
enum Exclusive<'a> {
    Port(&'a HostPort),
    Term(&'a Text, &'a PodTerm),
}

fn exclusive<'a>(cp: &ControlPlane, pod: &'a Pod) -> Option<Exclusive<'a>> {
    let filters = &cp.facts.profile(pod).filters;
    let repels_itself = |term: &&PodTerm| {
        let at_home = term.namespaces.is_empty() && term.namespace_selector.is_none();
        filters.contains(&Plugin::InterPodAffinity)
            && term.topology_key == HOSTNAME_LABEL
            && (at_home || term.namespaces.contains(pod.namespace()))
            && selects(term, pod)
    };
    let term = pod.spec().anti_affinity.required.iter().find(repels_itself);
    let port = pod.spec().host_ports().next().filter(|_| filters.contains(&Plugin::NodePorts));
    term.map(|term| Exclusive::Term(pod.namespace(), term)).or(port.map(Exclusive::Port))
}

/// Each pod comes with the offers that it may use.
pub(super) fn pack_pods(
    cp: &ControlPlane,
    catalog: &Catalog,
    pods: impl Iterator<Item = (usize, Arc<[bool]>)>,
) -> Packed {
    let (mut items, mut members) = (Vec::new(), Vec::<Vec<usize>>::new());
    let mut known = HashMap::new();
    for (at, allowed) in pods.filter(|(_, allowed)| allowed.contains(&true)) {
        let pending = &catalog.pods[at];
        let key = (&pending.demand, allowed, exclusive(cp, &pending.pod));
        let item = *known.entry(key).or_insert_with_key(|(demand, allowed, exclusive)| {
            let most_per_bin = if exclusive.is_some() { 1 } else { usize::MAX };
            let (demand, allowed) = (demand.to_vec(), allowed.to_vec());
            items.push(Item { demand, count: 0, allowed, most_per_bin });
            members.push(Vec::new());
            items.len() - 1
        });
        items[item].count += 1;
        members[item].push(at);
    }

    let kinds = alike_offers(catalog, &items);
    for item in &mut items {
        item.allowed = kinds.iter().map(|offers| item.allowed[offers[0]]).collect();
    }
    let bin_type =
        |at: usize| BinType { room: catalog.rooms[at].clone(), price: catalog.offers[at].price };
    let types: Vec<BinType> = kinds.iter().map(|offers| bin_type(offers[0])).collect();
    let packing = pack(&items, &types);

    let mut members: Vec<_> = members.into_iter().map(Vec::into_iter).collect();
    let nodes = packing.bins.iter().enumerate().map(|(turn, bin)| {
        let mut pods = Vec::new();
        bin.items.iter().for_each(|&(item, count)| pods.extend(members[item].by_ref().take(count)));
        let offers = &kinds[bin.kind];
        (offers[turn % offers.len()], pods)
    });
    Packed { nodes: nodes.collect(), lower_bound: packing.lower_bound }
}

/// Groups the offers that no item tells apart, such as one type in several zones.
fn alike_offers(catalog: &Catalog, items: &[Item]) -> Vec<Vec<usize>> {
    let mut kinds: Vec<Vec<usize>> = Vec::new();
    for (at, offer) in catalog.offers.iter().enumerate() {
        let is_alike = |other: usize| {
            catalog.offers[other].model.name == offer.model.name
                && catalog.rooms[other] == catalog.rooms[at]
                && items.iter().all(|item| item.allowed[other] == item.allowed[at])
        };
        match kinds.iter_mut().find(|kind| is_alike(kind[0])) {
            Some(kind) => kind.push(at),
            None => kinds.push(vec![at]),
        }
    }
    kinds
}

/// For the pods that `layout` places, however they are shared between existing and new nodes.
pub(super) fn lower_bound(cp: &mut ControlPlane, catalog: &Catalog, layout: &Layout) -> f64 {
    let mut placed: Vec<usize> = layout.placements.iter().map(|(pending, _)| *pending).collect();
    placed.sort_unstable();
    let by_totals = price_of_shortfall(catalog, &placed, cp.cluster.nodes())
        .max(price_of_untainted_shortfall(cp, catalog, &placed));
    placed.retain(|&pending| {
        let pod = &catalog.pods[pending].pod;
        let refusal = cp.cluster.choose(pod, &cp.facts.profile(pod)).err();
        refusal.is_some_and(|it| !it.reasons.iter().any(|(reason, _)| awaits_others(reason)))
    });
    let must_be_new =
        placed.iter().map(|&pending| (pending, Arc::clone(&catalog.pods[pending].allowed)));
    by_totals.max(pack_pods(cp, catalog, must_be_new).lower_bound)
}

/// The room of a tainted pool is of no use to the pods that tolerate none of its taints.
fn price_of_untainted_shortfall(cp: &ControlPlane, catalog: &Catalog, pods: &[usize]) -> f64 {
    let is_hard = |taint: &&Taint| taint.effect != Effect::PreferNoSchedule;
    let taints = cp.cluster.nodes().flat_map(|load| &load.node.taints).filter(is_hard);
    let taints: BTreeSet<&Taint> = taints.collect_sorted();
    let is_kept_out = |pending: &usize| {
        let pod = &catalog.pods[*pending].pod;
        cp.facts.profile(pod).filters.contains(&Plugin::TaintToleration)
            && !taints.iter().any(|taint| pod.spec().tolerates(taint))
    };
    let kept_out: Vec<usize> = pods.iter().copied().filter(is_kept_out).collect();
    let open = cp.cluster.nodes().filter(|load| !load.node.taints.iter().any(|it| is_hard(&it)));
    price_of_shortfall(catalog, &kept_out, open)
}

/// A lower bound: the total shortfall of the scarcest resource, at its lowest price a unit.
fn price_of_shortfall<'a>(
    catalog: &Catalog,
    pods: &[usize],
    nodes: impl Iterator<Item = NodeLoad<'a>>,
) -> f64 {
    let free: Vec<Vec<u64>> = nodes.map(|load| catalog.room(&load)).collect();
    let price = |resource: usize| {
        let asked: f64 = pods.iter().map(|&at| catalog.pods[at].demand[resource] as f64).sum();
        let lacking = asked - free.iter().map(|room| room[resource] as f64).sum::<f64>();
        let sellers =
            catalog.offers.iter().zip(&catalog.rooms).filter(|(_, room)| room[resource] > 0);
        let prices = sellers.map(|(offer, room)| lacking * offer.price / room[resource] as f64);
        prices.min_by(f64::total_cmp)
    };
    (0..catalog.rooms.first().map_or(0, Vec::len)).filter_map(price).fold(0.0, f64::max)
}
