//! Which container some usage belongs to. Nothing is guessed.

use kubefit_model::{ContainerId, PodSpec, Resource, Resources, Text};

use super::answer::Current;
use super::workloads::Workloads;
use super::workloads::limits_over;
use crate::error::Error;
use crate::target::names_kind;
use kubefit_simulate::{SizingRemark, WorkloadId};

const CHOICES: usize = 5;

impl Workloads {
    /// `None` if the usage matches no container; [`Self::size`] then says why.
    pub fn find(&self, usage: &ContainerId) -> Result<Option<Current>, Error> {
        Ok(self.locate(usage)?.ok().map(|(id, container)| self.current(id, container)))
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// Where only an autoscaler's bounds are known, the pods that the usage names are the count.
    pub fn count_replicas(&mut self, usage: &ContainerId, pods: usize) -> Result<(), Error> {
        let Ok((id, _)) = self.locate(usage)? else { return Ok(()) };
        let id = id.clone();
        let sizable = self.all.get_mut(&id).expect("it was just located");
        if let Some(most) = sizable.may_have_replicas {
            sizable.replicas = sizable.replicas.max(Some(pods.min(most)));
        }
        Ok(())
    }

    pub(super) fn current(&self, id: &WorkloadId, container: &Text) -> Current {
        let sizable = &self.all[id];
        let (requests, limits) = self.resources(id, &sizable.spec, container);
        let (spec, _) = self.admission.admitted(&id.namespace, &sizable.spec);
        let own = spec.running_containers().find(|it| it.name == *container);
        let constraints = Resource::ALL.map(|resource| {
            own.map(|container| {
                self.admission.constraints(&id.namespace, &spec, container, resource)
            })
        });
        let written = limits_over(&spec, own.map(|container| &container.limits));
        let limits_in_force = sizable.limits_in_force.get(container).copied().unwrap_or(written);
        Current {
            limits_in_force,
            is_in_force: limits_in_force == written,
            constraints: constraints.map(Option::unwrap_or_default),
            killed_under: sizable.killed_under.get(container).copied(),
            annotations: sizable.annotations.clone(),
            workload: id.clone(),
            container: container.clone(),
            requests,
            limits,
            replicas: sizable.replicas.unwrap_or(1),
            containers: sizable.containers(),
        }
    }

    /// The requests and limits of a container. One that is alone in its pod has the pod's too.
    pub(super) fn resources(
        &self,
        id: &WorkloadId,
        spec: &PodSpec,
        name: &Text,
    ) -> (Resources, Resources) {
        let (spec, _) = self.admission.admitted(&id.namespace, spec);
        let mut container =
            spec.running_containers().find(|it| it.name == *name).cloned().unwrap_or_default();
        if spec.running_containers().count() == 1 {
            container.requests.fill_from(&spec.requests);
            container.limits.fill_from(&spec.limits);
        }
        (container.requests, container.limits)
    }

    pub(super) fn locate(
        &self,
        usage: &ContainerId,
    ) -> Result<Result<(&WorkloadId, &Text), SizingRemark>, Error> {
        let named = self.named(&usage.workload);
        let within = |namespace: &Text| -> Vec<&WorkloadId> {
            named.iter().copied().filter(|id| id.namespace == *namespace).collect()
        };
        let found = match usage.namespace.is_empty() {
            false => within(&usage.namespace),
            true => {
                let chosen = self.namespace.as_ref().map(within).filter(|it| !it.is_empty());
                chosen.unwrap_or_else(|| named.clone())
            }
        };
        match found[..] {
            [id] => Ok(self.container_of(id, &usage.container).map(|container| (id, container))),
            [] if named.iter().any(|id| self.all[*id].namespace_assumed) => {
                Ok(Err(SizingRemark::NoNamespace))
            }
            [] => Ok(Err(SizingRemark::NoWorkload)),
            _ => Err(Error::AmbiguousUsage {
                workload: usage.workload.to_string(),
                choices: found.iter().take(CHOICES).map(|id| id.in_full()).collect(),
            }),
        }
    }

    /// Takes `name`, `kind/name` or `namespace/name`.
    fn named(&self, text: &str) -> Vec<&WorkloadId> {
        let (prefix, name) = text.split_once('/').map_or((None, text), |(a, b)| (Some(a), b));
        let namesakes = || self.by_name.get(name).into_iter().flatten();
        let of_kind = |id: &&WorkloadId| prefix.is_none_or(|kind| names_kind(kind, &id.kind));
        match namesakes().any(|id| of_kind(&id)) {
            true => namesakes().filter(of_kind).collect(),
            false => namesakes().filter(|id| prefix == Some(&id.namespace)).collect(),
        }
    }

    fn container_of(&self, id: &WorkloadId, name: &Text) -> Result<&Text, SizingRemark> {
        let sizable = &self.all[id];
        if name.is_empty() && sizable.containers() > 1 {
            return Err(SizingRemark::NoContainerNamed);
        }
        let mut names = sizable.spec.running_containers().map(|it| &it.name);
        names.find(|have| name.is_empty() || *have == name).ok_or_else(|| {
            if sizable.injected.contains(name) {
                SizingRemark::InjectedContainer
            } else if sizable.spec.init_containers.iter().any(|it| it.name == *name) {
                SizingRemark::InitContainer
            } else {
                SizingRemark::NoSuchContainer
            }
        })
    }
}

/// `shop/web (app)`
pub(super) fn spelled(usage: &ContainerId) -> String {
    let ContainerId { namespace, workload, container } = usage;
    let slash = if namespace.is_empty() { "" } else { "/" };
    match container.is_empty() {
        true => format!("{namespace}{slash}{workload}"),
        false => format!("{namespace}{slash}{workload} ({container})"),
    }
}
