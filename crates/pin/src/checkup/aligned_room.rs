//! Whether the containers that lose an entry find CPUs and memory again, where their pods need them.
//!
//! A topology manager that can refuse judges both together, and holds a container to the NUMA nodes
//! of whatever it keeps. A running pod that it cannot align is failed.

use std::collections::{BTreeMap, BTreeSet};

use kubefit_model::{CollectSorted, MEMORY, TopologyScope};

use super::findings::Holder;
use super::held::{Held, held};
use super::memory_repair::{blocks, unused_tables};
use super::requests::guaranteed_requests;
use super::settings::Settings;
use super::{Root, StateFile};
use crate::state::{CpuState, DeviceState, MemoryBlock, MemoryState};
use crate::{ContainerAmounts, ContainerRole, Counts, CpuSet, PerNumaNode, Topology};

/// The kubelet readmits pods in an order that the files do not tell, so every one is tried.
const MOST_STEPS: usize = 20_000;

/// The entries of a root's two managers.
struct Entries {
    cpus: Option<CpuState>,
    memory: Option<MemoryState>,
    held: Held,
    blocks: BTreeMap<Holder, Vec<MemoryBlock>>,
}

struct Displaced {
    holder: Holder,
    /// CPUs, then each kind of memory.
    amounts: Vec<u64>,
    /// The NUMA nodes of what it keeps.
    ties: BTreeSet<u32>,
}

impl Entries {
    fn of(root: &Root, settings: &Settings) -> Self {
        let cpus = root.files.get(&StateFile::Cpu).and_then(|it| CpuState::parse(it).ok());
        let memory = root.files.get(&StateFile::Memory).and_then(|it| MemoryState::parse(it).ok());
        let cpus = cpus.map(|it| it.state).filter(|state| state.policy == "static");
        let mut memory = memory.map(|it| it.state).filter(|state| state.policy == "Static");
        // As the kubelet fills in a blank file.
        if let Some(blank) = memory.as_mut().filter(|state| state.nodes.is_empty()) {
            blank.nodes = unused_tables(blank, settings).map(|it| it.0).unwrap_or_default();
        }
        let all = memory.iter().flat_map(blocks).map(|(holder, blocks)| (holder, blocks.to_vec()));
        Self {
            held: cpus.as_ref().map(held).unwrap_or_default(),
            blocks: all.collect_sorted(),
            cpus,
            memory,
        }
    }

    /// What is free of CPUs, and of each of these kinds of memory.
    fn counts(&self, kinds: &[&str], topology: &Topology, reserved: &CpuSet) -> Vec<Counts> {
        let by_node = |count: &dyn Fn(u32, &CpuSet) -> u64| -> PerNumaNode {
            topology.numa_nodes().iter().map(|node| count(node.id, &node.cpus)).collect()
        };
        let free = self
            .cpus
            .as_ref()
            .map(|state| state.default_set.difference(reserved))
            .unwrap_or_default();
        let cpus = Counts {
            capacity: by_node(&|_, cpus| cpus.len() as u64),
            free: by_node(&|_, cpus| cpus.intersection(&free).len() as u64),
            follows_init: true,
            groups: PerNumaNode::new(),
        };
        let node = |id: u32| self.memory.as_ref()?.nodes.get(&id);
        let position = |id: &u32| topology.numa_nodes().iter().position(|node| node.id == *id);
        let group = |id: u32, _: &CpuSet| {
            let cells =
                node(id).filter(|it| it.assignments > 0).into_iter().flat_map(|it| &it.cells);
            cells.filter_map(position).fold(0, |mask, at| mask | 1 << (at % 64))
        };
        let memory = kinds.iter().map(|&kind| {
            let table = |id: u32| node(id)?.tables.get(kind);
            Counts {
                capacity: by_node(&|id, _| table(id).map_or(0, |it| it.allocatable)),
                free: by_node(&|id, _| table(id).map_or(0, |it| it.free)),
                groups: if kind == MEMORY { by_node(&group) } else { PerNumaNode::new() },
                follows_init: false,
            }
        });
        [cpus].into_iter().chain(memory).collect()
    }

