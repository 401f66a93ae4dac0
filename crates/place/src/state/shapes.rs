//! The distinct shapes of the placed pods, found by their labels.

use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{PodShape, Release};
use slab::Slab;
use smallvec::SmallVec;

use super::demand::Demand;
use super::ids::{CounterId, PodId, ShapeId};
use super::postings::{Address, Postings};

pub(crate) struct ShapeEntry {
    pub shape: Arc<PodShape>,
    pub demand: Demand,
    pub pods: Vec<PodId>,
    /// The counters that each of these pods adds one to. Some may have been dropped since.
    pub counters: SmallVec<[CounterId; 2]>,
}

#[derive(Default)]
pub(crate) struct Shapes {
    entries: Slab<ShapeEntry>,
    /// Replicas share an allocation, so most look-ups need not hash the shape.
    by_pointer: HashMap<usize, ShapeId>,
    by_value: HashMap<Arc<PodShape>, ShapeId>,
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
        if let Some((known, &id)) = self.by_value.get_key_value(shape) {
            *shape = Arc::clone(known);
            return (id, false);
        }
        let id = ShapeId(self.entries.insert(ShapeEntry {
            shape: Arc::clone(shape),
            demand: Demand::of(shape, release),
            pods: Vec::new(),
            counters: SmallVec::new(),
        }) as u32);
        self.by_pointer.insert(Arc::as_ptr(shape).addr(), id);
        self.by_value.insert(Arc::clone(shape), id);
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
        self.unused = 0;
        let unused = self.entries.iter().filter(|(_, entry)| entry.pods.is_empty());
        let unused: Vec<usize> = unused.map(|(id, _)| id).collect();
        let take = |id: usize| {
            let entry = self.entries.remove(id);
            self.by_pointer.remove(&Arc::as_ptr(&entry.shape).addr());
            self.by_value.remove(&entry.shape);
            self.by_label.remove(Address::of_pod(&entry.shape), &ShapeId(id as u32));
            entry
        };
        unused.into_iter().map(take).collect()
    }
}
