//! The fields of `--headroom`, `--trials` and `--shrink`, and the GPUs that are left.

use kubefit_plan::{Plan, WorkloadId};
use serde::Serialize;

use super::pools::ScaleUp;
use super::purchase::rounded;
use super::{Amounts, Shown};
use crate::wording::{Worded, runs_out};

#[derive(Serialize)]
pub(super) struct Fields<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    trials: Option<Trials<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    headroom: Vec<Headroom<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shrink: Option<Shrink<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    gpus: Vec<Gpus<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Gpus<'a> {
    name: &'a str,
    total: u64,
    free: u64,
    stranded: u64,
    largest_job: Option<Job>,
}

#[derive(Serialize)]
struct Job {
    pods: u64,
    each: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Trials<'a> {
    tried: usize,
    succeeded: usize,
    at_risk: Option<Pod<'a>>,
}

#[derive(Serialize)]
struct Pod<'a> {
    namespace: &'a str,
    name: &'a str,
    workload: Shown<&'a WorkloadId>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Headroom<'a> {
    namespace: &'a str,
    workload: Shown<&'a WorkloadId>,
    replicas: usize,
    more: usize,
    runs_out: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    scale_up: Option<ScaleUp<'a>>,
    message: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shrink<'a> {
    saved: Amounts,
    saved_price: Option<f64>,
    removed: Vec<Removal<'a>>,
    kept: Vec<Kept<'a>>,
}

#[derive(Serialize)]
struct Removal<'a> {
    name: &'a str,
    moved: usize,
    allocatable: Amounts,
    price: Option<f64>,
}

#[derive(Serialize)]
struct Kept<'a> {
    name: &'a str,
    message: String,
}

impl<'a> Fields<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        let trials = plan.luck.as_ref().map(|luck| Trials {
            tried: luck.tried,
            succeeded: luck.succeeded,
            at_risk: luck.at_risk.as_ref().map(|(id, name)| Pod {
                namespace: &id.namespace,
                name,
                workload: Shown(id),
            }),
        });
        let headroom = plan.headroom.iter().map(|headroom| Headroom {
            namespace: &headroom.id.namespace,
            workload: Shown(&headroom.id),
            replicas: headroom.replicas,
            more: headroom.more,
            runs_out: runs_out(headroom),
            scale_up: ScaleUp::if_any(&headroom.added),
            message: headroom.obstacle.as_ref().map(|obstacle| obstacle.message()),
        });
        let gpus = plan.accelerators.iter().map(|it| Gpus {
            name: &it.name,
            total: it.total,
            free: it.free,
            stranded: it.stranded,
            largest_job: it.largest_job.map(|(each, pods)| Job { pods, each }),
        });
        Self {
            trials,
            headroom: headroom.collect(),
            gpus: gpus.collect(),
            shrink: plan.shrink.as_ref().map(shrink),
        }
    }
}

fn shrink(shrink: &kubefit_plan::Shrink) -> Shrink<'_> {
    let removed = shrink.removed.iter().map(|removal| Removal {
        name: &removal.node,
        moved: removal.moved,
        allocatable: Amounts::of(&removal.allocatable),
        price: removal.price,
    });
    Shrink {
        saved: Amounts::of(&shrink.saved()),
        saved_price: shrink.saved_price().map(rounded),
        removed: removed.collect(),
        kept: shrink.kept.iter().map(|(name, why)| Kept { name, message: why.message() }).collect(),
    }
}
