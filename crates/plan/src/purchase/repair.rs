//! Makes a draft obey every rule, then looks for cheaper layouts that still do.

use hashbrown::HashMap;
use kubefit_model::{StableSort, Text};

use super::catalog::Catalog;
use super::placer::{Layout, Placer};
use kubefit_simulate::ControlPlane;

/// How many pods and nodes may be put in the cluster in the search for better layouts.
const WORK: usize = 300_000;
const MOST_TRIES: usize = 2_000;
/// A node that is added or dropped changes how the pods before it may spread.
const MOST_ROUNDS: usize = 8;
/// A price within this factor of the lower bound is not worth more work.
const CLOSE_ENOUGH: f64 = 1.001;

struct Search<'a> {
    cp: &'a mut ControlPlane,
    catalog: &'a Catalog,
    best: Layout,
    tries_left: usize,
}

pub(super) fn repair(
    cp: &mut ControlPlane,
    catalog: &Catalog,
    draft: Layout,
    bound: Option<f64>,
) -> Layout {
    let best = obey(cp, catalog, draft, true);
    let tries_left = (WORK / (1 + catalog.pods.len() + best.nodes.len())).clamp(2, MOST_TRIES);
    let mut search = Search { cp, catalog, best, tries_left };
    while search.trade_up() {}
    while search.best.price(catalog) > bound.unwrap_or(0.0) * CLOSE_ENOUGH
        && (search.trade_down() | search.drop_nodes())
    {}
    search.best
}

/// Places the pods until the set of nodes no longer changes.
fn obey(cp: &mut ControlPlane, catalog: &Catalog, mut layout: Layout, may_buy: bool) -> Layout {
    for _ in 0..MOST_ROUNDS {
        let mut next = Placer::attempt(cp, catalog, &layout, |placer| {
            placer.follow(&layout);
            if may_buy {
                placer.grow();
            }
        });
        next.drop_empty_nodes();
        if std::mem::replace(&mut layout, next).nodes == layout.nodes {
            break;
        }
    }
    layout
}

impl Search<'_> {
    /// Keeps the changed nodes if more pods fit on them, or as many for less.
    fn try_change(&mut self, may_buy: bool, change: impl FnOnce(&mut Vec<(Text, usize)>)) -> bool {
        if self.tries_left == 0 {
            return false;
        }
        self.tries_left -= 1;
        let mut changed = self.best.clone();
        change(&mut changed.nodes);
        let changed = obey(self.cp, self.catalog, changed, may_buy);
        let cost = |layout: &Layout| (layout.left.len(), layout.price(self.catalog));
        let is_better = cost(&changed) < cost(&self.best);
        if is_better {
            self.best = changed;
        }
        is_better
    }

    fn pods_by_node(&self) -> HashMap<Text, Vec<usize>> {
        let mut pods: HashMap<Text, Vec<usize>> = HashMap::new();
        for (pending, node) in &self.best.placements {
            pods.entry(node.clone()).or_default().push(*pending);
        }
        pods
    }

    /// A pod that must be beside another may need that one's node to be of another type.
    fn trade_up(&mut self) -> bool {
        let (catalog, pods_on) = (self.catalog, self.pods_by_node());
        let stuck = self.best.left.iter().map(|&pending| &catalog.pods[pending]);
        let stuck: Vec<_> =
            stuck.filter(|pending| !pending.pod.spec().affinity.required.is_empty()).collect();
        let mut offers: Vec<usize> = (0..catalog.offers.len()).collect();
        offers.retain(|&offer| stuck.iter().any(|pending| pending.allowed[offer]));
        self.best.nodes.clone().into_iter().enumerate().any(|(at, (name, now))| {
            pods_on[&name].iter().any(|&pending| catalog.pods[pending].has_ties)
                && offers.iter().any(|&offer| {
                    offer != now && self.try_change(true, |nodes| nodes[at].1 = offer)
                })
        })
    }

    /// Gives nodes the cheapest type that has room for their pods: all at once, or one by one.
    fn trade_down(&mut self) -> bool {
        let pods_on = self.pods_by_node();
        let cheaper = |(name, now): &(Text, usize)| {
            Some((name.clone(), cheaper_offer(self.catalog, *now, &pods_on[name])?))
        };
        let trades: Vec<(Text, usize)> = self.best.nodes.iter().filter_map(cheaper).collect();
        let mut make = |trades: &[(Text, usize)]| {
            let trades: HashMap<Text, usize> = trades.iter().cloned().collect();
            self.try_change(false, |nodes| {
                nodes
                    .iter_mut()
                    .for_each(|(name, offer)| *offer = *trades.get(name).unwrap_or(offer));
            })
        };
        !trades.is_empty() && (make(&trades) || trades.chunks(1).filter(|it| make(it)).count() > 0)
    }

    /// Tries to do without each node, those with the fewest pods first.
    fn drop_nodes(&mut self) -> bool {
        let pods_on = self.pods_by_node();
        let mut names: Vec<Text> = self.best.nodes.iter().map(|(name, _)| name.clone()).collect();
        names.stable_sort_by_key(|name| pods_on[name].len());
        let dropped =
            |name: &&Text| self.try_change(false, |nodes| nodes.retain(|it| it.0 != **name));
        names.iter().filter(dropped).count() > 0
    }
}

/// In the same zone, where there is one as cheap.
fn cheaper_offer(catalog: &Catalog, now: usize, pods: &[usize]) -> Option<usize> {
    let pods = || pods.iter().map(|&pending| &catalog.pods[pending]);
    let load =
        |resource: usize| pods().map(|pending| u128::from(pending.demand[resource])).sum::<u128>();
    let holds_them = |&offer: &usize| {
        pods().all(|pending| pending.allowed[offer])
            && catalog.rooms[offer].iter().enumerate().all(|(at, &room)| load(at) <= room.into())
    };
    let cheaper = (0..now).filter(|&offer| catalog.offers[offer].price < catalog.offers[now].price);
    let moves = |&offer: &usize| catalog.offers[offer].zone() != catalog.offers[now].zone();
    cheaper.filter(holds_them).min_by_key(moves)
}
