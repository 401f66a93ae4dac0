//! What can be bought: each type in each of its zones, with the DaemonSet pods that it would get.

use std::collections::BTreeMap;

use hashbrown::HashSet;
use kubefit_model::{
    HOSTNAME_LABEL, Labels, Node, OLD_REGION_LABEL, Pod, REGION_LABEL, Text, Workload,
    is_passing_taint,
};
use kubefit_place::{Cluster, Reason};

use super::NodeType;
use crate::NoteKind::{Assumed, Finding};
use crate::expand::Expander;
use crate::gaps::only_node;
use crate::notes::Notes;
use crate::scene::Scene;
use crate::world::{INSTANCE_TYPE_LABEL, World, zone_of};

/// Every kubelet sets these, and DaemonSets often select by them.
const PLATFORM: [(&str, &str); 2] =
    [("kubernetes.io/os", "linux"), ("kubernetes.io/arch", "amd64")];

pub(super) struct Offer {
    /// Its name is the type's.
    pub model: Node,
    pub price: f64,
    /// The name under which one such node is tried out. No real node's name has a space.
    pub sample: Text,
    daemons: Vec<Pod>,
}

impl Offer {
    pub fn zone(&self) -> Option<&Text> {
        zone_of(&self.model).map(|(_, zone)| zone)
    }

    pub fn node(&self, name: &Text) -> Node {
        let mut node = Node { name: name.clone(), ..self.model.clone() };
        node.labels.set(HOSTNAME_LABEL, name.clone());
        node
    }

    /// Adds such a node, with its daemons running.
    pub fn open(&self, cluster: &mut Cluster, name: &Text) {
        cluster.put(self.node(name));
        for daemon in &self.daemons {
            let own = format!("{} on {name}", daemon.name).into();
            cluster.put(Pod { name: own, node: Some(name.clone()), ..daemon.clone() });
        }
    }

    /// Takes the node's DaemonSet pods from `pods`, and tells what it lacks to run them.
    fn host<'a>(
        &mut self,
        world: &mut World,
        pods: impl Iterator<Item = &'a Pod>,
    ) -> Option<Reason> {
        for pod in pods.filter(|pod| only_node(pod) == Some(&self.sample)) {
            let reasons = world.cluster.reasons_on(&self.sample, pod, &world.rules(pod));
            let is_lack = |it: &Reason| matches!(it, Reason::Insufficient { .. });
            if let Some(lack) = reasons.into_iter().flatten().find(is_lack) {
                return Some(lack);
            }
            world.cluster.put(Pod { node: Some(self.sample.clone()), ..pod.clone() });
            self.daemons.push(pod.clone());
        }
        None
    }
}

/// The cheapest first.
pub(super) fn offers(scene: &mut Scene, types: &[NodeType], sets: &[Workload]) -> Vec<Offer> {
    let Scene { world, existing, notes, .. } = scene;
    let zones = zone_labels(&world.cluster);
    let mut offers = Vec::new();
    for NodeType { node, price } in types {
        let model = as_new(node, notes);
        let mut models: Vec<Node> = Vec::new();
        for (zone, labels) in &zones {
            if zone_of(&model).is_none_or(|(_, own)| own == zone) {
                let pairs = labels.iter().chain(model.labels.iter());
                let labels = pairs.map(|(key, value)| (key.clone(), value.clone())).collect();
                models.push(Node { labels, ..model.clone() });
            }
        }
        if models.is_empty() {
            models.push(model);
        }
        for model in models {
            let sample = format!("sample {}", offers.len()).into();
            offers.push(Offer { model, price: *price, sample, daemons: Vec::new() });
        }
    }

    let mark = world.cluster.mark();
    offers.iter().for_each(|offer| offer.open(&mut world.cluster, &offer.sample));
    let samples: HashSet<Text> = offers.iter().map(|offer| offer.sample.clone()).collect();
    let daemons =
        Expander::new(world, existing, &mut Notes::default()).daemons(sets, &samples, &[]);
    offers.retain_mut(|offer| {
        let made = daemons.pods.iter().filter(|it| !it.is_forbidden()).map(|it| &it.pod);
        let lack = offer.host(world, made);
        if lack.is_some() {
            let cause = "These node types are too small for their DaemonSet pods, and are left out";
            notes.about(Finding, cause, offer.model.name.as_str());
        }
        lack.is_none()
    });
    world.cluster.rollback(mark);
    offers.sort_by(|a, b| a.price.total_cmp(&b.price));
    offers
}

/// A type may be copied from a live node, whose state a new one would not share.
fn as_new(node: &Node, notes: &mut Notes) -> Node {
    let mut node = Node { cordoned: false, images: Vec::new(), ready: None, ..node.clone() };
    node.taints.retain(|taint| !is_passing_taint(&taint.key));
    if node.labels.get(INSTANCE_TYPE_LABEL).is_none() {
        node.labels.set(INSTANCE_TYPE_LABEL, node.name.clone());
    }
    for (key, value) in PLATFORM {
        if node.labels.get(key).is_none() {
            node.labels.set(key, value);
            notes
                .add(Assumed, "Node types that name no system or architecture are linux and amd64");
        }
    }
    node
}

/// The labels that place a node in each zone, with those that storage drivers add.
fn zone_labels(cluster: &Cluster) -> BTreeMap<Text, Labels> {
    let mut zones: BTreeMap<Text, Labels> = BTreeMap::new();
    for node in cluster.nodes().map(|load| load.node) {
        let Some((_, zone)) = zone_of(node) else { continue };
        let labels = zones.entry(zone.clone()).or_default();
        for (key, value) in node.labels.iter() {
            let names_zone = value == zone && key.contains("zone");
            if names_zone || key == REGION_LABEL || key == OLD_REGION_LABEL {
                labels.set(key.clone(), value.clone());
            }
        }
    }
    zones
}
