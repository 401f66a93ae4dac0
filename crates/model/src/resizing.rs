//! Giving a pod's containers new sizes, and changing nothing else about how it is treated.

mod limit;

use std::collections::BTreeMap;

pub use self::limit::{Amounts, Constraints, is_far};
use crate::{
    Admission, CPU, Container, Heap, LimitScope, MEMORY, PodShape, PodSpec, Quantity, Rejection,
    Resource, Resources, Size, Text,
};

/// What a container should be given. A resource without an amount stays as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DesiredSize {
    pub cpu_millis: Option<u64>,
    pub memory_bytes: Option<u64>,
    /// A request between these is left alone.
    pub good_enough: Option<[Size; 2]>,
    /// A limit below these rises to them, and none falls below them.
    pub needed_limits: Size,
    /// The end of the usage in Unix seconds, if those are a step over limits that were hit.
    pub hit_until: Option<i64>,
    /// What its node can allocate, or the largest that it could have. No limit rises past that.
    pub node: Option<Size>,
    /// Neither whole cores nor a limit's need raise a request past these.
    pub most_cpu_millis: Option<u64>,
    pub most_memory_bytes: Option<u64>,
    /// Its limits stay, and bound its requests.
    pub keeps_limits: bool,
    /// The usage is too little, or too doubtful, to lower anything.
    pub is_thin: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QosClass {
    Guaranteed,
    Burstable,
    BestEffort,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resized {
    /// As it was written, with both the request and the limit of each resource that changes.
    pub spec: PodSpec,
    /// Why a container's request is not the desired one, by container.
    pub departures: Vec<(Text, Departure)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Departure {
    WholeCores,
    /// The pod is Guaranteed, and its limit must clear the usage.
    LimitNeeded,
    /// The pod is Guaranteed, and its limit must hold the heap.
    Heap,
    KeptLimit,
    ThinHistory,
    LimitRangeMinimum,
    LimitRangeMaximum,
    /// It has no request of its own, and shares the pod's.
    PodLevel,
}

/// Why a pod keeps its size.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LeftAlone {
    BestEffort,
    ClassWouldChange,
    /// The API server would refuse the resized pod, in these words.
    Refused(String),
}

impl DesiredSize {
    /// The larger of each amount.
    pub fn max(self, other: Self) -> Self {
        let wider = |one: Option<u64>, other: Option<u64>| Some(one?.max(other?));
        let bounds = self.good_enough.zip(other.good_enough);
        Self {
            cpu_millis: self.cpu_millis.max(other.cpu_millis),
            memory_bytes: self.memory_bytes.max(other.memory_bytes),
            good_enough: bounds.map(|(one, other)| [0, 1].map(|at| one[at].max(other[at]))),
            needed_limits: self.needed_limits.max(other.needed_limits),
            hit_until: self.hit_until.max(other.hit_until),
            node: self.node.or(other.node),
            most_cpu_millis: wider(self.most_cpu_millis, other.most_cpu_millis),
            most_memory_bytes: wider(self.most_memory_bytes, other.most_memory_bytes),
            keeps_limits: self.keeps_limits || other.keeps_limits,
            is_thin: self.is_thin && other.is_thin,
        }
    }

    pub fn request(&self, resource: Resource) -> Option<u64> {
        [self.cpu_millis, self.memory_bytes][resource as usize]
    }

    pub fn request_mut(&mut self, resource: Resource) -> &mut Option<u64> {
        match resource {
            Resource::Cpu => &mut self.cpu_millis,
            Resource::Memory => &mut self.memory_bytes,
        }
    }

    fn most(&self, resource: Resource) -> Option<u64> {
        [self.most_cpu_millis, self.most_memory_bytes][resource as usize]
    }
}

impl PodSpec {
    /// The containers that run for as long as the pod does.
    pub fn running_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().filter(|it| it.sidecar).chain(&self.containers)
    }

    /// Of a pod that has been admitted.
    pub fn qos_class(&self) -> QosClass {
        let containers = self.containers.iter().chain(&self.init_containers);
        let pod_level = [CPU, MEMORY].iter().any(|name| self.has_pod_level(name));
        let holders: Vec<_> = match pod_level {
            true => vec![(&self.requests, &self.limits)],
            false => containers.map(|container| (&container.requests, &container.limits)).collect(),
        };
        let mut amounts = holders.iter().flat_map(|(requests, limits)| {
            [CPU, MEMORY].map(|name| (requests.amount(name), limits.amount(name)))
        });
        if amounts.clone().all(|both| both == (Quantity::ZERO, Quantity::ZERO)) {
            QosClass::BestEffort
        } else if amounts.all(|(request, limit)| request == limit && limit > Quantity::ZERO) {
            QosClass::Guaranteed
        } else {
            QosClass::Burstable
        }
    }

    fn has_pod_level(&self, resource: &str) -> bool {
        self.requests.get(resource).or(self.limits.get(resource)).is_some()
    }
}

