//! What can be bought: each type in each of its zones, with the DaemonSet pods that it would get.

use std::collections::BTreeMap;

use kubefit_model::{
    CollectSorted, INSTANCE_TYPE_LABEL, Labels, Node, OLD_REGION_LABEL, Pod, REGION_LABEL,
    StableSort, Text,
};
use kubefit_place::{Cluster, Reason};
use kubefit_simulate::controllers::{daemon_set, only_node};
use kubefit_simulate::{ControlPlane, Notes, Remark, WorkloadId};

use crate::question::NodeType;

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
        self.model.zone().map(|(_, zone)| zone)
    }

    /// Adds such a node, with its daemons running.
    pub fn open(&self, cluster: &mut Cluster, name: &Text) {
        cluster.put(self.model.new_like(name));
        for daemon in &self.daemons {
            let own = format!("{} on {name}", daemon.name).into();
            cluster.put(Pod { name: own, node: Some(name.clone()), ..daemon.clone() });
        }
    }

    /// Takes the node's DaemonSet pods from `pods`, and tells what it lacks to run them.
    fn host<'a>(
        &mut self,
        cp: &mut ControlPlane,
        pods: impl Iterator<Item = &'a Pod>,
    ) -> Option<Reason> {
        for pod in pods.filter(|pod| only_node(pod) == Some(&self.sample)) {
            let reasons = cp.cluster.reasons_on(&self.sample, pod, &cp.facts.profile(pod));
            let is_lack = |reason: &Reason| matches!(reason, Reason::Insufficient(_));
            if let Some(lack) = reasons.into_iter().flatten().find(is_lack) {
                return Some(lack);
            }
            cp.cluster.put(Pod { node: Some(self.sample.clone()), ..pod.clone() });
            self.daemons.push(pod.clone());
        }
        None
    }
}

/// The cheapest first.
pub(super) fn offers(cp: &mut ControlPlane, types: &[NodeType]) -> Vec<Offer> {
    let (zones, mut notes) = (zone_labels(&cp.cluster), std::mem::take(&mut cp.notes));
    let mut offers = Vec::new();
    for NodeType { node, price } in types {
        let model = as_new(node, &mut notes);
        let mut models: Vec<Node> = Vec::new();
        for (zone, labels) in &zones {
            if model.zone().is_none_or(|(_, own)| own == zone) {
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

    let mark = cp.mark();
    offers.iter().for_each(|offer| offer.open(&mut cp.cluster, &offer.sample));
    daemon_set::serve_nodes(cp, &offers.iter().map(|offer| offer.sample.clone()).collect_sorted());
    let made = cp.touched().into_iter().filter(|&it| cp.is_new(it) && cp.pod(it).cause.is_none());
    let daemons = Vec::from_iter(made.map(|id| cp.pod(id).pod.clone()));
    offers.retain_mut(|offer| {
        let lack = offer.host(cp, daemons.iter());
        if lack.is_some() {
            notes.about(Remark::TypeTooSmall, WorkloadId::named(offer.model.name.clone()));
        }
        lack.is_none()
    });
    cp.rollback(mark);
    cp.notes = notes;
    offers.stable_sort_by(|a, b| a.price.total_cmp(&b.price));
    offers
}

/// A type may be copied from a live node, whose state a new one would not share.
fn as_new(node: &Node, notes: &mut Notes) -> Node {
    let mut node = node.new_like(&node.name);
    if node.labels.get(INSTANCE_TYPE_LABEL).is_none() {
        node.labels.set(INSTANCE_TYPE_LABEL, node.name.clone());
    }
    for (key, value) in PLATFORM {
        if node.labels.get(key).is_none() {
            node.labels.set(key, value);
            notes.add(Remark::Platform);
        }
    }
    node
}

/// The labels that place a node in each zone, with those that storage drivers add.
fn zone_labels(cluster: &Cluster) -> BTreeMap<Text, Labels> {
    let mut zones: BTreeMap<Text, Labels> = BTreeMap::new();
    for node in cluster.nodes().map(|load| load.node) {
        let Some((_, zone)) = node.zone() else { continue };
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
