//! The topology manager: which NUMA nodes a request is held to, judged from counts alone.
//!
//! NUMA nodes are named here by position, in ascending order of their ids.

mod admission;
mod search;

pub use admission::{ContainerAmounts, Counts, NumaRefusal, PerNumaNode};
pub use kubefit_model::{TopologyPolicy, TopologyScope};

/// The width of the kubelet's own mask.
pub const MAX_NUMA_NODES: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TopologyManager {
    pub policy: TopologyPolicy,
    pub scope: TopologyScope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ContainerRole {
    /// Ends before the next container starts, which may then reuse what it held.
    Init,
    Sidecar,
    App,
}

/// A set of NUMA nodes: bit `n` stands for the node at position `n`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NumaMask(pub u64);

/// One resource that must be aligned. Both slices hold a count for each NUMA node.
#[derive(Clone, Copy, Debug)]
pub struct Need<'a> {
    pub amount: u64,
    pub capacity: &'a [u64],
    /// Includes what the pod's init containers left for reuse.
    pub free: &'a [u64],
    /// The nodes where that reusable part lies, which any answer must include.
    pub anchors: NumaMask,
    /// As in [`Counts::groups`].
    pub groups: &'a [u64],
    /// The memory manager gives one hint for all kinds of memory, as wide as the widest needs.
    pub least_width: usize,
}

/// What the kubelet calls a TopologyAffinityError.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Misaligned;

impl NumaMask {
    pub fn positions(self) -> impl Iterator<Item = usize> + Clone {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let lowest = (rest != 0).then_some(rest.trailing_zeros() as usize)?;
            rest &= rest - 1;
            Some(lowest)
        })
    }

    /// The nodes whose count is not zero.
    pub(crate) fn holding(counts: &[u64]) -> Self {
        let held = counts.iter().take(MAX_NUMA_NODES).enumerate().filter(|(_, count)| **count > 0);
        Self(held.fold(0, |mask, (position, _)| mask | 1 << position))
    }
}

impl Need<'_> {
    /// The memory manager lets a NUMA node serve either alone or in one group.
    fn allows(&self, mask: NumaMask) -> bool {
        mask.positions()
            .filter_map(|position| self.groups.get(position))
            .all(|group| [0, mask.0].contains(group))
    }

    /// The fewest NUMA nodes that could hold the amount on an empty machine.
    fn ideal_width(&self) -> usize {
        self.own_width().max(self.least_width)
    }

    fn own_width(&self) -> usize {
        if self.capacity.iter().any(|capacity| *capacity >= self.amount) {
            return 1;
        }
        (2..self.capacity.len())
            .find(|width| {
                search::sum_of_largest(self.capacity.iter().copied(), *width) >= self.amount
            })
            .unwrap_or(self.capacity.len())
    }
}

impl TopologyManager {
    /// The NUMA nodes that `needs` are held to, or `None` if they may go anywhere.
    pub fn align(self, needs: &[Need]) -> Result<Option<NumaMask>, Misaligned> {
        let Some(first) = needs.first().filter(|_| self.policy != TopologyPolicy::None) else {
            return Ok(None);
        };
        if self.policy == TopologyPolicy::BestEffort {
            let narrowest = |needs: &[Need]| {
                (1..=first.free.len()).find_map(|width| search::lowest_mask(needs, width))
            };
            // The memory manager keeps to its groups whatever the policy.
            let is_grouped_out =
                |need: &Need| !need.groups.is_empty() && narrowest(&[*need]).is_none();
            return if needs.iter().any(is_grouped_out) {
                Err(Misaligned)
            } else {
                Ok(narrowest(needs))
            };
        }
        // Hints merge into a preferred one only if each is ideal and all name the same nodes.
        let width = self.allowed_width(first);
        if needs.iter().any(|need| need.ideal_width() != width) {
            return Err(Misaligned);
        }
        search::lowest_mask(needs, width).map(Some).ok_or(Misaligned)
    }

    fn allowed_width(self, need: &Need) -> usize {
        if self.policy == TopologyPolicy::SingleNumaNode { 1 } else { need.ideal_width() }
    }
}

/// The most that a pod holds at once, given its containers in starting order.
pub(crate) fn pod_peak(containers: impl Iterator<Item = (ContainerRole, u64)>) -> u64 {
    let (mut lasting, mut peak) = (0_u64, 0);
    for (role, amount) in containers {
        let running = lasting.saturating_add(amount);
        peak = running.max(peak);
        if role != ContainerRole::Init {
            lasting = running;
        }
    }
    peak
}
