//! What can be bought: each type in each of its zones, with the DaemonSet pods that it would get.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{
    ARCH_LABEL, CollectSorted, HOSTNAME_LABEL, Node, NodeType, OS_LABEL, PODS, Pod, Quantity,
    Selector, StableSort, Text, ZONE_LABEL,
};
use kubefit_place::Reason;
use kubefit_simulate::controllers::{new_node, only_node};
use kubefit_simulate::{ControlPlane, Remark, WorkloadId};

use super::catalog::topology_keys;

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
    pub fn open(&self, cp: &mut ControlPlane, name: &Text) {
        new_node::put(cp, self.model.new_like(name));
        for daemon in &self.daemons {
            let own = format!("{} on {name}", daemon.name).into();
            cp.cluster.put(Pod { name: own, node: Some(name.clone()), ..daemon.clone() });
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
pub(super) fn offers(
    cp: &mut ControlPlane,
    types: &[NodeType],
    pods: &[(Pod, bool)],
) -> Vec<Offer> {
    let zones =
        cp.facts.pool_sources.zones(&Vec::from_iter(cp.cluster.nodes().map(|load| load.node)));
    let mut notes = std::mem::take(&mut cp.notes);
    let mut offers = Vec::new();
    if types
        .iter()
        .any(|it| [OS_LABEL, ARCH_LABEL].iter().any(|key| it.node.labels.get(key).is_none()))
    {
        notes.add(Remark::Platform);
    }
    for (model, price) in worthwhile(cp, types, pods) {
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
            offers.push(Offer { model, price, sample, daemons: Vec::new() });
        }
    }

    let mark = cp.mark();
    offers.iter().for_each(|offer| offer.open(cp, &offer.sample));
    new_node::serve(cp, &offers.iter().map(|offer| offer.sample.clone()).collect_sorted());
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

/// Beyond so many types, those are left out that a cheaper one outdoes.
const MOST_KEPT_WHOLE: usize = 32;

/// A type's spot price counts only where it has no other.
fn worthwhile(cp: &ControlPlane, types: &[NodeType], pods: &[(Pod, bool)]) -> Vec<(Node, f64)> {
    let steady: HashSet<&Text> =
        types.iter().filter(|it| !it.node.is_spot()).map(|it| &it.node.name).collect();
    let mut all = Vec::from_iter(
        types
            .iter()
            .filter(|it| !it.node.is_spot() || !steady.contains(&it.node.name))
            .map(|it| (it.new_node(), it.price)),
    );
    if all.len() <= MOST_KEPT_WHOLE {
        return all;
    }
    let unlike = pods.iter().filter(|(_, is_replica)| !is_replica).map(|(pod, _)| pod.clone());
    let (mut asked, mut keys, mut resources) = (
        BTreeSet::new(),
        BTreeSet::from([ARCH_LABEL.into(), ZONE_LABEL.into()]),
        BTreeSet::from([Text::from(PODS)]),
    );
    for pod in unlike.chain(new_node::daemon_set_pods(cp)) {
        let required = pod
            .spec()
            .node_affinity
            .required
            .iter()
            .flat_map(|it| &it.terms)
            .flat_map(|term| term.labels.clone());
        asked.extend(required.chain(Selector::from(&pod.spec().node_selector).requirements));
        keys.extend(topology_keys(&pod).filter(|key| *key != HOSTNAME_LABEL).cloned());
        resources.extend(pod.shape.requests().iter().map(|(name, _)| name.clone()));
    }
    // A drain, a failure or a rollout needs room for the pods that run, which their own types surely have.
    let present: HashSet<&Text> =
        cp.cluster.nodes().filter_map(|load| load.node.instance_type()).collect();
    for load in cp.cluster.nodes() {
        let names = load.node.allocatable.iter().map(|(name, _)| name);
        resources.extend(names.filter(|name| load.requested(name) > Quantity::ZERO).cloned());
    }
    all.stable_sort_by(|a, b| a.1.total_cmp(&b.1));
    let mut kept: HashMap<_, Vec<Vec<Quantity>>> = HashMap::new();
    all.retain(|(node, _)| {
        let met = Vec::from_iter(asked.iter().map(|requirement| requirement.matches(&node.labels)));
        let sort = (
            met,
            Vec::from_iter(keys.iter().map(|key: &Text| node.labels.get(key).cloned())),
            node.taints.clone(),
        );
        let (size, cheaper) = (
            Vec::from_iter(resources.iter().map(|name| node.allocatable.amount(name))),
            kept.entry(sort).or_default(),
        );
        let is_outdone =
            cheaper.iter().any(|other| other.iter().zip(&size).all(|(other, own)| other >= own));
        cheaper.extend((!is_outdone).then_some(size));
        !is_outdone || present.contains(&node.name)
    });
    all
}
