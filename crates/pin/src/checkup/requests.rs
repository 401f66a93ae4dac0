//! What the kubelet has allocated to each container.

use std::collections::BTreeMap;

use kubefit_model::{CPU, CollectSorted, MEMORY, Quantity};
use serde_json::Value;

use super::findings::Holder;
use super::{Root, StateFile};
use crate::state::{AllocationState, Checksum};

/// The content of `allocated_pods_state`, if it is sound.
fn allocated(root: &Root) -> Value {
    let parsed =
        root.files.get(&StateFile::Allocated).and_then(|it| AllocationState::parse(it).ok());
    let sound = parsed.filter(|it| it.checksum == Checksum::Holds);
    sound.and_then(|parsed| serde_json::from_str(&parsed.state.data).ok()).unwrap_or_default()
}

pub(super) fn allocated_containers(root: &Root) -> Vec<Holder> {
    let data = allocated(root);
    let pods = data["entries"].as_object().into_iter().flatten();
    pods.flat_map(|(pod, entry)| {
        let containers = entry["ContainerResources"].as_object().into_iter().flatten();
        containers.map(|(name, _)| Holder::new(pod, name))
    })
    .collect()
}

/// How many CPUs of its own each container is due, if a sound file tells.
pub(super) fn exclusive_requests(root: &Root) -> BTreeMap<Holder, usize> {
    let whole = |(holder, [cpu, _]): (Holder, [Quantity; 2])| {
        let count = usize::try_from(cpu.millis() / 1000).ok();
        Some((holder, count.filter(|count| *count > 0 && cpu.millis() % 1000 == 0)?))
    };
    guaranteed_requests(root).into_iter().filter_map(whole).collect_sorted()
}

/// The CPU and the memory of each container of a Guaranteed pod.
pub(super) fn guaranteed_requests(root: &Root) -> BTreeMap<Holder, [Quantity; 2]> {
    let data = allocated(root);
    let guaranteed = |container: &Value, resource: &str| {
        let amount = |kind: &str| container[kind][resource].as_str()?.parse::<Quantity>().ok();
        amount("requests").filter(|it| Some(*it) == amount("limits"))
    };
    let mut requests = BTreeMap::new();
    for (pod, entry) in data["entries"].as_object().into_iter().flatten() {
        let containers = entry["ContainerResources"].as_object().into_iter().flatten();
        let all = containers.map(|(name, it)| {
            Some((Holder::new(pod, name), [guaranteed(it, CPU)?, guaranteed(it, MEMORY)?]))
        });
        let all = all.collect::<Option<Vec<_>>>().unwrap_or_default();
        requests.extend(all.into_iter().filter(|(holder, _)| !root.is_gone(holder)));
    }
    requests
}
