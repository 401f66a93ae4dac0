//! DaemonSets: a pod for each node that suits it.

use std::sync::Arc;

use hashbrown::HashSet;
use kubefit_model::{
    Effect, NODE_NAME_FIELD, Node, NodeSelector, NodeTerm, PodSpec, Requirement, Text, Toleration,
    Workload, WorkloadKind,
};

use super::update::Revision;
use super::{Expander, Mould};
use crate::batch::{Batch, Candidate};
use crate::gaps::only_node;
use crate::{Change, NoteKind, WorkloadId};

pub(crate) const NO_NODE_SUITS: &str =
    "No node suits these, by their selectors and tolerations, so they make no pods";

pub(super) fn add_tolerations(spec: &mut PodSpec) {
    let evicting = ["not-ready", "unreachable"].map(|state| (state, Effect::NoExecute));
    let barring = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"]
        .into_iter()
        .chain(spec.host_network.then_some("network-unavailable"));
    for (state, effect) in
        evicting.into_iter().chain(barring.map(|state| (state, Effect::NoSchedule)))
    {
        let key = format!("node.kubernetes.io/{state}").into();
        spec.tolerations.push(Toleration {
            key,
            value: None,
            effect: Some(effect),
            expires: false,
        });
    }
}

fn with_tolerations(spec: &PodSpec) -> PodSpec {
    let mut spec = spec.clone();
    add_tolerations(&mut spec);
    spec
}

/// Holds a pod to its node, as the controller does.
pub(crate) fn pin(spec: &mut PodSpec, node: Text) {
    let names = vec![Requirement::equals(NODE_NAME_FIELD, node)];
    let term = NodeTerm { labels: Vec::new(), names };
    spec.node_affinity.required = Some(NodeSelector { terms: vec![term] });
}

pub(crate) fn nodes_served<'a>(set: &Workload, nodes: impl Iterator<Item = &'a Node>) -> usize {
    let spec = with_tolerations(&set.template.spec);
    nodes.filter(|node| belongs(set, &spec, node)).count()
}

/// Whether the controller makes a pod for the node.
fn belongs(set: &Workload, spec: &PodSpec, node: &Node) -> bool {
    stays(set, spec, node) && tolerates(spec, node, Effect::NoSchedule)
}

fn stays(set: &Workload, spec: &PodSpec, node: &Node) -> bool {
    set.template.node.as_ref().is_none_or(|name| *name == node.name)
        && node.labels.include(&spec.node_selector)
        && spec.node_affinity.required.as_ref().is_none_or(|required| required.matches(node))
        && tolerates(spec, node, Effect::NoExecute)
}

fn tolerates(spec: &PodSpec, node: &Node, effect: Effect) -> bool {
    node.taints.iter().all(|taint| taint.effect != effect || spec.tolerates(taint))
}

impl Expander<'_> {
    pub(super) fn daemon_set(&mut self, set: &Workload, revision: Revision) {
        let spec = with_tolerations(&set.template.spec);
        let mut served = HashSet::new();
        for pod in revision.current {
            let node = only_node(pod);
            let known = node.and_then(|name| self.world.cluster.node(name));
            match known.is_none_or(|load| stays(set, &spec, load.node)) && served.insert(node) {
                true => self.keep(pod),
                false => self.remove(pod),
            }
        }
        self.daemon_pods(set, &revision.mould, |node| !served.contains(&Some(node)));
        let group = self.group();
        if group.pods.is_empty() && group.kept == 0 {
            self.notes.about(NoteKind::Finding, NO_NODE_SUITS, WorkloadId::of(set).in_full());
        }
    }

    /// The DaemonSets of `-c` reach the nodes that `-f` adds, labels or taints anew.
    pub(super) fn daemons_on_new_nodes(&mut self, new_nodes: &HashSet<Text>) {
        let kind = WorkloadKind::DaemonSet.name();
        let applied: HashSet<_> = self
            .batch
            .groups
            .iter()
            .map(|group| group.id.clone())
            .filter(|id| id.kind == kind)
            .collect();
        let mut sets: Vec<_> = self
            .existing
            .controllers()
            .filter(|id| id.kind == kind && !applied.contains(*id))
            .collect();
        sets.sort();
        sets.dedup();
        for id in sets {
            let Some(set) = self.existing.workloads.get(id) else {
                let cause = "New and relabelled nodes get no pods from DaemonSets whose objects are not in the input";
                self.notes.about(NoteKind::NotChecked, cause, id.in_full());
                continue;
            };
            self.open(id.clone(), Change::Scaled);
            let revision = self.revise(set, Some(set));
            revision.current.iter().for_each(|pod| self.keep(pod));
            let served: HashSet<_> =
                revision.current.iter().filter_map(|pod| only_node(pod)).collect();
            self.daemon_pods(set, &revision.mould, |node| {
                new_nodes.contains(node) && !served.contains(node)
            });
            if self.group().pods.is_empty() {
                self.batch.groups.pop();
            }
        }
    }

    /// The pods that the DaemonSets make for new nodes, named unlike those that are `made` already.
    pub fn daemons(
        mut self,
        sets: &[Workload],
        nodes: &HashSet<Text>,
        made: &[Candidate],
    ) -> Batch {
        let names = made.iter().map(|it| (it.pod.namespace().clone(), it.pod.name.clone()));
        self.fixed_names.extend(names);
        for set in sets {
            let id = WorkloadId::of(set);
            self.open(id.clone(), Change::Scaled);
            self.group().kept = self.existing.running(&id).count();
            let revision = self.revise(set, self.existing.workloads.get(&id));
            self.daemon_pods(set, &revision.mould, |node| nodes.contains(node));
        }
        self.batch
    }

    fn daemon_pods(&mut self, set: &Workload, mould: &Mould, lacks_one: impl Fn(&Text) -> bool) {
        let spec = with_tolerations(&set.template.spec);
        let nodes = self.world.cluster.nodes().map(|load| load.node);
        let nodes = nodes.filter(|node| lacks_one(&node.name) && belongs(set, &spec, node));
        let mut nodes: Vec<Text> = nodes.map(|node| node.name.clone()).collect();
        nodes.sort();
        for (name, node) in self.names(set, nodes.len()).into_iter().zip(nodes) {
            let mut mould = mould.clone();
            pin(&mut Arc::make_mut(&mut mould.shape).spec, node);
            self.create(name, mould);
        }
    }
}