impl Admission {
    /// The spec with its defaults, and the words of the API server if it would refuse the pod.
    pub fn admitted(&self, namespace: &Text, spec: &PodSpec) -> (PodSpec, Option<String>) {
        let mut shape =
            PodShape { namespace: namespace.clone(), spec: spec.clone(), ..PodShape::default() };
        match self.admit(&mut shape) {
            Err(Rejection::Forbidden(refusal)) => (shape.spec, Some(refusal)),
            _ => (shape.spec, None),
        }
    }

    /// Sizes the containers and sidecars that `desired_sizes` names. The pod keeps its QoS class, and a
    /// Guaranteed container with whole cores whole ones.
    pub fn resize(
        &self,
        namespace: &Text,
        spec: &PodSpec,
        desired_sizes: &BTreeMap<Text, DesiredSize>,
    ) -> Result<Resized, LeftAlone> {
        let (before, refused_before) = self.admitted(namespace, spec);
        if before.qos_class() == QosClass::BestEffort {
            return Err(LeftAlone::BestEffort);
        }
        let mut resized = Resized { spec: spec.clone(), departures: Vec::new() };
        for resource in Resource::ALL {
            let job = Job { admission: self, namespace, before: &before, desired_sizes, resource };
            job.size_containers(&mut resized);
            job.size_pod_level(&mut resized);
        }
        match self.admitted(namespace, &resized.spec) {
            (_, Some(refusal)) if refused_before.is_none() => Err(LeftAlone::Refused(refusal)),
            (after, _) if after.qos_class() != before.qos_class() => {
                Err(LeftAlone::ClassWouldChange)
            }
            _ => Ok(resized),
        }
    }
}

/// The resizing of one resource of one pod.
struct Job<'a> {
    admission: &'a Admission,
    namespace: &'a Text,
    /// As admitted.
    before: &'a PodSpec,
    desired_sizes: &'a BTreeMap<Text, DesiredSize>,
    resource: Resource,
}

