//! The nodes and their loads, with a log of which were touched.

use hashbrown::HashMap;
use kubefit_model::{Node, Quantity, Resources, Text};
use slab::Slab;

use super::columns::{Column, ColumnId, Columns, Measure};
use super::demand::{Demand, whole};
use super::ids::{NodeId, PodId};
use super::images::Images;
use super::node_set::NodeSet;
use super::slot::Slot;
use crate::Changes;

/// A node, and what its pods take from it.
#[derive(Clone, Copy, Debug)]
pub struct NodeLoad<'a> {
    pub node: &'a Node,
    pub pods: usize,
    requested: &'a Resources,
}

#[derive(Clone)]
pub(crate) struct Nodes {
    seed: u64,
    slots: Slab<Slot>,
    by_name: HashMap<Text, NodeId>,
    count: usize,
    pub existing: NodeSet,
    /// By node: a hash that orders nodes of equal score.
    luck: Vec<u16>,
    /// By node: how many volumes its pods name, repeats included.
    volumes: Vec<usize>,
    columns: Columns,
    pub images: Images,
    touched: Vec<NodeId>,
    /// How many touches have been dropped from the front of the log.
    forgotten: u64,
}

impl NodeLoad<'_> {
    pub fn requested(&self, resource: &str) -> Quantity {
        self.requested.amount(resource)
    }
}

impl Slot {
    /// Drawn again with each pod, so that one lucky node does not win every tie.
    fn luck(&self) -> u16 {
        (mix(self.hash ^ self.pods.len() as u64) >> 48) as u16
    }

    pub fn allocatable(&self, resource: &str) -> Quantity {
        let amount = self.node.as_ref().and_then(|node| node.allocatable.get(resource));
        whole(resource, amount.unwrap_or_default())
    }
}

impl Nodes {
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            slots: Slab::new(),
            by_name: HashMap::new(),
            count: 0,
            existing: NodeSet::default(),
            luck: Vec::new(),
            volumes: Vec::new(),
            columns: Columns::default(),
            images: Images::default(),
            touched: Vec::new(),
            forgotten: 0,
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// One more than the largest id ever given out: the length of every column.
    pub fn span(&self) -> usize {
        self.luck.len()
    }

    /// The nodes that exist.
    pub fn ids(&self) -> impl Iterator<Item = NodeId> {
        self.iter().map(|(id, _)| id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.slots.iter().filter_map(|(id, slot)| Some((NodeId(id as u32), slot.node.as_ref()?)))
    }

    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    pub fn find_existing(&self, name: &str) -> Option<NodeId> {
        self.find(name).filter(|&id| self.exists(id))
    }

    pub fn exists(&self, id: NodeId) -> bool {
        self.existing.contains(id)
    }

    pub fn slot(&self, id: NodeId) -> &Slot {
        &self.slots[id.index()]
    }

    pub fn node(&self, id: NodeId) -> &Node {
        self.slot(id).node.as_ref().expect("plugins are asked only about nodes that exist")
    }

    pub fn load(&self, id: NodeId) -> Option<NodeLoad<'_>> {
        let Slot { node, pods, requested, .. } = self.slot(id);
        Some(NodeLoad { node: node.as_ref()?, pods: pods.len(), requested })
    }

    pub fn luck(&self) -> &[u16] {
        &self.luck
    }

    pub fn volumes(&self, id: NodeId) -> usize {
        self.volumes[id.index()]
    }

    pub fn column(&self, id: ColumnId) -> &Column {
        self.columns.get(id)
    }

    pub fn column_for(&mut self, measure: Measure) -> ColumnId {
        self.columns.find_or_fill(measure, &self.slots, self.luck.len())
    }

    /// Says whether column ids were voided.
    pub fn trim_columns(&mut self) -> bool {
        self.columns.trim()
    }

    /// The number of touches so far.
    pub fn clock(&self) -> u64 {
        self.forgotten + self.touched.len() as u64
    }

    /// `None` once the log no longer reaches back that far.
    pub fn touched_since(&self, clock: u64) -> Option<&[NodeId]> {
        self.touched.get(clock.checked_sub(self.forgotten)? as usize..)
    }

    pub fn reseed(&mut self, seed: u64) {
        self.seed = seed;
        for (id, slot) in &mut self.slots {
            slot.hash = hash_of(seed, &slot.name);
            self.luck[id] = slot.luck();
        }
        // As if every node had been touched.
        self.forgotten = self.clock() + 1;
        self.touched.clear();
    }

