//! What a node gets when it joins: what its kubelet and its storage drivers declare, and its daemons.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kubefit_model::{
    CsiNode, HOSTNAME_LABEL, Node, Object, Pod, PodShape, Text, WorkloadKind, apply_defaults,
};
use kubefit_place::Changes;

use super::{daemon_set, pods, revision};
use crate::api_server;
use crate::control_plane::ControlPlane;
use crate::record::Admitted;

/// Changes only the engine's cluster.
pub fn put(cp: &mut ControlPlane, mut node: Node) -> Changes {
    node.features.clone_from(&cp.facts.node_features);
    let (name, mut drivers) = (node.name.clone(), cp.facts.csi_drivers.clone());
    if let Some(peer) = cp.facts.needs_csi_drivers.then(|| peer_of(cp, &node)).flatten() {
        drivers = cp.cluster.csi_node(peer).map(|it| it.drivers.clone()).unwrap_or_default();
    }
    let limits =
        cp.facts.attach_limits.get(&node.instance_type().cloned()).cloned().unwrap_or_default();
    if !drivers.is_empty() {
        cp.cluster.put(Object::CsiNode(CsiNode { name, version: 0, limits, drivers }));
    }
    cp.cluster.put(node)
}

/// A working node of its pool, or with all its labels.
fn peer_of<'a>(cp: &'a ControlPlane, node: &Node) -> Option<&'a Text> {
    let is_like = |other: &Node| match node.pool() {
        Some(pool) => other.pool() == Some(pool),
        None => node
            .labels
            .iter()
            .all(|(key, value)| key == HOSTNAME_LABEL || other.labels.get(key) == Some(value)),
    };
    let mut nodes = cp.cluster.nodes().map(|load| load.node);
    Some(&nodes.find(|other| other.ready != Some(false) && is_like(other))?.name)
}

/// Also wakes the pods that wait.
pub fn join(cp: &mut ControlPlane, node: Node) {
    let changes = put(cp, node);
    (cp.work.changes, cp.work.refused) = (cp.work.changes | changes, None);
}

/// Gives nodes that are new, have new labels or have lost a taint the daemons that suit them.
pub fn serve(cp: &mut ControlPlane, nodes: &BTreeSet<Text>) {
    let mut by_pool: BTreeMap<Option<Text>, Vec<Pod>> = BTreeMap::new();
    for name in nodes.iter().filter(|_| cp.facts.has_static_pods).collect::<Vec<_>>() {
        let Some(node) = cp.cluster.node(name).filter(|load| load.pods == 0).map(|load| load.node)
        else {
            continue;
        };
        for pod in
            by_pool.entry(node.pool().cloned()).or_insert_with(|| static_pods(cp, node)).clone()
        {
            let (own, mut shape) = (format!("{}-{name}", stem(&pod)).into(), pod.shape);
            Arc::make_mut(&mut shape).spec.tolerations.push(api_server::no_schedule_toleration());
            let id = cp.add_pod(pods::planned(
                own,
                Admitted { shape, node: Some(name.clone()), rejection: None },
                None,
            ));
            api_server::create(cp, id);
        }
    }
    daemon_set::serve_nodes(cp, nodes);
}

/// A static pod is named for its node.
fn stem(pod: &Pod) -> &str {
    pod.node
        .as_ref()
        .and_then(|node| pod.name.strip_suffix(&**node))
        .unwrap_or(&pod.name)
        .trim_end_matches('-')
}

/// One of each that all the workers of the node's pool have, or else all the workers.
pub(super) fn static_pods(cp: &ControlPlane, node: &Node) -> Vec<Pod> {
    let workers = || {
        cp.cluster
            .nodes()
            .take_while(|_| cp.facts.has_static_pods)
            .filter(|load| load.pods > 0 && !load.node.is_control_plane())
    };
    let has_peers = workers().any(|load| load.node.pool() == node.pool());
    let mirrors = |name| cp.cluster.pods_on(name).filter(|pod| pod.shape.mirror);
    let mut peers = workers()
        .filter(|load| !has_peers || load.node.pool() == node.pool())
        .map(|load| &load.node.name);
    let mut common =
        Vec::from_iter(peers.next().into_iter().flat_map(|name| mirrors(name)).cloned());
    peers.for_each(|name| common.retain(|pod| mirrors(name).any(|other| stem(other) == stem(pod))));
    common
}

/// A pod of each DaemonSet, which is held to no node.
pub fn daemon_set_pods(cp: &ControlPlane) -> impl Iterator<Item = Pod> {
    let sets = cp.controllers().filter(|(_, it)| it.kind == Some(WorkloadKind::DaemonSet));
    sets.filter_map(|(id, set)| {
        let mut shape = match (&set.goal, &set.object) {
            (Some(goal), _) => (*goal.template.shape).clone(),
            (None, Some(object)) => PodShape {
                namespace: object.namespace.clone(),
                spec: object.template.spec.clone(),
                ..PodShape::default()
            },
            (None, None) => daemon_set::unpinned(cp, id)?,
        };
        apply_defaults(&mut shape);
        revision::add_tolerations(&mut shape.spec);
        Some(Pod { shape: Arc::new(shape), ..Pod::default() })
    })
}
