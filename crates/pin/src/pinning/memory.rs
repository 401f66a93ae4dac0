//! Keeps a pinned container's memory on the NUMA nodes of its CPUs, where those can hold it.
//!
//! The kernel kills a container whose own nodes are full, however much the others have free. So one
//! is bound only if all the limits that are bound there fit.

use super::{Notice, Pinner, Resources};
use crate::{CpuSet, NodeMemory};

/// One in so many of a NUMA node's bytes is left to the system.
const LEFT_TO_THE_SYSTEM: u64 = 10;

pub(super) struct Binding {
    pub limit: Option<u64>,
    /// They may lie on other nodes.
    has_huge_pages: bool,
    pub nodes: CpuSet,
    /// The CPUs and the limit that `nodes` were chosen for.
    chosen_for: Option<(CpuSet, Option<u64>)>,
    is_bound: bool,
}

impl Binding {
    pub fn new(resources: &Resources) -> Self {
        Self {
            limit: resources.memory_limit,
            has_huge_pages: resources.has_huge_pages,
            nodes: resources.placement.memory_nodes.clone(),
            chosen_for: None,
            is_bound: !resources.placement.memory_nodes.is_empty(),
        }
    }
}

fn room(memory: &NodeMemory) -> u64 {
    let huge = memory.huge_pages.iter().map(|(size, pages)| size.saturating_mul(*pages));
    huge.fold(memory.total - memory.total / LEFT_TO_THE_SYSTEM, u64::saturating_sub)
}

impl Pinner {
    pub(super) fn bind_memory(&mut self) {
        let (topology, none) = (self.policy.topology(), CpuSet::new());
        let with_memory = topology.memory().iter().filter(|(_, memory)| memory.total > 0);
        let all: CpuSet = with_memory.map(|(id, _)| *id).collect();
        let changed = self.running.iter().filter_map(|(id, running)| {
            let (cpus, memory) = (running.cpus(&self.pins, &none), &running.memory);
            let is_current =
                memory.chosen_for.as_ref().is_some_and(|it| (&it.0, it.1) == (cpus, memory.limit));
            (!is_current).then(|| (id.clone(), cpus.clone()))
        });
        for (id, cpus) in Vec::from_iter(changed) {
            let near = topology.numa_nodes().iter().filter(|node| !node.cpus.is_disjoint(&cpus));
            let near = all.intersection(&near.map(|node| node.id).collect());
            let others =
                self.running.iter().filter(|(other, _)| **other != id).map(|(_, it)| &it.memory);
            let bound =
                others.filter(|it| it.is_bound && it.nodes != all && !it.nodes.is_disjoint(&near));
            let room = near
                .iter()
                .map(|node| room(&topology.memory()[&node]))
                .fold(0, u64::saturating_add);
            let room = bound.filter_map(|it| it.limit).fold(room, u64::saturating_sub);

            let Some(running) = self.running.get_mut(&id) else { continue };
            let memory = &mut running.memory;
            let is_wanted = !near.is_empty() && near != all;
            memory.is_bound =
                is_wanted && !memory.has_huge_pages && memory.limit.is_some_and(|it| it <= room);
            if memory.is_bound {
                memory.nodes = near;
            } else if !memory.nodes.is_empty() {
                memory.nodes = all.clone();
            }
            if is_wanted && !memory.is_bound {
                self.notices.push(Notice::MemoryUnbound { container: running.name.clone() });
            }
            memory.chosen_for = Some((cpus, memory.limit));
        }
    }
}