    pub fn find_or_reserve(&mut self, name: &str) -> NodeId {
        self.find(name).unwrap_or_else(|| {
            let slot =
                Slot { name: name.into(), hash: hash_of(self.seed, name), ..Slot::default() };
            let id = NodeId(self.slots.insert(slot) as u32);
            self.by_name.insert(name.into(), id);
            self.luck.resize(self.luck.len().max(id.index() + 1), 0);
            self.volumes.resize(self.luck.len(), 0);
            self.touch(id);
            id
        })
    }

    /// Adds, updates or removes a node. Also says whether its images changed.
    pub fn set(&mut self, name: &str, mut node: Option<Node>) -> (Changes, bool) {
        let id = self.find_or_reserve(name);
        let before = self.slots[id.index()].node.take();
        let changes = difference(before.as_ref(), node.as_ref());
        let images_changed = self.images.update(id, before.as_ref(), node.as_mut());
        self.count = self.count + usize::from(node.is_some()) - usize::from(before.is_some());
        self.existing.set(id, node.is_some());
        self.slots[id.index()].node = node;
        if !changes.is_empty() {
            self.touch(id);
        }
        self.free_if_unused(id);
        (changes, images_changed)
    }

    pub fn add_pod(&mut self, id: NodeId, pod: PodId, demand: &Demand) {
        let slot = &mut self.slots[id.index()];
        slot.pods.push(pod);
        slot.requested.add(&demand.requests);
        slot.scoring_cpu += demand.scoring_cpu;
        slot.scoring_memory += demand.scoring_memory;
        slot.ports.extend_from_slice(&demand.ports);
        self.volumes[id.index()] += demand.volumes;
        self.touch(id);
    }

    pub fn remove_pod(&mut self, id: NodeId, pod: PodId, demand: &Demand) {
        let slot = &mut self.slots[id.index()];
        remove_one(&mut slot.pods, &pod);
        for (resource, amount) in demand.requests.iter() {
            match slot.requested.amount(resource) - amount {
                Quantity::ZERO => slot.requested.remove(resource),
                left => slot.requested.set(resource, left),
            }
        }
        slot.scoring_cpu -= demand.scoring_cpu;
        slot.scoring_memory -= demand.scoring_memory;
        demand.ports.iter().for_each(|port| remove_one(&mut slot.ports, port));
        self.volumes[id.index()] -= demand.volumes;
        self.touch(id);
        self.free_if_unused(id);
    }

    pub fn touch(&mut self, id: NodeId) {
        let slot = &self.slots[id.index()];
        self.luck[id.index()] = slot.luck();
        self.columns.refresh(id, slot, self.luck.len());
        let keep = self.luck.len().max(1024);
        if self.touched.len() >= 2 * keep {
            self.touched.drain(..keep);
            self.forgotten += keep as u64;
        }
        self.touched.push(id);
    }

    fn free_if_unused(&mut self, id: NodeId) {
        let slot = self.slot(id);
        if slot.node.is_none() && slot.pods.is_empty() {
            self.by_name.remove(&self.slots.remove(id.index()).name);
        }
    }
}

fn difference(before: Option<&Node>, after: Option<&Node>) -> Changes {
    let (before, after) = match (before, after) {
        (None, None) => return Changes::empty(),
        (None, Some(_)) => return Changes::NODE_ADDED,
        (Some(_), None) => return Changes::NODE_REMOVED,
        (Some(before), Some(after)) => (before, after),
    };
    let same_traits = before.labels == after.labels
        && before.taints == after.taints
        && before.cordoned == after.cordoned
        && before.features == after.features;
    let mut changes = Changes::empty();
    changes.set(Changes::NODE_TRAITS, !same_traits);
    changes.set(Changes::NODE_ROOM, before.allocatable != after.allocatable);
    changes
}

fn remove_one<T: PartialEq>(items: &mut Vec<T>, item: &T) {
    if let Some(at) = items.iter().rposition(|have| have == item) {
        items.swap_remove(at);
    }
}

pub(super) fn hash_of(seed: u64, name: &str) -> u64 {
    name.bytes().fold(mix(seed), |hash, byte| mix(hash ^ u64::from(byte)))
}

/// SplitMix64's step. A library's hash may change between versions, and placements would with it.
fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}
