//! What a user should know about a workload's new size, or its lack of one.

use std::collections::BTreeMap;

use kubefit_model::{Departure, DesiredSize, LeftAlone, Resized, Text};
use kubefit_simulate::{Notes, Remark, SizingRemark, WorkloadId};

use super::limits::LimitChange;
use super::workloads::{Origin, Sizable};

/// `Deployment shop/web (app)`
pub(super) fn container(id: &WorkloadId, name: &str) -> WorkloadId {
    WorkloadId { name: format!("{} ({name})", id.name).into(), ..id.clone() }
}

pub(super) fn tell(notes: &mut Notes, remark: SizingRemark, subject: WorkloadId) {
    notes.about(Remark::Sizing(remark), subject);
}

pub(super) fn on_missing_usage(
    id: &WorkloadId,
    sizable: &Sizable,
    desired_sizes: &BTreeMap<Text, DesiredSize>,
    notes: &mut Notes,
) {
    if desired_sizes.is_empty() {
        return tell(notes, SizingRemark::NoUsage, id.clone());
    }
    for lacking in
        sizable.spec.running_containers().filter(|it| !desired_sizes.contains_key(&it.name))
    {
        tell(notes, SizingRemark::NoUsage, container(id, &lacking.name));
    }
}

pub(super) fn on_resizing(
    id: &WorkloadId,
    outcome: &Result<Resized, LeftAlone>,
    has_old_snapshot: bool,
    notes: &mut Notes,
) {
    let resized = match outcome {
        Ok(resized) => resized,
        Err(why) => return tell(notes, SizingRemark::LeftAlone(why.clone()), id.clone()),
    };
    for (name, departure) in &resized.departures {
        let is_unknown = has_old_snapshot && *departure == Departure::Heap;
        tell(
            notes,
            if is_unknown {
                SizingRemark::HeapUnknown
            } else {
                SizingRemark::Departure(*departure)
            },
            container(id, name),
        );
    }
}

pub(super) fn on_limits<'a>(
    id: &WorkloadId,
    changes: impl IntoIterator<Item = &'a LimitChange>,
    notes: &mut Notes,
) {
    for LimitChange { container: name, resource, from, to } in changes {
        let (holder, resource) =
            (container(id, name.as_deref().unwrap_or("the whole pod")), resource.name());
        let [from, to] = [from, to].map(|amount| amount.exact(resource));
        let name = format!("{} {resource} {from} -> {to}", holder.name).into();
        tell(notes, SizingRemark::LimitsChange, WorkloadId { name, ..holder });
    }
}

pub(super) fn on_patch(id: &WorkloadId, sizable: &Sizable, has_patch: bool, notes: &mut Notes) {
    match sizable.origin {
        _ if !has_patch => tell(notes, SizingRemark::NoPatch, id.clone()),
        Origin::Pods => notes.about(Remark::OnlyPods, id.clone()),
        Origin::Operated => tell(notes, SizingRemark::Operated, id.clone()),
        Origin::Object | Origin::StaticPod => {}
    }
    match id.kind.as_str() {
        "Pod" | "Job" => tell(notes, SizingRemark::BeforeCreation, id.clone()),
        "CronJob" => notes.about(Remark::OneRun, id.clone()),
        _ if sizable.replicas.is_none() => notes.about(Remark::OnePod, id.clone()),
        _ => {}
    }
}
