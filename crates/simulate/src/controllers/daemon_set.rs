//! DaemonSets: a pod for each node that suits it.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashSet;
use kubefit_model::{
    ARCH_LABEL, CollectSorted, Effect, HOSTNAME_LABEL, Labels, Node, OS_LABEL, PodShape, PodSpec,
    Text, Workload, WorkloadKind, is_well_known,
};

use super::pods::{self, only_node};
use super::revision::{add_tolerations, revise};
use super::strategy::Pace;
use super::successor;
use crate::api_server;
use crate::control_plane::ControlPlane;
use crate::notes::{Remark, Unknown};
use crate::owners::WorkloadId;
use crate::record::Revision::{Current, Outdated, Surplus};
use crate::record::{ControllerId, End, PodId, PodRecord, State};

/// Which nodes a set wants pods on.
struct Reach {
    node: Option<Text>,
    spec: PodSpec,
}

impl Reach {
    fn of(set: &Workload) -> Self {
        let mut spec = set.template.spec.clone();
        add_tolerations(&mut spec);
        Self { node: set.template.node.clone(), spec }
    }

    fn of_applied(cp: &ControlPlane, id: ControllerId) -> Self {
        Self::of(cp.controller(id).object.as_ref().expect("it has been applied"))
    }

    fn adds_to(&self, node: &Node) -> bool {
        self.stays_on(node) && self.tolerates(node, Effect::NoSchedule)
    }

    fn stays_on(&self, node: &Node) -> bool {
        self.node.as_ref().is_none_or(|name| *name == node.name)
            && node.labels.include(&self.spec.node_selector)
            && self
                .spec
                .node_affinity
                .required
                .as_ref()
                .is_none_or(|required| required.matches(node))
            && self.tolerates(node, Effect::NoExecute)
    }

    fn tolerates(&self, node: &Node, effect: Effect) -> bool {
        node.taints.iter().all(|taint| taint.effect != effect || self.spec.tolerates(taint))
    }
}

pub fn nodes_served<'a>(set: &Workload, nodes: impl Iterator<Item = &'a Node>) -> usize {
    let reach = Reach::of(set);
    nodes.filter(|node| reach.adds_to(node)).count()
}

pub(super) fn begin(cp: &mut ControlPlane, id: ControllerId) {
    let (reach, mut served) = (Reach::of_applied(cp, id), HashSet::new());
    for pod in Vec::from_iter(cp.members(id).all_live()) {
        let node = only_node(&cp.pod(pod).pod).cloned();
        let known = node.as_ref().and_then(|name| cp.cluster.node(name));
        if !(known.is_none_or(|load| reach.stays_on(load.node)) && served.insert(node)) {
            api_server::delete(cp, pod, End::Deleted);
        }
    }
    let nodes = cp.cluster.nodes().map(|load| load.node.name.clone()).collect_sorted();
    serve(cp, id, &nodes);
    if cp.members(id).count_live() == 0 {
        cp.notes.about(Remark::NoNodeSuits, cp.controller(id).id.clone());
    }
}

pub(super) fn serve_nodes(cp: &mut ControlPlane, nodes: &BTreeSet<Text>) {
    if nodes.is_empty() {
        return;
    }
    let sets = cp.controllers().filter(|(_, it)| it.kind == Some(WorkloadKind::DaemonSet));
    let sets = Vec::from_iter(sets.map(|(id, it)| (id, it.clone())));
    if sets.is_empty() && cp.facts.is_partial {
        cp.doubt(Unknown::AbsentDaemonSets, &WorkloadId::default());
    }
    for (id, set) in sets {
        let Some(object) = set.object else {
            serve_like_peers(cp, id, nodes);
            continue;
        };
        if set.goal.is_none() {
            revise(cp, id, object);
        }
        serve(cp, id, nodes);
    }
}

/// The shape of its newest pod, without the affinity that its controller has overwritten.
pub(super) fn unpinned(cp: &ControlPlane, id: ControllerId) -> Option<PodShape> {
    let newest =
        cp.members(id).all_live().map(|id| &cp.pod(id).pod).max_by_key(|pod| pod.created)?;
    let mut shape = PodShape { resize: None, ..(*newest.shape).clone() };
    shape.spec.node_affinity.required = None;
    Some(shape)
}

