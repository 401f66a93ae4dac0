//! The kubelet's static CPU policy: what is reserved, and which CPUs a container gets.

mod options;
mod packing;
mod resizing;
mod spreading;

pub(crate) use options::boolean;
pub use options::{OptionError, PolicyOptions};

use crate::alignment::pod_peak;
use crate::{
    ContainerRole, CpuSet, MAX_NUMA_NODES, Need, NumaMask, PerNumaNode, Topology, TopologyManager,
    TopologyPolicy, TopologyScope,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reservation {
    /// `reservedSystemCPUs`.
    Cpus(CpuSet),
    /// The CPU of `kubeReserved` plus that of `systemReserved`, rounded up.
    Count(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContainerRequest {
    pub role: ContainerRole,
    /// Exclusive CPUs: 0 for a container that runs on the shared pool.
    pub cpus: usize,
}

#[derive(Clone, Debug)]
pub struct StaticPolicy {
    topology: Topology,
    reserved: CpuSet,
    options: PolicyOptions,
    manager: TopologyManager,
}

/// Why a kubelet so configured would not start.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PolicyError {
    #[error(
        "the static policy needs a reserved CPU: set reservedSystemCPUs, or cpu in kubeReserved or systemReserved"
    )]
    NothingReserved,
    #[error("reserved CPUs {0} are not online")]
    ReservedOffline(CpuSet),
    #[error("{reserved} CPUs are to be reserved, but the machine has {online}")]
    TooManyReserved { reserved: usize, online: usize },
    #[error("the machine has {0} NUMA nodes, and the topology manager can handle {MAX_NUMA_NODES}")]
    TooManyNumaNodes(usize),
}

/// Why the kubelet would turn a pod away.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("needs {needed} exclusive CPUs; {free} are free")]
    NotEnoughCpus { needed: usize, free: usize },
    #[error(
        "needs {needed} CPUs, which is not whole cores of {threads_per_core} threads (SMTAlignmentError)"
    )]
    PartOfACore { needed: usize, threads_per_core: usize },
    #[error("needs {needed} CPUs in whole cores; {free} are free (SMTAlignmentError)")]
    NotEnoughCores { needed: usize, free: usize },
    #[error(
        "needs {needed} CPUs aligned as {} demands; the NUMA nodes have {free:?} free (TopologyAffinityError)", policy.name()
    )]
    Misaligned { needed: usize, policy: TopologyPolicy, free: Vec<u64> },
}

impl ContainerRequest {
    /// A container is pinned only if it asks for whole CPUs and its pod is `guaranteed`: of that
    /// class, and without pod-level resources.
    pub fn new(role: ContainerRole, guaranteed: bool, millicores: u64) -> Self {
        let pinned = guaranteed && millicores.is_multiple_of(1000);
        let cpus = if pinned { (millicores / 1000).try_into().unwrap_or(usize::MAX) } else { 0 };
        Self { role, cpus }
    }
}

impl StaticPolicy {
    pub fn new(
        topology: Topology,
        reservation: Reservation,
        options: PolicyOptions,
        manager: TopologyManager,
    ) -> Result<Self, PolicyError> {
        let numa_nodes = topology.numa_nodes().len();
        if manager.policy != TopologyPolicy::None && numa_nodes > MAX_NUMA_NODES {
            return Err(PolicyError::TooManyNumaNodes(numa_nodes));
        }
        let mut policy = Self { topology, reserved: CpuSet::new(), options, manager };
        let online = policy.topology.online();
        policy.reserved = match reservation {
            Reservation::Cpus(cpus) if cpus.is_subset(online) => cpus,
            Reservation::Cpus(cpus) => {
                return Err(PolicyError::ReservedOffline(cpus.difference(online)));
            }
            Reservation::Count(reserved) => policy
                .pick(online, reserved)
                .ok_or(PolicyError::TooManyReserved { reserved, online: online.len() })?,
        };
        if policy.reserved.is_empty() {
            return Err(PolicyError::NothingReserved);
        }
        Ok(policy)
    }

    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    pub fn topology_policy(&self) -> TopologyPolicy {
        self.manager.policy
    }

    pub fn reserved(&self) -> &CpuSet {
        &self.reserved
    }

    /// The shared pool of an empty machine, which the pool and the pins must always add up to.
    pub fn all_cpus(&self) -> CpuSet {
        let online = self.topology.online();
        if self.options.strict_cpu_reservation {
            online.difference(&self.reserved)
        } else {
            online.clone()
        }
    }

