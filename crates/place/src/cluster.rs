//! The engine's front: objects go in, answers come out, and any of it can be undone.

mod digest;
pub(crate) mod gang;
mod kept_room;
mod numa_accounts;
mod reservations;

pub use digest::fingerprint;
pub use gang::{GangDecision, GangPlacement, Member};

use std::sync::Arc;

use kubefit_model::{
    CsiNode, Key, Kind, Object, Pdb, Pod, Profile, Pvc, Release, StorageClass, Text, Volume,
};

use crate::nominations::Nominations;
use crate::plugins::{Accelerators, fragmentation};
use crate::preemption::preempt;
use crate::search::{Attempt, Searches};
use crate::state::{Saved, State};
use crate::{Changes, NoPreemption, NodeLoad, Placement, Preemption, Reason, Refusal, Survey};

pub struct Cluster {
    state: State,
    searches: Searches,
    nominations: Nominations,
    /// What each change since the outermost mark overwrote.
    journal: Vec<Undo>,
    open_marks: usize,
    seed: u64,
}

#[derive(Clone)]
enum Undo {
    State(Saved),
    Nomination((Text, Text), Option<Pod>),
}

/// A moment to return to. Marks nest, and each must be rolled back or committed, innermost first.
#[derive(Clone, Debug)]
#[must_use]
pub struct Mark {
    journal_length: usize,
    depth: usize,
}

/// A copy has the same open marks, and none of the searches.
impl Clone for Cluster {
    fn clone(&self) -> Self {
        Self {
            state: self.state.clone(),
            searches: Searches::default(),
            nominations: self.nominations.clone(),
            journal: self.journal.clone(),
            ..*self
        }
    }
}

