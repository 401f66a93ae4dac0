//! The cheapest nodes to add so that everything fits.
//!
//! The packer drafts a layout from numbers alone, and the engine tries and repairs it. The result
//! is only advice to the ordinary run, which places each pod by every rule and gives the verdict.

pub(crate) mod architecture;
mod bins;
mod catalog;
mod draft;
mod offers;
mod placer;
mod refusals;
mod repair;
mod spare;
mod unpacked;

use std::collections::BTreeMap;

use hashbrown::HashMap;
use kubefit_model::{Node, NodeType, Text};
use kubefit_simulate::controllers::new_node;
use kubefit_simulate::{ControlPlane, Mark, Outlook, Remark, Trials};

use self::catalog::Catalog;
use self::placer::{Layout, Placer};
pub(crate) use self::refusals::Bought;
use crate::answer::{Basket, Lot, Purchase};
use crate::error::Error;
use crate::question::Asks;
use crate::simulation::Simulation;

/// Adds nodes to the simulation, and tells its pods where to go.
pub(crate) fn buy(
    simulation: &mut Simulation,
    trials: &Trials,
    asks: &Asks,
) -> Result<Bought, Error> {
    let Simulation { cp, steps, types, .. } = simulation;
    cp.notes.withdraw(Remark::NoNodes);
    let (mark, catalog) = begin(cp, &types.all, &|cp| _ = steps.run(cp));
    let mut layout =
        Placer::attempt(cp, &catalog, &Layout::default(), |it| it.anywhere(0..catalog.pods.len()));
    let (mut lower_bound, mut unpacked) = (0.0, Some(Layout::default()));
    if !layout.left.is_empty() {
        let (draft, bound) = draft::draft(cp, &catalog);
        let drafted = draft.placements.len();
        layout = repair::repair(cp, &catalog, draft, bound);
        lower_bound = bound
            .filter(|_| layout.placements.len() >= drafted)
            .unwrap_or_else(|| bins::lower_bound(cp, &catalog, &layout));
        unpacked = unpacked::enough_nodes(cp, &catalog, &layout);
    }
    end(cp, mark);
    let mut types = deliver(cp, &catalog, &layout);
    steps.new_nodes.extend(types.keys().cloned());
    for (name, offer) in spare::buy(simulation, trials, asks, &catalog)? {
        types.insert(name, catalog.offers[offer].model.name.clone());
        [&mut layout].into_iter().chain(&mut unpacked).for_each(|layout| _ = layout.add(offer));
    }
    let purchase = Purchase {
        packed: basket(&catalog, &layout),
        lower_bound,
        unpacked: unpacked.map(|it| basket(&catalog, &it)),
    };
    Ok(Bought { purchase, types, catalog })
}

/// The nodes that the cluster's own scheduler needs for the pods that the script makes, if there are
/// such for less than `most`. Nothing is changed.
pub(crate) fn nodes_for(
    cp: &mut ControlPlane,
    types: &[NodeType],
    most: f64,
    script: &dyn Fn(&mut ControlPlane),
) -> Option<(Basket, Vec<Node>)> {
    let notes = std::mem::take(&mut cp.notes);
    let (mark, catalog) = begin(cp, types, script);
    let (draft, bound) = draft::draft(cp, &catalog);
    let is_cheap = |layout: &Layout| layout.left.is_empty() && layout.price(&catalog) < most;
    let packed = Some(repair::repair(cp, &catalog, draft, bound)).filter(is_cheap);
    let layout =
        packed.and_then(|packed| unpacked::enough_nodes(cp, &catalog, &packed)).filter(is_cheap);
    end(cp, mark);
    cp.notes = notes;
    let mut names = Names::default();
    layout.map(|it| {
        (
            basket(&catalog, &it),
            it.nodes
                .iter()
                .map(|&(_, offer)| names.node(cp, &catalog.offers[offer].model))
                .collect(),
        )
    })
}

/// The pods that need nodes are those that the script makes where every one finds room.
fn begin(
    cp: &mut ControlPlane,
    types: &[NodeType],
    script: &dyn Fn(&mut ControlPlane),
) -> (Mark, Catalog) {
    let (notes, mark) = (std::mem::take(&mut cp.notes), cp.mark());
    (cp.outlook, cp.options().skips_nodes) = (Outlook::Best, true);
    cp.facts.buys_nodes = true;
    script(cp);
    cp.notes = notes;
    let pods = catalog::waiting(cp);
    let offers = offers::offers(cp, types, &pods);
    (mark, Catalog::new(cp, offers, pods))
}

fn end(cp: &mut ControlPlane, mark: Mark) {
    cp.rollback(mark);
    cp.outlook = Outlook::Worst;
}

/// By type, the last number that was given.
#[derive(Default)]
struct Names(HashMap<Text, usize>);

impl Names {
    fn node(&mut self, cp: &ControlPlane, model: &Node) -> Node {
        let counter = self.0.entry_ref(&model.name).or_default();
        loop {
            *counter += 1;
            let name = Text::from(format!("new-{}-{counter}", model.name));
            if cp.cluster.node(&name).is_none() && !cp.facts.missing_nodes.contains(&name) {
                return model.new_like(&name);
            }
        }
    }

    /// Returns the new node's.
    fn add(&mut self, cp: &mut ControlPlane, model: &Node) -> Text {
        let node = self.node(cp, model);
        let name = node.name.clone();
        cp.facts.zones.extend(model.zone().map(|(key, zone)| (key, zone.clone())));
        new_node::join(cp, node);
        name
    }
}

/// Returns each new node's type.
fn deliver(cp: &mut ControlPlane, catalog: &Catalog, layout: &Layout) -> HashMap<Text, Text> {
    let (mut types, mut names, mut given) = (HashMap::new(), HashMap::new(), Names::default());
    for (passing, offer) in &layout.nodes {
        let model = &catalog.offers[*offer].model;
        let name = given.add(cp, model);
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
