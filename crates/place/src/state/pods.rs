//! The pods that hold room on nodes.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use kubefit_model::{Pod, Release, Text};
use slab::Slab;

use super::ids::{NodeId, PodId, ShapeId};
use crate::Changes;

#[derive(Clone)]
pub(crate) struct Placed {
    pub pod: Pod,
    pub node: NodeId,
    pub shape: ShapeId,
    pub index_in_shape: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Pods {
    placed: Slab<Placed>,
    /// Holds each name's hash too, so that growing the table reads no pod.
    by_name: HashTable<(u32, PodId)>,
    hasher: DefaultHashBuilder,
    /// By namespace and claim.
    claim_users: HashMap<(Text, Text), u32>,
    /// How many pods have each priority.
    priorities: BTreeMap<i32, u32>,
}

impl Pods {
    pub fn placed(&self, id: PodId) -> &Placed {
        &self.placed[id.0 as usize]
    }

    pub fn pod(&self, id: PodId) -> &Pod {
        &self.placed(id).pod
    }

    pub fn find(&self, namespace: &str, name: &str) -> Option<PodId> {
        let hash = self.hash(namespace, name);
        let is_it = |&(have, id): &(u32, PodId)| {
            have == hash && self.pod(id).name == name && self.pod(id).namespace() == namespace
        };
        self.by_name.find(widen(hash), is_it).map(|&(_, id)| id)
    }

    pub fn is_claim_used(&self, namespace: &Text, claim: &Text) -> bool {
        self.claim_users.contains_key(&(namespace.clone(), claim.clone()))
    }

    pub fn count(&self) -> usize {
        self.placed.len()
    }

    pub fn lowest_priority(&self) -> Option<i32> {
        self.priorities.keys().next().copied()
    }

    pub fn insert(&mut self, pod: Pod, node: NodeId, shape: ShapeId, index: usize) -> PodId {
        claims(&pod).for_each(|claim| *self.claim_users.entry(claim).or_default() += 1);
        *self.priorities.entry(pod.priority()).or_default() += 1;
        let hash = self.hash(pod.namespace(), &pod.name);
        let placed = Placed { pod, node, shape, index_in_shape: index };
        let id = PodId(self.placed.insert(placed) as u32);
        self.by_name.insert_unique(widen(hash), (hash, id), |&(hash, _)| widen(hash));
        id
    }

    pub fn remove(&mut self, id: PodId) -> Placed {
        let placed = self.placed.remove(id.0 as usize);
        let hash = self.hash(placed.pod.namespace(), &placed.pod.name);
        if let Ok(entry) = self.by_name.find_entry(widen(hash), |&(_, have)| have == id) {
            entry.remove();
        }
        match self.priorities.get_mut(&placed.pod.priority()) {
            Some(pods) if *pods > 1 => *pods -= 1,
            _ => _ = self.priorities.remove(&placed.pod.priority()),
        }
        for claim in claims(&placed.pod) {
            let one_less = |_: &_, users: u32| (users > 1).then(|| users - 1);
            self.claim_users.entry(claim).and_replace_entry_with(one_less);
        }
        placed
    }

    /// For an update that changes nothing that placement reads.
    pub fn replace(&mut self, id: PodId, pod: Pod) {
        self.placed[id.0 as usize].pod = pod;
    }

    pub fn set_index_in_shape(&mut self, id: PodId, index: usize) {
        self.placed[id.0 as usize].index_in_shape = index;
    }

    fn hash(&self, namespace: &str, name: &str) -> u32 {
        self.hasher.hash_one((namespace, name)) as u32
    }
}

/// The table takes its buckets from the low bits of a hash and its tags from the high ones.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

fn claims(pod: &Pod) -> impl Iterator<Item = (Text, Text)> {
    let names = pod.spec().volumes.iter().filter_map(|volume| volume.claim_name(&pod.name));
    names.map(|claim| (pod.namespace().clone(), claim))
}

/// What updating a placed pod amounts to.
pub(crate) fn difference(before: &Pod, after: &Pod, release: Release) -> Changes {
    let (old, new) = (before.spec(), after.spec());
    let same_pod = before.node == after.node
        && before.uid == after.uid
        && old.priority == new.priority
        && old.volumes == new.volumes
        && old.anti_affinity == new.anti_affinity
        && old.host_ports().eq(new.host_ports());
    if !same_pod {
        return Changes::POD_REMOVED | Changes::POD_ADDED;
    }
    let (held, holds) = (before.shape.held(release), after.shape.held(release));
    let mut changes = Changes::empty();
    changes.set(Changes::POD_SHRUNK, held.iter().any(|(name, amount)| holds.amount(name) < amount));
    changes.set(
        Changes::POD_RELABELLED,
        before.shape.labels != after.shape.labels || before.terminating != after.terminating,
    );
    changes
}
