//! The pods that wait for their volumes, found by the objects and the times that concern them.

use std::collections::{BTreeSet, VecDeque};
use std::time::Instant;

use hashbrown::HashMap;
use kubefit_model::{Key, Text};

use super::pvc_binding::PvcBinding;
use crate::scheduler::PodId;

#[derive(Default)]
pub(in crate::scheduler) struct Waits {
    pub(super) of_pod: HashMap<PodId, Wait>,
    /// Pods with a write to start. An entry that has become pointless is dropped in its turn.
    pub(super) due: VecDeque<PodId>,
    followers: BTreeSet<(Key, PodId)>,
    deadlines: BTreeSet<(Instant, PodId)>,
}

pub(super) struct Wait {
    pub node: Text,
    pub steps: Vec<PvcBinding>,
    pub phase: Phase,
    followed: Vec<Key>,
    deadline: Option<Instant>,
}

/// A number is that of a step.
#[derive(PartialEq, Eq)]
pub(super) enum Phase {
    New,
    Due(usize),
    Sent(usize),
    /// The write failed with this message, but the watch may yet show what it was to do.
    Doubtful(usize, String),
    /// The rest is up to the volume controller and the provisioners.
    Written,
}

impl Waits {
    pub(super) fn insert(&mut self, id: PodId, node: Text, steps: Vec<PvcBinding>) {
        let wait = Wait { node, steps, phase: Phase::New, followed: Vec::new(), deadline: None };
        self.of_pod.insert(id, wait);
    }

    pub(super) fn remove(&mut self, id: PodId) -> Option<Wait> {
        self.enter(id, Phase::New, None);
        let mut wait = self.of_pod.remove(&id)?;
        wait.followed.drain(..).for_each(|key| _ = self.followers.remove(&(key, id)));
        Some(wait)
    }

    pub(super) fn enter(&mut self, id: PodId, phase: Phase, deadline: Option<Instant>) {
        let Some(wait) = self.of_pod.get_mut(&id) else { return };
        if let Some(before) = std::mem::replace(&mut wait.deadline, deadline) {
            self.deadlines.remove(&(before, id));
        }
        self.deadlines.extend(deadline.map(|at| (at, id)));
        self.due.extend(matches!(phase, Phase::Due(_)).then_some(id));
        wait.phase = phase;
    }

    pub(super) fn follow(&mut self, id: PodId, key: Key) {
        if let Some(wait) = self.of_pod.get_mut(&id)
            && self.followers.insert((key.clone(), id))
        {
            wait.followed.push(key);
        }
    }

    pub(super) fn followers(&self, key: &Key) -> impl Iterator<Item = PodId> + use<'_> {
        self.followers.range((key.clone(), 0)..=(key.clone(), PodId::MAX)).map(|&(_, id)| id)
    }

    pub(super) fn overdue(&self, now: Instant) -> Option<PodId> {
        self.deadlines.first().filter(|(at, _)| *at <= now).map(|&(_, id)| id)
    }

    pub fn contains(&self, id: PodId) -> bool {
        self.of_pod.contains_key(&id)
    }

    pub fn is_empty(&self) -> bool {
        self.of_pod.is_empty()
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.first().map(|&(at, _)| at)
    }
}
