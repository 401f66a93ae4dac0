//! The plugins that AKS, EKS and GKE switch on.

use std::sync::Arc;

use kubefit_model::{Effect, Text, Toleration, is_extended_resource};

use super::Request;
use crate::cause::Cause;
use crate::control_plane::ControlPlane;
use crate::facts::Provider;
use crate::notes::{Remark, Unknown};

const CRITICAL_CLASSES: [&str; 2] = ["system-cluster-critical", "system-node-critical"];

/// ExtendedResourceToleration: a pod tolerates the taint that is named as a resource it asks for.
pub(super) fn tolerate_extended_resources(
    cp: &mut ControlPlane,
    Request { shape, workload, .. }: &mut Request,
) -> Result<(), Cause> {
    let Some(provider) = cp.facts.provider else { return Ok(()) };
    let containers = shape.spec.containers.iter().chain(&shape.spec.init_containers);
    let asked =
        containers.flat_map(|container| container.requests.iter().chain(container.limits.iter()));
    let names: Vec<Text> =
        asked.map(|(name, _)| name).filter(|it| is_extended_resource(it)).cloned().collect();
    for key in names {
        let toleration =
            Toleration { key, effect: Some(Effect::NoSchedule), ..Toleration::default() };
        if !shape.spec.tolerations.contains(&toleration) {
            Arc::make_mut(shape).spec.tolerations.push(toleration);
            cp.notes.about(Remark::Provider(provider.name()), (*workload).clone());
        }
    }
    Ok(())
}

/// GKE admits the critical classes only where a quota has them in its scope.
pub(super) fn limit_critical_pods(
    cp: &mut ControlPlane,
    Request { shape, workload, .. }: &mut Request,
) -> Result<(), Cause> {
    let class =
        shape.spec.priority_class.as_ref().filter(|it| CRITICAL_CLASSES.contains(&it.as_str()));
    let Some(class) = class.filter(|_| cp.facts.provider == Some(Provider::Gke)) else {
        return Ok(());
    };
    let mut scopes =
        cp.quotas.get(&shape.namespace).into_iter().flatten().flat_map(|quota| &quota.scopes);
    let is_covered = scopes.any(|scope| {
        scope.name == "PriorityClass"
            && (scope.values.is_empty() || scope.values.contains(class)) != scope.negated
    });
    // GKE gives its own namespaces such a quota, so an input without any quota lacks them all.
    let is_its_own =
        ["kube-system", "gke-", "gmp-"].iter().any(|it| shape.namespace.starts_with(it));
    match cp.quotas.is_empty() {
        _ if is_covered || is_its_own => Ok(()),
        true if cp.hopes(Unknown::CriticalQuota, workload) => Ok(()),
        true => Err(Cause::Unknown(Unknown::CriticalQuota, None)),
        false => Err(Cause::CriticalClass(class.clone())),
    }
}
