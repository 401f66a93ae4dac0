//! What a pod takes from a node, given its containers.

use crate::{CPU, Container, MEMORY, PodShape, Quantity, Resources, is_pod_level_resource};

impl PodShape {
    /// What the pod holds on its node: containers, sidecars, the busiest moment of its start-up,
    /// pod-level requests, overhead, and any resize in progress.
    pub fn requests(&self) -> Resources {
        self.total(&Resources::default(), true)
    }

    /// [`Self::requests`] as scoring sees a pod that is on a node: a container that asks for no
    /// CPU or memory counts as a small one, so that such pods do not all pile onto one node.
    pub fn requests_for_scoring(&self) -> Resources {
        let mut fallback = small_container();
        if self.spec.requests.iter().any(|(name, _)| is_pod_level_resource(name)) {
            self.requests().iter().for_each(|(name, _)| fallback.remove(name));
        }
        self.total(&fallback, true)
    }

    /// What the pod being placed counts as in scores. Its pod-level requests are left out, as by
    /// NodeResourcesFit in Kubernetes 1.34.
    pub fn incoming_requests_for_scoring(&self) -> Resources {
        self.total(&small_container(), false)
    }

    fn total(&self, fallback: &Resources, pod_level: bool) -> Resources {
        let mut total = self.spec.sum_containers(|container| {
            let mut asked = self.held_by(container);
            asked.fill_from(fallback);
            asked
        });
        for (name, amount) in self.spec.requests.iter() {
            if pod_level && is_pod_level_resource(name) {
                total.set(name, amount);
            }
        }
        total.add(&self.spec.overhead);
        total
    }
}

impl crate::PodSpec {
    /// The most that the containers need at any one time, each needing `amounts(container)`.
    pub fn sum_containers(&self, amounts: impl Fn(&Container) -> Resources) -> Resources {
        let (mut running, mut start_up) = (Resources::default(), Resources::default());
        for container in &self.init_containers {
            let mut needed = amounts(container);
            if container.sidecar {
                running.add(&needed);
            } else {
                needed.add(&running);
                start_up.raise_to(&needed);
            }
        }
        for container in &self.containers {
            running.add(&amounts(container));
        }
        running.raise_to(&start_up);
        running
    }
}

fn small_container() -> Resources {
    [(CPU, Quantity::from_millis(100)), (MEMORY, Quantity::from_units(200 << 20))]
        .into_iter()
        .collect()
}
