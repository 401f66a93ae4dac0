//! Giving a pod's containers new sizes, and changing nothing else about how it is treated.

mod scale;

use std::collections::BTreeMap;

use self::scale::{Amounts, Bounds};
use crate::{
    Admission, CPU, Container, LimitScope, MEMORY, PodShape, PodSpec, Quantity, Rejection,
    Resources, Text,
};

/// What a container should be given. A resource without an amount stays as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wish {
    pub cpu_millis: Option<u64>,
    pub memory_bytes: Option<u64>,
    /// Where its ratio would put a memory limit lower, the request rises with the limit.
    pub least_memory_limit: Option<u64>,
    /// Neither whole cores nor the least limit raise a request past these.
    pub most_cpu_millis: Option<u64>,
    pub most_memory_bytes: Option<u64>,
    /// Its limits stay, and bound its requests.
    pub keeps_limits: bool,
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
    /// Why a container's request is not the one wished for, by container.
    pub departures: Vec<(Text, Departure)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    WholeCores,
    LeastMemoryLimit,
    LimitRangeMinimum,
    LimitRangeMaximum,
    /// It has no request of its own, and shares the pod's.
    PodLevel,
}

/// Why a pod keeps its size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LeftAlone {
    BestEffort,
    ClassWouldChange,
    /// The API server would refuse the resized pod, in these words.
    Refused(String),
}

impl Wish {
    /// The larger of each amount.
    pub fn max(self, other: Self) -> Self {
        let wider = |one: Option<u64>, other: Option<u64>| Some(one?.max(other?));
        Self {
            most_cpu_millis: wider(self.most_cpu_millis, other.most_cpu_millis),
            most_memory_bytes: wider(self.most_memory_bytes, other.most_memory_bytes),
            cpu_millis: self.cpu_millis.max(other.cpu_millis),
            memory_bytes: self.memory_bytes.max(other.memory_bytes),
            least_memory_limit: self.least_memory_limit.max(other.least_memory_limit),
            keeps_limits: self.keeps_limits || other.keeps_limits,
        }
    }

    fn request(&self, resource: &str) -> Option<Quantity> {
        amount_of(resource, self.cpu_millis, self.memory_bytes)
    }

    fn most(&self, resource: &str) -> Option<Quantity> {
        amount_of(resource, self.most_cpu_millis, self.most_memory_bytes)
    }

    fn least_limit(&self, resource: &str) -> Quantity {
        let bytes = self.least_memory_limit.filter(|_| resource == MEMORY);
        Quantity::from_units(bytes.unwrap_or(0).into())
    }
}