    /// One that got its share under a looser policy. A kubelet admits each pod again as it starts,
    /// and offers it only what it holds.
    fn misaligned(
        &self,
        machine: &[Counts],
        kinds: &[&str],
        topology: &Topology,
        settings: &Settings,
    ) -> Option<&Holder> {
        let nodes = || topology.numa_nodes().iter();
        let is_refused = |holder: &&Holder| {
            let cpus = self.held.get(*holder).cloned().unwrap_or_default();
            let mut own = machine.to_vec();
            own[0].free = nodes().map(|node| node.cpus.intersection(&cpus).len() as u64).collect();
            let mut amounts = vec![cpus.len() as u64];
            for (counts, kind) in own[1..].iter_mut().zip(kinds) {
                let block = self
                    .blocks
                    .get(*holder)
                    .and_then(|all| all.iter().find(|it| it.resource == *kind));
                let share = |id: u32| {
                    block
                        .filter(|it| it.nodes.contains(&id))
                        .map_or(0, |it| it.size.div_ceil(it.nodes.len() as u64))
                };
                (counts.free, counts.groups) =
                    (nodes().map(|node| share(node.id)).collect(), PerNumaNode::new());
                amounts.push(block.map_or(0, |it| it.size));
            }
            let container = ContainerAmounts { role: ContainerRole::App, amounts: &amounts };
            settings.manager.admit(&mut own, &[container]).is_err()
        };
        // A container may lie anywhere within the several NUMA nodes that its pod was given.
        let is_judged_alone =
            settings.manager.scope == TopologyScope::Container || settings.is_single_numa_node();
        let holders = self.held.keys().chain(self.blocks.keys());
        holders.filter(|it| is_judged_alone && !settings.root.is_gone(it)).find(is_refused)
    }
}

/// Why only a drain is safe, if that is so. Only files that `are_changed` displace a container.
pub(super) fn shortage(mended: &Root, are_changed: bool, settings: &Settings) -> Option<String> {
    let topology =
        settings.kubelet.topology.as_ref().filter(|_| settings.manager.policy.can_refuse())?;
    let (before, after) = (Entries::of(settings.root, settings), Entries::of(mended, settings));
    let kinds: BTreeSet<&str> = before
        .blocks
        .values()
        .flatten()
        .map(|it| it.resource.as_str())
        .chain([MEMORY])
        .collect_sorted();
    let kinds = Vec::from_iter(kinds);
    let machine = after.counts(&kinds, topology, &settings.reserved.clone().unwrap_or_default());
    if let Some(holder) = after.misaligned(&machine, &kinds, topology, settings) {
        return Some(format!(
            "What {holder} holds is not aligned as {} demands, so the kubelet would fail its running pod.",
            settings.manager.policy.name()
        ));
    }
    let displaced = are_changed.then(|| displaced(&before, &after, &kinds, topology, settings))?;
    let mut search = Search { settings, topology, seen: BTreeSet::new() };
    let holder = search.rejected(&machine, &Vec::from_iter(&displaced))?;
    Some(format!(
        "{holder} may find no NUMA node that has its CPUs, memory and devices together, and the \
         kubelet would then fail its running pod."
    ))
}

fn displaced(
    before: &Entries,
    after: &Entries,
    kinds: &[&str],
    topology: &Topology,
    settings: &Settings,
) -> Vec<Displaced> {
    let devices = settings
        .root
        .files
        .get(&StateFile::DevicePlugins)
        .and_then(|it| DeviceState::parse(it).ok());
    let devices = devices.map(|parsed| parsed.state.numa_nodes).unwrap_or_default();
    let requests = guaranteed_requests(settings.root);
    let all: BTreeSet<&Holder> =
        before.held.keys().chain(before.blocks.keys()).chain(requests.keys()).collect_sorted();
    let is_by_pod = settings.manager.scope == TopologyScope::Pod;
    let mut found: Vec<Displaced> = Vec::new();
    for holder in all.into_iter().filter(|it| !settings.root.is_gone(it)) {
        let cpus =
            before.held.get(holder).map(CpuSet::len).or(settings.requests.get(holder).copied());
        let cpus = cpus.filter(|_| after.cpus.is_some() && !after.held.contains_key(holder));
        let bytes =
            kinds.iter().map(|&kind| match (before.blocks.get(holder), requests.get(holder)) {
                _ if after.memory.is_none() || after.blocks.contains_key(holder) => 0,
                (Some(lost), _) => lost
                    .iter()
                    .filter(|it| it.resource == kind)
                    .map(|it| it.size)
                    .fold(0, u64::saturating_add),
                (None, Some([_, memory])) if kind == MEMORY => {
                    memory.units().try_into().unwrap_or(u64::MAX)
                }
                (None, _) => 0,
            });
        let amounts: Vec<u64> = [cpus.unwrap_or(0) as u64].into_iter().chain(bytes).collect();
        if amounts.iter().all(|amount| *amount == 0) {
            continue;
        }
        let is_tied =
            |other: &Holder| if is_by_pod { other.is_of_same_pod(holder) } else { other == holder };
        if let Some(same) = found.last_mut().filter(|it| is_tied(&it.holder)) {
            same.amounts
                .iter_mut()
                .zip(amounts)
                .for_each(|(sum, it)| *sum = sum.saturating_add(it));
            continue;
        }
        let mut ties = BTreeSet::new();
        // Any other of its pod may be an init container, which ties it and has too few CPUs for it to reuse.
        let is_near = |other: &Holder, cpus: &CpuSet| {
            is_tied(other) || other.is_of_same_pod(holder) && (cpus.len() as u64) < amounts[0]
        };
        for (_, cpus) in after.held.iter().filter(|(other, cpus)| is_near(other, cpus)) {
            ties.extend(
                topology
                    .numa_nodes()
                    .iter()
                    .filter(|it| !it.cpus.is_disjoint(cpus))
                    .map(|it| it.id),
            );
        }
        for (_, blocks) in after.blocks.iter().filter(|(other, _)| is_tied(other)) {
            ties.extend(blocks.iter().flat_map(|block| &block.nodes));
        }
        for (_, nodes) in devices.iter().filter(|((pod, name), _)| is_tied(&Holder::new(pod, name)))
        {
            ties.extend(nodes);
        }
        found.push(Displaced { holder: holder.clone(), amounts, ties });
    }
    found
}

