//! All that is known of the cluster, in tables that are kept up to date as objects come and go.

mod assume_cache;
mod by_priority;
mod columns;
mod demand;
mod devices;
mod gangs;
mod grouping;
mod ids;
mod images;
mod node_set;
mod nodes;
mod pdbs;
mod pod_counts;
mod pod_filter;
mod pods;
mod postings;
mod shapes;
mod slot;
mod storage;
mod topology;
mod volume_indexes;

use std::sync::Arc;

use kubefit_model::{
    Key, Kind, Node, NodeSelector, Object, Pod, Pvc, Release, ResourceClaim, Text,
};

pub(crate) use by_priority::{NodePods, importance, start_time};
pub(crate) use columns::{Column, ColumnId, Measure};
pub(crate) use demand::{countable, whole};
pub use devices::SelectorError;
pub(crate) use devices::{DeviceId, Inventory, Matches, Stock};
pub(crate) use gangs::Kept;
pub(crate) use ids::{CounterId, NodeId, PodId};
pub(crate) use images::Holders;
pub(crate) use node_set::{NodeSet, nodes_of, those};
pub use nodes::NodeLoad;
pub(crate) use pod_counts::Role;
pub(crate) use pod_filter::{PodFilter, PodMatch};
pub(crate) use topology::{Domains, Partition, Trait};
pub(crate) use volume_indexes::VolumeIndexId;

use self::assume_cache::Entry;
use self::demand::Demand;
use self::devices::Devices;
use self::gangs::Gangs;
use crate::Changes;
use crate::numa::{NumaAccount, Reports};
use crate::plugins::fragmentation::Mix;
use by_priority::PodsByPriority;
use grouping::Grouping;
use nodes::Nodes;
use pdbs::Pdbs;
use pod_counts::PodCounts;
use pods::Pods;
use shapes::Shapes;
use storage::{SavedStorage, Storage};
use topology::Topology;

#[derive(Clone)]
pub(crate) struct State {
    pub release: Release,
    pub nodes: Nodes,
    pub topology: Topology,
    pub pods: Pods,
    pub shapes: Shapes,
    pub pod_counts: PodCounts,
    pub grouping: Grouping,
    pub storage: Storage,
    pub pdbs: Pdbs,
    pub reports: Reports,
    pub devices: Devices,
    pub gangs: Gangs,
    /// Learnt when Fragmentation asks.
    pub mix: Option<Arc<Mix>>,
    pub by_priority: PodsByPriority,
    /// Rises with each change that a prepared search cannot follow node by node.
    pub epoch: u64,
    /// Shuffles equally important victims, which otherwise go by name.
    pub victim_seed: Option<u64>,
}

/// What one key held, for putting back.
#[derive(Clone)]
pub(crate) enum Saved {
    Present(Object),
    Absent(Key),
    Storage(SavedStorage),
    Report(Text, Option<NumaAccount>),
    Claim(Key, Option<Box<Entry<ResourceClaim>>>),
}

impl State {
    pub fn new(seed: u64) -> Self {
        Self {
            release: Release::default(),
            devices: Devices::default(),
            gangs: Gangs::default(),
            mix: None,
            nodes: Nodes::new(seed),
            topology: Topology::default(),
            pods: Pods::default(),
            shapes: Shapes::default(),
            pod_counts: PodCounts::default(),
            grouping: Grouping::default(),
            storage: Storage::default(),
            pdbs: Pdbs::default(),
            reports: Reports::default(),
            by_priority: PodsByPriority::default(),
            epoch: 0,
            victim_seed: None,
        }
    }

    pub fn set_release(&mut self, release: Release) -> Changes {
        if std::mem::replace(&mut self.release, release) == release {
            return Changes::empty();
        }
        for entry in self.shapes.entries_mut().filter(|entry| entry.shape.resize.is_some()) {
            let before = std::mem::replace(&mut entry.demand, Demand::of(&entry.shape, release));
            for &id in &entry.pods {
                let node = self.pods.placed(id).node;
                self.nodes.add_pod(node, id, &entry.demand);
                self.nodes.remove_pod(node, id, &before);
            }
        }
        self.devices.forget_stock();
        self.epoch += 1;
        Changes::all()
    }

