//! The cheapest nodes to add so that everything fits.
//!
//! The packer drafts a layout from numbers alone, and the engine tries and repairs it. The result
//! is only advice to the ordinary run, which places each pod by every rule and gives the verdict.

mod answer;
mod bins;
mod delivery;
mod draft;
mod offers;
mod refusals;
mod repair;
mod seating;
mod shop;
mod unpacked;

use std::collections::BTreeMap;

use hashbrown::HashMap;
use kubefit_model::{Object, Text, Workload, WorkloadKind};

pub use answer::{Basket, Lot, NodeType, Purchase};

use crate::certainty::settle;
use crate::queue::Tried;
use crate::scene::Scene;
use crate::{Question, WorkloadId};
use seating::{Layout, Seating};
use shop::Shop;

/// What buying needs of a question, which the scene does not keep.
pub(crate) struct Order {
    types: Vec<NodeType>,
    daemon_sets: Vec<Workload>,
}

/// Nodes that are in the scene, and have no pods yet.
pub(crate) struct Delivery {
    shop: Shop,
    bought: Bought,
}

pub(crate) struct Bought {
    pub purchase: Purchase,
    /// By the node's name.
    pub types: HashMap<Text, Text>,
}

impl Order {
    pub fn of(question: &Question) -> Option<Self> {
        let types = Some(question.asks.node_types.clone()).filter(|types| !types.is_empty())?;
        let mut sets = BTreeMap::new();
        for object in question.cluster.iter().chain(&question.apply) {
            if let Object::Workload(set) = object
                && set.kind == WorkloadKind::DaemonSet
                && set.hook.is_none()
            {
                sets.insert(WorkloadId::of(set), (**set).clone());
            }
        }
        Some(Self { types, daemon_sets: sets.into_values().collect() })
    }

    /// Adds nodes to the scene, and tells its batch's pods where to go.
    pub fn buy(&self, scene: &mut Scene) -> Delivery {
        let offers = offers::offers(scene, &self.types, &self.daemon_sets);
        let world = &mut scene.world;
        let shop = Shop::new(world, &scene.batch, offers);
        let everyone = 0..shop.wants.len();
        let mut layout =
            Seating::attempt(world, &shop, &Layout::default(), |it| it.anywhere(everyone));
        let (mut lower_bound, mut unpacked) = (0.0, Some(Basket::default()));
        if !layout.left.is_empty() {
            let (draft, bound) = draft::draft(world, &shop);
            let drafted = draft.seats.len();
            layout = repair::repair(world, &shop, draft, bound);
            lower_bound = bound
                .filter(|_| layout.seats.len() >= drafted)
                .unwrap_or_else(|| bins::lower_bound(world, &shop, &layout));
            unpacked = unpacked::enough_nodes(world, &shop, &layout).map(|it| basket(&shop, &it));
        }

        let types = delivery::deliver(scene, &shop, &layout, &self.daemon_sets);
        let purchase = Purchase { packed: basket(&shop, &layout), lower_bound, unpacked };
        Delivery { shop, bought: Bought { purchase, types } }
    }
}

impl Delivery {
    /// Places the scene's batch as it was packed.
    pub fn settle(self, scene: &mut Scene) -> (Vec<Tried>, Bought) {
        let mut tries = settle(&mut scene.world, &scene.existing, &mut scene.batch);
        scene.world.planned.clear();
        refusals::explain(scene, &self.shop, &mut tries);
        (tries, self.bought)
    }
}

fn basket(shop: &Shop, layout: &Layout) -> Basket {
    let mut lots = BTreeMap::new();
    for offer in layout.nodes.iter().map(|(_, offer)| &shop.offers[*offer]) {
        let lot = lots.entry((&offer.model.name, offer.zone())).or_insert_with(|| Lot {
            node_type: offer.model.name.clone(),
            zone: offer.zone().cloned(),
            nodes: 0,
            price_each: offer.price,
        });
        lot.nodes += 1;
    }
    Basket(lots.into_values().collect())
}
