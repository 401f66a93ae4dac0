//! The volumes that unbound claims could take, kept by node as volumes come, go and are taken.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{AccessMode, Claim, NodeSelector, Quantity, Selector, Text, Volume};
use smallvec::SmallVec;

use super::assume_cache::AssumeCache;
use super::nodes::NodeId;

const MOST_STOCKS: usize = 16;

/// Valid until the next change to any storage object or to any node's labels.
#[derive(Clone, Copy)]
pub(crate) struct StockId(usize);

/// Only those that searches have asked for.
#[derive(Default)]
pub(super) struct Stocks(Vec<Stock>);

/// All that a claim asks of a volume, but its size.
#[derive(PartialEq, Eq)]
struct Wish {
    class: Text,
    block: bool,
    attributes_class: Text,
    selector: Option<Selector>,
    access_modes: Vec<AccessMode>,
}

/// The volumes for one wish.
pub(crate) struct Stock {
    wish: Wish,
    /// The volumes that changed since it was last used.
    stale: HashSet<Text>,
    filed: HashMap<Text, Filed>,
    shelves: Vec<Shelf>,
    shelf_of: HashMap<Option<NodeSelector>, usize>,
    /// By node: the shelves that it reaches, and the largest volume on them.
    reached: Vec<SmallVec<[usize; 2]>>,
    largest: Vec<Option<Quantity>>,
    /// By the namespace and name of the claim that they are set aside for.
    promised: HashMap<(Text, Text), BTreeSet<Text>>,
}

/// Free volumes of one node affinity.
struct Shelf {
    nodes: Vec<NodeId>,
    volumes: BTreeSet<(Quantity, Text)>,
}

enum Filed {
    Free { shelf: usize, size: Quantity },
    Promised((Text, Text)),
}

/// The nodes that a volume of this affinity can be reached from.
pub(super) type Reach<'a> = dyn FnMut(Option<&NodeSelector>) -> Vec<NodeId> + 'a;

impl Stocks {
    pub fn get(&self, id: StockId) -> &Stock {
        &self.0[id.0]
    }

    pub fn find(
        &mut self,
        claim: &Claim,
        volumes: &AssumeCache<Volume>,
        reach: &mut Reach<'_>,
    ) -> StockId {
        let wish = Wish::of(claim);
        let at = self.0.iter().position(|stock| stock.wish == wish).unwrap_or_else(|| {
            let stale = volumes.listed(&wish.class).map(|it| it.name.clone()).collect();
            let (filed, shelves, shelf_of, reached, largest, promised) = Default::default();
            self.0.push(Stock {
                wish,
                stale,
                filed,
                shelves,
                shelf_of,
                reached,
                largest,
                promised,
            });
            self.0.len() - 1
        });
        let stock = &mut self.0[at];
        for name in std::mem::take(&mut stock.stale) {
            stock.withdraw(&name);
            volumes.latest(&name).into_iter().for_each(|volume| stock.file(volume, reach));
        }
        StockId(at)
    }

    /// A stock that nobody uses, or that is mostly empty shelves, is dropped.
    pub fn note_change(&mut self, volume: &Text) {
        self.0.retain_mut(|stock| {
            stock.stale.insert(volume.clone());
            stock.stale.len().max(stock.shelves.len() / 4) <= stock.filed.len() + 1024
        });
    }

    pub fn is_overfull(&self) -> bool {
        self.0.len() > MOST_STOCKS
    }
}

impl Wish {
    fn of(claim: &Claim) -> Self {
        Self {
            class: claim.class().into(),
            block: claim.spec.block,
            attributes_class: claim.spec.attributes_class.clone(),
            selector: claim.spec.selector.clone(),
            access_modes: claim.spec.access_modes.clone(),
        }
    }

    /// What even a volume that was set aside for the claim must meet.
    fn allows(&self, volume: &Volume) -> bool {
        volume.class == self.class
            && volume.block == self.block
            && volume.attributes_class == self.attributes_class
            && !volume.deleting
    }

