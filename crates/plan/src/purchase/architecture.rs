//! The architectures that a pod is shown to run on.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{ARCH_LABEL, CollectSorted, Node, Pod, PodSpec, Text};
use kubefit_simulate::ControlPlane;

use super::offers::Offer;

const USUAL: &str = "amd64";

pub(super) struct Architectures {
    /// One node of each pool and architecture.
    nodes: Vec<Node>,
    by_image: HashMap<Text, BTreeSet<Text>>,
    /// For a pod that may use no node of the cluster.
    fallback: BTreeSet<Text>,
}

pub(crate) fn architecture(node: &Node) -> Text {
    node.labels.get(ARCH_LABEL).cloned().unwrap_or(Text::new_static(USUAL))
}

/// By the architecture, or by the type.
fn chooses(spec: &PodSpec) -> bool {
    let required =
        spec.node_affinity.required.iter().flat_map(|it| &it.terms).flat_map(|term| &term.labels);
    let mut keys = spec.node_selector.iter().map(|(key, _)| key).chain(required.map(|it| &it.key));
    keys.any(|key| {
        key.ends_with("/arch") || key.contains("instance-type") || key.contains("instance-family")
    })
}

/// Whether a pod that moves has no node of its architecture left, and its images run on no other.
pub(crate) fn loses_architecture(
    cp: &ControlPlane,
    spec: &PodSpec,
    from: &Node,
    to: &Node,
) -> bool {
    let (old, new) = (architecture(from), architecture(to));
    let nodes = |of: Text| {
        cp.cluster.nodes().map(|load| load.node).filter(move |it| architecture(it) == of)
    };
    let runs = |image: &Text| {
        let mut pods = nodes(new.clone()).flat_map(|node| cp.cluster.pods_on(&node.name));
        let is_stored =
            |pod: &Pod| cp.find(pod.namespace(), &pod.name).is_some_and(|id| cp.pod(id).is_stored);
        pods.any(|pod| {
            pod.ready && pod.spec().containers.iter().any(|it| it.image == *image) && is_stored(pod)
        })
    };
    old != new
        && !chooses(spec)
        && !nodes(old).any(|node| !node.cordoned && spec.may_use(node))
        && !spec.containers.iter().all(|container| runs(&container.image))
}

impl Architectures {
    pub fn new(cp: &ControlPlane, offers: &[Offer]) -> Self {
        let (mut sorts, mut by_image) = (HashSet::new(), HashMap::<_, BTreeSet<_>>::new());
        let nodes = cp.cluster.nodes().map(|load| load.node);
        let nodes = Vec::from_iter(
            nodes
                .filter(|node| {
                    sorts.insert((architecture(node), node.pool(), &node.taints, node.zone()))
                })
                .cloned(),
        );
        let present: BTreeSet<Text> = nodes.iter().map(architecture).collect_sorted();
        for load in cp.cluster.nodes().filter(|_| present.len() > 1) {
            for container in cp
                .cluster
                .pods_on(&load.node.name)
                .filter(|pod| pod.ready)
                .flat_map(|pod| &pod.spec().containers)
            {
                by_image.entry_ref(&container.image).or_default().insert(architecture(load.node));
            }
        }
        let mut fallback = if present.is_empty() {
            offers.iter().map(|offer| architecture(&offer.model)).collect_sorted()
        } else {
            present
        };
        if fallback.contains(USUAL) {
            fallback.retain(|it| it == USUAL);
        }
        Self { nodes, by_image, fallback }
    }

    /// `None` for a pod that chooses.
    pub fn of(&self, pod: &Pod) -> Option<BTreeSet<Text>> {
        let spec = pod.spec();
        if chooses(spec) {
            return None;
        }
        let mut shown: BTreeSet<Text> =
            self.nodes.iter().filter(|node| spec.may_use(node)).map(architecture).collect_sorted();
        let images = spec
            .containers
            .iter()
            .map(|container| self.by_image.get(&container.image).cloned().unwrap_or_default());
        shown.extend(images.reduce(|all, more| &all & &more).unwrap_or_default());
        Some(if shown.is_empty() { self.fallback.clone() } else { shown })
    }
}
