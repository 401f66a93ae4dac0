//! What every controller does to make a pod.

use std::sync::Arc;

use kubefit_model::{
    NODE_NAME_FIELD, NodeSelector, NodeTerm, Operator, Pod, PodSpec, Requirement, Text,
};

use crate::api_server;
use crate::control_plane::ControlPlane;
use crate::record::{Admitted, ControllerId, PodId, PodRecord, State};

/// A pod that is planned, and has yet to be added.
pub(super) fn planned(
    name: Text,
    template: Admitted,
    controller: Option<ControllerId>,
) -> PodRecord {
    // `Pod::default` would allocate a shape each time.
    static BLANK: std::sync::LazyLock<Pod> = std::sync::LazyLock::new(Pod::default);
    let pod = Pod { name, node: template.node, shape: template.shape, ..BLANK.clone() };
    PodRecord {
        cause: template.rejection,
        names_node: pod.node.is_some(),
        ..PodRecord::new(pod, controller, State::Planned)
    }
}

/// Of the template that was applied.
pub(super) fn from_goal(cp: &ControlPlane, id: ControllerId, name: Text) -> PodRecord {
    let goal = cp.controller(id).goal.as_ref().expect("it has been applied");
    PodRecord { is_unhealthy: goal.is_unhealthy, ..planned(name, goal.template.clone(), Some(id)) }
}

pub(super) fn add(cp: &mut ControlPlane, id: ControllerId, count: usize) {
    for name in free_names(cp, id, count) {
        cp.add_pod(from_goal(cp, id, name));
    }
}

/// The next names of the form `<workload>-<n>` that no pod has had.
pub(super) fn free_names(cp: &mut ControlPlane, id: ControllerId, count: usize) -> Vec<Text> {
    let controller = cp.controller(id);
    let (mut next, mut names) = (controller.next_name, Vec::with_capacity(count));
    while names.len() < count {
        let name = smol_str::format_smolstr!("{}-{next}", controller.root.name);
        next += 1;
        if cp.named(&controller.id.namespace, &name).next().is_none() {
            names.push(name);
        }
    }
    if count > 0 {
        cp.controller_mut(id).next_name = next;
    }
    names
}

pub(super) fn in_states(cp: &ControlPlane, id: ControllerId, states: &[State]) -> Vec<PodId> {
    cp.members(id).among(states).map(|(_, pod)| pod).collect()
}

pub(super) fn create_planned(cp: &mut ControlPlane, id: ControllerId) {
    in_states(cp, id, &[State::Planned]).into_iter().for_each(|pod| api_server::create(cp, pod));
}

/// The node that a pod names, itself or as a DaemonSet's pods do.
pub fn only_node(pod: &Pod) -> Option<&Text> {
    pod.node.as_ref().or_else(|| {
        let [NodeTerm { names, .. }] = pod.spec().node_affinity.required.as_ref()?.terms.as_slice()
        else {
            return None;
        };
        let named = names.iter().find(|requirement| {
            requirement.key == NODE_NAME_FIELD && requirement.operator == Operator::In
        })?;
        named.values.first().filter(|_| named.values.len() == 1)
    })
}

/// Holds a pod to its node, as the DaemonSet controller does.
pub(super) fn pin(pod: &mut Pod, node: Text) {
    let term =
        NodeTerm { labels: Vec::new(), names: vec![Requirement::equals(NODE_NAME_FIELD, node)] };
    let spec: &mut PodSpec = &mut Arc::make_mut(&mut pod.shape).spec;
    spec.node_affinity.required = Some(NodeSelector { terms: vec![term] });
}

/// Links the two, and returns the new one.
pub(super) fn succeed(cp: &mut ControlPlane, old: PodId, new: PodRecord) -> PodId {
    let new = cp.add_pod(PodRecord { predecessor: Some(old), ..new });
    cp.edit(old, |record| record.successor = Some(new));
    new
}
