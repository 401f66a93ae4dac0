//! How a machine's online CPUs are grouped into cores, caches, sockets and NUMA nodes.

mod cadvisor;
mod lscpu;
mod sysfs;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::{CpuId, CpuSet, MAX_CPU_ID};
use kubefit_model::StableSort;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu {
    pub id: CpuId,
    /// In a [`Topology`], the lowest CPU of the core, as in the kubelet.
    pub core: u32,
    pub socket: u32,
    pub numa_node: u32,
    /// The last-level cache, or the socket where that is not known.
    pub cache: u32,
}

/// A core, a cache, a socket or a NUMA node, with its online CPUs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub id: u32,
    pub cpus: CpuSet,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeMemory {
    /// In bytes, huge pages included.
    pub total: u64,
    /// The number of pages, by page size in bytes.
    pub huge_pages: BTreeMap<u64, u64>,
}

/// Every list is in ascending order of id, and holds only what has an online CPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology {
    cpus: Vec<Cpu>,
    online: CpuSet,
    cores: Vec<Group>,
    caches: Vec<Group>,
    sockets: Vec<Group>,
    numa_nodes: Vec<Group>,
    memory: BTreeMap<u32, NodeMemory>,
}

#[derive(Debug, thiserror::Error)]
pub enum TopologyError {
    #[error("this is not the output of `lscpu -p` or `lscpu -e`, nor cAdvisor's machine info")]
    UnknownFormat,
    #[error("line {line}: {cause}")]
    Line { line: usize, cause: String },
    #[error("this is not cAdvisor's machine info: {0}")]
    MachineInfo(#[from] serde_json::Error),
    #[error("{}: {cause}", path.display())]
    Sysfs { path: PathBuf, cause: String },
    #[error("no CPU is online")]
    NoCpus,
    #[error("CPU {0} is listed twice")]
    Repeated(CpuId),
    #[error("CPU {0} is beyond the highest possible number, {MAX_CPU_ID}")]
    TooHigh(CpuId),
}

impl Topology {
    /// From the online CPUs. A `core` need only be unique within its socket and NUMA node.
    pub fn new(mut cpus: Vec<Cpu>) -> Result<Self, TopologyError> {
        cpus.stable_sort_by_key(|cpu| cpu.id);
        let mut online = CpuSet::new();
        let mut first_threads = BTreeMap::new();
        for cpu in &mut cpus {
            if cpu.id > MAX_CPU_ID {
                return Err(TopologyError::TooHigh(cpu.id));
            }
            if !online.insert(cpu.id) {
                return Err(TopologyError::Repeated(cpu.id));
            }
            cpu.core =
                *first_threads.entry((cpu.socket, cpu.numa_node, cpu.core)).or_insert(cpu.id);
        }
        if online.is_empty() {
            return Err(TopologyError::NoCpus);
        }
        Ok(Self {
            cores: group(&cpus, |cpu| cpu.core),
            caches: group(&cpus, |cpu| cpu.cache),
            sockets: group(&cpus, |cpu| cpu.socket),
            numa_nodes: group(&cpus, |cpu| cpu.numa_node),
            memory: BTreeMap::new(),
            online,
            cpus,
        })
    }

    /// Reads saved `lscpu -p` or `lscpu -e` output, or cAdvisor's machine info.
    pub fn parse(text: &str) -> Result<Self, TopologyError> {
        let text = text.trim_start_matches('\u{FEFF}');
        if text.trim_start().starts_with('{') { cadvisor::parse(text) } else { lscpu::parse(text) }
    }

    /// `root` is where sysfs is mounted, usually `/sys`.
    pub fn from_sysfs(root: impl AsRef<Path>) -> Result<Self, TopologyError> {
        sysfs::read(root.as_ref())
    }

    pub fn online(&self) -> &CpuSet {
        &self.online
    }

    pub fn cpus(&self) -> &[Cpu] {
        &self.cpus
    }

    pub fn cores(&self) -> &[Group] {
        &self.cores
    }

    pub fn caches(&self) -> &[Group] {
        &self.caches
    }

    pub fn sockets(&self) -> &[Group] {
        &self.sockets
    }

    pub fn numa_nodes(&self) -> &[Group] {
        &self.numa_nodes
    }

    /// By NUMA node, those without CPUs included. Empty if the source does not tell, like `lscpu`.
    pub fn memory(&self) -> &BTreeMap<u32, NodeMemory> {
        &self.memory
    }

    /// The kubelet's figure: an average, rounded down.
    pub fn threads_per_core(&self) -> usize {
        self.cpus.len() / self.cores.len()
    }

    /// Every thread of the cores that `cpus` touch.
    pub fn whole_cores(&self, cpus: &CpuSet) -> CpuSet {
        let touched = self.cores.iter().filter(|core| !core.cpus.is_disjoint(cpus));
        touched.flat_map(|core| core.cpus.iter()).collect()
    }
}

fn group(cpus: &[Cpu], id_of: fn(&Cpu) -> u32) -> Vec<Group> {
    let mut groups = BTreeMap::<u32, CpuSet>::new();
    for cpu in cpus {
        groups.entry(id_of(cpu)).or_default().insert(cpu.id);
    }
    groups.into_iter().map(|(id, cpus)| Group { id, cpus }).collect()
}