    fn is_offered(&self, volume: &Volume) -> bool {
        volume.available
            && self.selector.as_ref().is_none_or(|selector| selector.matches(&volume.labels))
            && self.access_modes.iter().all(|mode| volume.access_modes.contains(mode))
    }
}

impl Stock {
    /// The volumes that name a claim of this namespace and name, in name order.
    pub fn promised_to(&self, claim: &Claim) -> impl Iterator<Item = &Text> {
        self.promised.get(&(claim.namespace.clone(), claim.name.clone())).into_iter().flatten()
    }

    pub fn has(&self, node: NodeId, size: Quantity) -> bool {
        self.largest.get(node.index()).is_some_and(|largest| *largest >= Some(size))
    }

    /// The smallest free volume of at least `size` that the node reaches, the first by name.
    pub fn best(
        &self,
        node: NodeId,
        size: Quantity,
        is_taken: impl Fn(&Text) -> bool,
    ) -> Option<&Text> {
        let first = |&shelf: &usize| {
            self.shelves[shelf].volumes.range((size, Text::default())..).find(|it| !is_taken(&it.1))
        };
        self.reached.get(node.index())?.iter().filter_map(first).min().map(|(_, name)| name)
    }

    fn file(&mut self, volume: &Volume, reach: &mut Reach<'_>) {
        let filed = match &volume.claim {
            _ if !self.wish.allows(volume) => return,
            Some(claim) => {
                let claim = (claim.namespace.clone(), claim.name.clone());
                self.promised.entry(claim.clone()).or_default().insert(volume.name.clone());
                Filed::Promised(claim)
            }
            None if self.wish.is_offered(volume) => {
                let shelf = self.shelf_for(&volume.node_affinity, reach);
                self.restock(shelf, |volumes| volumes.insert((volume.size, volume.name.clone())));
                Filed::Free { shelf, size: volume.size }
            }
            None => return,
        };
        self.filed.insert(volume.name.clone(), filed);
    }

    fn withdraw(&mut self, name: &Text) {
        match self.filed.remove(name) {
            Some(Filed::Free { shelf, size }) => {
                self.restock(shelf, |volumes| volumes.remove(&(size, name.clone())));
            }
            Some(Filed::Promised(claim)) => {
                self.promised.entry(claim).and_replace_entry_with(|_, mut names| {
                    names.remove(name);
                    (!names.is_empty()).then_some(names)
                });
            }
            None => {}
        }
    }

    fn shelf_for(&mut self, affinity: &Option<NodeSelector>, reach: &mut Reach<'_>) -> usize {
        if let Some(&shelf) = self.shelf_of.get(affinity) {
            return shelf;
        }
        let (shelf, nodes) = (self.shelves.len(), reach(affinity.as_ref()));
        let span = nodes.iter().map(|node| node.index() + 1).fold(self.reached.len(), usize::max);
        self.reached.resize(span, SmallVec::new());
        self.largest.resize(span, None);
        nodes.iter().for_each(|node| self.reached[node.index()].push(shelf));
        self.shelves.push(Shelf { nodes, volumes: BTreeSet::new() });
        self.shelf_of.insert(affinity.clone(), shelf);
        shelf
    }

    fn restock(
        &mut self,
        shelf: usize,
        change: impl FnOnce(&mut BTreeSet<(Quantity, Text)>) -> bool,
    ) {
        let before = self.shelves[shelf].largest();
        if change(&mut self.shelves[shelf].volumes) && self.shelves[shelf].largest() != before {
            for node in &self.shelves[shelf].nodes {
                let sizes = self.reached[node.index()].iter().map(|&it| self.shelves[it].largest());
                self.largest[node.index()] = sizes.max().flatten();
            }
        }
    }
}

impl Shelf {
    fn largest(&self) -> Option<Quantity> {
        self.volumes.last().map(|(size, _)| *size)
    }
}
