//! What each NUMA node has free and who holds the rest, counted from sound state files.

use std::collections::BTreeMap;

use kubefit_model::{CPU, CollectSorted, NumaZone, Quantity, StableSort, ZoneResource};

use crate::state::{CpuState, MemoryState};
use crate::{CpuSet, Topology};

/// The zones of a NodeResourceTopology. A resource that is never added is not aligned.
pub struct Occupancy<'a> {
    topology: &'a Topology,
    /// The kubelet drops the entries of such pods, given by UID, before it admits another.
    is_gone: &'a dyn Fn(&str) -> bool,
    zones: BTreeMap<u32, NumaZone>,
}

impl<'a> Occupancy<'a> {
    pub fn new(topology: &'a Topology, is_gone: &'a dyn Fn(&str) -> bool) -> Self {
        let zones = topology.numa_nodes().iter().map(|node| (node.id, empty_zone(node.id)));
        Self { topology, is_gone, zones: zones.collect_sorted() }
    }

    pub fn add_cpus(&mut self, state: &CpuState, reserved: &CpuSet) {
        // A pod's containers may share the CPUs that its init containers left.
        let mut pods = BTreeMap::<Option<&str>, CpuSet>::new();
        for (pod, container, cpus) in state.containers() {
            // Version 1 does not tell the pod.
            let pod = (!container.is_empty()).then_some(pod);
            if !pod.is_some_and(self.is_gone) {
                let held = pods.entry(pod).or_default();
                *held = held.union(cpus);
            }
        }
        let count = |cpus: &CpuSet| Quantity::from_units(cpus.len() as i128);
        for node in self.topology.numa_nodes() {
            let zone = self.zones.entry(node.id).or_insert_with(|| empty_zone(node.id));
            let allocatable = node.cpus.difference(reserved);
            let mut free = allocatable.clone();
            for (pod, cpus) in &pods {
                if let Some(pod) = pod {
                    hold(zone, pod, CPU, count(&free.intersection(cpus)));
                }
                free = free.difference(cpus);
            }
            let [capacity, allocatable, available] = [&node.cpus, &allocatable, &free].map(count);
            zone.resources.insert(CPU.into(), ZoneResource { capacity, allocatable, available });
        }
    }

    pub fn add_memory(&mut self, state: &MemoryState) {
        let bytes = |size: u64| Quantity::from_units(size.into());
        let mut unclaimed = BTreeMap::new();
        for (&id, node) in &state.nodes {
            let zone = self.zones.entry(id).or_insert_with(|| empty_zone(id));
            for (name, table) in &node.tables {
                let [capacity, allocatable, available] =
                    [table.total, table.allocatable, table.free].map(bytes);
                let counts = ZoneResource { capacity, allocatable, available };
                zone.resources.insert(name.as_str().into(), counts);
                unclaimed.insert((id, name.as_str()), table.reserved);
            }
        }
        let blocks = state.entries.iter().flat_map(|(pod, containers)| {
            containers.values().flatten().map(move |block| (pod, block))
        });
        let mut blocks: Vec<_> = blocks.collect();
        // The file does not say how a block is split, so it gets what narrower ones leave.
        blocks.stable_sort_by_key(|(_, block)| block.nodes.len());
        for (pod, block) in blocks {
            let (name, mut rest) = (block.resource.as_str(), block.size);
            for id in &block.nodes {
                let found = unclaimed.get_mut(&(*id, name)).zip(self.zones.get_mut(id));
                let Some((unclaimed, zone)) = found else { continue };
                let share = rest.min(*unclaimed);
                (rest, *unclaimed) = (rest - share, *unclaimed - share);
                if !(self.is_gone)(pod) {
                    hold(zone, pod, name, bytes(share));
                } else if let Some(counts) = zone.resources.get_mut(name) {
                    counts.available += bytes(share);
                }
            }
        }
    }

    pub fn into_zones(self) -> Vec<NumaZone> {
        self.zones.into_values().collect()
    }
}

fn empty_zone(id: u32) -> NumaZone {
    NumaZone { id, ..NumaZone::default() }
}

fn hold(zone: &mut NumaZone, pod: &str, resource: &str, amount: Quantity) {
    if amount > Quantity::ZERO {
        let held = zone.holders.entry(pod.into()).or_default();
        held.set(resource, held.amount(resource) + amount);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::{MemoryBlock, MemoryNode, MemoryTable};

    fn zones(add: impl FnOnce(&mut Occupancy)) -> Vec<NumaZone> {
        let cpus = (0..8).map(|cpu| format!("{cpu},{cpu},0,{}\n", cpu / 4 * 2));
        let lscpu = format!("# CPU,Core,Socket,Node\n{}", cpus.collect::<String>());
        let topology = Topology::parse(&lscpu).unwrap();
        let mut occupancy = Occupancy::new(&topology, &|pod| pod == "gone");
        add(&mut occupancy);
        occupancy.into_zones()
    }

    fn summary<'a>(zone: &'a NumaZone, resource: &str) -> (u32, i128, Vec<(&'a str, i128)>) {
        let held = zone.holders.iter().map(|(pod, it)| (pod.as_str(), it.amount(resource).units()));
        (zone.id, zone.resources[resource].available.units(), held.collect())
    }

    #[test]
    fn reused_cpus_count_once_and_those_of_a_gone_pod_are_free() {
        let mut state = CpuState::new("static");
        for (pod, name, cpus) in [("db", "init", "2-4"), ("db", "app", "3"), ("gone", "app", "5")] {
            state.entries.entry(pod.into()).or_default().insert(name.into(), cpus.parse().unwrap());
        }
        let zones = zones(|it| it.add_cpus(&state, &"0".parse().unwrap()));
        assert_eq!(summary(&zones[0], CPU), (0, 1, vec![("db", 2)]));
        assert_eq!(summary(&zones[1], CPU), (2, 3, vec![("db", 1)]));
    }

    #[test]
    fn a_wide_block_gets_the_memory_that_narrow_ones_leave() {
        let mut state = MemoryState::new("Static");
        for (id, reserved) in [(0, 100), (2, 50)] {
            let free = 100 - reserved;
            let table = MemoryTable { allocatable: 100, reserved, free, ..Default::default() };
            let tables = [("memory".into(), table)].into();
            state.nodes.insert(id, MemoryNode { tables, ..Default::default() });
        }
        for (pod, nodes, size) in [("db", vec![0, 2], 120), ("gone", vec![0], 30)] {
            let block =
                MemoryBlock { nodes, resource: "memory".into(), size, ..Default::default() };
            state.entries.insert(pod.into(), [("app".into(), vec![block])].into());
        }
        let zones = zones(|it| it.add_memory(&state));
        assert_eq!(summary(&zones[0], "memory"), (0, 30, vec![("db", 70)]));
        assert_eq!(summary(&zones[1], "memory"), (2, 50, vec![("db", 50)]));
    }
}
