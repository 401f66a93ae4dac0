//! Packs a request into as few sockets, NUMA nodes, caches and cores as it can.

use std::collections::BTreeSet;

use crate::{CpuSet, Group, Topology};
use kubefit_model::StableSort;

impl Topology {
    /// The kubelet's default choice of `count` CPUs among `free`, if that many are online.
    pub fn pack(&self, free: &CpuSet, count: usize) -> Option<CpuSet> {
        pack(self, free, count, false)
    }
}

pub(super) fn pack(
    topology: &Topology,
    free: &CpuSet,
    count: usize,
    by_cache: bool,
) -> Option<CpuSet> {
    let free = free.intersection(topology.online());
    if free.len() < count {
        return None;
    }
    let mut packing = Packing { topology, free, taken: CpuSet::new(), missing: count };
    let [outer, inner] = outer_and_inner(topology);
    packing.take_whole(&[outer]);
    packing.take_whole(&[outer, inner]);
    if by_cache {
        packing.take_by_cache();
    }
    let cores = [outer, inner, topology.cores()];
    packing.take_whole(&cores);
    let threads = ranked(&cores, &packing.free).into_iter().flat_map(|core| core.cpus.iter());
    let threads = threads.filter(|cpu| packing.free.contains(*cpu)).take(packing.missing).collect();
    Some(packing.taken.union(&threads))
}

/// The NUMA nodes that have a free CPU, in the order in which they are drawn on.
pub(super) fn ranked_numa_nodes<'a>(topology: &'a Topology, free: &CpuSet) -> Vec<&'a Group> {
    ranked(&levels_to_numa_nodes(topology), free)
}

fn numa_nodes_are_outer(topology: &Topology) -> bool {
    topology.sockets().len() >= topology.numa_nodes().len()
}

fn outer_and_inner(topology: &Topology) -> [&[Group]; 2] {
    let (nodes, sockets) = (topology.numa_nodes(), topology.sockets());
    if numa_nodes_are_outer(topology) { [nodes, sockets] } else { [sockets, nodes] }
}

fn levels_to_numa_nodes(topology: &Topology) -> Vec<&[Group]> {
    let depth = if numa_nodes_are_outer(topology) { 1 } else { 2 };
    outer_and_inner(topology)[..depth].to_vec()
}

/// The groups of the last level that have a free CPU: in the order of the groups that they lie in,
/// then the fullest first, then by id.
fn ranked<'a>(levels: &[&'a [Group]], free: &CpuSet) -> Vec<&'a Group> {
    let mut parents = vec![free.clone()];
    let mut order = Vec::new();
    for level in levels {
        let mut groups: Vec<_> =
            level.iter().map(|group| (group, group.cpus.intersection(free))).collect();
        groups.stable_sort_by_key(|(group, free)| (free.len(), group.id));
        let mut seen = BTreeSet::new();
        let within = |parent| groups.iter().filter(move |(_, free)| !free.is_disjoint(parent));
        let children = parents.iter().flat_map(within).filter(|(group, _)| seen.insert(group.id));
        (order, parents) = children.cloned().unzip();
    }
    order
}

struct Packing<'a> {
    topology: &'a Topology,
    free: CpuSet,
    taken: CpuSet,
    missing: usize,
}

impl Packing<'_> {
    fn take(&mut self, cpus: &CpuSet) {
        for cpu in cpus.iter() {
            self.free.remove(cpu);
            self.taken.insert(cpu);
        }
        self.missing -= cpus.len();
    }

    fn take_whole(&mut self, levels: &[&[Group]]) {
        for group in ranked(levels, &self.free) {
            // The kubelet compares the free count with the machine's average, and so takes a
            // reserved CPU along with the rest of a larger group.
            if group.cpus.len() <= self.missing && group.cpus.is_subset(&self.free) {
                self.take(&group.cpus);
            }
        }
    }

    fn take_by_cache(&mut self) {
        let topology = self.topology;
        let mut levels = levels_to_numa_nodes(topology);
        levels.push(topology.caches());
        let average_size = topology.cpus().len() / topology.caches().len();
        for cache in ranked(&levels, &self.free) {
            if self.missing >= average_size {
                self.take_whole(&levels);
            }
            self.take_rest_from(cache);
        }
    }

    /// Takes the cache's lowest cores, but only if they give exactly what is missing.
    fn take_rest_from(&mut self, cache: &Group) {
        let threads = self.topology.threads_per_core();
        let free = cache.cpus.intersection(&self.free);
        let cores = self.topology.cores().iter().map(|core| core.cpus.intersection(&free));
        let cores = cores.filter(|core| !core.is_empty()).take(self.missing.div_ceil(threads));
        let mut cpus = cores.fold(CpuSet::new(), |cpus, core| cpus.union(&core));
        if threads > 1 && self.missing % 2 == 1 && cpus.len() == self.missing + 1 {
            cpus = cpus.iter().take(self.missing).collect();
        }
        if cpus.len() == self.missing {
            self.take(&cpus);
        }
    }
}