impl Cluster {
    /// `seed` breaks ties between nodes of equal score.
    pub fn new(seed: u64) -> Self {
        let (state, searches) = (State::new(seed), Searches::default());
        Self {
            state,
            searches,
            nominations: Nominations::default(),
            journal: Vec::new(),
            open_marks: 0,
            seed,
        }
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    pub fn release(&self) -> Release {
        self.state.release
    }

    /// A rollback does not undo it.
    pub fn set_release(&mut self, release: Release) -> Changes {
        self.state.set_release(release)
    }

    /// Breaks ties by another seed from now on: between nodes, and if `shuffles_victims`, between
    /// equally important victims. A rollback does not undo it.
    pub fn reseed(&mut self, seed: u64, shuffles_victims: bool) {
        self.seed = seed;
        self.state.victim_seed = shuffles_victims.then_some(seed);
        self.state.nodes.reseed(seed);
        self.searches = Searches::default();
    }

    /// Adds or updates an object. A pod counts while it has a node, known or not, and is not
    /// finished. Kinds that placement does not read are dropped.
    pub fn put(&mut self, object: impl Into<Object>) -> Changes {
        let object = object.into();
        let was_reported = match &object {
            Object::Pod(pod) => self.reported(pod.namespace(), &pod.name, Some(pod)),
            _ => Changes::empty(),
        };
        was_reported | self.store(object)
    }

    fn store(&mut self, object: Object) -> Changes {
        if self.open_marks > 0 {
            self.save(&object.key());
        }
        let released = match &object {
            Object::Pod(pod) if pod.node.is_some() || pod.is_finished() => self.nominate(pod, None),
            _ => Changes::empty(),
        };
        released | self.state.put(object)
    }

    pub fn remove(&mut self, key: &Key) -> Changes {
        self.save(key);
        let released = match key.kind {
            Kind::Pod => {
                self.release_claims(key)
                    | self.reported(&key.namespace, &key.name, None)
                    | self.set_nomination(&key.namespace, &key.name, None)
            }
            _ => Changes::empty(),
        };
        released | self.state.remove(key)
    }

    /// Holds room on a node for a pending pod, against pods of equal or lower priority, or stops
    /// doing so. It also ends when the pod gets a node or is removed.
    pub fn nominate(&mut self, pod: &Pod, node: Option<&Text>) -> Changes {
        let node = node.filter(|_| self.pod(pod.namespace(), &pod.name).is_none());
        let nominee = node.map(|node| Pod { node: Some(node.clone()), ..pod.clone() });
        self.set_nomination(pod.namespace(), &pod.name, nominee)
    }

    pub fn nomination(&self, namespace: &str, name: &str) -> Option<&Text> {
        self.nominations.get(namespace, name)?.node.as_ref()
    }

    fn set_nomination(&mut self, namespace: &Text, name: &Text, nominee: Option<Pod>) -> Changes {
        let changes = match (self.nominations.get(namespace, name), &nominee) {
            (None, None) => return Changes::empty(),
            (Some(old), Some(new)) if (&old.node, &old.shape) == (&new.node, &new.shape) => {
                Changes::empty()
            }
            (Some(_), _) => Changes::POD_REMOVED,
            (None, Some(_)) => Changes::empty(),
        };
        let name = (namespace.clone(), name.clone());
        let before = self.nominations.set(name.clone(), nominee);
        if self.open_marks > 0 {
            self.journal.push(Undo::Nomination(name, before));
        }
        changes
    }

    /// The best node for the pod, which is tried only on its own node if it names one.
    pub fn choose(&mut self, pod: &Pod, profile: &Arc<Profile>) -> Result<Placement, Arc<Refusal>> {
        self.attempt(pod, profile).choose()
    }

    /// The pod's placement on one node, if that exists and takes it. No other node is looked at.
    pub fn try_on(&mut self, node: &str, pod: &Pod, profile: &Arc<Profile>) -> Option<Placement> {
        let node = self.state.nodes.find_existing(node)?;
        self.attempt(pod, profile).placement_on(node)
    }

    /// Every reason and every score, on every node.
    pub fn survey(&mut self, pod: &Pod, profile: &Arc<Profile>) -> Survey {
        self.attempt(pod, profile).survey()
    }

    /// One node's reasons. `None` if it is unknown, or the pod is refused before any node is tried.
    pub fn reasons_on(
        &mut self,
        node: &str,
        pod: &Pod,
        profile: &Arc<Profile>,
    ) -> Option<Vec<Reason>> {
        let node = self.state.nodes.find_existing(node)?;
        self.attempt(pod, profile).reasons_on(node)
    }

    /// The least harmful pods to evict for a pod that [`Self::choose`] refuses.
    pub fn preempt(
        &mut self,
        pod: &Pod,
        profile: &Arc<Profile>,
    ) -> Result<Preemption, NoPreemption> {
        let Self { state, searches, nominations, .. } = self;
        preempt(Attempt::new(state, searches, nominations, pod, profile), nominations)
    }

    fn attempt<'a>(&'a mut self, pod: &'a Pod, profile: &'a Arc<Profile>) -> Attempt<'a> {
        Attempt::new(&mut self.state, &mut self.searches, &self.nominations, pod, profile)
    }

    pub fn mark(&mut self) -> Mark {
        self.open_marks += 1;
        Mark { journal_length: self.journal.len(), depth: self.open_marks }
    }

    /// Undoes all that happened since the mark, at a cost in proportion to it.
    pub fn rollback(&mut self, mark: Mark) {
        for undo in self.journal.drain(mark.journal_length..).rev() {
            match undo {
                Undo::State(saved) => self.state.reinstate(saved),
                Undo::Nomination(name, nominee) => _ = self.nominations.set(name, nominee),
            }
        }
        self.commit(mark);
    }

    /// Keeps all that happened since the mark; an outer mark can still undo it.
    pub fn commit(&mut self, mark: Mark) {
        assert_eq!(mark.depth, self.open_marks, "marks must close innermost first");
        self.open_marks -= 1;
        if self.open_marks == 0 {
            self.journal.clear();
        }
    }

    fn save(&mut self, key: &Key) {
        if self.open_marks > 0 {
            self.journal.push(Undo::State(self.state.save(key)));
        }
    }

    pub fn node_count(&self) -> usize {
        self.state.nodes.count()
    }

    /// In no particular order.
    pub fn nodes(&self) -> impl Iterator<Item = NodeLoad<'_>> {
        self.state.nodes.ids().filter_map(|id| self.state.nodes.load(id))
    }

    pub fn node(&self, name: &str) -> Option<NodeLoad<'_>> {
        self.state.nodes.load(self.state.nodes.find(name)?)
    }

    /// A pod that holds room on a node.
    pub fn pod(&self, namespace: &str, name: &str) -> Option<&Pod> {
        Some(self.state.pods.pod(self.state.pods.find(namespace, name)?))
    }

    pub fn pods_on(&self, node: &str) -> impl Iterator<Item = &Pod> + use<'_> {
        self.state.nodes.find(node).into_iter().flat_map(|node| self.state.pods_on(node))
    }

    pub fn pdbs(&self, namespace: &str) -> impl Iterator<Item = &Pdb> + use<'_> {
        self.state.pdbs.within(namespace)
    }

    /// With any reservation applied.
    pub fn claim(&self, namespace: &str, name: &str) -> Option<&Pvc> {
        self.state.storage.claim(namespace, name)
    }

    /// With any reservation applied.
    pub fn volume(&self, name: &str) -> Option<&Volume> {
        self.state.storage.volume(name)
    }

    /// As the API server has it.
    pub fn stored_pvc(&self, namespace: &str, name: &str) -> Option<&Pvc> {
        self.state.storage.stored_pvc(namespace, name)
    }

    /// As the API server has it.
    pub fn stored_volume(&self, name: &str) -> Option<&Volume> {
        self.state.storage.stored_volume(name)
    }

    pub fn accelerators(&mut self) -> Vec<Accelerators> {
        fragmentation::accelerators(&mut self.state)
    }

    pub fn csi_node(&self, name: &Text) -> Option<&CsiNode> {
        self.state.storage.csi_node(name)
    }

    pub fn storage_class(&self, name: &str) -> Option<&StorageClass> {
        self.state.storage.class(name)
    }
}
