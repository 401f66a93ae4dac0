//! The `rollouts` of a plan.

use kubefit_plan::{RolloutPlan, WorkloadId};
use serde::Serialize;

use super::Shown;
use crate::wording::Worded;

#[derive(Serialize)]
pub struct Rollout<'a> {
    namespace: &'a str,
    workload: Shown<&'a WorkloadId>,
    revision: &'static str,
    outcome: &'static str,
    replicas: usize,
    updated: usize,
    #[serde(rename = "addedNodes", skip_serializing_if = "Option::is_none")]
    added: Option<usize>,
    message: String,
    fix: Option<String>,
}

pub fn rollouts(plans: &[RolloutPlan]) -> Vec<Rollout<'_>> {
    let entries = plans.iter().map(|plan| Rollout {
        namespace: &plan.id.namespace,
        workload: Shown(&plan.id),
        revision: if plan.is_change { "applied" } else { "next" },
        outcome: plan.outcome.name(),
        replicas: plan.replicas,
        updated: plan.updated,
        added: Some(plan.added).filter(|nodes| *nodes > 0),
        message: plan.message(),
        fix: plan.fix.map(|it| it.message()),
    });
    entries.collect()
}
