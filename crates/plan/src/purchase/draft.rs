//! A first layout: the existing nodes are filled, and the packer gets the rest.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use hashbrown::HashMap;
use kubefit_model::{HOSTNAME_LABEL, Pod, Text};
use kubefit_place::Reason;
use kubefit_place::plugins::{InterPodReason, SpreadReason};

use super::bins::{Packed, pack_wants};
use super::seating::{Layout, Seating};
use super::shop::{Shop, Want, topology_keys};
use kubefit_simulate::ControlPlane;

/// With the packer's lower bound, where that holds for all the pods whatever their zones.
pub(super) fn draft(cp: &mut ControlPlane, shop: &Shop) -> (Layout, Option<f64>) {
    let mut narrowed = BTreeMap::new();
    let mut layout = Seating::attempt(cp, shop, &Layout::default(), |seating| {
        seating.anywhere(neediest_first(shop));
        let mut left = seating.left().to_vec();
        left.sort_unstable();
        narrowed = choose_domains(seating.cp, shop, &left);
    });
    layout.left.sort_unstable();
    let allowed = |want| Rc::clone(narrowed.get(&want).unwrap_or(&shop.wants[want].allowed));
    let wants = layout.left.iter().map(|&want| (want, allowed(want)));
    let Packed { nodes, lower_bound } = pack_wants(cp, shop, wants);
    let lower_bound = (layout.seats.is_empty() && narrowed.is_empty()).then_some(lower_bound);

    let mut homes: BTreeMap<usize, Text> = BTreeMap::new();
    for (offer, wants) in nodes {
        let name = layout.add(offer);
        homes.extend(wants.into_iter().map(|want| (want, name.clone())));
    }
    layout.left.retain(|want| !homes.contains_key(want));
    layout.seats.extend(homes);
    (layout, lower_bound)
}

/// The existing nodes go to the pods that no offer takes, and then to those that cost the most.
fn neediest_first(shop: &Shop) -> Vec<usize> {
    let cost = |want: &Want| {
        let offers = (0..shop.offers.len()).filter(|&offer| want.allowed[offer]);
        let each = offers.map(|at| shop.offers[at].price / shop.copies(want, at).max(1) as f64);
        each.fold(f64::INFINITY, f64::min)
    };
    let mut order: Vec<usize> = (0..shop.wants.len()).collect();
    // The bits of numbers that are not negative sort as the numbers do.
    order.sort_by_cached_key(|&want| Reverse(cost(&shop.wants[want]).abs().to_bits()));
    order
}

/// The packer knows nothing of zones. So pods with rules about them are first placed on samples
/// of endless room, and each is held to the offers in the domains that it got.
fn choose_domains(
    cp: &mut ControlPlane,
    shop: &Shop,
    wants: &[usize],
) -> BTreeMap<usize, Rc<[bool]>> {
    shop.open_samples(cp);
    let mut narrowed = BTreeMap::new();
    let mut pods_in: HashMap<Option<&Text>, usize> = HashMap::new();
    for &at in wants {
        let Want { pod, allowed, .. } = &shop.wants[at];
        let keys: Vec<&Text> = topology_keys(pod).filter(|key| *key != HOSTNAME_LABEL).collect();
        if keys.is_empty() {
            continue;
        }
        let rules = cp.facts.profile(pod);
        let mut offers: Vec<_> = shop.offers.iter().zip(&**allowed).filter(|it| *it.1).collect();
        offers.sort_by_key(|(offer, _)| pods_in.get(&offer.zone()).copied());
        let chosen = offers.into_iter().find(|(offer, _)| {
            let reasons = cp.cluster.reasons_on(&offer.sample, pod, &rules);
            reasons.is_some_and(|reasons| !reasons.iter().any(concerns_domain))
        });
        let Some((chosen, _)) = chosen else { continue };
        cp.cluster.put(Pod { node: Some(chosen.sample.clone()), ..pod.clone() });
        *pods_in.entry(chosen.zone()).or_default() += 1;
        let alike = shop.offers.iter().zip(&**allowed).map(|(offer, &allowed)| {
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
        | Reason::VolumeBinding(_)
        | Reason::VolumeZone(_)
        | Reason::Spread(_)
        | Reason::Misaligned(_) => false,
    }
}
