//! The memory manager's tables, as a kubelet rebuilds them from the machine and the entries.

use std::collections::{BTreeMap, BTreeSet};

use kubefit_model::{CollectSorted, KubeletConfig, MEMORY};

use crate::state::{MemoryBlock, MemoryNode, MemoryState, MemoryTable};

/// Bytes, by NUMA node and resource.
pub(super) type Totals = BTreeMap<u32, BTreeMap<String, u64>>;

#[derive(Clone)]
pub(super) struct Tables(pub BTreeMap<u32, MemoryNode>);

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Misfit {
    #[error("it uses {resource} on NUMA node {node}, which the machine does not have")]
    Absent { node: u32, resource: String },
    #[error("it groups NUMA node {0} differently from another container")]
    Regrouped(u32),
    #[error("its {0} does not fit in its NUMA nodes")]
    TooLarge(String),
}

pub(super) fn recorded_totals(state: &MemoryState) -> Totals {
    let totals = |node: &MemoryNode| {
        node.tables.iter().map(|(k, it)| (k.clone(), it.total)).collect_sorted()
    };
    state.nodes.iter().map(|(id, node)| (*id, totals(node))).collect_sorted()
}

impl Tables {
    pub fn unused(totals: &Totals, config: &KubeletConfig) -> Self {
        let node = |id: u32, totals: &BTreeMap<String, u64>| {
            let huge = totals.iter().filter(|(name, _)| *name != MEMORY);
            let huge = huge.fold(0_u64, |sum, (_, bytes)| sum.saturating_add(*bytes));
            let table = |(name, &total): (&String, &u64)| {
                let reservation =
                    config.reserved_memory.iter().find(|it| it.0 == id && it.1 == *name);
                let system_reserved = reservation.map_or(0, |it| it.2.bytes().0.unsigned_abs());
                let taken = system_reserved.saturating_add(if name == MEMORY { huge } else { 0 });
                let allocatable = total.saturating_sub(taken);
                let table =
                    MemoryTable { total, system_reserved, allocatable, ..Default::default() };
                (name.clone(), MemoryTable { free: allocatable, ..table })
            };
            MemoryNode {
                tables: totals.iter().map(table).collect_sorted(),
                cells: vec![id],
                ..Default::default()
            }
        };
        Self(totals.iter().map(|(&id, totals)| (id, node(id, totals))).collect_sorted())
    }

    /// Charges as much as there is, like the kubelet, even where it then returns an error.
    pub fn charge(&mut self, block: &MemoryBlock) -> Result<(), Misfit> {
        let (mut rest, mut outcome) = (block.size, Ok(()));
        for &id in &block.nodes {
            let absent = || Misfit::Absent { node: id, resource: block.resource.clone() };
            let node = self.0.get_mut(&id).ok_or_else(absent)?;
            let table = node.tables.get_mut(&block.resource).ok_or_else(absent)?;
            let taken = rest.min(table.free);
            (table.free, table.reserved, rest) =
                (table.free - taken, table.reserved + taken, rest - taken);
            if node.assignments > 0 && !is_same_group(&node.cells, &block.nodes) {
                outcome = Err(Misfit::Regrouped(id));
            }
            node.assignments += 1;
            node.cells.clone_from(&block.nodes);
        }
        if rest > 0 { outcome.and(Err(Misfit::TooLarge(block.resource.clone()))) } else { outcome }
    }

    /// Charges all of a container's blocks, or none.
    pub fn admit(&mut self, blocks: &[MemoryBlock]) -> Result<(), Misfit> {
        let mut trial = self.clone();
        blocks.iter().try_for_each(|block| trial.charge(block))?;
        *self = trial;
        Ok(())
    }

    /// Where a file's tables depart from these.
    pub fn differences(&self, file: &BTreeMap<u32, MemoryNode>, by_group: bool) -> Vec<String> {
        if !self.0.keys().eq(file.keys()) {
            let (had, has) = (file.keys(), self.0.keys());
            return vec![format!("it lists the NUMA nodes {had:?}, but the machine has {has:?}")];
        }
        let mut found = Vec::new();
        for ((id, real), recorded) in self.0.iter().zip(file.values()) {
            let mut differs = |what: &str, had: String, is: String| {
                let differs = had != is;
                found.extend(differs.then(|| {
                    format!("NUMA node {id} has {what} {had} in the file, but {is} in fact")
                }));
                differs
            };
            let names =
                |node: &MemoryNode| node.tables.keys().cloned().collect::<Vec<_>>().join(", ");
            let group = |node: &MemoryNode| format!("{:?}", sorted(&node.cells));
            differs(
                "an assignment count of",
                recorded.assignments.to_string(),
                real.assignments.to_string(),
            );
            differs("the group", group(recorded), group(real));
            if differs("the resources", names(recorded), names(real)) {
                continue;
            }
            for name in real.tables.keys() {
                type Amount = fn(&MemoryTable) -> u64;
                let amounts: [(&str, bool, Amount); 5] = [
                    ("total", false, |table| table.total),
                    ("system-reserved", false, |table| table.system_reserved),
                    ("allocatable", false, |table| table.allocatable),
                    ("assigned", by_group, |table| table.reserved),
                    ("free", by_group, |table| table.free),
                ];
                // The first difference explains those after it.
                for (what, is_summed, amount) in amounts {
                    let over = if is_summed { recorded.cells.as_slice() } else { &[*id] };
                    let sum = |nodes: &BTreeMap<u32, MemoryNode>| {
                        let tables = over.iter().filter_map(|it| nodes.get(it)?.tables.get(name));
                        tables.map(|it| u128::from(amount(it))).sum::<u128>().to_string()
                    };
                    if differs(&format!("{what} {name} of"), sum(file), sum(&self.0)) {
                        break;
                    }
                }
            }
        }
        found
    }

    /// The sets of nodes that a new container could get.
    pub fn groups(&self) -> BTreeSet<Vec<u32>> {
        let unused = self.0.iter().filter(|(_, node)| node.assignments == 0).map(|(id, _)| *id);
        self.0.values().map(|node| node.cells.clone()).chain([unused.collect()]).collect_sorted()
    }
}

fn sorted(nodes: &[u32]) -> Vec<u32> {
    let mut nodes = nodes.to_vec();
    nodes.sort_unstable();
    nodes
}

fn is_same_group(one: &[u32], other: &[u32]) -> bool {
    sorted(one) == sorted(other)
}
