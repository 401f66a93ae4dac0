//! Objects that an API server may hold, and that cannot be understood. They get a note, not an error.

use kubefit_model::{Kind, Object, Unreadable, WorkloadKind, decode};

use crate::item::Item;
use kubefit_model::json;
use kubefit_model::printable;

const MOST_TOLD: usize = 5;

/// It has been through an API server.
pub fn is_stored(item: Item<'_>) -> bool {
    ["resourceVersion", "uid"].iter().any(|key| json::get(item.json, &["metadata", key]).is_some())
}

/// What is kept of the object. `None` if no server could hold it, so that its writer made a slip.
pub fn outline(
    item: Item<'_>,
    kind: &Kind,
    options: &decode::Options,
    error: &decode::Error,
) -> Option<Object> {
    let could_be_stored = match kind {
        // A custom resource's schema may allow anything.
        Kind::NodeTopology => item.has_name(),
        // Until 1.34, nobody checked the templates of a StatefulSet.
        Kind::Workload(WorkloadKind::StatefulSet) => error.is_well_formed,
        // Whoever asks for these reports their damage.
        Kind::Autoscaler | Kind::Checkpoint => false,
        _ => error.is_unknown_value || error.is_well_formed && is_stored(item),
    };
    if options.is_manifest || !could_be_stored || item.syntax_error().is_some() {
        return None;
    }
    let as_other = Kind::Other { group: "".into(), kind: kind.name().into() };
    let Ok(Object::Other(mut other)) = decode::object(&as_other, item.json, options) else {
        return None;
    };
    let text = |path: &[&str]| json::text_at(item.json, path);
    let repels = json::get(item.json, &["spec", "affinity", "podAntiAffinity"]).is_some();
    other.may_make_pods = false;
    other.unreadable = Some(Unreadable {
        kind: kind.clone(),
        node: match kind {
            Kind::NodeTopology => Some(other.name.clone()),
            _ => text(&["spec", "nodeName"]).filter(|_| !repels),
        },
        is_finished: *kind == Kind::Pod
            && matches!(text(&["status", "phase"]).as_deref(), Some("Succeeded" | "Failed")),
        cause: error.message.clone(),
    });
    Some(Object::Other(other))
}

pub fn notes(objects: &[Object]) -> Vec<String> {
    let mut sentences = objects.iter().filter_map(|object| {
        let Object::Other(other) = object else { return None };
        let cause = &other.unreadable.as_ref()?.cause;
        Some(printable(&format!("Skipped {other}, which cannot be understood: {cause}.")))
    });
    let mut notes: Vec<String> = sentences.by_ref().take(MOST_TOLD).collect();
    if let more @ 1.. = sentences.count() {
        notes.push(format!("Skipped {more} more that cannot be understood."));
    }
    notes
}
