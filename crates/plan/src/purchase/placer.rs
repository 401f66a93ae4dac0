//! Tries a set of nodes on the engine, with every rule, and buys more for the pods left over.

use hashbrown::HashSet;
use kubefit_model::{StableSort, Text};
use kubefit_place::Placement;

use super::catalog::Catalog;
use crate::question::MAX_NODES;
use kubefit_simulate::ControlPlane;
use kubefit_simulate::scheduler::assume;

/// A pod with rules about others may have to wait for them, pass after pass.
const MOST_PASSES: usize = 64;

/// Nodes to buy, and where the pods go.
#[derive(Clone, Default)]
pub(super) struct Layout {
    /// Each with a temporary name, and its offer.
    pub nodes: Vec<(Text, usize)>,
    /// Pods and their nodes, in the order of placing.
    pub placements: Vec<(usize, Text)>,
    /// The pods that have no node.
    pub left: Vec<usize>,
    names_used: usize,
}

impl Layout {
    pub fn add(&mut self, offer: usize) -> Text {
        self.names_used += 1;
        let name = Text::from(format!("new node {}", self.names_used));
        self.nodes.push((name.clone(), offer));
        name
    }

    pub fn price(&self, catalog: &Catalog) -> f64 {
        self.nodes.iter().map(|&(_, offer)| catalog.offers[offer].price).sum()
    }

    pub fn drop_empty_nodes(&mut self) {
        let used: HashSet<&Text> = self.placements.iter().map(|(_, node)| node).collect();
        self.nodes.retain(|(name, _)| used.contains(name));
    }
}

pub(super) struct Placer<'a> {
    pub cp: &'a mut ControlPlane,
    catalog: &'a Catalog,
    layout: Layout,
}

impl<'a> Placer<'a> {
    /// Runs `work` with the nodes of `start` in the cluster and none of its pods, and undoes it.
    pub fn attempt(
        cp: &'a mut ControlPlane,
        catalog: &'a Catalog,
        start: &Layout,
        work: impl FnOnce(&mut Self),
    ) -> Layout {
        let mark = cp.cluster.mark();
        for (name, offer) in &start.nodes {
            catalog.offers[*offer].open(cp, name);
        }
        let (nodes, names_used) = (start.nodes.clone(), start.names_used);
        let mut placer =
            Self { cp, catalog, layout: Layout { nodes, names_used, ..Layout::default() } };
        work(&mut placer);
        placer.cp.cluster.rollback(mark);
        placer.layout
    }

    pub fn left(&self) -> &[usize] {
        &self.layout.left
    }

    /// Puts each pod where `plan` has it, or else anywhere. Pods with rules about other pods go
    /// first, as the rest are easier to move.
    pub fn follow(&mut self, plan: &Layout) {
        let pods = &self.catalog.pods;
        for has_ties in [true, false] {
            let is_due = |pending: usize| pods[pending].has_ties == has_ties;
            let mut placements: Vec<_> =
                plan.placements.iter().filter(|(pending, _)| is_due(*pending)).collect();
            for _ in 0..MOST_PASSES {
                let before = placements.len();
                placements.retain(|(pending, node)| !self.place_on(*pending, node));
                if placements.len() == before {
                    break;
                }
            }
            let unplanned = plan.left.iter().copied().filter(|&pending| is_due(pending));
            self.anywhere(placements.into_iter().map(|(pending, _)| *pending).chain(unplanned));
        }
    }

    /// Lets the scheduler choose, for these and for the pods that were left before.
    pub fn anywhere(&mut self, pods: impl IntoIterator<Item = usize>) {
        let mut left = std::mem::take(&mut self.layout.left);
        left.extend(pods);
        for pass in 0..MOST_PASSES {
            let before = left.len();
            let is_hopeless = |pending: usize| pass > 0 && !self.catalog.pods[pending].has_ties;
            left.retain(|&pending| is_hopeless(pending) || !self.place_anywhere(pending));
            if left.len() == before {
                break;
            }
        }
        self.layout.left = left;
    }

    /// Buys a node for each pod that is left and fits none of those bought before it.
    pub fn grow(&mut self) {
        let left = std::mem::take(&mut self.layout.left);
        let (mut refused, mut still_left) = (None, Vec::new());
        for (done, &pending) in left.iter().enumerate() {
            let is_hopeless =
                self.catalog.pods[pending].is_replica && refused == pending.checked_sub(1);
            if is_hopeless
                || !(self.place_anywhere(pending) || self.buy_for(pending, left.len() - done))
            {
                refused = Some(pending);
                still_left.push(pending);
            }
        }
        self.anywhere(still_left);
    }

    /// Tries the offers by what each pod would cost, were all `waiting` pods like this one.
    fn buy_for(&mut self, pending: usize, waiting: usize) -> bool {
        if self.cp.cluster.node_count() >= MAX_NODES {
            return false;
        }
        let catalog = self.catalog;
        let sharers =
            |offer| catalog.copies(&catalog.pods[pending], offer).clamp(1, waiting as u64);
        let cost = |offer: usize| catalog.offers[offer].price / sharers(offer) as f64;
        let mut offers: Vec<usize> = (0..catalog.offers.len()).collect();
        offers.retain(|&offer| catalog.pods[pending].allowed[offer]);
        offers.stable_sort_by(|&a, &b| cost(a).total_cmp(&cost(b)));
        offers.into_iter().any(|offer| {
            let (mark, name) = (self.cp.cluster.mark(), self.layout.add(offer));
            catalog.offers[offer].open(self.cp, &name);
            let is_placed = self.place_on(pending, &name);
            if is_placed {
                self.cp.cluster.commit(mark);
            } else {
                self.cp.cluster.rollback(mark);
                self.layout.nodes.pop();
            }
            is_placed
        })
    }

    fn place_on(&mut self, pending: usize, node: &str) -> bool {
        let pod = &self.catalog.pods[pending].pod;
        let placement = self.cp.cluster.try_on(node, pod, &self.cp.facts.profile(pod));
        self.place(pending, placement)
    }

    fn place_anywhere(&mut self, pending: usize) -> bool {
        let pod = &self.catalog.pods[pending].pod;
        let placement = self.cp.cluster.choose(pod, &self.cp.facts.profile(pod));
        self.place(pending, placement.ok())
    }

    fn place(&mut self, pending: usize, placement: Option<Placement>) -> bool {
        let Some(placement) = placement else { return false };
        assume(self.cp, self.catalog.pods[pending].pod.clone(), &placement);
        self.layout.placements.push((pending, placement.node));
        true
    }
}
