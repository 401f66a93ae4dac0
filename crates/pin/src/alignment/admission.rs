//! A whole pod's admission, predicted from what each NUMA node has free.

use smallvec::{SmallVec, smallvec};

use super::{
    ContainerRole, MAX_NUMA_NODES, Need, NumaMask, TopologyManager, TopologyScope, pod_peak,
};

pub type PerNumaNode = SmallVec<[u64; 8]>;

/// One aligned resource of a machine, in any unit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// What an empty machine has. For CPUs, that includes the reserved ones.
    pub capacity: PerNumaNode,
    pub free: PerNumaNode,
    /// Whether a container must go where its pod's init containers left some of this resource.
    /// True of CPUs and devices, but not of memory.
    pub follows_init: bool,
    /// For memory: the mask of the nodes that each node serves with, or 0 while it serves nobody.
    /// Empty for any other resource.
    pub groups: PerNumaNode,
}

/// What one container asks for.
#[derive(Clone, Copy, Debug)]
pub struct ContainerAmounts<'a> {
    pub role: ContainerRole,
    /// One for each of the machine's [`Counts`]; 0 where the container needs no alignment.
    pub amounts: &'a [u64],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NumaRefusal {
    /// The position of the refused container, or `None` if the pod was judged as a whole.
    pub container: Option<usize>,
    /// The position of the resource that falls short.
    pub resource: usize,
    pub amount: u64,
    /// How many NUMA nodes the policy lets that amount span.
    pub width: u32,
    /// What was free at that point, after the pod's earlier containers.
    pub free: PerNumaNode,
    /// There is room for this resource alone, but not where the other resources, or the pod's init
    /// containers, need to be.
    pub room_elsewhere: bool,
    /// There is room, but the memory manager has grouped its NUMA nodes otherwise.
    pub is_grouped: bool,
}

impl TopologyManager {
    /// Admits a pod, whose `containers` come in starting order, and takes what it holds from `machine`.
    /// After a refusal `machine` is partly charged, so pass a copy. Nothing is allocated on the heap
    /// for up to 8 NUMA nodes and 4 resources.
    pub fn admit(
        self,
        machine: &mut [Counts],
        containers: &[ContainerAmounts],
    ) -> Result<(), NumaRefusal> {
        self.admit_stranding(machine, containers, false)
    }

    /// If it `strands`, one of the CPUs that init containers leave is never reused, and so ties every
    /// later container to its NUMA node. CPUs must then be the machine's first resource.
    pub fn admit_stranding(
        self,
        machine: &mut [Counts],
        containers: &[ContainerAmounts],
        strands: bool,
    ) -> Result<(), NumaRefusal> {
        // Until the pod is through, `free` includes what is reusable.
        let mut reusable: SmallVec<[PerNumaNode; 4]> =
            machine.iter().map(|counts| smallvec![0; counts.free.len()]).collect();
        let mut mask = None;
        if self.scope == TopologyScope::Pod {
            let peak = |resource| {
                pod_peak(
                    containers.iter().map(|container| (container.role, container.amount(resource))),
                )
            };
            mask = self.judge(machine, &reusable, None, peak)?;
        }
        for (position, container) in containers.iter().enumerate() {
            if self.scope == TopologyScope::Container {
                mask = self.judge(machine, &reusable, Some(position), |resource| {
                    container.amount(resource)
                })?;
            }
            for (resource, (counts, reusable)) in machine.iter_mut().zip(&mut reusable).enumerate()
            {
                let tied =
                    NumaMask::holding(reusable).positions().filter(|_| strands && resource == 0);
                counts.charge(reusable, container.role, container.amount(resource), mask);
                tied.for_each(|node| reusable[node] = reusable[node].max(counts.free[node].min(1)));
            }
        }
        // What no later container reused stays with the init container until the pod goes.
        for (counts, stranded) in machine.iter_mut().zip(&reusable) {
            counts.free.iter_mut().zip(stranded).for_each(|(free, stranded)| *free -= stranded);
        }
        Ok(())
    }

    fn judge(
        self,
        machine: &[Counts],
        reusable: &[PerNumaNode],
        container: Option<usize>,
        amount_of: impl Fn(usize) -> u64,
    ) -> Result<Option<NumaMask>, NumaRefusal> {
        let asked = (0..machine.len()).filter(|resource| amount_of(*resource) > 0);
        let own_need = |resource: usize| {
            let Counts { capacity, free, follows_init, groups } = &machine[resource];
            let anchors =
                if *follows_init { NumaMask::holding(&reusable[resource]) } else { NumaMask(0) };
            Need { amount: amount_of(resource), capacity, free, anchors, groups, least_width: 0 }
        };
        let is_memory = |resource: &usize| !machine[*resource].follows_init;
        let widest = asked.clone().filter(is_memory).map(|it| own_need(it).own_width()).max();
        let need_of = |resource: usize| Need {
            least_width: widest.filter(|_| is_memory(&resource)).unwrap_or(0),
            ..own_need(resource)
        };
        let needs: SmallVec<[Need; 4]> = asked.clone().map(need_of).collect();
        self.align(&needs).map_err(|_| {
            let alone = |resource| Need { anchors: NumaMask(0), ..need_of(resource) };
            let short = asked.clone().find(|resource| self.align(&[alone(*resource)]).is_err());
            let resource = short.or(asked.clone().next()).unwrap_or(0);
            NumaRefusal {
                container,
                resource,
                amount: amount_of(resource),
                width: self.allowed_width(&alone(resource)) as u32,
                free: machine[resource].free.clone(),
                room_elsewhere: short.is_none(),
                is_grouped: short
                    .is_some_and(|it| self.align(&[Need { groups: &[], ..alone(it) }]).is_ok()),
            }
        })
    }
}

impl ContainerAmounts<'_> {
    fn amount(&self, resource: usize) -> u64 {
        self.amounts.get(resource).copied().unwrap_or(0)
    }
}

impl Counts {
    /// Follows the allocator as far as counts can: whole nodes first, then the fullest.
    fn charge(
        &mut self,
        reusable: &mut [u64],
        role: ContainerRole,
        mut amount: u64,
        mask: Option<NumaMask>,
    ) {
        if let Some(mask) = mask.filter(|_| amount > 0 && !self.groups.is_empty()) {
            mask.positions().for_each(|node| self.groups[node] = mask.0);
        }
        let mut open = mask.map_or(u64::MAX, |mask| mask.0);
        while amount > 0 {
            let nodes = 0..self.free.len().min(MAX_NUMA_NODES);
            let next = nodes.filter(|node| open & 1 << node != 0).min_by_key(|&node| {
                let free = self.free[node];
                let whole = self.capacity.get(node) == Some(&free) && free <= amount;
                (!whole, free)
            });
            let Some(node) = next else { return };
            open &= !(1 << node);
            let taken = amount.min(self.free[node]);
            amount -= taken;
            if role == ContainerRole::Init {
                reusable[node] = reusable[node].max(taken);
            } else {
                reusable[node] = reusable[node].saturating_sub(taken);
                self.free[node] -= taken;
            }
        }
    }
}
