//! What the kubelet has allocated to each container.

use std::collections::BTreeMap;

use kubefit_model::{CPU, MEMORY, Quantity};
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
    let data = allocated(root);
    let guaranteed = |container: &Value, resource: &str| {
        let amount = |kind: &str| container[kind][resource].as_str()?.parse::<Quantity>().ok();
        amount("requests").filter(|it| Some(*it) == amount("limits"))
    };
    let mut requests = BTreeMap::new();
    for (pod, entry) in data["entries"].as_object().into_iter().flatten() {
        let containers = entry["ContainerResources"].as_object().into_iter().flatten();
        let cpus = containers.map(|(name, it)| {
            guaranteed(it, MEMORY)?;
            Some((Holder::new(pod, name), guaranteed(it, CPU)?.millis()))
        });
        for (holder, millis) in cpus.collect::<Option<Vec<_>>>().unwrap_or_default() {
            if let (Ok(count @ 1..), 0) = (usize::try_from(millis / 1000), millis % 1000)
                && !root.is_gone(&holder)
            {
                requests.insert(holder, count);
            }
        }
    }
    requests
}
