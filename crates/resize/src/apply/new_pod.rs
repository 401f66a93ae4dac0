//! The size that the webhook gives a new pod.

use kubefit_model::{Node, Pod, PodShape, PodSpec, Size};

use super::steps::{self, ResourceChange};
use super::{Applier, ContainerSize, quotas};
use crate::state::{State, Vertical};

impl Applier {
    /// As much of the advice as a node and the quotas allow. Old advice is better than none, so
    /// it need not be current.
    pub fn size_new_pod(&self, state: &State, types: &[Node], pod: &Pod) -> Vec<ContainerSize> {
        let Some(vertical) = state.vertical_of(pod).filter(|_| !pod.shape.mirror) else {
            return Vec::new();
        };
        let (spec, _) = state.admission.admitted(pod.namespace(), pod.spec());
        let evictions = self.commitments.values().filter(|it| it.is_eviction());
        let evicted = evictions
            .filter(|commitment| commitment.autoscaler == vertical.id)
            .map(|commitment| &commitment.pod);
        let ending = state.pods_of(vertical).filter(|it| it.terminating);
        let leaving = ending.filter(|pod| !self.commitments.contains_key(&pod.uid)).chain(evicted);
        let leaving: Vec<&Pod> = leaving.collect();
        let is_allowed = |spec: &PodSpec| {
            quotas::admit_new(state, pod.namespace(), spec, &leaving)
                && pod.node.as_ref().is_none_or(|node| has_room(state, node, spec))
        };
        steps::sizes(&first_steps(state, types, vertical, &spec, is_allowed))
    }
}

/// The fullest choice of steps that some node could hold, and that is allowed.
pub(super) fn first_steps(
    state: &State,
    types: &[Node],
    vertical: &Vertical,
    spec: &PodSpec,
    is_allowed: impl Fn(&PodSpec) -> bool,
) -> Vec<ResourceChange> {
    let all = steps::to_targets(state, vertical, spec, largest_node(state, types, spec))
        .unwrap_or_default();
    let fits = |choice: &Vec<ResourceChange>| {
        let shape = PodShape { spec: steps::applied(spec, choice), ..PodShape::default() };
        let (spec, requests) = (&shape.spec, shape.requests());
        let mut nodes = state.cluster.nodes().map(|load| load.node).chain(types);
        let holds =
            |node: &Node| requests.beyond(&node.allocatable).is_empty() && spec.may_use(node);
        (!choice.iter().any(ResourceChange::grows) || nodes.any(holds)) && is_allowed(spec)
    };
    steps::choices(&all).into_iter().find(fits).unwrap_or_default()
}

/// The most of each resource that one node has, among those that the pod may use.
pub(super) fn largest_node<'a>(
    state: &'a State,
    types: &'a [Node],
    spec: &'a PodSpec,
) -> impl FnOnce() -> Option<Size> + 'a {
    move || {
        let nodes = state.cluster.nodes().map(|load| load.node).chain(types);
        nodes
            .filter(|node| spec.may_use(node))
            .map(|node| Size::of(&node.allocatable))
            .reduce(Size::max)
    }
}

/// A pod that names its node cannot wait for room: the kubelet would fail it.
fn has_room(state: &State, node: &str, spec: &PodSpec) -> bool {
    let mut held = PodShape { spec: spec.clone(), ..PodShape::default() }.requests();
    held.add(&state.ledger.held_on(node));
    state.cluster.node(node).is_some_and(|load| held.beyond(&load.node.allocatable).is_empty())
}
