//! The PodGroups, their members that have a node, and the room that is kept for one of them.

use hashbrown::HashMap;
use kubefit_model::{Key, Pod, PodGroup, Resources, Text};

use super::PodId;
use crate::Changes;

#[derive(Clone, Default)]
pub(crate) struct Gangs {
    groups: HashMap<Key, PodGroup>,
    /// Without those that are terminating.
    members: HashMap<Key, Vec<PodId>>,
    pub kept: Option<Kept>,
}

/// Where a waiting gang will start, once the jobs there have ended.
#[derive(Clone, PartialEq)]
pub(crate) struct Kept {
    pub group: Key,
    pub priority: i32,
    /// By node, its members' requests, and whether they have claims.
    pub nodes: HashMap<Text, (Resources, bool)>,
}

impl Gangs {
    pub fn group(&self, key: &Key) -> Option<&PodGroup> {
        self.groups.get(key)
    }

    pub fn members(&self, key: &Key) -> &[PodId] {
        self.members.get(key).map_or(&[], Vec::as_slice)
    }

    pub(super) fn set(&mut self, key: &Key, group: Option<PodGroup>) -> Changes {
        // Its controller updates its status with every pod.
        let group = group.map(|group| PodGroup { version: 0, ..group });
        if self.groups.get(key) == group.as_ref() {
            return Changes::empty();
        }
        match group {
            Some(group) => self.groups.insert(key.clone(), group),
            None => self.groups.remove(key),
        };
        Changes::GANGS
    }

    pub(super) fn enter(&mut self, pod: &Pod, id: PodId, is_added: bool) {
        let Some(key) = pod.shape.group().filter(|_| !pod.terminating) else { return };
        if is_added {
            return self.members.entry(key).or_default().push(id);
        }
        self.members.entry(key).and_replace_entry_with(|_, mut members| {
            members.iter().rposition(|it| *it == id).map(|at| members.swap_remove(at));
            (!members.is_empty()).then_some(members)
        });
    }
}
