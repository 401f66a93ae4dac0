//! The volumes that unbound claims could take, kept by node as volumes come, go and are taken.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{AccessMode, NodeSelector, Pvc, Quantity, Selector, Text, Volume};
use smallvec::SmallVec;

use super::assume_cache::AssumeCache;
use super::ids::NodeId;

const MOST_INDEXES: usize = 16;

/// Valid until the next change to any storage object or to any node's labels.
#[derive(Clone, Copy)]
pub(crate) struct VolumeIndexId(usize);

/// Only those that searches have asked for.
#[derive(Clone, Default)]
pub(super) struct VolumeIndexes(Vec<VolumeIndex>);

/// All that a claim asks of a volume, but its size.
#[derive(Clone, PartialEq, Eq)]
struct PvcTerms {
    class: Text,
    block: bool,
    attributes_class: Text,
    selector: Option<Selector>,
    access_modes: Vec<AccessMode>,
}

/// The volumes that suit claims of the same terms.
#[derive(Clone)]
pub(crate) struct VolumeIndex {
    terms: PvcTerms,
    /// The volumes that changed since it was last used.
    stale: HashSet<Text>,
    listings: HashMap<Text, Listing>,
    groups: Vec<AffinityGroup>,
    group_of: HashMap<Option<NodeSelector>, usize>,
    /// By node: the groups that it reaches, and the largest volume on them.
    reached: Vec<SmallVec<[usize; 2]>>,
    largest: Vec<Option<Quantity>>,
    /// By the namespace and name of the claim that they are set aside for.
    promised: HashMap<(Text, Text), BTreeSet<Text>>,
}

/// Free volumes of one node affinity.
#[derive(Clone)]
struct AffinityGroup {
    nodes: Vec<NodeId>,
    volumes: BTreeSet<(Quantity, Text)>,
}

#[derive(Clone)]
enum Listing {
    Free { group: usize, size: Quantity },
    Promised((Text, Text)),
}

/// The nodes that a volume of this affinity can be reached from.
pub(super) type Reach<'a> = dyn FnMut(Option<&NodeSelector>) -> Vec<NodeId> + 'a;

impl VolumeIndexes {
    pub fn get(&self, id: VolumeIndexId) -> &VolumeIndex {
        &self.0[id.0]
    }

    pub fn find(
        &mut self,
        claim: &Pvc,
        volumes: &AssumeCache<Volume>,
        reach: &mut Reach<'_>,
    ) -> VolumeIndexId {
        let terms = PvcTerms::of(claim);
        let at = self.0.iter().position(|index| index.terms == terms).unwrap_or_else(|| {
            let stale = volumes.listed(&terms.class).map(|volume| volume.name.clone()).collect();
            let (listings, groups, group_of, reached, largest, promised) = Default::default();
            self.0.push(VolumeIndex {
                terms,
                stale,
                listings,
                groups,
                group_of,
                reached,
                largest,
                promised,
            });
            self.0.len() - 1
        });
        let index = &mut self.0[at];
        for name in std::mem::take(&mut index.stale) {
            index.remove(&name);
            volumes.latest(&name).into_iter().for_each(|volume| index.insert(volume, reach));
        }
        VolumeIndexId(at)
    }

    /// An index that nobody uses, or that is mostly empty groups, is dropped.
    pub fn note_change(&mut self, volume: &Text) {
        self.0.retain_mut(|index| {
            index.stale.insert(volume.clone());
            index.stale.len().max(index.groups.len() / 4) <= index.listings.len() + 1024
        });
    }

    pub fn is_overfull(&self) -> bool {
        self.0.len() > MOST_INDEXES
    }
}

impl PvcTerms {
    fn of(claim: &Pvc) -> Self {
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

impl VolumeIndex {
    /// The volumes that name a claim of this namespace and name, in name order.
    pub fn promised_to(&self, claim: &Pvc) -> impl Iterator<Item = &Text> {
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
        let first = |&group: &usize| {
            self.groups[group].volumes.range((size, Text::default())..).find(|it| !is_taken(&it.1))
        };
        self.reached.get(node.index())?.iter().filter_map(first).min().map(|(_, name)| name)
    }

    fn insert(&mut self, volume: &Volume, reach: &mut Reach<'_>) {
        let listings = match &volume.claim {
            _ if !self.terms.allows(volume) => return,
            Some(claim) => {
                let claim = (claim.namespace.clone(), claim.name.clone());
                self.promised.entry(claim.clone()).or_default().insert(volume.name.clone());
                Listing::Promised(claim)
            }
            None if self.terms.is_offered(volume) => {
                let group = self.group_for(&volume.node_affinity, reach);
                self.update_group(group, |volumes| {
                    volumes.insert((volume.size, volume.name.clone()))
                });
                Listing::Free { group, size: volume.size }
            }
            None => return,
        };
        self.listings.insert(volume.name.clone(), listings);
    }

    fn remove(&mut self, name: &Text) {
        match self.listings.remove(name) {
            Some(Listing::Free { group, size }) => {
                self.update_group(group, |volumes| volumes.remove(&(size, name.clone())));
            }
            Some(Listing::Promised(claim)) => {
                self.promised.entry(claim).and_replace_entry_with(|_, mut names| {
                    names.remove(name);
                    (!names.is_empty()).then_some(names)
                });
            }
            None => {}
        }
    }

    fn group_for(&mut self, affinity: &Option<NodeSelector>, reach: &mut Reach<'_>) -> usize {
        if let Some(&group) = self.group_of.get(affinity) {
            return group;
        }
        let (group, nodes) = (self.groups.len(), reach(affinity.as_ref()));
        let span = nodes.iter().map(|node| node.index() + 1).fold(self.reached.len(), usize::max);
        self.reached.resize(span, SmallVec::new());
        self.largest.resize(span, None);
        nodes.iter().for_each(|node| self.reached[node.index()].push(group));
        self.groups.push(AffinityGroup { nodes, volumes: BTreeSet::new() });
        self.group_of.insert(affinity.clone(), group);
        group
    }

    fn update_group(
        &mut self,
        group: usize,
        change: impl FnOnce(&mut BTreeSet<(Quantity, Text)>) -> bool,
    ) {
        let before = self.groups[group].largest();
        if change(&mut self.groups[group].volumes) && self.groups[group].largest() != before {
            for node in &self.groups[group].nodes {
                let sizes = self.reached[node.index()].iter().map(|&it| self.groups[it].largest());
                self.largest[node.index()] = sizes.max().flatten();
            }
        }
    }
}

impl AffinityGroup {
    fn largest(&self) -> Option<Quantity> {
        self.volumes.last().map(|(size, _)| *size)
    }
}
