//! Operators whose pods the model's table of custom kinds describes.

use std::sync::Arc;

use kubefit_model::{Owner, PodShape, Text, Workload, decode};

use super::successor::replace;
use crate::control_plane::ControlPlane;
use crate::owners::WorkloadId;
use crate::record::PodId;

/// Gives the pods that exist the size and the placement of `set`. Returns a set of the others,
/// which are new.
pub fn revise(cp: &mut ControlPlane, resource: &WorkloadId, set: &Workload) -> Workload {
    let is_its = |shape: &PodShape| {
        shape.namespace == set.namespace
            && set.selector.as_ref().is_some_and(|it| it.matches(&shape.labels))
    };
    let pods =
        cp.pods().filter(|(_, it)| it.is_stored && it.state.is_live() && is_its(&it.pod.shape));
    let pods: Vec<PodId> = pods.map(|(id, _)| id).collect();
    let mut wanted = PodShape { spec: set.template.spec.clone(), ..PodShape::default() };
    wanted.spec.containers.retain(|it| !decode::has_assumed_size(it));
    kubefit_model::apply_defaults(&mut wanted);
    for &id in &pods {
        let old = Arc::clone(&cp.pod(id).pod.shape);
        let (mut shape, more) = ((*old).clone(), wanted.requests().beyond(&old.requests()));
        if let Some(container) = shape.spec.containers.first_mut().filter(|_| !more.is_empty()) {
            container.requests.add(&more);
            let limited =
                more.iter().filter(|(name, _)| container.limits.get(name).is_some()).collect();
            container.limits.add(&limited);
        }
        wanted
            .spec
            .node_selector
            .iter()
            .for_each(|(key, value)| shape.spec.node_selector.set(key.clone(), value.clone()));
        if wanted.spec.node_affinity.required.is_some() {
            shape.spec.node_affinity.required.clone_from(&wanted.spec.node_affinity.required);
        }
        if !wanted.spec.resource_claims.is_empty() {
            shape.spec.resource_claims.clone_from(&wanted.spec.resource_claims);
        }
        let added = wanted.spec.tolerations.iter().filter(|it| !old.spec.tolerations.contains(it));
        shape.spec.tolerations.extend(added.cloned());
        if shape != *old {
            replace(cp, id, Arc::new(shape));
        }
    }
    let name = if pods.is_empty() { set.name.clone() } else { format!("{}-new", set.name).into() };
    let owner = Some(Owner {
        group: Text::default(),
        kind: resource.kind.clone(),
        name: resource.name.clone(),
    });
    Workload {
        name,
        owner,
        replicas: Some(set.replicas.unwrap_or(1).saturating_sub(pods.len() as u32)),
        ..set.clone()
    }
}
