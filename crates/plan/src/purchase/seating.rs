//! Tries a set of nodes on the engine, with every rule, and buys more for the pods left over.

use hashbrown::HashSet;
use kubefit_model::Text;
use kubefit_place::Placement;

use super::shop::Shop;
use crate::question::MAX_NODES;
use kubefit_simulate::ControlPlane;
use kubefit_simulate::scheduler::assume;

/// A pod with rules about others may have to wait for them, pass after pass.
const MOST_PASSES: usize = 64;

/// Nodes to buy, and where the pods go.
#[derive(Clone, Default)]
pub(super) struct Layout {
    /// Each with a passing name, and its offer.
    pub nodes: Vec<(Text, usize)>,
    /// Wants and their nodes, in the order of placing.
    pub seats: Vec<(usize, Text)>,
    /// The wants that have no node.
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

    pub fn price(&self, shop: &Shop) -> f64 {
        self.nodes.iter().map(|&(_, offer)| shop.offers[offer].price).sum()
    }

    pub fn drop_empty_nodes(&mut self) {
        let used: HashSet<&Text> = self.seats.iter().map(|(_, node)| node).collect();
        self.nodes.retain(|(name, _)| used.contains(name));
    }
}

pub(super) struct Seating<'a> {
    pub cp: &'a mut ControlPlane,
    shop: &'a Shop,
    layout: Layout,
}

impl<'a> Seating<'a> {
    /// Runs `work` with the nodes of `start` in the cluster and none of its pods, and undoes it.
    pub fn attempt(
        cp: &'a mut ControlPlane,
        shop: &'a Shop,
        start: &Layout,
        work: impl FnOnce(&mut Self),
    ) -> Layout {
        let mark = cp.cluster.mark();
        for (name, offer) in &start.nodes {
            shop.offers[*offer].open(&mut cp.cluster, name);
        }
        let (nodes, names_used) = (start.nodes.clone(), start.names_used);
        let mut seating =
            Self { cp, shop, layout: Layout { nodes, names_used, ..Layout::default() } };
        work(&mut seating);
        seating.cp.cluster.rollback(mark);
        seating.layout
    }

    pub fn left(&self) -> &[usize] {
        &self.layout.left
    }

    /// Puts each pod where `plan` has it, or else anywhere. Pods with ties go first, as the others
    /// are easier to move.
    pub fn follow(&mut self, plan: &Layout) {
        let wants = &self.shop.wants;
        for has_ties in [true, false] {
            let is_due = |want: usize| wants[want].has_ties == has_ties;
            let mut seats: Vec<_> = plan.seats.iter().filter(|(want, _)| is_due(*want)).collect();
            for _ in 0..MOST_PASSES {
                let before = seats.len();
                seats.retain(|(want, node)| !self.seat_on(*want, node));
                if seats.len() == before {
                    break;
                }
            }
            let unplanned = plan.left.iter().copied().filter(|&want| is_due(want));
            self.anywhere(seats.into_iter().map(|(want, _)| *want).chain(unplanned));
        }
    }

    /// Lets the scheduler choose, for these and for the pods that were left before.
    pub fn anywhere(&mut self, wants: impl IntoIterator<Item = usize>) {
        let mut left = std::mem::take(&mut self.layout.left);
        left.extend(wants);
        for pass in 0..MOST_PASSES {
            let before = left.len();
            let is_hopeless = |want: usize| pass > 0 && !self.shop.wants[want].has_ties;
            left.retain(|&want| is_hopeless(want) || !self.seat_anywhere(want));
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
        for (done, &want) in left.iter().enumerate() {
            let is_hopeless = self.shop.wants[want].is_replica && refused == want.checked_sub(1);
            if is_hopeless || !(self.seat_anywhere(want) || self.buy_for(want, left.len() - done)) {
                refused = Some(want);
                still_left.push(want);
            }
        }
        self.anywhere(still_left);
    }

    /// Tries the offers by what each pod would cost, were all `waiting` pods like this one.
    fn buy_for(&mut self, want: usize, waiting: usize) -> bool {
        if self.cp.cluster.node_count() >= MAX_NODES {
            return false;
        }
        let shop = self.shop;
        let sharers = |offer| shop.copies(&shop.wants[want], offer).clamp(1, waiting as u64);
        let cost = |offer: usize| shop.offers[offer].price / sharers(offer) as f64;
        let mut offers: Vec<usize> = (0..shop.offers.len()).collect();
        offers.retain(|&offer| shop.wants[want].allowed[offer]);
        offers.sort_by(|&a, &b| cost(a).total_cmp(&cost(b)));
        offers.into_iter().any(|offer| {
            let (mark, name) = (self.cp.cluster.mark(), self.layout.add(offer));
            shop.offers[offer].open(&mut self.cp.cluster, &name);
            let is_seated = self.seat_on(want, &name);
            if is_seated {
                self.cp.cluster.commit(mark);
            } else {
                self.cp.cluster.rollback(mark);
                self.layout.nodes.pop();
            }
            is_seated
        })
    }

    fn seat_on(&mut self, want: usize, node: &str) -> bool {
        let pod = &self.shop.wants[want].pod;
        let placement = self.cp.cluster.try_on(node, pod, &self.cp.facts.profile(pod));
        self.seat(want, placement)
    }

    fn seat_anywhere(&mut self, want: usize) -> bool {
        let pod = &self.shop.wants[want].pod;
        let placement = self.cp.cluster.choose(pod, &self.cp.facts.profile(pod));
        self.seat(want, placement.ok())
    }

    fn seat(&mut self, want: usize, placement: Option<Placement>) -> bool {
        let Some(placement) = placement else { return false };
        assume(self.cp, self.shop.wants[want].pod.clone(), &placement);
        self.layout.seats.push((want, placement.node));
        true
    }
}