impl Job<'_> {
    fn size_containers(&self, Resized { spec, departures }: &mut Resized) {
        let Self { before, resource, .. } = *self;
        let pod_level = before.has_pod_level(resource.name());
        let sidecars = spec.init_containers.iter_mut().filter(|it| it.sidecar);
        for (written, old) in sidecars.chain(&mut spec.containers).zip(before.running_containers())
        {
            let Some(desired) = self.desired_size(old) else { continue };
            if pod_level && old.requests.get(resource.name()).is_none() {
                departures.push((old.name.clone(), Departure::PodLevel));
                continue;
            }
            let constraints = self.admission.constraints(self.namespace, before, old, resource);
            let old = Amounts::of(&old.requests, &old.limits, resource);
            let (new, departure) = old.resized(resource, desired, &constraints);
            departures.extend(departure.map(|it| (written.name.clone(), it)));
            if new != old {
                new.write(&mut written.requests, &mut written.limits, resource);
            }
        }
    }

    /// What the pod shares follows its containers, but shrinks only if all their needs are known.
    fn size_pod_level(&self, Resized { spec, departures }: &mut Resized) {
        let Self { before, resource, .. } = *self;
        let (name, all) = (resource.name(), || before.running_containers());
        let Some(first) = all().find(|container| self.desired_size(container).is_some()) else {
            return;
        };
        if !before.has_pod_level(name) {
            return;
        }
        let (now, _) = self.admission.admitted(self.namespace, spec);
        let sum = |amount: &dyn Fn(&Container, DesiredSize) -> u64| {
            let own = |container: &Container| {
                amount(container, self.desired_size(container).copied().unwrap_or_default())
            };
            let sums = now.sum_containers(|container| {
                Resources::from_iter([(name, resource.quantity(own(container)))])
            });
            resource.among(&sums).unwrap_or(0)
        };
        // A container with a request of its own has been sized already.
        let request = |container: &Container, shared: u64| {
            resource.among(&container.requests).unwrap_or(shared)
        };
        let bound = |at: usize| {
            let of = |desired: DesiredSize| Some(resource.of(desired.good_enough?[at]));
            let sum = sum(&|container, desired| {
                request(container, of(desired).or(desired.request(resource)).unwrap_or(0))
            });
            Size::new(sum, sum)
        };
        let old = Amounts::of(&before.requests, &before.limits, resource);
        // A container that hit the pod's limit has its siblings' usage in its need already.
        let need =
            |it: &Container| self.desired_size(it).map_or(0, |it| resource.of(it.needed_limits));
        let is_whole =
            |container: &Container| old.limit.is_some_and(|limit| need(container) >= limit);
        let own_limits = now.containers.iter().filter_map(|it| resource.among(&it.limits));
        let parts = sum(&|container, _| if is_whole(container) { 0 } else { need(container) });
        let needed = own_limits.chain(all().map(need)).fold(parts, u64::max);
        let mut desired = self.desired_sizes[&first.name];
        *desired.request_mut(resource) = Some(sum(&|container, desired| {
            request(container, desired.request(resource).unwrap_or(0))
        }));
        desired.good_enough = desired.good_enough.map(|_| [0, 1].map(bound));
        desired.needed_limits = Size::new(needed, needed);
        desired.is_thin = all()
            .any(|container| self.desired_size(container).is_none_or(|desired| desired.is_thin));
        let heaps = all().map(|container| container.heap.unwrap_or(Heap::Bytes(need(container))));
        let constraints = Constraints {
            is_guaranteed: before.qos_class() == QosClass::Guaranteed,
            heap: heaps
                .reduce(Heap::plus)
                .filter(|_| all().any(|container| container.heap.is_some())),
            ..self.admission.limit_range_bounds(self.namespace, LimitScope::Pod, resource)
        };
        let (mut new, departure) = old.resized(resource, &desired, &constraints);
        // The API server refuses a container's limit above the pod's, however little.
        let highest = now.containers.iter().filter_map(|it| resource.among(&it.limits)).max();
        new.limit = new.limit.map(|limit| limit.max(highest.unwrap_or(0)));
        let capped = departure.filter(|it| *it == Departure::LimitRangeMaximum);
        departures.extend(capped.map(|departure| (first.name.clone(), departure)));
        if new != old || resource.among(&now.requests) != Some(old.request) {
            new.write(&mut spec.requests, &mut spec.limits, resource);
        }
    }

    fn desired_size(&self, container: &Container) -> Option<&DesiredSize> {
        self.desired_sizes
            .get(&container.name)
            .filter(|desired| desired.request(self.resource).is_some())
    }
}

impl Admission {
    /// Of a container in a spec that has been admitted.
    pub fn constraints(
        &self,
        namespace: &Text,
        spec: &PodSpec,
        container: &Container,
        resource: Resource,
    ) -> Constraints {
        let is_guaranteed =
            spec.qos_class() == QosClass::Guaranteed && !spec.has_pod_level(resource.name());
        let is_whole = container.requests.amount(CPU).millis() % 1000 == 0;
        Constraints {
            is_guaranteed,
            whole_cores: is_guaranteed && resource == Resource::Cpu && is_whole,
            heap: container.heap,
            ..self.limit_range_bounds(namespace, LimitScope::Container, resource)
        }
    }

    fn limit_range_bounds(
        &self,
        namespace: &Text,
        scope: LimitScope,
        resource: Resource,
    ) -> Constraints {
        let rules = || {
            let ranges = self.limit_ranges(namespace);
            ranges.flat_map(|range| &range.limits).filter(move |rule| rule.scope == scope)
        };
        let ratios = rules().filter_map(|rule| rule.max_limit_to_request.get(resource.name()));
        Constraints {
            min: rules().filter_map(|rule| resource.among(&rule.min)).max(),
            max: rules().filter_map(|rule| resource.among(&rule.max)).min(),
            max_ratio: ratios.min().map(|ratio| ratio.millicores().0.unsigned_abs()),
            ..Constraints::default()
        }
    }
}
