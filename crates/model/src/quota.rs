//! ResourceQuotas: what they charge for a pod or a claim, and whether there is that much left.

use std::sync::Arc;

use crate::{
    CPU, ClaimSpec, DeviceRequest, EPHEMERAL_STORAGE, MEMORY, PODS, PodAffinity, PodSpec, PodTerm,
    QosClass, Quantity, Resources, Text, is_huge_pages,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Quota {
    pub namespace: Text,
    pub name: Text,
    pub version: u64,
    pub hard: Resources,
    /// `spec.hard` alone, which `hard` follows once it is applied.
    pub declared: Resources,
    pub used: Resources,
    /// `scopes` and `scopeSelector` together. All must match.
    pub scopes: Vec<QuotaScope>,
    /// `scopes` alone, which cannot be changed.
    pub fixed_scopes: Vec<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QuotaScope {
    pub name: Text,
    /// Its operator is `NotIn` or `DoesNotExist`.
    pub negated: bool,
    /// Empty for `Exists` and `DoesNotExist`.
    pub values: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OverQuota {
    Exceeded {
        resource: Text,
        asked: Quantity,
        used: Quantity,
        hard: Quantity,
    },
    /// A quota on CPU or memory makes every container state its amount.
    Unstated {
        resource: Text,
        container: Text,
    },
}

const ONE: Quantity = Quantity::from_units(1);
const RESOURCE_CLAIMS: &str = "count/resourceclaims.resource.k8s.io";
/// Of one claim, which is what a request for all is charged.
const MOST_DEVICES: u32 = 32;

impl Quota {
    /// What a new pod, as admitted, adds to `used`, if it is within the quota.
    pub fn admit_pod(&self, spec: &PodSpec) -> Result<Resources, OverQuota> {
        self.admit_change(None, spec)
    }

    /// What a change of size is charged. What shrinks is always allowed, and is charged nothing.
    pub fn admit_resize(&self, before: &PodSpec, after: &PodSpec) -> Result<Resources, OverQuota> {
        self.admit_change(Some(before), after)
    }

    /// What a pod adds to `used`, within the quota or not.
    pub fn pod_charge(&self, spec: &PodSpec) -> Resources {
        self.change_charge(None, spec)
    }

    /// What a PVC without a VolumeAttributesClass is charged. `class` is empty if it has none.
    pub fn claim_charge(&self, class: &str, storage: Quantity) -> Resources {
        let mut usage = Resources::default();
        if self
            .scopes
            .iter()
            .all(|scope| scope.name == "VolumeAttributesClass" && scope.selects(None))
        {
            let storage = Quantity::from_units(storage.units());
            usage.set("count/persistentvolumeclaims", ONE);
            for (name, amount) in [("persistentvolumeclaims", ONE), ("requests.storage", storage)] {
                usage.set(name, amount);
                usage.set(&format!("{class}.storageclass.storage.k8s.io/{name}"), amount);
            }
        }
        self.charge(|name| usage.amount(name))
    }

    /// What ResourceClaims are charged. No scope selects them.
    pub fn device_charge(&self, claims: &[Arc<ClaimSpec>]) -> Resources {
        let devices = |class: &str, ways: &Vec<DeviceRequest>| {
            let own = ways.iter().filter(|it| it.class == class);
            i128::from(own.map(|it| it.count.unwrap_or(MOST_DEVICES)).max().unwrap_or(0))
        };
        let asks = |name: &str| match name.strip_suffix(".deviceclass.resource.k8s.io/devices") {
            Some(class) => {
                claims.iter().flat_map(|it| &it.requests).map(|ways| devices(class, ways)).sum()
            }
            None if name == RESOURCE_CLAIMS => claims.len() as i128,
            None => 0,
        };
        match self.scopes.is_empty() && !claims.is_empty() {
            true => self.charge(|name| Quantity::from_units(asks(name))),
            false => Resources::default(),
        }
    }

    pub fn exceeded_by<'a>(&'a self, charge: &'a Resources) -> impl Iterator<Item = &'a Text> {
        let is_over = |name: &Text, asked| self.used.amount(name) + asked > self.hard.amount(name);
        charge.iter().filter_map(move |(name, asked)| is_over(name, asked).then_some(name))
    }

    /// Each resource that the pod must state, with the containers that do not.
    pub fn unstated<'a>(&'a self, spec: &'a PodSpec) -> Vec<(&'a Text, Vec<&'a str>)> {
        if !spec.requests.is_empty() || !spec.limits.is_empty() || !self.covers(spec) {
            return Vec::new();
        }
        let lacks = self.hard.iter().filter_map(|(name, _)| {
            let (side, resource) = name.split_once('.').unwrap_or(("requests", name));
            let lacking = spec.containers.iter().chain(&spec.init_containers).filter(|container| {
                let stated = if side == "limits" { &container.limits } else { &container.requests };
                matches!(resource, CPU | MEMORY) && stated.get(resource).is_none()
            });
            let mut lacking: Vec<_> = lacking.map(|container| container.name.as_str()).collect();
            lacking.sort_unstable();
            (!lacking.is_empty()).then_some((name, lacking))
        });
        lacks.collect()
    }

    /// Whether it limits something besides pods and claims, such as Services.
    pub fn counts_other_objects(&self) -> bool {
        self.hard.iter().any(|(name, _)| match name.strip_prefix("count/") {
            Some(kind) => {
                !matches!(kind, PODS | "persistentvolumeclaims") && name != RESOURCE_CLAIMS
            }
            None => {
                name.starts_with("services")
                    || ["configmaps", "secrets", "replicationcontrollers", "resourcequotas"]
                        .contains(&name.as_str())
            }
        })
    }

    fn covers(&self, spec: &PodSpec) -> bool {
        self.scopes.iter().all(|scope| scope.covers(spec))
    }

    fn admit_change(
        &self,
        before: Option<&PodSpec>,
        spec: &PodSpec,
    ) -> Result<Resources, OverQuota> {
        match self.unstated(spec).first() {
            Some((resource, containers)) => Err(OverQuota::Unstated {
                resource: (*resource).clone(),
                container: containers[0].into(),
            }),
            None => self.allow(self.change_charge(before, spec)),
        }
    }

    fn change_charge(&self, before: Option<&PodSpec>, spec: &PodSpec) -> Resources {
        let had = |name: &str| before.map_or(Quantity::ZERO, |spec| pod_usage(spec, name));
        if self.covers(spec) {
            self.charge(|name| pod_usage(spec, name) - had(name))
        } else {
            Resources::default()
        }
    }

    fn charge(&self, asks: impl Fn(&str) -> Quantity) -> Resources {
        let asked = self.hard.iter().map(|(name, _)| (name, asks(name)));
        asked.filter(|(_, asked)| *asked > Quantity::ZERO).collect()
    }

    fn allow(&self, charge: Resources) -> Result<Resources, OverQuota> {
        let Some(resource) = self.exceeded_by(&charge).next().cloned() else { return Ok(charge) };
        let [asked, used, hard] =
            [&charge, &self.used, &self.hard].map(|resources| resources.amount(&resource));
        Err(OverQuota::Exceeded { resource, asked, used, hard })
    }
}

impl QuotaScope {
    fn covers(&self, spec: &PodSpec) -> bool {
        match self.name.as_str() {
            "Terminating" => spec.has_deadline,
            "NotTerminating" => !spec.has_deadline,
            "BestEffort" => spec.qos_class() == QosClass::BestEffort,
            "NotBestEffort" => spec.qos_class() != QosClass::BestEffort,
            "PriorityClass" => self.selects(spec.priority_class.as_ref()),
            "CrossNamespacePodAffinity" => {
                crosses_namespaces(&spec.affinity) || crosses_namespaces(&spec.anti_affinity)
            }
            _ => false,
        }
    }

    fn selects(&self, value: Option<&Text>) -> bool {
        value.is_some_and(|it| self.values.is_empty() || self.values.contains(it)) != self.negated
    }
}

fn crosses_namespaces(affinity: &PodAffinity) -> bool {
    let crosses = |term: &PodTerm| !term.namespaces.is_empty() || term.namespace_selector.is_some();
    affinity.required.iter().chain(affinity.preferred.iter().map(|term| &term.term)).any(crosses)
}

/// What a quota counts of the pod under this name.
fn pod_usage(spec: &PodSpec, name: &str) -> Quantity {
    let is_basic = |name: &str| matches!(name, CPU | MEMORY | EPHEMERAL_STORAGE);
    let (resource, is_limit) = match name.split_once('.') {
        _ if matches!(name, PODS | "count/pods") => return ONE,
        Some(("requests", resource)) => (resource, false),
        Some(("limits", resource)) if is_basic(resource) => (resource, true),
        _ if is_basic(name) || is_huge_pages(name) => (name, false),
        _ => return Quantity::ZERO,
    };
    let stated = |requests: &Resources, limits: &Resources| {
        if is_limit { limits } else { requests }.get(resource)
    };
    let (mut running, mut start_up, mut is_stated) = (Quantity::ZERO, Quantity::ZERO, false);
    for (at, container) in spec.init_containers.iter().chain(&spec.containers).enumerate() {
        let amount = stated(&container.requests, &container.limits);
        is_stated |= amount.is_some();
        match at < spec.init_containers.len() && !container.sidecar {
            true => start_up = start_up.max(running + amount.unwrap_or_default()),
            false => running += amount.unwrap_or_default(),
        }
    }
    let amount = stated(&spec.requests, &spec.limits)
        .or((is_stated || !is_limit).then(|| running.max(start_up)));
    amount.map_or(Quantity::ZERO, |amount| amount + spec.overhead.amount(resource))
}
