//! The cheapest nodes to add so that everything fits.
//!
//! The packer drafts a layout from numbers alone, and the engine tries and repairs it. The result
//! is only advice to the ordinary run, which places each pod by every rule and gives the verdict.

mod bins;
mod catalog;
mod draft;
mod offers;
mod placer;
mod refusals;
mod repair;
mod unpacked;

use std::collections::BTreeMap;

use hashbrown::HashMap;
use kubefit_model::Text;
use kubefit_simulate::{ControlPlane, Outlook, Remark};

use self::catalog::Catalog;
use self::placer::{Layout, Placer};
pub(crate) use self::refusals::Bought;
use crate::answer::{Basket, Lot, Purchase};
use crate::question::NodeType;
use crate::simulation::Simulation;

/// Adds nodes to the simulation, and tells its pods where to go.
pub(crate) fn buy(Simulation { cp, steps, .. }: &mut Simulation, types: &[NodeType]) -> Bought {
    // The pods that need nodes are those that the plan makes where every one finds room.
    let (notes, mark) = (std::mem::take(&mut cp.notes), cp.mark());
    (cp.outlook, cp.options().skips_nodes) = (Outlook::Best, true);
    steps.run(cp);
    cp.notes = notes;
    cp.notes.withdraw(Remark::NoNodes);
    let offers = offers::offers(cp, types);
    let catalog = Catalog::new(cp, offers);
    let mut layout =
        Placer::attempt(cp, &catalog, &Layout::default(), |it| it.anywhere(0..catalog.pods.len()));
    let (mut lower_bound, mut unpacked) = (0.0, Some(Basket::default()));
    if !layout.left.is_empty() {
        let (draft, bound) = draft::draft(cp, &catalog);
        let drafted = draft.placements.len();
        layout = repair::repair(cp, &catalog, draft, bound);
        lower_bound = bound
            .filter(|_| layout.placements.len() >= drafted)
            .unwrap_or_else(|| bins::lower_bound(cp, &catalog, &layout));
        unpacked = unpacked::enough_nodes(cp, &catalog, &layout).map(|it| basket(&catalog, &it));
    }
    cp.rollback(mark);
    cp.outlook = Outlook::Worst;
    let types = deliver(cp, &catalog, &layout);
    steps.new_nodes.extend(types.keys().cloned());
    Bought {
        purchase: Purchase { packed: basket(&catalog, &layout), lower_bound, unpacked },
        types,
        catalog,
    }
}

/// Returns each new node's type.
fn deliver(cp: &mut ControlPlane, catalog: &Catalog, layout: &Layout) -> HashMap<Text, Text> {
    let (mut types, mut names) = (HashMap::new(), HashMap::new());
    let mut counters: HashMap<&Text, usize> = HashMap::new();
    for (passing, offer) in &layout.nodes {
        let model = &catalog.offers[*offer].model;
        let counter = counters.entry(&model.name).or_default();
        let name = loop {
            *counter += 1;
            let name = Text::from(format!("new-{}-{counter}", model.name));
            if cp.cluster.node(&name).is_none() && !cp.facts.missing_nodes.contains(&name) {
                break name;
            }
        };
        cp.cluster.put(model.new_like(&name));
        cp.facts.zones.extend(model.zone().map(|(key, zone)| (key, zone.clone())));
        types.insert(name.clone(), model.name.clone());
        names.insert(passing, name);
    }
    for (turn, (pending, node)) in layout.placements.iter().enumerate() {
        let pod = &catalog.pods[*pending].pod;
        cp.planned.insert(
            (pod.namespace().clone(), pod.name.clone()),
            (1 + turn, names.get(node).unwrap_or(node).clone()),
        );
    }
    if !types.is_empty()
        && catalog.pods.iter().any(|pending| !pending.pod.spec().volumes.is_empty())
    {
        cp.notes.add(Remark::AttachLimits);
    }
    types
}

fn basket(catalog: &Catalog, layout: &Layout) -> Basket {
    let mut lots = BTreeMap::new();
    for offer in layout.nodes.iter().map(|(_, offer)| &catalog.offers[*offer]) {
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
