//! `node pin`: where each of a runtime's containers runs, as they come, change and go. No I/O.
//!
//! Each event only records what is wanted. `settle` then makes the pins fit, and whatever differs
//! from what the runtime last applied is an update.

mod memory;
mod record;
mod settle;
mod synchronize;

use std::collections::BTreeMap;

pub use self::record::{Record, Settings, StateDir};
use crate::checkup::Holder;
use crate::{CpuSet, StaticPolicy};

#[derive(Clone, Debug, Default)]
pub struct Sandbox {
    pub id: String,
    /// With its namespace.
    pub name: String,
    pub uid: String,
    pub is_guaranteed: bool,
    /// False where the runtime does not tell.
    pub is_running: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Container {
    pub id: String,
    pub sandbox: String,
    pub name: String,
    pub resources: Resources,
}

/// In an update, what is absent stays as it was.
#[derive(Clone, Debug, Default)]
pub struct Resources {
    /// Zero for a request with a fraction.
    pub whole_cpus: Option<usize>,
    pub memory_limit: Option<u64>,
    pub has_huge_pages: bool,
    pub placement: Placement,
}

/// A cgroup's `cpuset`. An empty set has not been set, and leaves what is there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    pub cpus: CpuSet,
    pub memory_nodes: CpuSet,
}

/// For the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    Pinned { container: String, cpus: CpuSet },
    Unpinned { container: String, why: String },
    MemoryUnbound { container: String },
}

/// It outlasts its container, which gets it again at a restart, and goes with the pod.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Pin {
    /// Empty while the container runs in the shared pool for want of CPUs.
    cpus: CpuSet,
    /// Those that it had before it grew, which it keeps as it shrinks.
    first: CpuSet,
    sandbox: String,
}

struct Running {
    holder: Holder,
    /// As people know it.
    name: String,
    sandbox: String,
    /// Zero for one that belongs in the shared pool.
    wanted: usize,
    memory: memory::Binding,
    /// `None` where that is in doubt.
    applied: Option<Placement>,
    /// An update can be lost on a container that is still being created.
    is_started: bool,
    was_updated: bool,
}

pub struct Pinner {
    policy: StaticPolicy,
    pins: BTreeMap<Holder, Pin>,
    /// By container id.
    running: BTreeMap<String, Running>,
    shared: CpuSet,
    notices: Vec<Notice>,
}

impl Pinner {
    /// The `stored` pins are taken for true until the runtime has been heard.
    pub fn new(policy: StaticPolicy, stored: &Record) -> Self {
        let (pins, shared) = (stored.pins(), stored.shared.clone());
        Self { policy, pins, running: BTreeMap::new(), shared, notices: Vec::new() }
    }

    /// For other reserved or online CPUs. Only the containers that lose a CPU are changed.
    pub fn set_policy(&mut self, policy: StaticPolicy) {
        self.policy = policy;
        self.settle();
    }

    /// Returns where it is to run.
    pub fn created(&mut self, sandbox: &Sandbox, container: Container) -> Option<Placement> {
        let id = container.id.clone();
        self.add(sandbox, container, false);
        self.settle();
        let running = self.running.get_mut(&id)?;
        running.applied = Some(running.placement(&self.pins, &self.shared));
        running.applied.clone()
    }

    /// It may have been created while nobody listened.
    pub fn started(&mut self, sandbox: &Sandbox, container: Container) {
        let Some(running) = self.running.get_mut(&container.id) else {
            self.add(sandbox, container, true);
            return self.settle();
        };
        running.applied.take_if(|_| running.was_updated);
        running.is_started = true;
    }

    pub fn resized(&mut self, sandbox: &Sandbox, container: Container, new: &Resources) {
        let Some(running) = self.running.get_mut(&container.id) else { return };
        running.wanted = new.whole_cpus.filter(|_| sandbox.is_guaranteed).unwrap_or(running.wanted);
        running.memory.limit = new.memory_limit.or(running.memory.limit);
        // The request may carry CPUs of its own.
        running.applied = None;
        self.settle();
    }

    pub fn stopped(&mut self, container: &str) {
        if self.running.remove(container).is_some() {
            self.settle();
        }
    }

    pub fn sandbox_stopped(&mut self, sandbox: &str) {
        self.running.retain(|_, running| running.sandbox != sandbox);
        self.pins.retain(|_, pin| pin.sandbox != sandbox);
        self.settle();
    }

    /// By container id. They count as applied from here on.
    pub fn take_updates(&mut self) -> BTreeMap<String, Placement> {
        let mut updates = BTreeMap::new();
        for (id, running) in &mut self.running {
            let cpus = running.cpus(&self.pins, &self.shared);
            let is_due =
                |it: &Placement| (&it.cpus, &it.memory_nodes) != (cpus, &running.memory.nodes);
            if running.applied.as_ref().is_none_or(is_due) {
                let placement = running.placement(&self.pins, &self.shared);
                running.applied = Some(placement.clone());
                running.was_updated = !running.is_started;
                updates.insert(id.clone(), placement);
            }
        }
        updates
    }

    /// The runtime has applied these, perhaps after later ones.
    pub fn applied(&mut self, updates: BTreeMap<String, Placement>) {
        for (id, placement) in updates {
            self.running.get_mut(&id).and_then(|it| it.applied.take_if(|it| *it != placement));
        }
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    pub fn record(&self) -> Record {
        Record::of(&self.pins, &self.shared)
    }

    fn add(&mut self, sandbox: &Sandbox, container: Container, is_started: bool) {
        let holder = Holder { pod: Some(sandbox.uid.clone()), container: container.name.clone() };
        // Its earlier run has ended, whether or not that was told.
        self.running.retain(|_, running| running.holder != holder);
        let taken = self.held_in_pod(&holder, true);
        if let Some(pin) = self.pins.get_mut(&holder) {
            pin.cpus = pin.cpus.difference(&taken);
            pin.sandbox.clone_from(&sandbox.id);
        }
        self.running
            .insert(container.id.clone(), Running::new(holder, sandbox, container, is_started));
    }

    /// By the other containers of its pod: those that run, or those that do not.
    fn held_in_pod(&self, holder: &Holder, is_running: bool) -> CpuSet {
        let runs = |other: &Holder| self.running.values().any(|running| running.holder == *other);
        let others =
            self.pins.iter().filter(|(other, _)| other.pod == holder.pod && *other != holder);
        others
            .filter(|(other, _)| runs(other) == is_running)
            .flat_map(|(_, pin)| pin.cpus.iter())
            .collect()
    }
}

impl Running {
    fn new(holder: Holder, sandbox: &Sandbox, container: Container, is_started: bool) -> Self {
        let resources = container.resources;
        Self {
            holder,
            name: format!("{}/{}", sandbox.name, container.name),
            sandbox: sandbox.id.clone(),
            wanted: resources.whole_cpus.filter(|_| sandbox.is_guaranteed).unwrap_or(0),
            memory: memory::Binding::new(&resources),
            applied: Some(resources.placement),
            is_started,
            was_updated: false,
        }
    }

    fn cpus<'a>(&self, pins: &'a BTreeMap<Holder, Pin>, shared: &'a CpuSet) -> &'a CpuSet {
        pins.get(&self.holder)
            .map(|pin| &pin.cpus)
            .filter(|cpus| !cpus.is_empty())
            .unwrap_or(shared)
    }

    fn placement(&self, pins: &BTreeMap<Holder, Pin>, shared: &CpuSet) -> Placement {
        Placement { cpus: self.cpus(pins, shared).clone(), memory_nodes: self.memory.nodes.clone() }
    }
}
