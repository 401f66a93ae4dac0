//! The cluster, with the parts of the control plane that act on a pod before and after the engine.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{
    Admission, DEFAULT_SCHEDULER, Effect, Kind, Labels, Node, OLD_ZONE_LABEL, Plugin, Pod, Profile,
    SchedulerConfig, Text, Toleration, ZONE_LABEL,
};
use kubefit_place::Cluster;

use crate::arrival::Arrival;
use crate::budgets::Budgets;
use crate::claims::VolumeController;
use crate::quotas::Quotas;

pub(crate) const INSTANCE_TYPE_LABEL: &str = "node.kubernetes.io/instance-type";

pub(crate) struct World {
    pub cluster: Cluster,
    pub admission: Admission,
    pub volumes: VolumeController,
    pub budgets: Budgets,
    /// As they stand once the batch's new pods are made.
    pub quotas: Quotas,
    /// Kinds of which the input may lack objects.
    pub unlisted: Vec<Kind>,
    pub unreadable: Vec<(kubefit_model::Other, kubefit_model::Unreadable)>,
    pub config: SchedulerConfig,
    /// Nodes that running pods name, and the input lacks.
    pub missing_nodes: BTreeSet<Text>,
    /// Namespaces that hold pods, and whose labels the input lacks.
    pub unknown_namespaces: BTreeSet<Text>,
    /// The turn and the node that a packing gives a pod, by its namespace and name.
    pub planned: HashMap<(Text, Text), (usize, Text)>,
    pub arrival: Arrival,
    default_rules: Arc<Profile>,
    kubelet_rules: Arc<Profile>,
}

impl World {
    pub fn new(config: SchedulerConfig, seed: u64, unlisted: Vec<Kind>) -> Self {
        let pre_filters = vec![Plugin::NodePorts, Plugin::NodeResourcesFit, Plugin::VolumeBinding];
        let mut filters = vec![Plugin::NodeName, Plugin::TaintToleration, Plugin::NodeAffinity];
        filters.extend(&pre_filters);
        let kubelet = Profile { pre_filters, filters, scores: Vec::new(), ..Profile::default() };
        Self {
            cluster: Cluster::new(seed),
            admission: Admission::default(),
            volumes: VolumeController::default(),
            default_rules: config.profile(DEFAULT_SCHEDULER).cloned().unwrap_or_default(),
            kubelet_rules: Arc::new(Profile { preempts: false, ..kubelet }),
            budgets: Budgets::default(),
            quotas: Quotas::default(),
            unlisted,
            unreadable: Vec::new(),
            config,
            missing_nodes: BTreeSet::new(),
            unknown_namespaces: BTreeSet::new(),
            planned: HashMap::new(),
            arrival: Arrival::default(),
        }
    }

    /// Without the nodes or the pods, no answer is sure.
    pub fn is_blind(&self) -> bool {
        self.unlisted.iter().any(|kind| matches!(kind, Kind::Node | Kind::Pod))
    }

    /// The pods that hold room on a node of the input.
    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.cluster.nodes().flat_map(|load| self.cluster.pods_on(&load.node.name))
    }

    pub fn plan_for(&self, pod: &Pod) -> Option<&(usize, Text)> {
        let planned = Some(&self.planned).filter(|it| !it.is_empty())?;
        planned.get(&(pod.namespace().clone(), pod.name.clone()))
    }

    /// The rules that decide on a pod. One that names its node meets only the kubelet's.
    pub fn rules(&self, pod: &Pod) -> Arc<Profile> {
        let rules = match pod.node {
            Some(_) => &self.kubelet_rules,
            None => self.config.profile(pod.spec().scheduler()).unwrap_or(&self.default_rules),
        };
        Arc::clone(rules)
    }
}

/// Stands for the kubelet's indifference to `NoSchedule` taints.
pub(crate) fn no_schedule_toleration() -> Toleration {
    Toleration { effect: Some(Effect::NoSchedule), ..Toleration::default() }
}

/// The node's zone, with the label that holds it.
pub(crate) fn zone_of(node: &Node) -> Option<(&'static str, &Text)> {
    first_label(&node.labels, [ZONE_LABEL, OLD_ZONE_LABEL])
}

pub(crate) fn is_control_plane(node: &Node) -> bool {
    let keys = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
    first_label(&node.labels, keys).is_some()
}

pub(crate) fn instance_type_of(node: &Node) -> Option<&Text> {
    let keys = [INSTANCE_TYPE_LABEL, "beta.kubernetes.io/instance-type"];
    first_label(&node.labels, keys).map(|(_, value)| value)
}

fn first_label<'a>(
    labels: &'a Labels,
    keys: [&'static str; 2],
) -> Option<(&'static str, &'a Text)> {
    keys.into_iter().find_map(|key| Some((key, labels.get(key)?)))
}
