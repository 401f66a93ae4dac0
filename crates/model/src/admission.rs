//! What the API server does to a new pod or claim, given the other objects in the cluster.

mod limit_range;
mod validation;

use std::collections::BTreeMap;

use crate::defaults::{default_all_but_pod_level, default_pod_level, default_resources};
use crate::{
    Feature, Key, Kind, LimitRange, Object, PodShape, PodSpec, PriorityClass, PvcSpec, Release,
    RuntimeClass, StorageClass, Text,
};

/// Every cluster has these, whether or not a dump shows them.
const SYSTEM_PRIORITIES: [(&str, i32); 2] =
    [("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];

#[derive(Clone, Debug, Default)]
pub struct Admission {
    pub release: Release,
    /// By namespace, then by name.
    limit_ranges: BTreeMap<Text, BTreeMap<Text, LimitRange>>,
    runtime_classes: BTreeMap<Text, RuntimeClass>,
    priority_classes: BTreeMap<Text, PriorityClass>,
    storage_classes: BTreeMap<Text, StorageClass>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("RuntimeClass {0:?} is not found")]
    MissingRuntimeClass(Text),
    #[error("PriorityClass {0:?} is not found")]
    MissingPriorityClass(Text),
    #[error("{0}")]
    Forbidden(String),
}

impl Admission {
    /// A later object replaces an earlier one of the same name.
    pub fn learn(&mut self, object: &Object) {
        match object {
            Object::LimitRange(it) => {
                let ranges = self.limit_ranges.entry(it.namespace.clone()).or_default();
                ranges.insert(it.name.clone(), it.clone());
            }
            Object::RuntimeClass(it) => {
                self.runtime_classes.insert(it.name.clone(), it.clone());
            }
            Object::PriorityClass(it) => {
                self.priority_classes.insert(it.name.clone(), it.clone());
            }
            Object::StorageClass(it) => {
                self.storage_classes.insert(it.name.clone(), it.clone());
            }
            _ => {}
        }
    }

    pub fn forget(&mut self, Key { kind, namespace, name }: &Key) {
        match kind {
            Kind::LimitRange => _ = self.limit_ranges.get_mut(namespace).map(|it| it.remove(name)),
            Kind::RuntimeClass => _ = self.runtime_classes.remove(name),
            Kind::PriorityClass => _ = self.priority_classes.remove(name),
            Kind::StorageClass => _ = self.storage_classes.remove(name),
            _ => {}
        }
    }

    /// Every step that can be taken is taken, even if another fails, so a pod whose class is
    /// missing can still be tried on the nodes. A sure refusal is reported before a missing class.
    pub fn admit(&self, shape: &mut PodShape) -> Result<(), Rejection> {
        let is_late = self.release.has(Feature::LatePodLevelDefaults);
        default_all_but_pod_level(shape);
        if !is_late {
            default_resources(&mut shape.spec);
        }
        let (namespace, spec) = (&shape.namespace, &mut shape.spec);
        self.limit_ranges(namespace).for_each(|range| range.fill_in(spec));
        let priority = self.set_priority(spec);
        let runtime = self.apply_runtime_class(spec);
        if is_late {
            default_pod_level(spec, true);
        }
        validation::check_resources(spec).map_err(Rejection::Forbidden)?;
        for range in self.limit_ranges(namespace) {
            range.check_pod(spec).map_err(Rejection::Forbidden)?;
        }
        // Defaults apply again as the pod is read back, when pod-level requests can take up what a
        // LimitRange gave the containers.
        default_resources(spec);
        runtime.and(priority)
    }

    pub fn has_limit_ranges(&self, namespace: &str) -> bool {
        self.limit_ranges(namespace).next().is_some()
    }

    /// Only that step of [`Self::admit`], for a copy of a pod that has been through the others.
    pub fn apply_limit_ranges(&self, shape: &mut PodShape) -> Result<(), Rejection> {
        let (namespace, spec) = (&shape.namespace, &mut shape.spec);
        self.limit_ranges(namespace).for_each(|range| range.fill_in(spec));
        let checked = self.limit_ranges(namespace).try_for_each(|range| range.check_pod(spec));
        checked.map_err(Rejection::Forbidden)
    }

    pub fn admit_claim(&self, namespace: &str, claim: &mut PvcSpec) -> Result<(), Rejection> {
        if claim.class.is_none() {
            // The newest default wins, then the first by name. One with no date is yet to be made.
            let defaults = self.storage_classes.values().filter(|class| class.is_default);
            let newest = defaults.rev().max_by_key(|class| (class.created == 0, class.created));
            claim.class = newest.map(|class| class.name.clone());
        }
        self.limit_ranges(namespace)
            .try_for_each(|range| range.check_claim(claim))
            .map_err(Rejection::Forbidden)
    }

    pub(crate) fn limit_ranges(&self, namespace: &str) -> impl Iterator<Item = &LimitRange> {
        self.limit_ranges.get(namespace).into_iter().flat_map(BTreeMap::values)
    }

    fn set_priority(&self, spec: &mut PodSpec) -> Result<(), Rejection> {
        let class = match &spec.priority_class {
            Some(name) => self.priority_classes.get(name),
            // A pod that has a priority was admitted before, perhaps when there was no default.
            None if spec.priority.is_some() => return Ok(()),
            None => {
                let defaults = self.priority_classes.values().filter(|class| class.is_default);
                defaults.min_by_key(|class| class.value)
            }
        };
        if let Some(class) = class {
            spec.priority = Some(class.value);
            spec.priority_class = Some(class.name.clone());
            spec.never_preempts = class.never_preempts;
        } else if let Some(name) = &spec.priority_class {
            let system = SYSTEM_PRIORITIES.iter().find(|(system, _)| name == system);
            let value = system.map(|&(_, value)| value).or(spec.priority);
            spec.priority =
                Some(value.ok_or_else(|| Rejection::MissingPriorityClass(name.clone()))?);
        } else {
            spec.priority = Some(0);
        }
        Ok(())
    }

    fn apply_runtime_class(&self, spec: &mut PodSpec) -> Result<(), Rejection> {
        let Some(name) = &spec.runtime_class else { return Ok(()) };
        let Some(class) = self.runtime_classes.get(name) else {
            return Err(Rejection::MissingRuntimeClass(name.clone()));
        };
        if !spec.overhead.is_empty() && spec.overhead != class.overhead {
            let problem = format!("the pod's overhead differs from that of RuntimeClass {name:?}");
            return Err(Rejection::Forbidden(problem));
        }
        spec.overhead = class.overhead.clone();
        for (key, value) in class.node_selector.iter() {
            if let Some(own) = spec.node_selector.get(key).filter(|own| *own != value) {
                return Err(Rejection::Forbidden(format!(
                    "the node selector wants {key:?} to be {own:?}, but RuntimeClass {name:?} \
                     wants {value:?}"
                )));
            }
            spec.node_selector.set(key.clone(), value.clone());
        }
        for toleration in &class.tolerations {
            if !spec.tolerations.contains(toleration) {
                spec.tolerations.push(toleration.clone());
            }
        }
        Ok(())
    }
}
