//! Finds the pod or workload that a user names.

use std::collections::BTreeSet;

use kubefit_model::{CollectSorted, Kind};

use kubefit_simulate::load::Maker;
use kubefit_simulate::{ControlPlane, WorkloadId};

use crate::error::Error;
use crate::simulation::Simulation;

const SHORT_NAMES: [(&str, &str); 7] = [
    ("po", "pod"),
    ("deploy", "deployment"),
    ("rs", "replicaset"),
    ("rc", "replicationcontroller"),
    ("sts", "statefulset"),
    ("ds", "daemonset"),
    ("cj", "cronjob"),
];
const SUGGESTIONS: usize = 5;

pub(crate) fn resolve(
    simulation: &Simulation,
    target: &str,
    namespace: Option<&str>,
) -> Result<WorkloadId, Error> {
    resolve_among(|| everything(simulation), target, namespace).map_err(|error| match error {
        Error::UnknownTarget { target, .. }
            if simulation.cp.facts.unlisted.contains(&Kind::Pod) =>
        {
            Error::UnlistedTarget { target }
        }
        error => error,
    })
}

/// Takes `name`, `kind/name` or `namespace/name`. Without a namespace, it looks in all of them.
pub(crate) fn resolve_among<I: Iterator<Item = WorkloadId>>(
    known: impl Fn() -> I,
    target: &str,
    namespace: Option<&str>,
) -> Result<WorkloadId, Error> {
    let (prefix, name) =
        target.split_once('/').map_or((None, target), |(kind, name)| (Some(kind), name));
    let named = |qualifies: &dyn Fn(&WorkloadId) -> bool| -> BTreeSet<WorkloadId> {
        let in_namespace = |id: &WorkloadId| namespace.is_none_or(|it| id.namespace == it);
        known().filter(|id| id.name == name && in_namespace(id) && qualifies(id)).collect_sorted()
    };
    let mut found = named(&|id| prefix.is_none_or(|kind| names_kind(kind, &id.kind)));
    if found.is_empty() && prefix.is_some() {
        found = named(&|id| prefix == Some(&id.namespace));
    }
    let target = target.to_owned();
    match found.pop_first() {
        Some(id) if found.is_empty() => Ok(id),
        Some(id) => {
            let choices = [id].into_iter().chain(found).take(SUGGESTIONS).map(spelled).collect();
            Err(Error::AmbiguousTarget { target, choices })
        }
        None => Err(Error::UnknownTarget { near: near_names(known(), name), target }),
    }
}

pub(crate) fn workloads(cp: &ControlPlane) -> impl Iterator<Item = WorkloadId> {
    let controllers = cp.controllers().flat_map(|(_, it)| [&it.id, &it.root]);
    controllers.chain(cp.facts.stored.keys()).cloned()
}

fn everything(simulation: &Simulation) -> impl Iterator<Item = WorkloadId> {
    let pods = simulation.cp.pods().map(|(_, it)| WorkloadId::of_pod(&it.pod));
    workloads(&simulation.cp).chain(simulation.occasional.iter().map(Maker::id)).chain(pods)
}

/// As kubectl reads it: in any case, singular, plural or short, with or without its group.
pub(crate) fn names_kind(given: &str, kind: &str) -> bool {
    let (given, kind) = (given.to_ascii_lowercase(), kind.to_ascii_lowercase());
    let bare = given.split('.').next().unwrap_or_default();
    given == kind
        || bare == kind
        || bare.strip_suffix('s') == Some(&kind)
        || SHORT_NAMES.contains(&(bare, &kind))
}

fn spelled(id: WorkloadId) -> String {
    format!("{id} -n {}", id.namespace)
}

fn near_names(known: impl Iterator<Item = WorkloadId>, name: &str) -> Vec<String> {
    let name = name.to_lowercase();
    let tolerance = (name.len() / 3).clamp(1, 3);
    let distance = |other: &str| {
        let comparable = other.len().abs_diff(name.len()) <= tolerance;
        let edits = comparable
            .then(|| strsim::osa_distance(&name, other))
            .filter(|edits| *edits <= tolerance);
        edits.or_else(|| other.contains(&name).then_some(tolerance + 1))
    };
    let near = known.filter_map(|id| Some((distance(&id.name)?, id.kind == "Pod", id)));
    let near: BTreeSet<_> = near.collect_sorted();
    near.into_iter().take(SUGGESTIONS).map(|(.., id)| spelled(id)).collect()
}