fn amount_of(resource: &str, millis: Option<u64>, bytes: Option<u64>) -> Option<Quantity> {
    match resource {
        CPU => millis.map(|millis| Quantity::from_millis(millis.into())),
        _ => bytes.map(|bytes| Quantity::from_units(bytes.into())),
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
            false => containers.map(|it| (&it.requests, &it.limits)).collect(),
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

    /// Sizes the containers and sidecars that `wishes` names. The pod keeps its QoS class, each
    /// limit its ratio to the request, and a Guaranteed container with whole cores whole ones.
    pub fn resize(
        &self,
        namespace: &Text,
        spec: &PodSpec,
        wishes: &BTreeMap<Text, Wish>,
    ) -> Result<Resized, LeftAlone> {
        let (before, refused_before) = self.admitted(namespace, spec);
        if before.qos_class() == QosClass::BestEffort {
            return Err(LeftAlone::BestEffort);
        }
        let mut resized = Resized { spec: spec.clone(), departures: Vec::new() };
        for resource in [CPU, MEMORY] {
            let job = Job { admission: self, namespace, before: &before, wishes, resource };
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
    wishes: &'a BTreeMap<Text, Wish>,
    resource: &'static str,
}

impl Job<'_> {
    fn size_containers(&self, Resized { spec, departures }: &mut Resized) {
        let Self { before, resource, .. } = *self;
        let pod_level = before.has_pod_level(resource);
        let may_be_pinned =
            resource == CPU && !pod_level && before.qos_class() == QosClass::Guaranteed;
        let sidecars = spec.init_containers.iter_mut().filter(|it| it.sidecar);
        for (written, old) in sidecars.chain(&mut spec.containers).zip(before.running_containers())
        {
            let Some((wanted, least_limit)) = self.wished(old) else { continue };
            if pod_level && old.requests.get(resource).is_none() {
                departures.push((old.name.clone(), Departure::PodLevel));
                continue;
            }
            let wish = self.wishes[&old.name];
            let (keeps_limit, allowed) = (wish.keeps_limits, wish.most(resource));
            if keeps_limit && before.qos_class() == QosClass::Guaranteed {
                continue;
            }
            let old = Amounts::of(&old.requests, &old.limits, resource);
            let whole_cores = may_be_pinned && old.request.millis() % 1000 == 0;
            let bounds =
                Bounds { least_limit, whole_cores, allowed, ..self.bounds(LimitScope::Container) };
            let (new, departure) = match keeps_limit {
                true => (old.under_its_limit(resource, wanted, &bounds), None),
                false => old.scaled(resource, wanted, &bounds),
            };
            departures.extend(departure.map(|it| (written.name.clone(), it)));
            if new != old {
                new.write(&mut written.requests, &mut written.limits, resource);
            }
        }
    }

    /// What the pod shares follows its containers, but shrinks only if all their needs are known.
    fn size_pod_level(&self, Resized { spec, departures }: &mut Resized) {
        let Self { before, resource, .. } = *self;
        let mut wished = before.running_containers().filter(|it| self.wished(it).is_some());
        let Some(first) = wished.next().filter(|_| before.has_pod_level(resource)) else { return };
        let (now, _) = self.admission.admitted(self.namespace, spec);
        let sum = |amount: &dyn Fn(&Container) -> Quantity| {
            now.sum_containers(|it| Resources::from_iter([(resource, amount(it))])).amount(resource)
        };
        let wish = |container: &Container| self.wished(container).unwrap_or_default();
        let mut wanted = sum(&|it| it.requests.get(resource).unwrap_or(wish(it).0));
        let own_limits = now.containers.iter().map(|it| it.limits.amount(resource));
        let least_limit = own_limits.fold(sum(&|it| wish(it).1), Quantity::max);

        let old = Amounts::of(&before.requests, &before.limits, resource);
        if 1 + wished.count() < before.running_containers().count() {
            wanted = wanted.max(old.request);
        }
        let bounds = Bounds { least_limit, ..self.bounds(LimitScope::Pod) };
        let (new, departure) = old.scaled(resource, wanted, &bounds);
        let capped = departure.filter(|it| *it == Departure::LimitRangeMaximum);
        departures.extend(capped.map(|it| (first.name.clone(), it)));
        if new != old || now.requests.amount(resource) != old.request {
            new.write(&mut spec.requests, &mut spec.limits, resource);
        }
    }

    /// The request, and the least limit.
    fn wished(&self, container: &Container) -> Option<(Quantity, Quantity)> {
        let wish = self.wishes.get(&container.name)?;
        Some((wish.request(self.resource)?, wish.least_limit(self.resource)))
    }

    fn bounds(&self, scope: LimitScope) -> Bounds {
        let rules = || {
            let ranges = self.admission.limit_ranges(self.namespace);
            ranges.flat_map(|range| &range.limits).filter(move |rule| rule.scope == scope)
        };
        Bounds {
            min: rules().filter_map(|rule| rule.min.get(self.resource)).max(),
            max: rules().filter_map(|rule| rule.max.get(self.resource)).min(),
            ratio: rules().filter_map(|rule| rule.max_limit_to_request.get(self.resource)).min(),
            ..Bounds::default()
        }
    }
}
