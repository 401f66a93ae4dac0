//! The part of a KubeletConfiguration that decides whether its state files are accepted.

use std::collections::BTreeMap;

use crate::{Quantity, Text};

/// Names and lists are kept as written: one that the kubelet refuses is an answer, not bad input.
#[derive(Clone, Debug, PartialEq)]
pub struct KubeletConfig {
    pub cpu_policy: Text,
    pub cpu_options: BTreeMap<Text, Text>,
    /// `reservedSystemCPUs`, or empty.
    pub reserved_cpus: Text,
    /// `kubeReserved` plus `systemReserved`, by resource.
    pub reserved: BTreeMap<Text, Quantity>,
    /// The hard eviction threshold of `memory.available`.
    pub eviction_memory: Threshold,
    pub memory_policy: Text,
    /// `reservedMemory`: a NUMA node, a resource and an amount.
    pub reserved_memory: Vec<(u32, Text, Quantity)>,
    pub topology_policy: Text,
    pub topology_scope: Text,
    pub topology_options: BTreeMap<Text, Text>,
    pub feature_gates: BTreeMap<Text, bool>,
    /// The size of a pod's user namespace.
    pub ids_per_pod: i64,
    /// The fields that must be text and hold a number or a boolean, which a kubelet cannot decode.
    pub unquoted: Vec<String>,
}

/// Any other number must be a multiple of it.
pub const USUAL_IDS_PER_POD: i64 = 65_536;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Threshold {
    Amount(Quantity),
    /// Of the machine's memory, from 0 to 1.
    Share(f32),
}

impl Default for KubeletConfig {
    fn default() -> Self {
        Self {
            cpu_policy: "none".into(),
            cpu_options: BTreeMap::new(),
            reserved_cpus: Text::default(),
            reserved: BTreeMap::new(),
            eviction_memory: Threshold::Amount(Quantity::from_units(100 << 20)),
            memory_policy: "None".into(),
            reserved_memory: Vec::new(),
            topology_policy: "none".into(),
            topology_scope: "container".into(),
            topology_options: BTreeMap::new(),
            feature_gates: BTreeMap::new(),
            ids_per_pod: USUAL_IDS_PER_POD,
            unquoted: Vec::new(),
        }
    }
}