/// For a set whose object is absent. What it selects is sure only of a node like those that it is on.
fn serve_like_peers(cp: &mut ControlPlane, id: ControllerId, nodes: &BTreeSet<Text>) {
    let served: HashSet<Text> =
        cp.members(id).all_live().filter_map(|id| only_node(&cp.pod(id).pod)).cloned().collect();
    let (Some(shape), Some(model)) = (unpinned(cp, id), cp.members(id).all_live().next()) else {
        return;
    };
    let (reach, name) = (Reach { node: None, spec: shape.spec }, cp.controller(id).id.clone());
    let others = Vec::from_iter(
        cp.cluster
            .nodes()
            .map(|load| load.node)
            .filter(|node| !nodes.contains(&node.name) && reach.adds_to(node)),
    );
    let is_everywhere = others.iter().all(|node| served.contains(&node.name));
    let kinds: HashSet<Labels> = others.into_iter().map(own_labels).collect();
    for node in nodes.iter().filter(|node| !served.contains(*node)) {
        let Some(new) = cp.cluster.node(node).map(|load| load.node) else { continue };
        let (is_suited, has_peer) = (reach.adds_to(new), kinds.contains(&own_labels(new)));
        if !has_peer {
            cp.doubt(Unknown::AbsentDaemonSets, &name);
        }
        if is_suited && (is_everywhere || !cp.hopes(Unknown::AbsentDaemonSets, &name)) {
            let own = pods::free_names(cp, id, 1).remove(0);
            let mut record = PodRecord { is_unhealthy: false, ..successor::copy(cp, model, own) };
            pods::pin(&mut record.pod, node.clone());
            cp.add_pod(record);
        }
    }
}

/// Those by which DaemonSets tell nodes apart.
fn own_labels(node: &Node) -> Labels {
    let is_telling = |key: &Text| {
        key == ARCH_LABEL || key == OS_LABEL || key != HOSTNAME_LABEL && !is_well_known(key)
    };
    node.labels
        .iter()
        .filter(|(key, _)| is_telling(key))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

fn serve(cp: &mut ControlPlane, id: ControllerId, nodes: &BTreeSet<Text>) {
    let reach = Reach::of_applied(cp, id);
    let served: HashSet<&Text> =
        cp.members(id).all_live().filter_map(|id| only_node(&cp.pod(id).pod)).collect();
    let lacks = |name: &&Text| {
        !served.contains(name) && cp.cluster.node(name).is_some_and(|load| reach.adds_to(load.node))
    };
    let lacking: Vec<&Text> = nodes.iter().filter(lacks).collect();
    drop(served);
    for node in lacking {
        let record = make(cp, id, node.clone());
        cp.add_pod(record);
    }
}

/// Of the template that was applied.
pub(super) fn make(cp: &mut ControlPlane, id: ControllerId, node: Text) -> PodRecord {
    let name = pods::free_names(cp, id, 1).remove(0);
    let mut record = pods::from_goal(cp, id, name);
    pods::pin(&mut record.pod, node);
    record
}

pub(super) fn reconcile(cp: &mut ControlPlane, id: ControllerId) {
    if let Some(Pace::Rolling { surge, unavailable }) = cp.controller(id).pace() {
        roll(cp, id, surge, unavailable);
    }
    for pod in pods::in_states(cp, id, &[State::Planned]) {
        if cp.pod(pod).predecessor.is_none_or(|id| cp.pod(id).state != State::Terminating) {
            api_server::create(cp, pod);
        }
    }
}

fn roll(cp: &mut ControlPlane, id: ControllerId, surge: usize, unavailable: usize) {
    for old in Vec::from_iter(cp.members(id).live_of(Surplus)) {
        if cp.pod(cp.latest(old)).state == State::Ready {
            api_server::delete(cp, old, End::Deleted);
        }
    }
    for old in Vec::from_iter(
        cp.members(id).live_of(Outdated).take_while(|&it| cp.pod(it).state != State::Ready),
    ) {
        update(cp, id, old, false);
    }
    let members = cp.members(id);
    // A node whose old pod never ends counts as unavailable, though no pod is planned for it.
    let leaving = members
        .count(Outdated, State::Terminating)
        .saturating_sub(members.count(Current, State::Planned));
    let down = members.live(Current) - members.count(Current, State::Ready) + leaving;
    let allowed = if surge > 0 {
        surge.saturating_sub(members.live(Surplus))
    } else {
        unavailable.saturating_sub(down)
    };
    for (_, old) in Vec::from_iter(members.of(Outdated, State::Ready).take(allowed)) {
        update(cp, id, old, surge > 0);
    }
}

fn update(cp: &mut ControlPlane, id: ControllerId, old: PodId, surges: bool) {
    let (set, node) =
        (cp.controller(id).object.as_ref().map(Arc::as_ref), only_node(&cp.pod(old).pod));
    let suits = |name: &&Text| {
        set.zip(cp.cluster.node(name)).is_none_or(|(set, it)| Reach::of(set).adds_to(it.node))
    };
    let node = node.filter(suits).cloned();
    match surges && node.is_some() {
        true => cp.edit(old, |record| record.revision = Surplus),
        false => api_server::delete(cp, old, End::Deleted),
    }
    if let Some(node) = node {
        let record = make(cp, id, node);
        pods::succeed(cp, old, record);
    }
}
