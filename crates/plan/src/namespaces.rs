//! Affinity terms that go by the labels of namespaces, which a dump often lacks.

use hashbrown::HashSet;
use kubefit_model::{NAMESPACE_NAME_LABEL, Pod, PodTerm, Text};

use crate::world::World;

pub(crate) fn needs_namespace_labels(term: &PodTerm) -> bool {
    let mut requirements = term.namespace_selector.iter().flat_map(|it| &it.requirements);
    requirements.any(|requirement| requirement.key != NAMESPACE_NAME_LABEL)
}

/// The required anti-affinity of pods on nodes that goes by such labels.
pub(crate) fn repellents(world: &World) -> Vec<&PodTerm> {
    if world.unknown_namespaces.is_empty() {
        return Vec::new();
    }
    let terms = world.pods().flat_map(|pod| &pod.spec().anti_affinity.required);
    let distinct: HashSet<_> = terms.filter(|term| needs_namespace_labels(term)).collect();
    distinct.into_iter().collect()
}

/// A namespace that the input lacks, whose labels decide whether a required term applies.
pub(crate) fn unknown_namespace(world: &World, pod: &Pod, repellents: &[&PodTerm]) -> Option<Text> {
    let selects = |term: &PodTerm, pod: &Pod| {
        term.selector.as_ref().is_some_and(|it| it.matches(&pod.shape.labels))
            && world.unknown_namespaces.contains(pod.namespace())
    };
    let own = pod.spec().affinity.required.iter().chain(&pod.spec().anti_affinity.required);
    let own =
        own.filter(|term| needs_namespace_labels(term) && !world.unknown_namespaces.is_empty());
    let neighbours =
        own.flat_map(|term| world.pods().chain([pod]).filter(move |it| selects(term, it)));
    let itself = repellents.iter().any(|term| selects(term, pod)).then_some(pod);
    neighbours.chain(itself).map(Pod::namespace).min().cloned()
}
