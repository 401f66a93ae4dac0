//! What follows from a kubelet's configuration on its machine, and what it would refuse there.

use std::collections::{BTreeMap, BTreeSet};

use kubefit_model::{
    CPU, CollectSorted, KubeletConfig, MEMORY, Quantity, Threshold, USUAL_IDS_PER_POD,
    is_huge_pages,
};

use super::findings::{Findings, Holder};
use super::memory_tables::Totals;
use super::{Kubelet, KubeletVersion, Root, options, requests};
use crate::{
    CpuSet, NodeMemory, PolicyError, Reservation, StaticPolicy, Topology, TopologyManager,
    TopologyPolicy,
};

/// Each `None` stands for what is unknown, or refused.
pub(super) struct Settings<'a> {
    pub root: &'a Root,
    pub kubelet: &'a Kubelet,
    pub cpu_policy: Option<&'a str>,
    pub memory_policy: Option<&'a str>,
    pub manager: TopologyManager,
    pub allocator: Option<StaticPolicy>,
    pub reserved: Option<CpuSet>,
    pub is_strict: bool,
    pub wants_whole_cores: bool,
    pub memory: Option<Totals>,
    /// The exclusive CPUs that each container is due, as far as the root tells.
    pub requests: BTreeMap<Holder, usize>,
}

impl<'a> Settings<'a> {
    pub fn of(root: &'a Root, kubelet: &'a Kubelet, findings: &mut Findings) -> Self {
        let mut settings = Self {
            root,
            kubelet,
            cpu_policy: None,
            memory_policy: None,
            manager: TopologyManager::default(),
            allocator: None,
            reserved: None,
            is_strict: false,
            wants_whole_cores: false,
            memory: kubelet.topology.as_ref().and_then(totals),
            requests: requests::exclusive_requests(root),
        };
        if let Some(version) =
            kubelet.version.filter(|release| *release > KubeletVersion::TWO_HALVES)
            && !root.files.is_empty()
        {
            findings
                .doubt(format!("kubefit knows what a kubelet reads up to 1.37, not in {version}."));
        }
        if let Some(config) = &kubelet.config {
            for field in &config.unquoted {
                findings.fatal(format!("{field} must be text: put its value in quotes."));
            }
            if config.ids_per_pod <= 0 || config.ids_per_pod % USUAL_IDS_PER_POD != 0 {
                findings.fatal(format!(
                    "userNamespaces.idsPerPod must be a multiple of {USUAL_IDS_PER_POD}."
                ));
            }
            let manager = topology_manager(config, kubelet, findings);
            settings.manager = manager;
            settings.take_cpu(config, manager, findings);
            settings.take_memory(config, findings);
        }
        settings
    }

    /// Runs `check` for the given release, or else for each that behaves differently.
    pub fn for_each_release(&self, check: impl Fn(KubeletVersion, &mut Findings)) -> Findings {
        let unknown = [KubeletVersion(31), KubeletVersion::POD_ENTRIES, KubeletVersion::TWO_HALVES];
        let releases = self.kubelet.version.map_or(unknown.to_vec(), |release| vec![release]);
        let found = releases.into_iter().map(|release| {
            let mut findings = Findings::default();
            check(release, &mut findings);
            findings
        });
        Findings::across(&found.collect::<Vec<_>>())
    }

    pub fn gate(&self, name: &str) -> Option<bool> {
        self.kubelet.config.as_ref()?.feature_gates.get(name).copied()
    }

    pub fn is_single_numa_node(&self) -> bool {
        let name = TopologyPolicy::SingleNumaNode.name();
        self.kubelet.config.as_ref().is_some_and(|it| it.topology_policy == name)
    }

    fn take_cpu(
        &mut self,
        config: &'a KubeletConfig,
        manager: TopologyManager,
        findings: &mut Findings,
    ) {
        let topology = self.kubelet.topology.as_ref();
        let policy = config.cpu_policy.as_str();
        if policy != "none" && policy != "static" {
            return findings
                .fatal(format!("cpuManagerPolicy must be none or static, not {policy:?}."));
        }
        self.cpu_policy = Some(policy);
        let listed: CpuSet = match config.reserved_cpus.parse() {
            Ok(listed) => listed,
            Err(error) => return findings.fatal(format!("reservedSystemCPUs: {error}.")),
        };
        let offline = topology.map(|it| listed.difference(it.online())).unwrap_or_default();
        if !offline.is_empty() {
            return findings.fatal(format!("{}.", PolicyError::ReservedOffline(offline)));
        }
        if policy == "none" {
            if !config.cpu_options.is_empty() {
                // The policy was more likely forgotten than changed, so the file is not blamed.
                self.cpu_policy = None;
                findings.fatal("the CPU policy none takes no cpuManagerPolicyOptions.");
            }
            return;
        }
        let count = config.reserved.get(CPU).map_or(0, |amount| amount.units());
        let reservation = match usize::try_from(count).unwrap_or(usize::MAX) {
            _ if !listed.is_empty() => Reservation::Cpus(listed),
            0 => return findings.fatal(format!("{}.", PolicyError::NothingReserved)),
            count => Reservation::Count(count),
        };
        let Some(options) = options::check(config, self.kubelet.version, findings) else { return };
        self.is_strict = options.strict_cpu_reservation;
        self.wants_whole_cores = options.full_pcpus_only;
        let Some(topology) = topology else {
            if let Reservation::Cpus(listed) = reservation {
                self.reserved = Some(listed);
            }
            return findings
                .doubt("the static policy depends on the machine's CPUs: give --topology.");
        };
        match StaticPolicy::new(topology.clone(), reservation, options, manager) {
            Ok(allocator) => {
                self.reserved = Some(allocator.reserved().clone());
                self.allocator = Some(allocator);
            }
            Err(error) => findings.fatal(format!("{error}.")),
        }
    }

