//! What a pod takes from a node, given its containers.

use crate::{
    CPU, Container, ContainerAllocation, Feature, MEMORY, PodShape, Quantity, Release, Resize,
    ResizePending, Resources, is_pod_level_resource,
};

impl PodShape {
    /// What the spec asks for: containers, sidecars, the busiest moment of its start-up, pod-level
    /// requests and overhead.
    pub fn requests(&self) -> Resources {
        self.complete(self.asked(&Resources::default()), &self.spec.requests)
    }

    /// What the pod being placed counts as in scores. Its pod-level requests are left out, as by
    /// NodeResourcesFit.
    pub fn incoming_requests_for_scoring(&self) -> Resources {
        self.complete(self.asked(&small_container()), &Resources::default())
    }

    /// What it holds on its node. Room is held from when it is asked for, unless it can never be
    /// granted, until it is given up.
    pub fn held(&self, release: Release) -> Resources {
        self.held_with(&Resources::default(), release)
    }

    /// [`Self::held`] as scoring sees it: a container that asks for no CPU or memory counts as a
    /// small one, so that such pods do not all pile onto one node.
    pub fn held_for_scoring(&self, release: Release) -> Resources {
        let mut fallback = small_container();
        if self.spec.requests.iter().any(|(name, _)| is_pod_level_resource(name)) {
            self.held(release).iter().for_each(|(name, _)| fallback.remove(name));
        }
        self.held_with(&fallback, release)
    }

    fn held_with(&self, fallback: &Resources, release: Release) -> Resources {
        let Some(resize) = self.resize.as_deref() else {
            return self.complete(self.asked(fallback), &self.spec.requests);
        };
        let mut containers = match release.has(Feature::LargestTotal) {
            true => self.largest_total(resize, fallback, release),
            false => self.total(fallback, |container| match self.status_of(container) {
                None => container.requests.clone(),
                Some(status) => {
                    let statuses = [&status.allocated.requests, &status.in_effect.requests];
                    resize.largest(&container.requests, statuses)
                }
            }),
        };
        containers.add(&resize.claimed);
        let own = &self.spec.requests;
        let follows_status = release.has(Feature::PodLevelResize) && !own.is_empty();
        let Some(in_effect) = resize.pod_in_effect.as_ref().filter(|_| follows_status) else {
            return self.complete(containers, own);
        };
        let mut held = resize.largest(own, resize.pod_allocated.iter().chain([in_effect]));
        if !release.has(Feature::LargestTotal) {
            held = own.iter().map(|(name, _)| (name, held.amount(name))).collect();
        }
        self.complete(containers, &held)
    }

    fn largest_total(&self, resize: &Resize, fallback: &Resources, release: Release) -> Resources {
        let asked = self.asked(fallback);
        if let (Some(allocated), Some(in_effect)) = (&resize.pod_allocated, &resize.pod_in_effect)
            && release.has(Feature::PodLevelResize)
            && !in_effect.is_empty()
        {
            return resize.largest(&asked, [allocated, in_effect]);
        }
        let total = |size: fn(&ContainerAllocation) -> &Resources| {
            self.total(fallback, |container| {
                let mut statuses = resize.containers.iter().chain(&resize.others);
                match statuses.find(|status| status.name == container.name) {
                    Some(status) if size(status).is_empty() => status.allocated.requests.clone(),
                    Some(status) => size(status).clone(),
                    None => resize.largest(&container.requests, []),
                }
            })
        };
        let allocated = total(|status| &status.allocated.requests);
        resize.largest(&asked, [&allocated, &total(|status| &status.in_effect.requests)])
    }

    fn asked(&self, fallback: &Resources) -> Resources {
        self.total(fallback, |container| container.requests.clone())
    }

    fn total(&self, fallback: &Resources, amounts: impl Fn(&Container) -> Resources) -> Resources {
        self.spec.sum_containers(|container| {
            let mut amounts = amounts(container);
            amounts.fill_from(fallback);
            amounts
        })
    }

    fn complete(&self, mut containers: Resources, pod_level: &Resources) -> Resources {
        for (name, amount) in pod_level.iter().filter(|(name, _)| is_pod_level_resource(name)) {
            containers.set(name, amount);
        }
        containers.add(&self.spec.overhead);
        containers
    }
}

impl Resize {
    /// What is `asked` counts unless it is infeasible.
    fn largest<'a>(
        &self,
        asked: &Resources,
        statuses: impl IntoIterator<Item = &'a Resources>,
    ) -> Resources {
        let is_feasible = self.pending != Some(ResizePending::Infeasible);
        let mut largest = if is_feasible { asked.clone() } else { Resources::default() };
        statuses.into_iter().for_each(|status| largest.raise_to(status));
        largest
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
