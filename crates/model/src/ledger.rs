//! What each container on a node has been allocated, and the resizes promised on top of that.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use crate::{
    Allocation, CollectSorted, ContainerAllocation, Pod, PodShape, PodSpec, Quantity, Release,
    Resources, Text,
};

/// By container name.
pub type PodAllocation = BTreeMap<Text, Allocation>;

/// By pod UID. It keeps the pods' shared shapes and counts with [`PodShape::held`], as the
/// scheduler does.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    pods: HashMap<Text, Entry>,
    held_by_node: HashMap<Text, Resources>,
    release: Release,
}

#[derive(Clone, Debug)]
struct Entry {
    node: Text,
    version: u64,
    shape: Arc<PodShape>,
    promise: Option<Box<Promise>>,
}

/// A resize that the pod's watch has not shown yet.
#[derive(Clone, Debug)]
struct Promise {
    spec: PodSpec,
    /// The pod's version once the API server had taken it.
    written: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unpromised {
    UnknownPod,
    /// By how much the node falls short.
    Lacks(Resources),
}

impl Ledger {
    /// Counts every pod again.
    pub fn set_release(&mut self, release: Release) {
        let before = std::mem::replace(self, Self { release, ..Self::default() });
        before.pods.into_iter().for_each(|(uid, entry)| self.put(uid, entry));
    }

    /// Sets a whole pod from the API's account of it. A pod that holds no room is removed.
    pub fn observe(&mut self, pod: &Pod) {
        let promise = self.take(&pod.uid).and_then(|entry| entry.promise);
        if let Some(node) = pod.node.clone().filter(|_| !pod.is_finished()) {
            let mut entry = Entry { node, version: pod.version, shape: pod.shape.clone(), promise };
            entry.settle();
            self.put(pod.uid.clone(), entry);
        }
    }

    pub fn container(&self, uid: &str, name: &str) -> Option<Allocation> {
        self.pod(uid)?.remove(name)
    }

    /// Its containers and sidecars. A promised size is the desired one.
    pub fn pod(&self, uid: &str) -> Option<PodAllocation> {
        let shape = self.shape(uid)?;
        let containers = shape.spec.running_containers();
        Some(
            containers
                .map(|container| (container.name.clone(), shape.allocation(container)))
                .collect_sorted(),
        )
    }

    /// The pod's shape with any promise in it, for the placement engine to count.
    pub fn shape(&self, uid: &str) -> Option<Arc<PodShape>> {
        let entry = self.pods.get(uid)?;
        Some(entry.promised().map_or_else(|| entry.shape.clone(), Arc::new))
    }

    /// A copy, which later changes do not reach.
    pub fn all(&self) -> BTreeMap<Text, PodAllocation> {
        self.pods.keys().filter_map(|uid| Some((uid.clone(), self.pod(uid)?))).collect_sorted()
    }

    /// As [`Self::set_pod`], for one container.
    pub fn set_container(&mut self, uid: &str, name: &str, allocation: Allocation) -> bool {
        self.set_pod(uid, PodAllocation::from([(name.into(), allocation)]))
    }

    /// Sets the containers named, until the pod is next observed. Changes nothing, and returns
    /// false, if the pod or one of them is unknown.
    pub fn set_pod(&mut self, uid: &str, containers: PodAllocation) -> bool {
        let Some(entry) = self.pods.get(uid) else { return false };
        let mut shape = PodShape::clone(&entry.shape);
        for (name, Allocation { desired, allocated, in_effect }) in containers {
            let sidecars = shape.spec.init_containers.iter_mut().filter(|it| it.sidecar);
            let found =
                sidecars.chain(&mut shape.spec.containers).find(|container| container.name == name);
            let Some(container) = found else { return false };
            (container.requests, container.limits) = (desired.requests, desired.limits);
            let statuses = &mut shape.resize.get_or_insert_default().containers;
            statuses.retain(|status| status.name != name);
            statuses.push(ContainerAllocation { name, allocated, in_effect });
        }
        self.change(uid, |entry| entry.shape = Arc::new(shape));
        true
    }

    pub fn remove(&mut self, uid: &str) {
        self.take(uid);
    }

    /// Removes the pods whose UIDs are not listed, as after a relist.
    pub fn retain(&mut self, is_listed: impl Fn(&Text) -> bool) {
        let gone: Vec<Text> = self.pods.keys().filter(|uid| !is_listed(uid)).cloned().collect();
        gone.iter().for_each(|uid| self.remove(uid));
    }

