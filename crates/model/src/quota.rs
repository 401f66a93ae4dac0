//! ResourceQuotas: what they charge for a pod or a claim, and whether there is that much left.

use crate::{
    CPU, EPHEMERAL_STORAGE, MEMORY, PODS, PodAffinity, PodSpec, PodTerm, QosClass, Quantity,
    Resources, Text, is_huge_pages,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Quota {
    pub namespace: Text,
    pub name: Text,
    pub version: u64,
    pub hard: Resources,
    pub used: Resources,
    /// `scopes` and `scopeSelector` together. All must match.
    pub scopes: Vec<QuotaScope>,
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

impl Quota {
    /// What a new pod, as admitted, adds to `used`, if it is within the quota.
    pub fn admit_pod(&self, spec: &PodSpec) -> Result<Resources, OverQuota> {
        self.admit_change(&Resources::default(), spec)
    }

    /// The same for a change of size. What shrinks is always allowed, and is charged nothing.
    pub fn admit_resize(&self, before: &PodSpec, after: &PodSpec) -> Result<Resources, OverQuota> {
        self.admit_change(&pod_usage(before), after)
    }

    /// The same for a new claim, without a VolumeAttributesClass, of a storage class or none ("").
    pub fn admit_claim(&self, class: &str, storage: Quantity) -> Result<Resources, OverQuota> {
        let mut usage = Resources::default();
        if self.scopes.iter().all(|it| it.name == "VolumeAttributesClass" && it.selects(None)) {
            let storage = Quantity::from_units(storage.units());
            usage.set("count/persistentvolumeclaims", ONE);
            for (name, amount) in [("persistentvolumeclaims", ONE), ("requests.storage", storage)] {
                usage.set(name, amount);
                usage.set(&format!("{class}.storageclass.storage.k8s.io/{name}"), amount);
            }
        }
        self.charge(&Resources::default(), &usage)
    }

    fn admit_change(&self, before: &Resources, spec: &PodSpec) -> Result<Resources, OverQuota> {
        if !self.scopes.iter().all(|scope| scope.covers(spec)) {
            return Ok(Resources::default());
        }
        self.unstated(spec).map_or_else(|| self.charge(before, &pod_usage(spec)), Err)
    }

    fn charge(&self, before: &Resources, after: &Resources) -> Result<Resources, OverQuota> {
        let mut charge = Resources::default();
        for (name, hard) in self.hard.iter() {
            let (asked, used) = (after.amount(name) - before.amount(name), self.used.amount(name));
            if asked <= Quantity::ZERO {
                continue;
            }
            if used + asked > hard {
                return Err(OverQuota::Exceeded { resource: name.clone(), asked, used, hard });
            }
            charge.set(name, asked);
        }
        Ok(charge)
    }

    fn unstated(&self, spec: &PodSpec) -> Option<OverQuota> {
        if !spec.requests.is_empty() || !spec.limits.is_empty() {
            return None;
        }
        self.hard.iter().find_map(|(name, _)| {
            let (side, resource) = name.split_once('.').unwrap_or(("requests", name));
            let lacking = spec.containers.iter().chain(&spec.init_containers).find(|it| {
                let stated = if side == "limits" { &it.limits } else { &it.requests };
                matches!(resource, CPU | MEMORY) && stated.get(resource).is_none()
            })?;
            Some(OverQuota::Unstated { resource: name.clone(), container: lacking.name.clone() })
        })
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
    affinity.required.iter().chain(affinity.preferred.iter().map(|it| &it.term)).any(crosses)
}

/// Under every name by which a quota can count it.
fn pod_usage(spec: &PodSpec) -> Resources {
    let is_basic = |name: &str| matches!(name, CPU | MEMORY | EPHEMERAL_STORAGE);
    let mut requests = spec.sum_containers(|it| it.requests.clone());
    let mut limits = spec.sum_containers(|it| it.limits.clone());
    spec.requests.iter().for_each(|(name, amount)| requests.set(name, amount));
    spec.limits.iter().for_each(|(name, amount)| limits.set(name, amount));
    requests.add(&spec.overhead);

    let mut usage = Resources::from_iter([(PODS, ONE), ("count/pods", ONE)]);
    for (name, amount) in requests.iter() {
        if is_basic(name) || is_huge_pages(name) {
            usage.set(name, amount);
        }
        usage.set(&format!("requests.{name}"), amount);
    }
    for (name, amount) in limits.iter().filter(|(name, _)| is_basic(name)) {
        usage.set(&format!("limits.{name}"), amount + spec.overhead.amount(name));
    }
    usage
}
