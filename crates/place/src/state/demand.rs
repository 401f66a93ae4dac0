//! What a pod adds to its node's load, worked out once for its shape.

use kubefit_model::{CPU, HostPort, MEMORY, PODS, PodShape, Quantity, Release, Resources};

#[derive(Clone)]
pub(crate) struct Demand {
    /// Rounded as the scheduler counts them, with one of `pods`.
    pub requests: Resources,
    pub scoring_cpu: Quantity,
    pub scoring_memory: Quantity,
    pub ports: Vec<HostPort>,
    pub volumes: usize,
}

impl Demand {
    pub fn of(shape: &PodShape, release: Release) -> Self {
        let scoring = shape.held_for_scoring(release);
        Self {
            requests: countable(&shape.held(release)),
            scoring_cpu: scoring.amount(CPU),
            scoring_memory: whole(MEMORY, scoring.amount(MEMORY)),
            ports: shape.spec.host_ports().cloned().collect(),
            volumes: shape.spec.volumes.len(),
        }
    }
}

/// A pod's requests as the scheduler counts them: rounded up, without zeros, and one of `pods`.
pub(crate) fn countable(requests: &Resources) -> Resources {
    let asked = requests.iter().filter(|(_, amount)| *amount > Quantity::ZERO);
    let rounded = asked.map(|(name, amount)| (name.as_str(), whole(name, amount)));
    rounded.chain([(PODS, Quantity::from_units(1))]).collect()
}

/// CPU is counted in thousandths, and all else in whole units.
pub(crate) fn whole(resource: &str, amount: Quantity) -> Quantity {
    if resource == CPU { amount } else { Quantity::from_units(amount.units()) }
}
