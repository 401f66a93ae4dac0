//! What an update did, in the terms that decide which waiting pods to try again.

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub struct Changes: u16 {
        const NODE_ADDED = 1;
        const NODE_REMOVED = 1 << 1;
        /// A node's labels, taints, cordon or declared features.
        const NODE_TRAITS = 1 << 2;
        /// A node's allocatable resources.
        const NODE_ROOM = 1 << 3;
        const POD_ADDED = 1 << 4;
        const POD_REMOVED = 1 << 5;
        /// A placed pod's labels, or its starting to terminate.
        const POD_RELABELLED = 1 << 6;
        const POD_SHRUNK = 1 << 7;
        /// Claims, volumes, classes, drivers, capacities or attachments.
        const STORAGE = 1 << 8;
        /// A namespace's labels, or the selector of a Service or a controller.
        const GROUPING = 1 << 9;
        /// What a node reports of its NUMA nodes, or which pods that is known to include.
        const NUMA_REPORT = 1 << 10;
        /// Devices were published, classed or given back.
        const DEVICES = 1 << 11;
        /// A ResourceClaim came or went, or lost a consumer or its devices.
        const CLAIMS = 1 << 12;
        /// A PodGroup, or the room that is kept for one.
        const GANGS = 1 << 13;
    }
}

impl Changes {
    /// All that can lower the count of some pods in some topology domain.
    pub(crate) const FEWER_NEIGHBOURS: Self = Self::POD_REMOVED
        .union(Self::POD_RELABELLED)
        .union(Self::NODE_REMOVED)
        .union(Self::NODE_TRAITS)
        .union(Self::GROUPING);
}
