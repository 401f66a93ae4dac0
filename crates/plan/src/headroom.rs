//! How many more replicas fit on the finished plan, without preempting anything.

use std::sync::Arc;

use kubefit_model::{Workload, memory};
use kubefit_simulate::{ControlPlane, NoteKind, Remark, WorkloadId, controllers, run};

use crate::answer::{Headroom, Obstacle, ScaleUp, WorkloadPlan};
use crate::error::Error;
use crate::question::{Asks, MAX_PODS};
use crate::scaling::scalable;
use crate::simulation::{Simulation, weight_in_memory};
use crate::target;

const FIRST_BATCH: usize = 16;
const LARGEST_BATCH: usize = 65_536;
/// A pool may have no limit.
const MOST_WITH_NEW_NODES: usize = 5_000;

/// Each workload is counted alone, with its unknowns at their worst. They are no doubt of the plan.
pub(crate) fn headroom(
    simulation: &mut Simulation,
    plans: &[WorkloadPlan],
    asks: &Asks,
) -> Result<Vec<Headroom>, Error> {
    let mut all = Vec::new();
    for name in &asks.headroom {
        let id = target::resolve(simulation, name, asks.namespace.as_deref())?;
        let cp = &mut simulation.cp;
        let workload = scalable(cp, &id)
            .map_err(|cause| Error::NotScalable { workload: id.in_full(), cause })?;
        let replicas = cp.find_controller(&id).map_or(0, |id| cp.members(id).count_live());
        let mut pods = plans.iter().filter(|it| it.id == id).flat_map(|plan| &plan.pods);
        let (had, mut added) = (cp.added().len(), ScaleUp::default());
        let (more, obstacle) = match pods.find_map(|it| it.outcome.clone().err()) {
            Some(obstacle) => (0, Some(obstacle)),
            None => {
                let (around, mark) = (std::mem::take(&mut cp.notes), cp.mark());
                let found = fill(cp, &id, &workload);
                added = ScaleUp::of(&cp.added()[had..]);
                cp.rollback(mark);
                cp.notes.move_unknowns(NoteKind::Doubt, NoteKind::Finding);
                cp.notes.withdraw(Remark::UnchangedPods);
                cp.notes.absorb(around);
                found
            }
        };
        cp.notes.add(Remark::Headroom);
        all.push(Headroom { id, replicas, more, added, obstacle });
    }
    Ok(all)
}

fn fill(
    cp: &mut ControlPlane,
    id: &WorkloadId,
    workload: &Workload,
) -> (usize, Option<Arc<Obstacle>>) {
    cp.options().forbids_preemption = true;
    let known = cp.find_controller(id).expect("it is scalable");
    let room = |limit: usize| limit.saturating_sub(cp.pods().len());
    let most =
        room(MAX_PODS as usize).min(room(memory::pods_within_limit()) / weight_in_memory(workload));
    let had = cp.members(known).count_live();
    if cp.controller(known).goal.is_none() {
        // The pods that it lacks are part of its headroom. A StatefulSet keeps its highest ordinal.
        let places = cp
            .members(known)
            .all_live()
            .map(|id| cp.pod(id).ordinal.saturating_sub(workload.first_ordinal) + 1);
        let replicas = Some(places.max().unwrap_or(0).min(most as u32).max(had as u32));
        controllers::apply(cp, Arc::new(Workload { replicas, ..workload.clone() }));
    }
    let nodes = cp.added().len();
    loop {
        let made = cp.members(known).count_live().saturating_sub(had);
        let most = if cp.added().len() > nodes { most.min(MOST_WITH_NEW_NODES) } else { most };
        let count = made.clamp(FIRST_BATCH, LARGEST_BATCH).min(most.saturating_sub(made));
        controllers::scale_up(cp, known, count);
        let failing = run(cp);
        if count == 0 || !failing.is_empty() {
            let sure = !cp.notes.has_unknowns(NoteKind::Doubt)
                && !cp.notes.has_unknowns(NoteKind::Finding);
            let obstacle = failing.first().map(|failing| {
                Arc::new(Obstacle {
                    cause: Arc::clone(&failing.cause),
                    sure,
                    is_known: false,
                    objections: None,
                })
            });
            return ((made + count).saturating_sub(failing.len()), obstacle);
        }
    }
}