    /// The CPUs of each of a new pod's containers, which come in starting order. All of them leave
    /// the `shared` pool until the pod goes, those of init containers too.
    pub fn admit(
        &self,
        shared: &CpuSet,
        containers: &[ContainerRequest],
    ) -> Result<Vec<CpuSet>, Rejection> {
        let (mut shared, mut reusable) = (shared.clone(), CpuSet::new());
        let peak = pod_peak(containers.iter().map(|request| (request.role, request.cpus as u64)));
        let pod_mask = match self.manager.scope {
            TopologyScope::Pod => Some(self.align(&shared, &reusable, peak as usize)?),
            TopologyScope::Container => None,
        };
        let mut assigned = Vec::new();
        for request in containers {
            let cpus = match pod_mask {
                Some(mask) => self.allocate_within(mask, &shared, &reusable, request.cpus)?,
                None => self.allocate(&shared, &reusable, request.cpus)?,
            };
            shared = shared.difference(&cpus);
            reusable = match request.role {
                ContainerRole::Init => reusable.union(&cpus),
                ContainerRole::Sidecar | ContainerRole::App => reusable.difference(&cpus),
            };
            assigned.push(cpus);
        }
        Ok(assigned)
    }

    /// The CPUs of one container, from the `shared` pool and what its pod's init containers left.
    pub fn allocate(
        &self,
        shared: &CpuSet,
        reusable: &CpuSet,
        count: usize,
    ) -> Result<CpuSet, Rejection> {
        self.allocate_within(self.align(shared, reusable, count)?, shared, reusable, count)
    }

    fn candidates(&self, shared: &CpuSet, reusable: &CpuSet) -> CpuSet {
        shared.union(reusable).intersection(self.topology.online()).difference(&self.reserved)
    }

    fn align(
        &self,
        shared: &CpuSet,
        reusable: &CpuSet,
        count: usize,
    ) -> Result<Option<NumaMask>, Rejection> {
        if count == 0 {
            return Ok(None);
        }
        let by_node = |cpus: &CpuSet| -> PerNumaNode {
            self.topology
                .numa_nodes()
                .iter()
                .map(|node| node.cpus.intersection(cpus).len() as u64)
                .collect()
        };
        let need = Need {
            least_width: 0,
            amount: count as u64,
            capacity: &by_node(self.topology.online()),
            free: &by_node(&self.candidates(shared, reusable)),
            anchors: NumaMask::holding(&by_node(reusable)),
            groups: &[],
        };
        let policy = self.manager.policy;
        self.manager.align(&[need]).map_err(|_| Rejection::Misaligned {
            needed: count,
            policy,
            free: need.free.to_vec(),
        })
    }

    fn allocate_within(
        &self,
        mask: Option<NumaMask>,
        shared: &CpuSet,
        reusable: &CpuSet,
        count: usize,
    ) -> Result<CpuSet, Rejection> {
        if self.options.full_pcpus_only {
            self.check_whole_cores(shared, count)?;
        }
        let free = self.candidates(shared, reusable);
        let shortage = || Rejection::NotEnoughCpus { needed: count, free: free.len() };
        let nodes = mask.into_iter().flat_map(NumaMask::positions);
        let hinted = nodes.flat_map(|position| self.topology.numa_nodes()[position].cpus.iter());
        let hinted = free.intersection(&hinted.collect());
        let aligned = self.pick(&hinted, count.min(hinted.len())).ok_or_else(shortage)?;
        let rest =
            self.pick(&free.difference(&aligned), count - aligned.len()).ok_or_else(shortage)?;
        Ok(aligned.union(&rest))
    }

    fn check_whole_cores(&self, shared: &CpuSet, needed: usize) -> Result<(), Rejection> {
        let threads_per_core = self.topology.threads_per_core();
        if !needed.is_multiple_of(threads_per_core) {
            return Err(Rejection::PartOfACore { needed, threads_per_core });
        }
        // Like the kubelet, this leaves out what init containers could hand on.
        let free = shared.difference(&self.topology.whole_cores(&self.reserved)).len();
        if needed > free {
            return Err(Rejection::NotEnoughCores { needed, free });
        }
        Ok(())
    }

    fn pick(&self, free: &CpuSet, count: usize) -> Option<CpuSet> {
        let options = self.options;
        let step = if options.full_pcpus_only { self.topology.threads_per_core() } else { 1 };
        let spread = options
            .distribute_cpus_across_numa
            .then(|| spreading::spread(&self.topology, free, count, step));
        let by_cache = options.prefer_align_cpus_by_uncorecache;
        spread.flatten().or_else(|| packing::pack(&self.topology, free, count, by_cache))
    }
}
