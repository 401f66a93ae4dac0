//! The webhook of a VerticalPodAutoscaler, which gives new pods its recommendation.

use std::sync::Arc;

use kubefit_model::{Quantity, Resource};

use super::Request;
use crate::cause::Cause;
use crate::control_plane::ControlPlane;
use crate::notes::{Remark, Unknown};
use crate::owners::WorkloadId;

pub(super) fn admit(
    cp: &mut ControlPlane,
    Request { shape, workload, .. }: &mut Request,
) -> Result<(), Cause> {
    let Some(vertical) = cp.facts.verticals.get(*workload).cloned() else { return Ok(()) };
    if vertical.status.recommendations.is_empty() {
        cp.notes.about(
            Remark::Autoscalers,
            WorkloadId::new("VerticalPodAutoscaler", &vertical.namespace, &vertical.name),
        );
        return Ok(());
    }
    // `None` where the webhook surely acts. Otherwise the best case is the smaller of the two sizes.
    let takes_smaller = match has_sized_pods(cp, workload) {
        true => {
            cp.notes.about(Remark::Recommended, (*workload).clone());
            None
        }
        false => Some(cp.hopes(Unknown::VerticalAutoscaler, workload)),
    };
    for container in &mut Arc::make_mut(shape).spec.containers {
        let name = &container.name;
        let Some(advice) =
            vertical.status.recommendations.iter().find(|entry| entry.container == *name)
        else {
            continue;
        };
        let keeps_limits = vertical.container_policy(name).is_some_and(|it| it.requests_only);
        for resource in
            Resource::ALL.map(Resource::name).into_iter().filter(|it| vertical.controls(name, it))
        {
            let limit = container.limits.get(resource);
            let old = container.requests.get(resource).or(limit).unwrap_or_default();
            let Some(new) = advice
                .target
                .get(resource)
                .filter(|new| takes_smaller.is_none_or(|it| it == (*new < old)))
            else {
                continue;
            };
            let limit = limit.map(|limit| match keeps_limits {
                true => limit,
                false => Quantity::from_millis(
                    limit.millis().saturating_mul(new.millis()) / old.millis().max(1),
                )
                .max(new),
            });
            container.requests.set(resource, limit.map_or(new, |limit| new.min(limit)));
            limit.inspect(|&limit| container.limits.set(resource, limit));
        }
    }
    Ok(())
}

/// Whether a pod of `-c` asks for other amounts than its template.
fn has_sized_pods(cp: &ControlPlane, workload: &WorkloadId) -> bool {
    let (Some(controller), Some(object)) =
        (cp.find_controller(workload), cp.facts.stored.get(workload))
    else {
        return false;
    };
    let pods =
        cp.members(controller).all_live().map(|id| cp.pod(id)).filter(|record| record.is_stored);
    pods.flat_map(|record| {
        record.pod.spec().containers.iter().zip(&object.template.spec.containers)
    })
    .any(|(own, written)| {
        written
            .requests
            .iter()
            .any(|(name, amount)| own.name == written.name && own.requests.amount(name) != amount)
    })
}
