//! The CPUs of each container in a state file.

use std::collections::BTreeMap;

use super::findings::Holder;
use crate::CpuSet;
use crate::state::CpuState;
use kubefit_model::CollectSorted;

pub(super) type Held = BTreeMap<Holder, CpuSet>;

pub(super) fn held(state: &CpuState) -> Held {
    state
        .containers()
        .map(|(pod, name, cpus)| (Holder::new(pod, name), cpus.clone()))
        .collect_sorted()
}

pub(super) fn all_of(held: &Held) -> CpuSet {
    held.values().flat_map(CpuSet::iter).collect()
}
