//! Whether the pods that have come or gone are any that a refused pod's rules count.

use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{PodShape, PodTerm, PodVolume, Profile, Selector, Text};
use kubefit_place::Changes;

/// The changes that matter only through which pod they are of.
pub(crate) const NEIGHBOUR_CHANGES: Changes = Changes::POD_ADDED.union(Changes::POD_RELABELLED);
/// With more in its namespace, it is cheaper to try the pod again.
const MOST_COMPARED: usize = 256;
/// No namespace has this name.
const EVERYWHERE: &str = "";

/// Their shapes, by namespace.
#[derive(Clone, Default)]
pub(crate) struct Neighbours(HashMap<Text, Vec<Arc<PodShape>>>);

impl Neighbours {
    pub fn add(&mut self, shape: &Arc<PodShape>) {
        let namespace =
            if reaches_out(shape) { EVERYWHERE.into() } else { shape.namespace.clone() };
        let shapes = self.0.entry(namespace).or_default();
        if shapes.len() <= MOST_COMPARED
            && shapes.last().is_none_or(|last| !Arc::ptr_eq(last, shape))
        {
            shapes.push(Arc::clone(shape));
        }
    }

    pub fn may_help(&self, own: &PodShape, profile: &Profile) -> bool {
        let spec = &own.spec;
        let selects = |selector: &Option<Selector>, shape: &PodShape| {
            selector.as_ref().is_some_and(|it| it.matches(&shape.labels))
        };
        let spreads_by_default = spec.spread.is_empty() && profile.default_spread.is_some();
        let counts = |other: &Arc<PodShape>| {
            spreads_by_default
                || spec
                    .spread
                    .iter()
                    .any(|spread| spread.required && selects(&spread.selector, other))
                || terms(own).any(|term| selects(&term.selector, other))
                || terms(other).any(|term| selects(&term.selector, own))
                || !spec.volumes.is_empty() && !other.spec.volumes.is_empty()
        };
        let near = self.0.get(&own.namespace).map_or(&[][..], Vec::as_slice);
        reaches_out(own)
            || self.0.contains_key(EVERYWHERE)
            || near.len() > MOST_COMPARED
            || near.iter().any(counts)
    }
}

fn terms(shape: &PodShape) -> impl Iterator<Item = &PodTerm> {
    shape.spec.affinity.required.iter().chain(&shape.spec.anti_affinity.required)
}

/// Whether it may have to do with pods that no selector in its own namespace finds.
fn reaches_out(shape: &PodShape) -> bool {
    terms(shape).any(|term| !term.namespaces.is_empty() || term.namespace_selector.is_some())
        || shape.spec.volumes.iter().any(|volume| matches!(volume, PodVolume::Disk(_)))
        || shape.spec.group.is_some()
        || !shape.spec.resource_claims.is_empty()
}
