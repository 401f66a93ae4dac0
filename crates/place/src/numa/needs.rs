//! Reports and pods, as the counts and claims that the topology manager judges.

use kubefit_model::{
    CPU, Container, EPHEMERAL_STORAGE, MEMORY, NodeTopology, NumaZone, PODS, PodSpec, QosClass,
    Quantity, StableSort, Text, TopologyPolicy, TopologyScope, ZoneResource, is_extended_resource,
    is_huge_pages,
};
use kubefit_pin::{ContainerAmounts, ContainerRole, Counts, PerNumaNode, TopologyManager};

/// A node as it was reported. The lists have an item for each aligned resource.
#[derive(Debug)]
pub(super) struct Machine {
    pub manager: TopologyManager,
    /// Its one zone stands for all of its NUMA nodes.
    pub is_whole: bool,
    /// CPU comes first.
    pub resources: Vec<Text>,
    pub counts: Vec<Counts>,
    pub allocatable: Vec<PerNumaNode>,
}

/// The containers that need alignment, in starting order, with an amount of each resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Needs(pub Vec<(ContainerRole, Vec<u64>)>);

/// False if no report can keep the pod off a node.
pub fn may_need_alignment(spec: &PodSpec) -> bool {
    let mut containers = spec.init_containers.iter().chain(&spec.containers);
    can_be_pinned(spec)
        || containers.any(|it| it.requests.iter().any(|(name, _)| is_extended_resource(name)))
}

fn can_be_pinned(spec: &PodSpec) -> bool {
    spec.requests.is_empty() && spec.limits.is_empty() && spec.qos_class() == QosClass::Guaranteed
}

pub(super) fn is_memory(resource: &str) -> bool {
    resource == MEMORY || is_huge_pages(resource)
}

/// What is left to judge where the topology manager refuses nothing: the memory manager still
/// refuses what its groups cannot hold.
pub(super) fn memory_alone(mut report: NodeTopology) -> NodeTopology {
    report.zones.iter_mut().for_each(|zone| zone.resources.retain(|name, _| is_memory(name)));
    NodeTopology { policy: TopologyPolicy::BestEffort, scope: TopologyScope::Container, ..report }
}

/// Whole units, rounded down, and few enough that sums over zones and containers cannot wrap.
pub(super) fn units(amount: Quantity) -> u64 {
    (amount.millis() / 1000).clamp(0, 1 << 48) as u64
}

impl Machine {
    /// Exporters list a resource that the kubelet does not align with nothing allocatable.
    pub fn new(report: &NodeTopology) -> Self {
        let zones = &report.zones[..report.zones.len().min(kubefit_pin::MAX_NUMA_NODES)];
        let mut resources: Vec<Text> = (zones.iter().flat_map(|zone| &zone.resources))
            .filter(|(name, it)| {
                units(it.allocatable) > 0 && ![EPHEMERAL_STORAGE, PODS].contains(&name.as_str())
            })
            .map(|(name, _)| name.clone())
            .collect();
        resources.stable_sort_by_key(|name| (name != CPU, name.clone()));
        resources.dedup();
        let column = |name: &Text, field: fn(&ZoneResource) -> Quantity| -> PerNumaNode {
            let of_zone = |zone: &NumaZone| zone.resources.get(name).map(field);
            zones.iter().map(|zone| of_zone(zone).map_or(0, units)).collect()
        };
        let counts = resources.iter().map(|name| Counts {
            capacity: match is_memory(name) {
                true => column(name, |resource| resource.allocatable),
                false => column(name, |resource| resource.capacity),
            },
            free: column(name, |resource| resource.available),
            follows_init: !is_memory(name),
            groups: PerNumaNode::new(),
        });
        let counts = counts.collect();
        let allocatable =
            resources.iter().map(|name| column(name, |resource| resource.allocatable)).collect();
        let manager = TopologyManager { policy: report.policy, scope: report.scope };
        Self { manager, is_whole: false, resources, counts, allocatable }
    }

    pub fn memory(&self) -> Option<usize> {
        self.resources.iter().position(|name| name == MEMORY)
    }

    /// How many more CPUs than the counts show may stay with its init containers. The allocator
    /// prefers whole cores to CPUs that it could reuse, so only the same number is sure to be the same CPUs.
    pub fn may_strand(&self, needs: &Needs) -> u64 {
        let asked = needs
            .0
            .iter()
            .filter(|_| self.resources[0] == CPU)
            .map(|(role, amounts)| (*role, amounts[0]));
        let asked = Vec::from_iter(asked.filter(|(_, cpus)| *cpus > 0));
        let init =
            asked.iter().filter(|(role, _)| *role == ContainerRole::Init).map(|(_, cpus)| *cpus);
        let is_sure =
            asked.windows(2).all(|pair| pair[0].0 != ContainerRole::Init || pair[0].1 == pair[1].1);
        let all = init.clone().fold(needs.lasting(0), u64::saturating_add);
        if is_sure { 0 } else { all - init.fold(needs.lasting(0), u64::max) }
    }

    /// What pods held of a resource in all zones together.
    pub fn used(&self, resource: usize) -> u64 {
        let zones = self.allocatable[resource].iter().zip(&self.counts[resource].free);
        zones.map(|(all, free)| all.saturating_sub(*free)).sum()
    }

    /// `None` if nothing of the pod is aligned here.
    pub fn needs(&self, spec: &PodSpec) -> Option<Needs> {
        let is_pinned = can_be_pinned(spec);
        let amount = |container: &Container, name: &Text| {
            let asked = container.requests.amount(name);
            let is_aligned = match name.as_str() {
                CPU => is_pinned && asked.millis() % 1000 == 0,
                name => is_pinned || !is_memory(name),
            };
            if is_aligned { units(Quantity::from_units(asked.units())) } else { 0 }
        };
        let early = spec.init_containers.iter().map(|container| match container.sidecar {
            true => (ContainerRole::Sidecar, container),
            false => (ContainerRole::Init, container),
        });
        let containers = early.chain(spec.containers.iter().map(|it| (ContainerRole::App, it)));
        let containers: Vec<(ContainerRole, Vec<u64>)> = containers
            .map(|(role, it)| (role, self.resources.iter().map(|name| amount(it, name)).collect()))
            .filter(|(_, amounts): &(_, Vec<u64>)| amounts.iter().any(|amount| *amount > 0))
            .collect();
        (!containers.is_empty()).then_some(Needs(containers))
    }
}

impl Needs {
    pub fn containers(&self) -> Vec<ContainerAmounts<'_>> {
        self.0.iter().map(|(role, amounts)| ContainerAmounts { role: *role, amounts }).collect()
    }

    /// Those of the containers that run for as long as the pod does.
    pub fn lasting_amounts(&self) -> impl Iterator<Item = &Vec<u64>> {
        self.0.iter().filter(|(role, _)| *role != ContainerRole::Init).map(|(_, amounts)| amounts)
    }

    /// What the pod is sure to hold of a resource.
    pub fn lasting(&self, resource: usize) -> u64 {
        self.lasting_amounts().map(|amounts| amounts[resource]).fold(0, u64::saturating_add)
    }
}