/// Containers that are alike in this need not be told apart.
type Demand<'a> = (&'a [u64], &'a BTreeSet<u32>);

struct Search<'a> {
    settings: &'a Settings<'a>,
    topology: &'a Topology,
    seen: BTreeSet<(Vec<PerNumaNode>, Vec<Demand<'a>>)>,
}

impl<'a> Search<'a> {
    /// One that is rejected in some order, or that the search did not get to.
    fn rejected(&mut self, machine: &[Counts], waiting: &[&'a Displaced]) -> Option<&'a Holder> {
        let free = machine.iter().map(|counts| counts.free.clone()).collect();
        let mut kinds = Vec::from_iter(waiting.iter().map(|it| (&it.amounts[..], &it.ties)));
        kinds.sort_unstable();
        if self.is_roomy(machine, waiting) || !self.seen.insert((free, kinds)) {
            return None;
        }
        waiting.iter().enumerate().find_map(|(at, next)| match self.admit(machine, next) {
            Some(after) if self.seen.len() < MOST_STEPS => {
                self.rejected(&after, &[&waiting[..at], &waiting[at + 1..]].concat())
            }
            _ => Some(&next.holder),
        })
    }

    fn may_use(&self, ties: &BTreeSet<u32>, at: usize) -> bool {
        ties.is_empty() || ties.contains(&self.topology.numa_nodes()[at].id)
    }

    /// Whether each has a NUMA node that would hold all who may go there.
    fn is_roomy(&self, machine: &[Counts], waiting: &[&Displaced]) -> bool {
        let holds_all = |&at: &usize| {
            machine.iter().enumerate().all(|(resource, counts)| {
                let asked = waiting
                    .iter()
                    .filter(|it| self.may_use(&it.ties, at))
                    .map(|it| it.amounts[resource]);
                asked.fold(0, u64::saturating_add) <= counts.free[at]
                    && counts.groups.get(at).is_none_or(|group| group.count_ones() <= 1)
            })
        };
        let roomy = Vec::from_iter((0..self.topology.numa_nodes().len()).filter(holds_all));
        waiting
            .iter()
            .all(|it| it.ties.len() <= 1 && roomy.iter().any(|&at| self.may_use(&it.ties, at)))
    }

    fn admit(
        &self,
        machine: &[Counts],
        Displaced { amounts, ties, .. }: &Displaced,
    ) -> Option<Vec<Counts>> {
        // Hints merge only if they are as wide as each other, which is sure only of single nodes.
        if ties.len() > 1 {
            return None;
        }
        let is_open = |at: usize| self.may_use(ties, at);
        let mut after = machine.to_vec();
        for counts in &mut after {
            counts
                .free
                .iter_mut()
                .enumerate()
                .filter(|(at, _)| !is_open(*at))
                .for_each(|(_, free)| *free = 0);
        }
        self.settings
            .manager
            .admit(&mut after, &[ContainerAmounts { role: ContainerRole::App, amounts }])
            .ok()?;
        for (counts, before) in after.iter_mut().zip(machine) {
            (0..before.free.len())
                .filter(|at| !is_open(*at))
                .for_each(|at| counts.free[at] = before.free[at]);
        }
        Some(after)
    }
}
