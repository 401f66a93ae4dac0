//! The nodes that a drain, a failure or a rollout needs beyond those for the pods at rest.
//!
//! Each is tried with an autoscaler that sells the catalog. What that adds is then bought beforehand.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use kubefit_model::{CPU, CollectSorted, Node, Pool, Text};
use kubefit_simulate::controllers::new_node;
use kubefit_simulate::{AddedNode, ControlPlane, Outcome, Script, Trials, run};

use super::Names;
use super::architecture::architecture;
use super::catalog::Catalog;
use crate::error::Error;
use crate::outage::{self, upgrade};
use crate::question::Asks;
use crate::rollout::next_revision;
use crate::simulation::{Simulation, Strategies, apply};

/// The nodes of one round can fail in the next.
const MOST_ROUNDS: usize = 6;

/// Adds them, and returns each with its offer.
pub(super) fn buy(
    simulation: &mut Simulation,
    trials: &Trials,
    asks: &Asks,
    catalog: &Catalog,
) -> Result<Vec<(Text, usize)>, Error> {
    let (mut bought, mut names) = (Vec::new(), Names::default());
    for _ in (0..MOST_ROUNDS).filter(|_| asks.outages.takes_nodes_down() || asks.rollout) {
        let notes = std::mem::take(&mut simulation.cp.notes);
        let lacking = lacking(simulation, trials, asks, catalog);
        (simulation.cp.notes, simulation.cp.facts.pools) = (notes, Arc::default());
        let before = bought.len();
        for offer in lacking? {
            let name = names.add(&mut simulation.cp, &catalog.offers[offer].model);
            simulation.steps.new_nodes.insert(name.clone());
            bought.push((name, offer));
        }
        if bought.len() == before {
            break;
        }
    }
    Ok(bought)
}

fn lacking(
    Simulation { cp, steps, .. }: &mut Simulation,
    trials: &Trials,
    asks: &Asks,
    catalog: &Catalog,
) -> Result<Vec<usize>, Error> {
    let selection = outage::select(&cp.cluster, &asks.outages)?;
    let mut spares = Spares {
        catalog,
        trials: trials.shared(selection.events().count() + 1),
        names: Names::default(),
        offers: Vec::new(),
    };
    let whole = cp.mark();
    if asks.rollout {
        spares.add_for(cp, &|cp| steps.run(cp));
    }
    cp.facts.pools = Arc::default();
    steps.run(cp);
    let take_down =
        |cp: &mut ControlPlane| outage::clear(cp, "spare", &selection.drained, &selection.failed);
    spares.add_for(cp, &|cp| take_down(cp));
    take_down(cp);
    for (event, domain) in selection.events() {
        spares.add_for(cp, &|cp| event(cp, domain));
    }
    spares.add_for(cp, &|cp| {
        upgrade::step_through(cp, &selection.replaced, asks.outages.surge, &mut 0)
    });
    for id in Vec::from_iter(cp.controllers().filter(|_| asks.rollout).map(|(_, it)| it.id.clone()))
    {
        let Some((next, _)) = next_revision(cp, &id, true) else { continue };
        spares.add_for(cp, &|cp| {
            apply(cp, &next, &Strategies::new());
            run(cp)
        });
    }
    cp.rollback(whole);
    Ok(spares.offers)
}

struct Spares<'a> {
    catalog: &'a Catalog,
    trials: Trials,
    names: Names,
    offers: Vec<usize>,
}

impl Spares<'_> {
    /// Adds the nodes that the script needs in its worst order, so that later ones find them.
    fn add_for(&mut self, cp: &mut ControlPlane, script: Script) {
        let Outcome { mark, failing, luck, .. } = self.trials.ask(cp, script);
        cp.rollback(mark);
        if failing.is_empty() && luck.at_risk.is_none() {
            return;
        }
        cp.facts.pools = Arc::new([self.pool(cp)]);
        let runs = Mutex::new(BTreeMap::new());
        let outcome = self.trials.ask(cp, &|cp| {
            let failing = script(cp);
            runs.lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(cp.trial(), cp.added().to_vec());
            failing
        });
        cp.rollback(outcome.mark);
        cp.facts.pools = Arc::default();
        let offers = &self.catalog.offers;
        let of = |node: &Node| {
            offers.iter().position(|offer| offer.model.new_like(&node.name).labels == node.labels)
        };
        let price = |added: &[AddedNode]| added.iter().filter_map(|it| it.price).sum::<f64>();
        let runs = runs.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().rev();
        let dearest = runs.filter(|it| !it.is_empty()).max_by(|a, b| price(a).total_cmp(&price(b)));
        let added = Vec::from_iter(dearest.iter().flatten().filter_map(|it| of(&it.node)));
        let names =
            added.iter().map(|&offer| self.names.add(cp, &offers[offer].model)).collect_sorted();
        if !added.is_empty() {
            new_node::serve(cp, &names);
            run(cp);
        }
        self.offers.extend(added);
    }

    /// Of types no larger than the cluster has, in the zone with the fewest nodes first.
    fn pool(&self, cp: &ControlPlane) -> Pool {
        let nodes = || cp.cluster.nodes().map(|load| load.node);

        let outdoes = |node: &Node, model: &Node| {
            architecture(node) == architecture(model)
                && node.whole_capacity().amount(CPU) >= model.allocatable.amount(CPU)
        };
        let mut offers = Vec::from_iter(
            self.catalog
                .offers
                .iter()
                .filter(|offer| nodes().any(|node| outdoes(node, &offer.model))),
        );
        if offers.is_empty() {
            offers.extend(self.catalog.offers.iter().filter(|offer| {
                nodes().any(|node| architecture(node) == architecture(&offer.model))
            }));
        }
        offers.sort_by_cached_key(|offer| {
            nodes().filter(|node| node.zone() == offer.model.zone()).count()
        });
        Pool::of_nodes(
            "spare",
            offers.into_iter().map(|offer| (offer.model.clone(), Some(offer.price))),
            None,
        )
    }
}
