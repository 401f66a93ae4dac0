//! What the input does not tell about a pod, and the pod as it would be if that went well.

use std::sync::Arc;

use kubefit_model::{
    DEFAULT_SCHEDULER, NODE_NAME_FIELD, NodeTerm, Operator, Pod, PodVolume, Rejection, Text,
    Toleration,
};

use crate::batch::{Candidate, Hindrance};
use crate::preemption::TOP_USER_PRIORITY;
use crate::world::World;

/// While a pod has one of these, it gets no node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Gap {
    Gates(Vec<Text>),
    ResourceClaims,
    Scheduler(Text),
    Node(Text),
    Claim(Text),
    Volume(Text),
    StorageClass(Text),
    RuntimeClass(Text),
    PriorityClass(Text),
    Recorded(String),
}

impl Gap {
    /// A sentence, without its full stop.
    pub fn cause(&self) -> String {
        let absent = |kind: &str, name: &Text| format!("The {kind} {name:?} is not in the input");
        match self {
            Self::Gates(gates) => {
                format!("A controller must first lift the scheduling gates ({})", gates.join(", "))
            }
            Self::ResourceClaims => "Resource claims (DynamicResources) are not modelled".into(),
            Self::Scheduler(name) => {
                format!("The scheduler {name:?} has no profile here (give its --config)")
            }
            Self::Node(name) => absent("node", name),
            Self::Claim(name) => absent("PersistentVolumeClaim", name),
            Self::Volume(name) => absent("PersistentVolume", name),
            Self::StorageClass(name) => absent("StorageClass", name),
            Self::RuntimeClass(name) => absent("RuntimeClass", name),
            Self::PriorityClass(name) => absent("PriorityClass", name),
            Self::Recorded(message) => {
                format!("The input does not explain the scheduler's recorded refusal ({message:?})")
            }
        }
    }
}

pub(crate) fn gaps(world: &World, candidate: &Candidate) -> Vec<Gap> {
    let (pod, spec) = (&candidate.pod, candidate.pod.spec());
    let mut gaps = Vec::new();
    match candidate.hindrance.as_deref() {
        Some(Hindrance::Gap(gap)) => gaps.push(gap.clone()),
        Some(Hindrance::Forbidden(_)) => return gaps,
        None => {}
    }
    if !spec.scheduling_gates.is_empty() && world.rules(pod).gates {
        gaps.push(Gap::Gates(spec.scheduling_gates.clone()));
    }
    if !spec.resource_claims.is_empty() {
        gaps.push(Gap::ResourceClaims);
    }
    let scheduler = spec.scheduler();
    if scheduler != DEFAULT_SCHEDULER
        && pod.node.is_none()
        && world.config.profile(scheduler).is_none()
    {
        gaps.push(Gap::Scheduler(scheduler.into()));
    }
    if let Some(node) = only_node(pod).filter(|node| world.cluster.node(node).is_none()) {
        gaps.push(Gap::Node(node.clone()));
    }
    gaps.extend(spec.volumes.iter().filter_map(|volume| volume_gap(world, pod, volume)));
    gaps
}

fn volume_gap(world: &World, pod: &Pod, volume: &PodVolume) -> Option<Gap> {
    let (cluster, name) = (&world.cluster, volume.claim_name(&pod.name)?);
    let Some(claim) = cluster.claim(pod.namespace(), &name) else {
        return Some(Gap::Claim(name));
    };
    match (&claim.spec.volume, claim.class()) {
        _ if claim.lost || claim.deleting => None,
        (Some(name), _) => cluster.volume(name).is_none().then(|| Gap::Volume(name.clone())),
        (None, "") => None,
        (None, class) => {
            cluster.storage_class(class).is_none().then(|| Gap::StorageClass(class.into()))
        }
    }
}

/// The node that a pod names, itself or as a DaemonSet's pods do.
pub(crate) fn only_node(pod: &Pod) -> Option<&Text> {
    pod.node.as_ref().or_else(|| {
        let [NodeTerm { names, .. }] = pod.spec().node_affinity.required.as_ref()?.terms.as_slice()
        else {
            return None;
        };
        let named =
            names.iter().find(|it| it.key == NODE_NAME_FIELD && it.operator == Operator::In)?;
        named.values.first().filter(|_| named.values.len() == 1)
    })
}

/// The pod without what its gaps hide. If even this does not fit, the pod surely does not.
pub(crate) fn stand_in(world: &World, pod: &Pod, gaps: &[Gap]) -> Pod {
    let mut stand_in = pod.clone();
    let spec = &mut Arc::make_mut(&mut stand_in.shape).spec;
    spec.scheduling_gates.clear();
    spec.resource_claims.clear();
    spec.volumes.retain(|volume| volume_gap(world, pod, volume).is_none());
    if gaps.iter().any(|gap| matches!(gap, Gap::RuntimeClass(_))) {
        // The class could bring any toleration.
        spec.tolerations.push(Toleration::default());
    }
    if gaps.iter().any(|gap| matches!(gap, Gap::PriorityClass(_))) {
        spec.priority = Some(TOP_USER_PRIORITY);
    }
    stand_in
}

impl From<Rejection> for Hindrance {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::MissingRuntimeClass(name) => Self::Gap(Gap::RuntimeClass(name)),
            Rejection::MissingPriorityClass(name) => Self::Gap(Gap::PriorityClass(name)),
            Rejection::Forbidden(_) => {
                Self::Forbidden(format!("The API server would reject it: {rejection}."))
            }
        }
    }
}
