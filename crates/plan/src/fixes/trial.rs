//! A remedy, and what making it does to the pod and the cluster.

use std::sync::Arc;

use kubefit_model::{Node, Pod, PodAffinity, PodSpec, Pvc, Text, Weighted};
use kubefit_simulate::ControlPlane;
use kubefit_simulate::api_server::pvcs::{bind, provisioned};

/// How many unlike nodes are worked on.
pub(super) const NODES_TRIED: usize = 10;

/// A pod after some remedies. Their changes to the cluster are in force while it is in use.
#[derive(Clone)]
pub(super) struct Trial {
    pub pod: Pod,
    pub steps: Vec<FixStep>,
    /// Pods taken off their nodes, which must fit elsewhere.
    pub moved: Vec<Pod>,
}

#[derive(Clone)]
pub(super) struct FixStep {
    pub text: String,
    /// Fixes with the same kinds of step are one piece of advice.
    pub kind: &'static str,
    /// How drastic it is, from 0 to 100.
    pub cost: u32,
}

pub(super) struct Found {
    pub steps: Vec<FixStep>,
    pub node: Text,
}

pub(super) struct Remedy {
    pub step: FixStep,
    pub change: Edit,
}

pub(super) enum Edit {
    Pod(Pod),
    Node(Node),
    Move(Vec<Pod>),
    /// Anti-affinity over this key is softened, in the pod's replicas too: theirs repels it.
    SoftenReplicas(Text),
    /// The claim exists, and is bound to a volume that every node can reach.
    Pvc(Pvc),
}

impl Edit {
    pub fn make(self, cp: &mut ControlPlane, trial: &mut Trial) {
        let cluster = &mut cp.cluster;
        match self {
            Self::Pod(pod) => trial.pod = pod,
            Self::Node(node) => _ = cluster.put(node),
            Self::Move(pods) => {
                for pod in pods {
                    cluster.remove(&pod.key());
                    trial.moved.push(Pod { node: None, ..pod });
                }
            }
            Self::SoftenReplicas(key) => {
                let own = Arc::clone(&trial.pod.shape);
                let spec = &mut Arc::make_mut(&mut trial.pod.shape).spec;
                soften(&mut spec.anti_affinity, &key);
                let is_replica = |pod: &&Pod| {
                    own.owner.is_some()
                        && (&pod.shape.owner, pod.namespace()) == (&own.owner, &own.namespace)
                };
                let replicas: Vec<Pod> = cp
                    .cluster
                    .nodes()
                    .flat_map(|load| cp.cluster.pods_on(&load.node.name))
                    .filter(is_replica)
                    .cloned()
                    .collect();
                for mut replica in replicas {
                    soften(&mut Arc::make_mut(&mut replica.shape).spec.anti_affinity, &key);
                    cp.cluster.put(replica);
                }
            }
            Self::Pvc(claim) => {
                let mut volume = provisioned(cluster, &claim);
                volume.node_affinity = None;
                bind(cluster, claim, volume);
            }
        }
    }
}

pub(super) fn remedy(kind: &'static str, cost: u32, text: String, change: Edit) -> Remedy {
    Remedy { step: FixStep { text, kind, cost }, change }
}

pub(super) fn edited(pod: &Pod, edit: impl FnOnce(&mut PodSpec)) -> Edit {
    let mut pod = pod.clone();
    edit(&mut Arc::make_mut(&mut pod.shape).spec);
    Edit::Pod(pod)
}

pub(super) fn soften(affinity: &mut PodAffinity, key: &Text) {
    let softened = affinity.required.extract_if(.., |term| term.topology_key == *key);
    affinity.preferred.extend(softened.map(|term| Weighted { weight: 100, term }));
}
