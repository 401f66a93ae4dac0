//! Nodes in `-f` that exist already: what changes on them, and what that does to their pods.

use kubefit_model::{Effect, Node};
use kubefit_place::Cluster;

use crate::NoteKind;
use crate::expand::is_live;
use crate::notes::Notes;

/// Applies a node. Returns whether DaemonSets must look at it afresh.
pub(crate) fn apply(cluster: &mut Cluster, given: Node, notes: &mut Notes) -> bool {
    let Some(known) = cluster.node(&given.name).map(|load| load.node) else {
        cluster.put(given);
        return true;
    };
    let node = if given.allocatable.is_empty() { patched(known, given, notes) } else { given };
    let changed = (&known.labels, &known.taints) != (&node.labels, &node.taints);
    cluster.put(node);
    changed
}

/// A node without a status is a patch to the one that exists.
fn patched(known: &Node, given: Node, notes: &mut Notes) -> Node {
    let mut node = known.clone();
    given.labels.iter().for_each(|(key, value)| node.labels.set(key.clone(), value.clone()));
    if !given.taints.is_empty() {
        node.taints = given.taints;
    } else if !known.taints.is_empty() || (known.cordoned && !given.cordoned) {
        let cause =
            "A Node without a status cannot lift a cordon or all taints, so these keep theirs";
        notes.about(NoteKind::Assumed, cause, node.name.as_str());
    }
    node.cordoned |= given.cordoned;
    node
}

/// Pods that a `NoExecute` taint of `-f` drives off their node would need another.
pub(crate) fn doubt_evictions(cluster: &Cluster, before: &[Node], notes: &mut Notes) {
    for old in before {
        let Some(load) = cluster.node(&old.name) else { continue };
        let added = load.node.taints.iter().filter(|taint| !old.taints.contains(taint));
        for taint in added.filter(|taint| taint.effect == Effect::NoExecute) {
            let pods = cluster.pods_on(&old.name).filter(|pod| is_live(pod) && !pod.shape.mirror);
            for pod in pods.filter(|pod| !pod.spec().tolerates(taint)) {
                let cause =
                    "A NoExecute taint in -f evicts these pods, and they are not placed again";
                notes.about(NoteKind::Doubt, cause, format!("{}/{}", pod.namespace(), pod.name));
            }
        }
    }
}