    /// The requests that a node's pods hold, wait for, or have been promised.
    pub fn held_on(&self, node: &str) -> Resources {
        self.held_by_node.get(node).cloned().unwrap_or_default()
    }

    /// By how much the pod's node falls short of giving it `spec`. Only what grows beyond its
    /// allocation needs room, so a pod can shrink on a node that is overfull.
    pub fn lacks(&self, uid: &str, spec: &PodSpec, allocatable: &Resources) -> Option<Resources> {
        let entry = self.pods.get(uid)?;
        let (on_node, held) = (self.held_on(&entry.node), entry.held(self.release));
        let shape = &entry.shape;
        let granted =
            shape.spec.sum_containers(|container| shape.allocation(container).allocated.requests);
        let asked = spec.sum_containers(|container| container.requests.clone());
        let wanted = shape.resizing_to(spec.clone()).held(self.release);
        let grows = |name: &str| match spec.requests.get(name) {
            Some(pod_level) => pod_level > shape.spec.requests.amount(name),
            None => asked.amount(name) > granted.amount(name),
        };
        let short = wanted.iter().filter(|(name, _)| grows(name)).map(|(name, amount)| {
            (name, on_node.amount(name) - held.amount(name) + amount - allocatable.amount(name))
        });
        Some(short.filter(|(_, amount)| *amount > Quantity::ZERO).collect())
    }

    /// Holds the room for a resize, if the node has it, until the pod shows the new size or the
    /// promise is withdrawn. Room that a shrink frees counts only once the kubelet has freed it.
    pub fn promise(
        &mut self,
        uid: &str,
        spec: &PodSpec,
        allocatable: &Resources,
    ) -> Result<(), Unpromised> {
        let lacking = self.lacks(uid, spec, allocatable).ok_or(Unpromised::UnknownPod)?;
        if !lacking.is_empty() {
            return Err(Unpromised::Lacks(lacking));
        }
        let promise = Promise { spec: spec.clone(), written: None };
        self.change(uid, |entry| entry.promise = Some(Box::new(promise)));
        Ok(())
    }

    pub fn is_promised(&self, uid: &str) -> bool {
        self.pods.get(uid).is_some_and(|entry| entry.promise.is_some())
    }

    /// The API server took the resize: from `version` on, the pod speaks for itself.
    pub fn confirm(&mut self, uid: &str, version: u64) {
        self.change(uid, |entry| {
            entry.promise.iter_mut().for_each(|promise| promise.written = Some(version));
        });
    }

    /// The API server refused the resize.
    pub fn withdraw(&mut self, uid: &str) {
        self.change(uid, |entry| entry.promise = None);
    }

    fn change(&mut self, uid: &str, change: impl FnOnce(&mut Entry)) {
        if let Some(mut entry) = self.take(uid) {
            change(&mut entry);
            entry.settle();
            self.put(uid.into(), entry);
        }
    }

    fn put(&mut self, uid: Text, entry: Entry) {
        self.held_by_node.entry(entry.node.clone()).or_default().add(&entry.held(self.release));
        self.pods.insert(uid, entry);
    }

    fn take(&mut self, uid: &str) -> Option<Entry> {
        let entry = self.pods.remove(uid)?;
        let freed = entry.held(self.release);
        self.held_by_node.entry(entry.node.clone()).and_replace_entry_with(|_, held| {
            let left = held.iter().map(|(name, amount)| (name, amount - freed.amount(name)));
            let left: Resources = left.filter(|(_, amount)| *amount != Quantity::ZERO).collect();
            (!left.is_empty()).then_some(left)
        });
        Some(entry)
    }
}

impl Entry {
    fn promised(&self) -> Option<PodShape> {
        Some(self.shape.resizing_to(self.promise.as_ref()?.spec.clone()))
    }

    fn held(&self, release: Release) -> Resources {
        let mut held = self.shape.held(release);
        self.promised().iter().for_each(|promised| held.raise_to(&promised.held(release)));
        held
    }

    /// Drops a promise that the pod has caught up with.
    fn settle(&mut self) {
        let shown = &self.shape.spec;
        self.promise.take_if(|promise| {
            let sizes = promise.spec.running_containers().map(|it| it.size());
            promise.written.is_some_and(|written| self.version >= written)
                || (promise.spec.requests == shown.requests
                    && sizes.eq(shown.running_containers().map(|it| it.size())))
        });
    }
}
