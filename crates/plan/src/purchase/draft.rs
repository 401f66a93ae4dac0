//! A first layout: the existing nodes are filled, and the packer gets the rest.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{HOSTNAME_LABEL, Pod, StableSort, Text};
use kubefit_place::Reason;
use kubefit_place::plugins::{InterPodReason, SpreadReason};

use super::bins::{Packed, pack_pods};
use super::catalog::{Catalog, PendingPod, topology_keys};
use super::placer::{Layout, Placer};
use crate::question::MAX_NODES;
use kubefit_simulate::ControlPlane;

/// With the packer's lower bound, where that holds for all the pods whatever their zones.
pub(super) fn draft(cp: &mut ControlPlane, catalog: &Catalog) -> (Layout, Option<f64>) {
    let mut narrowed = BTreeMap::new();
    let mut layout = Placer::attempt(cp, catalog, &Layout::default(), |placer| {
        placer.anywhere(neediest_first(catalog));
        let mut left = placer.left().to_vec();
        left.sort_unstable();
        narrowed = choose_domains(placer.cp, catalog, &left);
    });
    layout.left.sort_unstable();
    let allowed =
        |pending| Arc::clone(narrowed.get(&pending).unwrap_or(&catalog.pods[pending].allowed));
    let pods = layout.left.iter().map(|&pending| (pending, allowed(pending)));
    let Packed { mut nodes, lower_bound } = pack_pods(cp, catalog, pods);
    let most = MAX_NODES.saturating_sub(cp.cluster.node_count());
    let lower_bound = (layout.placements.is_empty() && narrowed.is_empty() && nodes.len() <= most)
        .then_some(lower_bound);
    nodes.truncate(most);

    let mut homes: BTreeMap<usize, Text> = BTreeMap::new();
    for (offer, pods) in nodes {
        let name = layout.add(offer);
        homes.extend(pods.into_iter().map(|pending| (pending, name.clone())));
    }
    layout.left.retain(|pending| !homes.contains_key(pending));
    layout.placements.extend(homes);
    (layout, lower_bound)
}

/// The existing nodes go to the pods that no offer takes, and then to those that cost the most.
fn neediest_first(catalog: &Catalog) -> Vec<usize> {
    let cost = |pending: &PendingPod| {
        let offers = (0..catalog.offers.len()).filter(|&offer| pending.allowed[offer]);
        let each =
            offers.map(|at| catalog.offers[at].price / catalog.copies(pending, at).max(1) as f64);
        each.fold(f64::INFINITY, f64::min)
    };
    let mut order: Vec<usize> = (0..catalog.pods.len()).collect();
    // The bits of numbers that are not negative sort as the numbers do.
    order.sort_by_cached_key(|&pending| Reverse(cost(&catalog.pods[pending]).abs().to_bits()));
    order
}

/// The packer knows nothing of zones. So pods with rules about them are first placed on sample
/// nodes of unlimited room, and each is held to the offers in the domains that it got.
fn choose_domains(
    cp: &mut ControlPlane,
    catalog: &Catalog,
    pods: &[usize],
) -> BTreeMap<usize, Arc<[bool]>> {
    catalog.open_samples(cp);
    let mut narrowed = BTreeMap::new();
    let mut pods_in: HashMap<Option<&Text>, usize> = HashMap::new();
    for &at in pods {
        let PendingPod { pod, allowed, .. } = &catalog.pods[at];
        let keys: Vec<&Text> = topology_keys(pod).filter(|key| *key != HOSTNAME_LABEL).collect();
        if keys.is_empty() {
            continue;
        }
        let rules = cp.facts.profile(pod);
        let mut offers: Vec<_> = catalog.offers.iter().zip(&**allowed).filter(|it| *it.1).collect();
        offers.stable_sort_by_key(|(offer, _)| pods_in.get(&offer.zone()).copied());
        let chosen = offers.into_iter().find(|(offer, _)| {
            let reasons = cp.cluster.reasons_on(&offer.sample, pod, &rules);
            reasons.is_some_and(|reasons| !reasons.iter().any(concerns_domain))
        });
        let Some((chosen, _)) = chosen else { continue };
        cp.cluster.put(Pod { node: Some(chosen.sample.clone()), ..pod.clone() });
        *pods_in.entry(chosen.zone()).or_default() += 1;
        let alike = catalog.offers.iter().zip(&**allowed).map(|(offer, &allowed)| {
            allowed
                && keys.iter().all(|it| offer.model.labels.get(it) == chosen.model.labels.get(it))
        });
        narrowed.insert(at, alike.collect());
    }
    narrowed
}

fn concerns_domain(reason: &Reason) -> bool {
    match reason {
        Reason::Spread(SpreadReason::Skew { key, .. })
        | Reason::InterPodAffinity(InterPodReason::Affinity(key))
        | Reason::InterPodAffinity(InterPodReason::AntiAffinity(key))
        | Reason::InterPodAffinity(InterPodReason::ExistingAntiAffinity(key)) => {
            key != HOSTNAME_LABEL
        }
        Reason::Unqueued(_)
        | Reason::Cordoned
        | Reason::OtherNodeNamed(_)
        | Reason::Taint(_)
        | Reason::NodeAffinity(_)
        | Reason::PortInUse(_)
        | Reason::Insufficient(_)
        | Reason::VolumeRestrictions(_)
        | Reason::AttachLimit(_)
        | Reason::DriverMissing(_)
        | Reason::FeatureMissing(_)
        | Reason::VolumeBinding(_)
        | Reason::VolumeZone(_)
        | Reason::Spread(_)
        | Reason::Devices(_)
        | Reason::KeptForGang(_)
        | Reason::Misaligned(_) => false,
    }
}
