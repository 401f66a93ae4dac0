//! What a user should know about a workload's new size, or its lack of one.

use std::collections::BTreeMap;

use kubefit_model::{Departure, LeftAlone, Resized, Text, Wish};

use super::limits::Change;
use super::workloads::{Origin, Sizable};
use crate::NoteKind::{Assumed, Finding};
use crate::WorkloadId;
use crate::notes::Notes;

/// `Deployment shop/web (app)`
pub(super) fn container(id: &WorkloadId, name: &str) -> String {
    format!("{} ({name})", id.in_full())
}

pub(super) fn on_missing_usage(
    id: &WorkloadId,
    sizable: &Sizable,
    wishes: &BTreeMap<Text, Wish>,
    notes: &mut Notes,
) {
    let cause = "These have no recommendation, and keep their size";
    if wishes.is_empty() {
        return notes.about(Finding, cause, id.in_full());
    }
    for lacking in sizable.spec.running_containers().filter(|it| !wishes.contains_key(&it.name)) {
        notes.about(Finding, cause, container(id, &lacking.name));
    }
}

pub(super) fn on_resizing(
    id: &WorkloadId,
    outcome: &Result<Resized, LeftAlone>,
    has_old_snapshot: bool,
    notes: &mut Notes,
) {
    let cause = match outcome {
        Ok(resized) => {
            for (name, departure) in &resized.departures {
                notes.about(Finding, cause_of(*departure, has_old_snapshot), container(id, name));
            }
            return;
        }
        Err(LeftAlone::BestEffort) => {
            "BestEffort pods are left alone, as any request would change their QoS class".to_owned()
        }
        Err(LeftAlone::ClassWouldChange) => {
            "These are left alone, as the new size would change their QoS class".to_owned()
        }
        Err(LeftAlone::Refused(refusal)) => {
            format!("These are left alone, as the new size would be refused ({refusal})")
        }
    };
    notes.about(Finding, cause, id.in_full());
}

fn cause_of(departure: Departure, has_old_snapshot: bool) -> &'static str {
    match departure {
        Departure::WholeCores => "CPU is rounded up, to keep whole cores that may be pinned",
        Departure::LimitNeeded => {
            "The pod is Guaranteed, so a request stays as high as its limit must be for the highest \
             usage"
        }
        Departure::Heap if has_old_snapshot => {
            "The pod is Guaranteed, and an old snapshot shows no heaps, so its memory stays; take a \
             new one"
        }
        Departure::Heap => {
            "The pod is Guaranteed, so memory stays as high as its heap needs, or may need by envFrom"
        }
        Departure::KeptLimit => "Limits are kept, and hold the requests of",
        Departure::ThinHistory => "Nothing is lowered on thin or partial usage",
        Departure::LimitRangeMinimum => "A LimitRange's minimum raises the size of",
        Departure::LimitRangeMaximum => "A LimitRange's maximum holds these below what they need",
        Departure::PodLevel => {
            "These share pod-level resources, which shrink only if every container has usage"
        }
    }
}

pub(super) fn on_limits<'a>(
    id: &WorkloadId,
    changes: impl IntoIterator<Item = &'a Change>,
    notes: &mut Notes,
) {
    for Change { container: name, resource, from, to } in changes {
        let (holder, resource) = (name.as_deref().unwrap_or("the whole pod"), resource.name());
        let [from, to] = [from, to].map(|it| it.exact(resource));
        let change = format!("{} {resource} {from} -> {to}", container(id, holder));
        notes.about(Finding, "These limits change", change);
    }
}

pub(super) fn on_patch(id: &WorkloadId, sizable: &Sizable, has_patch: bool, notes: &mut Notes) {
    let mut note = |kind, cause: &str| notes.about(kind, cause, id.in_full());
    match sizable.origin {
        _ if !has_patch => note(Finding, "Custom resources get no patch, so resize these by hand"),
        Origin::Pods => note(
            Assumed,
            "Only the pods of these are in the input, and their templates have the same containers",
        ),
        Origin::Operated => note(Finding, "These have a controller, which may undo a patch"),
        Origin::Object | Origin::StaticPod => {}
    }
    match id.kind.as_str() {
        "Pod" | "Job" => note(Finding, "Pods and Jobs take a patch only before they are created"),
        "CronJob" => note(Assumed, "The saving counts one run of each of these"),
        _ if sizable.replicas.is_none() => {
            note(Assumed, "Without nodes to count, the saving is for one pod of each of these");
        }
        _ => {}
    }
}
