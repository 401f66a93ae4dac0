//! How many nodes the cluster's own scheduler needs, when nobody tells it where each pod goes, and
//! the pods come in any order.

use std::cmp::Reverse;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use kubefit_model::{Size, is_extended_resource};
use kubefit_simulate::ControlPlane;

use super::catalog::Catalog;
use super::placer::{Layout, Placer};
use crate::question::MAX_NODES;

const MOST_ROUNDS: usize = 24;
/// After this many rounds, each buys twice as much for a stuck pod: a scheduler that spreads gives
/// part of every new node to the pods before it.
const CAREFUL_ROUNDS: usize = 4;
const MOST_HALVINGS: usize = 6;
/// Each check places every pod again, so none is made for a smaller share of the price than this.
const PRECISION: f64 = 0.01;
/// How many pods one check may place in all its orders, of which there are three at least.
const WORK: usize = 20_000;
const MOST_ORDERS: usize = 64;

struct Search<'a> {
    cp: &'a mut ControlPlane,
    catalog: &'a Catalog,
    /// Each with its seed for ties. The one that failed last comes first.
    orders: Vec<(u64, Vec<usize>)>,
}

/// Adds to the packing's nodes until the scheduler places the same pods.
pub(super) fn enough_nodes(
    cp: &mut ControlPlane,
    catalog: &Catalog,
    packed: &Layout,
) -> Option<Layout> {
    let mut pods: Vec<usize> = packed.placements.iter().map(|(pending, _)| *pending).collect();
    pods.sort_unstable();
    let orders = (0..(WORK / pods.len().max(1)).clamp(3, MOST_ORDERS) as u64)
        .map(|seed| (seed, ordered(catalog, &pods, seed)))
        .collect();
    let (seed, mut search) = (cp.cluster.seed(), Search { cp, catalog, orders });
    // Other pods may take the CPU of a GPU's node. More plain nodes cure that too, and for less.
    let has_devices = |offer: &usize| {
        catalog.offers[*offer].model.allocatable.iter().any(|(name, _)| is_device(name))
    };
    let users = pods
        .iter()
        .filter(|&&at| {
            catalog.pods[at].pod.shape.requests().iter().any(|(name, _)| is_device(name))
        })
        .count();
    let with_devices =
        |layout: &Layout| layout.nodes.iter().filter(|(_, offer)| has_devices(offer)).count();
    let plain = packed
        .nodes
        .iter()
        .map(|it| it.1)
        .chain(0..catalog.offers.len())
        .find(|offer| !has_devices(offer));
    let mut found = Vec::from_iter(search.grow(packed, None, usize::MAX));
    if let Some(plain) = plain
        .filter(|_| users > 0 && found.iter().all(|it| with_devices(it) > with_devices(packed)))
    {
        found.retain(|layout| with_devices(layout) <= users);
        // Once each of the other pods could have a plain node to itself, more cannot help.
        found.extend(search.grow(packed, Some(plain), packed.nodes.len() + pods.len() - users));
    }
    search.cp.cluster.reseed(seed, false);
    found.into_iter().min_by(|a, b| a.price(catalog).total_cmp(&b.price(catalog)))
}

/// AWS lists its network interfaces for nearly every type.
fn is_device(resource: &str) -> bool {
    is_extended_resource(resource) && !resource.starts_with("vpc.")
}

/// By name, the small first, the large first, and then shuffled, by workload and by pod in turn.
fn ordered(catalog: &Catalog, pods: &[usize], seed: u64) -> Vec<usize> {
    let mut pods = pods.to_vec();
    pods.sort_by_cached_key(|&at| {
        let pod = &catalog.pods[at].pod;
        let size = || Size::of(&pod.shape.requests());
        let weight = || size().cpu_millis.saturating_add(size().memory_bytes >> 22);
        let shuffled = |name: Option<&str>| {
            BuildHasherDefault::<DefaultHasher>::default().hash_one((seed, &pod.shape.owner, name))
        };
        let rank = match seed {
            0 => 0,
            1 => weight(),
            2 => u64::MAX - weight(),
            _ => {
                shuffled((seed.is_multiple_of(2) || pod.shape.owner.is_none()).then_some(&pod.name))
            }
        };
        (Reverse(pod.priority()), rank)
    });
    pods
}

impl Search<'_> {
    /// `None` if the nodes do in every order. Otherwise the offers to buy for the pods left over,
    /// if `buys`.
    fn lacking(&mut self, layout: &Layout, buys: bool) -> Option<Vec<usize>> {
        for at in 0..self.orders.len() {
            let ((seed, pods), mut is_short) = (&self.orders[at], false);
            self.cp.cluster.reseed(*seed, false);
            let grown = Placer::attempt(self.cp, self.catalog, layout, |placer| {
                placer.anywhere(pods.iter().copied());
                is_short = !placer.left().is_empty();
                if buys {
                    placer.grow();
                }
            });
            if is_short {
                self.orders.swap(0, at);
                return Some(
                    grown.nodes[layout.nodes.len()..].iter().map(|(_, offer)| *offer).collect(),
                );
            }
        }
        None
    }

    /// With the nodes that the stuck pods need, or with as many of the offer `instead`. It gives
    /// up once `most` nodes are too few.
    fn grow(&mut self, packed: &Layout, instead: Option<usize>, most: usize) -> Option<Layout> {
        let mut layout = packed.clone();
        let mut too_few = layout.nodes.len();
        for round in 0..MOST_ROUNDS {
            let Some(added) = self.lacking(&layout, true) else {
                return Some(self.trim(layout, too_few));
            };
            let each: f64 = added
                .iter()
                .map(|&offer| self.catalog.offers[instead.unwrap_or(offer)].price)
                .sum();
            let least = if each > 0.0 {
                PRECISION * f64::from(1 << round) * layout.price(self.catalog) / each
            } else {
                0.0
            };
            let copies = (1 << round.saturating_sub(CAREFUL_ROUNDS))
                .max(least.min(layout.nodes.len() as f64 / added.len().max(1) as f64) as usize);
            too_few = layout.nodes.len();
            if added.is_empty()
                || too_few >= most
                || too_few + added.len() * copies
                    > MAX_NODES.min(10 * (packed.nodes.len() + self.cp.cluster.node_count()) + 100)
            {
                break;
            }
            added
                .repeat(copies)
                .into_iter()
                .for_each(|offer| _ = layout.add(instead.unwrap_or(offer)));
        }
        None
    }

    /// Takes back what the last round bought too much.
    fn trim(&mut self, mut enough: Layout, mut too_few: usize) -> Layout {
        for _ in 0..MOST_HALVINGS {
            let count = too_few.midpoint(enough.nodes.len());
            if count == too_few {
                break;
            }
            let mut fewer = enough.clone();
            fewer.nodes.truncate(count);
            if fewer.price(self.catalog) > (1.0 - PRECISION / 2.0) * enough.price(self.catalog) {
                break;
            }
            match self.lacking(&fewer, false) {
                None => enough = fewer,
                Some(_) => too_few = count,
            }
        }
        enough
    }
}
