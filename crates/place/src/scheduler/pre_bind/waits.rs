//! The pods that wait for their volumes or devices, found by the objects and the times that concern them.

use std::collections::{BTreeSet, VecDeque};
use std::time::Instant;

use hashbrown::HashMap;
use kubefit_model::{Key, Text};

use super::step::{Step, Write};
use crate::scheduler::PodId;

#[derive(Default)]
pub(in crate::scheduler) struct Waits {
    pub(super) of_pod: HashMap<PodId, Wait>,
    /// Pods with a write to start. An entry that has become pointless is dropped in its turn.
    pub(super) due: VecDeque<PodId>,
    followers: BTreeSet<(Key, PodId)>,
    deadlines: BTreeSet<(Instant, PodId)>,
    /// The claims with a write on its way, and those whose allocation may land or show until then.
    pub(super) unanswered: Vec<Key>,
    landing: HashMap<Key, Instant>,
    landings: VecDeque<(Instant, Key)>,
}

pub(super) struct Wait {
    pub node: Text,
    pub steps: Vec<Box<dyn Step>>,
    pub phase: Phase,
    followed: Vec<Key>,
    deadline: Option<Instant>,
}

/// A number is that of a step.
#[derive(PartialEq, Eq)]
pub(super) enum Phase {
    New,
    Due(usize),
    Sent(usize, Write),
    /// The write failed with this message, but the watch may yet show what it was to do.
    Doubtful(usize, Write, String),
    /// The rest is up to the volume controller, the provisioners and the drivers.
    Written(usize),
}

impl Waits {
    pub(super) fn insert(&mut self, id: PodId, node: Text, steps: Vec<Box<dyn Step>>) {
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

    pub(super) fn answered(&mut self, key: &Key, lands_by: Option<Instant>) {
        self.unanswered.iter().position(|it| it == key).map(|at| self.unanswered.swap_remove(at));
        self.landing.extend(lands_by.map(|at| (key.clone(), at)));
        self.landings.extend(lands_by.map(|at| (at, key.clone())));
    }

    pub(super) fn next_landed(&mut self, now: Instant) -> Option<Key> {
        let (_, key) = self.landings.pop_front_if(|(at, _)| *at <= now)?;
        self.landing.entry(key.clone()).and_replace_entry_with(|_, at| (at > now).then_some(at));
        Some(key)
    }

    pub(super) fn counts_on(&self, key: &Key) -> bool {
        self.followers(key).next().is_some()
            || self.unanswered.contains(key)
            || self.landing.contains_key(key)
    }

    pub fn is_empty(&self) -> bool {
        self.of_pod.is_empty()
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        let landed = self.landings.front().map(|&(at, _)| at);
        self.deadlines.first().map(|&(at, _)| at).into_iter().chain(landed).min()
    }
}
