//! What a user should know about a workload's new size, or its lack of one.

use std::collections::{BTreeMap, BTreeSet};

use kubefit_model::{Departure, LeftAlone, Object, Resized, Text, Wish};

use super::Specs;
use super::workloads::{Origin, Sizable};
use crate::NoteKind::{Assumed, Finding};
use crate::notes::Notes;
use crate::{Question, WorkloadId};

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
    notes: &mut Notes,
) {
    let cause = match outcome {
        Ok(resized) => {
            for (name, departure) in &resized.departures {
                notes.about(Finding, cause_of(*departure), container(id, name));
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

fn cause_of(departure: Departure) -> &'static str {
    match departure {
        Departure::WholeCores => "CPU is rounded up, to keep whole cores that may be pinned",
        Departure::LeastMemoryLimit => {
            "Memory is above the recommendation, so that the limit keeps its ratio and clears the \
             peak"
        }
        Departure::LimitRangeMinimum => "A LimitRange's minimum raises the size of",
        Departure::LimitRangeMaximum => "A LimitRange's maximum holds these below what they need",
        Departure::PodLevel => {
            "These share pod-level resources, which shrink only if every container has usage"
        }
    }
}

/// Names all that share a namespace with a changed workload.
pub(super) fn on_autoscalers(question: &Question, changed: &Specs, notes: &mut Notes) {
    let namespaces: BTreeSet<_> = changed.keys().map(|id| id.namespace.as_str()).collect();
    let mut names = BTreeSet::new();
    for object in question.cluster.iter().chain(&question.apply) {
        let Object::HorizontalAutoscaler(it) = object else { continue };
        if it.namespace_assumed && !namespaces.is_empty() {
            names.insert(it.name.to_string());
        } else if namespaces.contains(it.namespace.as_str()) {
            names.insert(format!("{}/{}", it.namespace, it.name));
        }
    }
    let cause = "A smaller request raises utilisation, so a HorizontalPodAutoscaler may add pods \
                 and undo the saving; check the targets of";
    names.into_iter().for_each(|name| notes.about(Finding, cause, name));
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
