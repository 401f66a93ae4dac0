//! The distinct shapes of the placed pods, found by their labels.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use kubefit_model::{PodShape, Release};
use slab::Slab;
use smallvec::SmallVec;

use super::demand::Demand;
use super::ids::{CounterId, PodId, ShapeId};
use super::postings::{Address, Postings};

#[derive(Clone)]
pub(crate) struct ShapeEntry {
    pub shape: Arc<PodShape>,
    pub demand: Demand,
    pub pods: Vec<PodId>,
    /// The counters that each of these pods adds one to. Some may have been dropped since.
    pub counters: SmallVec<[CounterId; 2]>,
}

#[derive(Clone, Default)]
pub(crate) struct Shapes {
    entries: Slab<ShapeEntry>,
    /// Replicas share an allocation, so most look-ups need not hash the shape.
    by_pointer: HashMap<usize, ShapeId>,
    /// With each hash, so that growing the table reads no shape.
    by_value: HashTable<(u64, ShapeId)>,
    /// The last shape that was equal to an entry, but not that entry. Its replicas follow.
    last_equal: Option<(Arc<PodShape>, ShapeId)>,
    hasher: DefaultHashBuilder,
    pub by_label: Postings<ShapeId>,
    /// Entries without pods. They linger, since what was taken away often comes straight back.
    unused: usize,
}

impl Shapes {
    pub fn entry(&self, id: ShapeId) -> &ShapeEntry {
        &self.entries[id.0 as usize]
    }

    pub fn entry_mut(&mut self, id: ShapeId) -> &mut ShapeEntry {
        &mut self.entries[id.0 as usize]
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn entries(&self) -> impl Iterator<Item = &ShapeEntry> {
        self.entries.iter().map(|(_, entry)| entry)
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut ShapeEntry> {
        self.entries.iter_mut().map(|(_, entry)| entry)
    }

    /// Leaves `shape` pointing at the table's copy, and says whether that is new.
    pub fn intern(&mut self, shape: &mut Arc<PodShape>, release: Release) -> (ShapeId, bool) {
        if let Some(&id) = self.by_pointer.get(&Arc::as_ptr(shape).addr()) {
            return (id, false);
        }
        if let Some(&(_, id)) =
            self.last_equal.as_ref().filter(|(last, _)| Arc::ptr_eq(last, shape))
        {
            *shape = Arc::clone(&self.entry(id).shape);
            return (id, false);
        }
        let hash = self.hasher.hash_one(&**shape);
        let is_equal =
            |&(have, id): &(u64, ShapeId)| have == hash && self.entry(id).shape == *shape;
        if let Some(&(_, id)) = self.by_value.find(hash, is_equal) {
            let own = Arc::clone(&self.entry(id).shape);
            self.last_equal = Some((std::mem::replace(shape, own), id));
            return (id, false);
        }
        let id = ShapeId(self.entries.insert(ShapeEntry {
            shape: Arc::clone(shape),
            demand: Demand::of(shape, release),
            pods: Vec::new(),
            counters: SmallVec::new(),
        }) as u32);
        self.by_pointer.insert(Arc::as_ptr(shape).addr(), id);
        self.by_value.insert_unique(hash, (hash, id), |(hash, _)| *hash);
        self.by_label.add(Address::of_pod(shape), id);
        self.unused += 1;
        (id, true)
    }

    pub fn add_pod(&mut self, id: ShapeId, pod: PodId) {
        self.unused -= usize::from(self.entry(id).pods.is_empty());
        self.entry_mut(id).pods.push(pod);
    }

    /// Returns the pod that has moved to `index`, if one did.
    pub fn remove_pod(&mut self, id: ShapeId, index: usize) -> Option<PodId> {
        let pods = &mut self.entries[id.0 as usize].pods;
        pods.swap_remove(index);
        self.unused += usize::from(pods.is_empty());
        pods.get(index).copied()
    }

    /// Takes out the unused entries, once they are a good part of the table.
    pub fn sweep(&mut self) -> Vec<ShapeEntry> {
        if self.unused < 32 + self.entries.capacity() / 4 {
            return Vec::new();
        }
        (self.unused, self.last_equal) = (0, None);
        self.by_value.retain(|(_, id)| !self.entries[id.0 as usize].pods.is_empty());
        let unused = self.entries.iter().filter(|(_, entry)| entry.pods.is_empty());
        let unused: Vec<usize> = unused.map(|(id, _)| id).collect();
        let take = |id: usize| {
            let entry = self.entries.remove(id);
            self.by_pointer.remove(&Arc::as_ptr(&entry.shape).addr());

            self.by_label.remove(Address::of_pod(&entry.shape), &ShapeId(id as u32));
            entry
        };
        unused.into_iter().map(take).collect()
    }
}