    fn take_memory(&mut self, config: &'a KubeletConfig, findings: &mut Findings) {
        match config.memory_policy.as_str() {
            "None" => {}
            "Static" => check_reserved_memory(config, self.memory.as_ref(), findings),
            other => {
                return findings
                    .fatal(format!("memoryManagerPolicy must be None or Static, not {other:?}."));
            }
        }
        self.memory_policy = Some(&config.memory_policy);
    }
}

fn totals(topology: &Topology) -> Option<Totals> {
    let by_resource = |node: &NodeMemory| {
        let huge = node.huge_pages.iter().map(|(&size, pages)| {
            let name = Quantity::from_units(size.into()).exact(MEMORY);
            (format!("hugepages-{name}"), size.saturating_mul(*pages))
        });
        huge.chain([(MEMORY.to_owned(), node.total)]).collect_sorted()
    };
    let nodes = topology.memory();
    (!nodes.is_empty())
        .then(|| nodes.iter().map(|(id, node)| (*id, by_resource(node))).collect_sorted())
}

fn topology_manager(
    config: &KubeletConfig,
    kubelet: &Kubelet,
    findings: &mut Findings,
) -> TopologyManager {
    let policy = config.topology_policy.parse().inspect_err(|it| findings.fatal(format!("{it}.")));
    let policy = policy.unwrap_or_default();
    if policy == TopologyPolicy::None {
        return TopologyManager::default();
    }
    let scope = config.topology_scope.parse().inspect_err(|it| findings.fatal(format!("{it}.")));
    let most = options::most_numa_nodes(config, kubelet.version, findings);
    let topology = kubelet.topology.as_ref();
    let nodes =
        topology.map_or(0, |topology| topology.numa_nodes().len().max(topology.memory().len()));
    if nodes > most {
        findings.fatal(format!(
            "the machine has {nodes} NUMA nodes, and the topology manager allows {most}: raise \
             max-allowable-numa-nodes."
        ));
    }
    TopologyManager { policy, scope: scope.unwrap_or_default() }
}

fn check_reserved_memory(
    config: &KubeletConfig,
    machine: Option<&Totals>,
    findings: &mut Findings,
) {
    let mut sums = BTreeMap::from([(MEMORY, Quantity::ZERO)]);
    let mut seen = BTreeSet::new();
    for (node, resource, amount) in &config.reserved_memory {
        *sums.entry(resource).or_default() += *amount;
        if !seen.insert((node, resource)) || *amount == Quantity::ZERO {
            findings.fatal(format!(
                "reservedMemory must give {resource} of NUMA node {node} once, above 0."
            ));
        }
        match machine.map(|it| it.contains_key(node)) {
            Some(false) => findings.fatal(format!("reservedMemory names NUMA node {node}, which is absent.")),
            None if *node > 0 => findings.doubt(format!(
                "reservedMemory needs NUMA node {node}: give --topology as host or as cAdvisor's machine info."
            )),
            _ => {}
        }
    }
    if sums[MEMORY] == Quantity::ZERO {
        return findings.fatal("the Static memory policy needs reservedMemory.");
    }
    for resource in config.reserved.keys().filter(|it| is_huge_pages(it)) {
        sums.entry(resource).or_default();
    }
    for (resource, sum) in sums {
        let mut due = config.reserved.get(resource).copied().unwrap_or_default();
        match config.eviction_memory {
            _ if resource != MEMORY => {}
            Threshold::Amount(amount) => due += amount,
            Threshold::Share(_) => {
                findings.doubt("reservedMemory must match an eviction threshold that is a percentage of the machine's memory.");
                continue;
            }
        }
        if sum != due {
            findings.fatal(format!(
                "reservedMemory adds up to {} of {resource}, but must equal kubeReserved, \
                 systemReserved and evictionHard together: {}.",
                sum.exact(resource),
                due.exact(resource)
            ));
        }
    }
}