    pub fn put(&mut self, object: Object) -> Changes {
        match object {
            Object::Pod(pod) => self.put_pod(pod),
            Object::Node(node) => self.set_node(&node.name.clone(), Some(*node)),
            Object::NodeTopology(report) => {
                let name = report.name.clone();
                let pods = self.nodes.find(&name).into_iter().flat_map(|node| self.pods_on(node));
                let account = self.reports.open(*report, &pods.collect::<Vec<_>>());
                self.set_account(&name, account)
            }
            Object::Namespace(_) | Object::Service(_) | Object::Workload(_) => {
                self.regroup(&object.key(), Some(object))
            }
            // Budgets rank the choices of victims, and so never make a pod fit.
            Object::Pdb(pdb) => {
                self.pdbs.put(*pdb);
                Changes::empty()
            }
            Object::DeviceClass(_)
            | Object::ResourceSlice(_)
            | Object::DeviceTaintRule(_)
            | Object::ClaimTemplate(_) => self.set_device_object(&object.key(), Some(object)),
            Object::ResourceClaim(claim) => self.observe_claim(*claim),
            Object::PodGroup(group) => self.gangs.set(&group.key(), Some(*group)),
            other => self.storage.put(other),
        }
    }

    pub fn remove(&mut self, key: &Key) -> Changes {
        match key.kind {
            Kind::Pod => match self.take_pod(&key.namespace, &key.name) {
                Some(_) => Changes::POD_REMOVED,
                None => Changes::empty(),
            },
            Kind::Node => self.set_node(&key.name, None),
            Kind::NodeTopology => self.set_account(&key.name, None),
            Kind::Namespace | Kind::Service | Kind::Workload(_) => self.regroup(key, None),
            Kind::Pdb => {
                self.pdbs.remove(key);
                Changes::empty()
            }
            Kind::DeviceClass
            | Kind::ResourceSlice
            | Kind::DeviceTaintRule
            | Kind::ClaimTemplate => self.set_device_object(key, None),
            Kind::ResourceClaim => self.set_claim(key, None),
            Kind::PodGroup(_) => self.gangs.set(key, None),
            _ => self.storage.remove(key),
        }
    }

    pub fn save(&self, key: &Key) -> Saved {
        let object = match key.kind {
            Kind::Pod => {
                self.pods.find(&key.namespace, &key.name).map(|id| self.pods.pod(id).clone().into())
            }
            Kind::Node => {
                let load = self.nodes.find(&key.name).and_then(|id| self.nodes.load(id));
                load.map(|load| load.node.clone().into())
            }
            Kind::Namespace | Kind::Service | Kind::Workload(_) => self.grouping.object(key),
            Kind::DeviceClass
            | Kind::ResourceSlice
            | Kind::DeviceTaintRule
            | Kind::ClaimTemplate => self.devices.object(key),
            Kind::ResourceClaim => {
                return Saved::Claim(
                    key.clone(),
                    self.devices.claims.entry(key).cloned().map(Box::new),
                );
            }
            Kind::PodGroup(_) => {
                self.gangs.group(key).map(|it| Object::PodGroup(it.clone().into()))
            }
            Kind::Pdb => self.pdbs.get(key).map(|pdb| Object::Pdb(Box::new(pdb.clone()))),
            Kind::NodeTopology => {
                return Saved::Report(key.name.clone(), self.reports.get(&key.name).cloned());
            }
            _ => return Saved::Storage(self.storage.save(key)),
        };
        object.map_or_else(|| Saved::Absent(key.clone()), Saved::Present)
    }

    pub fn reinstate(&mut self, saved: Saved) {
        match saved {
            Saved::Present(object) => _ = self.put(object),
            Saved::Absent(key) => _ = self.remove(&key),
            Saved::Storage(saved) => self.storage.reinstate(saved),
            Saved::Report(node, account) => _ = self.set_account(&node, account),
            Saved::Claim(key, entry) => _ = self.set_claim(&key, entry.map(|it| *it)),
        }
    }

    /// Drops what was assumed of an object.
    pub fn restore(&mut self, key: &Key) -> Changes {
        match key.kind {
            Kind::ResourceClaim => self.restore_claim(key),
            _ => self.storage.restore(key),
        }
    }

    pub fn pods_on(&self, node: NodeId) -> impl Iterator<Item = &Pod> {
        self.nodes.slot(node).pods.iter().map(|&id| self.pods.pod(id))
    }

    /// A counter of the pods that `filter` selects, kept up to date until the epoch changes.
    pub fn tally(&mut self, filter: PodFilter) -> CounterId {
        self.pod_counts.tally(filter, &mut self.shapes, &self.pods, &self.grouping)
    }

    /// The volumes that the claim, or one that differs only in size, could take.
    pub fn index_for(&mut self, claim: &Pvc) -> VolumeIndexId {
        let Self { storage, topology, nodes, .. } = self;
        storage.index_for(claim, &mut |affinity: Option<&NodeSelector>| match affinity {
            Some(affinity) => topology.within(nodes, affinity),
            None => nodes.ids().collect(),
        })
    }

