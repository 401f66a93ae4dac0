//! The cluster as of the decision in hand, and the changes that led up to it.

use std::collections::VecDeque;
use std::time::Instant;

use hashbrown::HashMap;
use kubefit_model::{Key, Kind, Node, Object, Pod};

use super::waiting::{Moment, nomination};
use super::{MEMORY, MOST_EVENTS};
use crate::Cluster;

pub(super) struct PastEvent {
    pub moment: Moment,
    pub key: Key,
    pub before: Option<Object>,
    /// The real scheduler itself put a pod on a node, so it knew before we did.
    pub is_placement: bool,
}

pub(super) struct History {
    pub cluster: Cluster,
    /// The oldest first.
    pub changes: VecDeque<PastEvent>,
    /// The time of the last change that was dropped for want of room.
    pub overflowed: Option<Instant>,
    /// All but the pods on nodes, which the cluster can give back.
    objects: HashMap<Key, Object>,
}

impl History {
    pub fn new(seed: u64) -> Self {
        let (changes, objects) = Default::default();
        Self { cluster: Cluster::new(seed), changes, overflowed: None, objects }
    }

    pub fn objects(&self) -> impl Iterator<Item = (&Key, &Object)> {
        self.objects.iter()
    }

    pub fn object(&self, key: &Key) -> Option<&Object> {
        self.objects.get(key)
    }

    pub fn set(&mut self, key: Key, object: Option<Object>, moment: Moment, is_placement: bool) {
        let placed = (key.kind == Kind::Pod).then(|| self.cluster.pod(&key.namespace, &key.name));
        let before = placed.flatten().cloned().map(Object::Pod).or(self.objects.remove(&key));
        let is_news = match (&before, &object) {
            (None, None) => return,
            (Some(Object::Pod(old)), Some(Object::Pod(new))) => footprint(old) != footprint(new),
            (Some(Object::Node(old)), Some(Object::Node(new))) => {
                Node { version: new.version, ..(**old).clone() } != **new
            }
            _ => true,
        };
        let is_placed = matches!(&object, Some(Object::Pod(pod)) if pod.node.is_some());
        if let Some(object) = object.as_ref().filter(|_| !is_placed) {
            self.objects.insert(key.clone(), object.clone());
        }
        let is_grouping = matches!(key.kind, Kind::Namespace | Kind::Service | Kind::Workload(_));
        // Controllers update their status with every pod, to no effect on placement.
        let has_effect = show(&mut self.cluster, &key, object) || !is_grouping;
        if is_news && has_effect {
            self.changes.push_back(PastEvent { moment, key, before, is_placement });
        }
        if self.changes.len() > MOST_EVENTS {
            self.overflowed = self.changes.pop_front().map(|change| change.moment.time);
        }
        while self.changes.front().is_some_and(|event| event.moment.time + MEMORY < moment.time) {
            self.changes.pop_front();
        }
    }
}

fn footprint(pod: &Pod) -> impl PartialEq {
    let nominated = nomination(pod).filter(|_| pod.node.is_none());
    (&pod.uid, &pod.node, pod.terminating, pod.preempted, nominated, &pod.shape)
}

/// Makes the cluster hold this version, even an older one. Says whether that may wake a pod.
pub(super) fn show(cluster: &mut Cluster, key: &Key, object: Option<Object>) -> bool {
    let changes = match object {
        None => cluster.remove(key),
        Some(Object::Pod(pod)) if pod.node.is_none() => {
            cluster.remove(key) | cluster.nominate(&pod, nomination(&pod))
        }
        Some(object) => cluster.put(object),
    };
    !changes.is_empty()
}
