//! The size that the webhook gives a new pod.

use kubefit_model::{Node, Pod, PodShape, PodSpec};

use super::steps::{self, Step};
use super::{Applier, ContainerSize, quotas};
use crate::cap::admits;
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
        let evicted = evictions.filter(|it| it.autoscaler == vertical.id).map(|it| &it.pod);
        let ending = state.pods_of(vertical).filter(|it| it.terminating);
        let leaving = ending.filter(|it| !self.commitments.contains_key(&it.uid)).chain(evicted);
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
) -> Vec<Step> {
    let all = steps::to_targets(&state.admission, vertical, spec).unwrap_or_default();
    let fits = |choice: &Vec<Step>| {
        let shape = PodShape { spec: steps::applied(spec, choice), ..PodShape::default() };
        let (spec, requests) = (&shape.spec, shape.requests());
        let mut nodes = state.cluster.nodes().map(|load| load.node).chain(types);
        let holds =
            |node: &Node| requests.beyond(&node.allocatable).is_empty() && is_eligible(spec, node);
        (!choice.iter().any(Step::grows) || nodes.any(holds)) && is_allowed(spec)
    };
    steps::choices(&all).into_iter().find(fits).unwrap_or_default()
}

/// A pod that names its node cannot wait for room: the kubelet would fail it.
fn has_room(state: &State, node: &str, spec: &PodSpec) -> bool {
    let mut held = PodShape { spec: spec.clone(), ..PodShape::default() }.requests();
    held.add(&state.ledger.held_on(node));
    state.cluster.node(node).is_some_and(|it| held.beyond(&it.node.allocatable).is_empty())
}

fn is_eligible(spec: &PodSpec, node: &Node) -> bool {
    admits(node, spec) && spec.node_affinity.required.as_ref().is_none_or(|it| it.matches(node))
}