    /// Drops what searches have asked for, once there is too much of it.
    pub fn trim(&mut self) {
        if self.pod_counts.trim(self.shapes.count())
            | self.nodes.trim_columns()
            | self.storage.trim()
        {
            self.epoch += 1;
        }
    }

    pub fn set_account(&mut self, node: &Text, account: Option<NumaAccount>) -> Changes {
        let (was_empty, is_present) = (self.reports.is_empty(), account.is_some());
        if self.reports.set(node, account).is_none() && !is_present {
            return Changes::empty();
        }
        // Searches that were prepared while there were no reports lack the plugin.
        self.epoch += u64::from(was_empty);
        if let Some(node) = self.nodes.find_existing(node) {
            self.nodes.touch(node);
        }
        Changes::NUMA_REPORT
    }

    fn set_node(&mut self, name: &str, node: Option<Node>) -> Changes {
        let before = self.nodes.find(name).and_then(|id| self.nodes.load(id));
        let old_labels = before.map(|load| load.node.labels.clone());
        let (same_labels, id) = (
            old_labels.as_ref() == node.as_ref().map(|it| &it.labels),
            self.nodes.find_or_reserve(name),
        );
        let (changes, images_changed) = self.nodes.set(name, node);
        let reshaped = !(changes - Changes::NODE_ROOM).is_empty();
        if reshaped {
            self.topology.update(&self.nodes, id, old_labels.as_ref());
        }
        if reshaped && !same_labels {
            self.storage.forget_indexes();
        }
        self.epoch += u64::from(reshaped || images_changed);
        changes
    }

    fn regroup(&mut self, key: &Key, object: Option<Object>) -> Changes {
        if !self.grouping.set(key, object) {
            return Changes::empty();
        }
        if key.kind == Kind::Namespace {
            self.pod_counts.drop_tallies(PodFilter::reads_namespace_labels);
        }
        self.epoch += 1;
        Changes::GROUPING
    }

    fn put_pod(&mut self, mut pod: Pod) -> Changes {
        let holds_room = pod.node.is_some() && !pod.is_finished();
        let known = self.pods.find(pod.namespace(), &pod.name);
        let changes = match known {
            None if holds_room => Changes::POD_ADDED,
            None => return Changes::empty(),
            Some(_) if !holds_room => Changes::POD_REMOVED,
            Some(id) => {
                let before = self.pods.pod(id);
                let same_place = before.node == pod.node && before.uid == pod.uid;
                if same_place && before.terminating == pod.terminating && before.shape == pod.shape
                {
                    pod.shape = before.shape.clone();
                    if before.started != pod.started {
                        self.nodes.touch(self.pods.placed(id).node);
                    }
                    self.pods.replace(id, pod);
                    return Changes::empty();
                }
                pods::difference(before, &pod, self.release)
            }
        };
        if known.is_some() {
            self.take_pod(pod.namespace(), &pod.name);
        }
        if holds_room {
            self.place_pod(pod);
        }
        changes
    }

    fn place_pod(&mut self, mut pod: Pod) {
        let node = self.nodes.find_or_reserve(pod.node.as_deref().unwrap_or_default());
        let (shape, is_new) = self.shapes.intern(&mut pod.shape, self.release);
        if is_new {
            self.pod_counts.enrol(self.shapes.entry_mut(shape), &self.grouping);
        }
        let entry = self.shapes.entry(shape);
        self.pod_counts.count(entry, node, pod.terminating, 1);
        let id = self.pods.insert(pod, node, shape, entry.pods.len());
        self.gangs.enter(self.pods.pod(id), id, true);
        self.nodes.add_pod(node, id, &entry.demand);
        self.shapes.add_pod(shape, id);
    }

    fn take_pod(&mut self, namespace: &str, name: &str) -> Option<Pod> {
        let id = self.pods.find(namespace, name)?;
        let placed = self.pods.remove(id);
        self.gangs.enter(&placed.pod, id, false);
        let entry = self.shapes.entry(placed.shape);
        self.pod_counts.count(entry, placed.node, placed.pod.terminating, -1);
        self.nodes.remove_pod(placed.node, id, &entry.demand);
        if let Some(moved) = self.shapes.remove_pod(placed.shape, placed.index_in_shape) {
            self.pods.set_index_in_shape(moved, placed.index_in_shape);
        }
        for unused in self.shapes.sweep() {
            self.pod_counts.withdraw(&unused);
        }
        Some(placed.pod)
    }
}
