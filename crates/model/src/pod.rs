//! Pods: an identity and a state, beside a shape that replicas share.

use std::sync::Arc;

use crate::{
    CPU, DisruptionMark, Effect, Feature, GroupApi, Heap, Hook, Labels, MEMORY, MadeClaims,
    Membership, Node, NodeAffinity, PodAffinity, PodClaim, PodVolume, Resize, Resources, Security,
    Spread, Taint, Text, Toleration, is_passing_taint,
};

pub const DEFAULT_SCHEDULER: &str = "default-scheduler";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    pub name: Text,
    /// Its manifest names no namespace.
    pub namespace_assumed: bool,
    pub uid: Text,
    pub version: u64,
    /// `metadata.generation`, or zero.
    pub generation: i64,
    /// `creationTimestamp` in Unix seconds, or zero.
    pub created: i64,
    /// `spec.nodeName`.
    pub node: Option<Text>,
    /// It has a `deletionTimestamp`.
    pub terminating: bool,
    /// A scheduler has marked it as a victim, with the `DisruptionTarget` condition.
    pub preempted: bool,
    pub phase: Phase,
    /// The `Ready` condition holds.
    pub ready: bool,
    /// It has that condition, and it does not hold. A pod written by hand is neither.
    pub unready: bool,
    /// `status.startTime` in Unix seconds.
    pub started: Option<i64>,
    /// Present once a scheduler has refused or nominated the pod.
    pub attempt: Option<Box<Attempt>>,
    /// Read them with [`Pod::restarts`].
    pub restarts: Option<Box<Restarts>>,
    /// Read it with [`Pod::waiting`].
    pub waiting: Option<Box<(Text, Text)>>,
    pub made_claims: Option<Box<MadeClaims>>,
    pub shape: Arc<PodShape>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Unknown,
    Succeeded,
    Failed,
}

/// What a scheduler has recorded on a pod that it did not bind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attempt {
    /// Of the `PodScheduled` condition whose status is `False`; empty without one.
    pub reason: Text,
    pub message: String,
    /// `metadata.generation` at the time, as the condition's `observedGeneration` has it.
    pub observed_generation: i64,
    pub nominated_node: Option<Text>,
}

/// All that placement reads of a pod. Pods that differ only by name share one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodShape {
    pub namespace: Text,
    pub labels: Labels,
    /// The owner that controls it. A mirror pod's is its Node.
    pub owner: Option<Owner>,
    /// A static pod, shown in the API by its kubelet.
    pub mirror: bool,
    pub hook: Option<Hook>,
    pub spec: PodSpec,
    /// Present only while its status differs from its spec, or a condition says so.
    pub resize: Option<Box<Resize>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner {
    /// The API group, empty for the core group.
    pub group: Text,
    pub kind: Text,
    pub name: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodSpec {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    /// Pod-level requests and limits.
    pub requests: Resources,
    pub limits: Resources,
    /// It has a pod-level `resources` with nothing in it.
    pub has_empty_resources: bool,
    pub overhead: Resources,
    pub node_selector: Labels,
    pub node_affinity: NodeAffinity,
    pub affinity: PodAffinity,
    pub anti_affinity: PodAffinity,
    pub spread: Vec<Spread>,
    pub tolerations: Vec<Toleration>,
    /// Only the volumes that can affect placement.
    pub volumes: Vec<PodVolume>,
    pub host_network: bool,
    /// It has `activeDeadlineSeconds`.
    pub has_deadline: bool,
    /// Empty means [`DEFAULT_SCHEDULER`]; read it with [`PodSpec::scheduler`].
    pub scheduler_name: Text,
    pub priority: Option<i32>,
    pub priority_class: Option<Text>,
    /// `preemptionPolicy: Never`.
    pub never_preempts: bool,
    pub runtime_class: Option<Text>,
    pub scheduling_gates: Vec<Text>,
    pub resource_claims: Vec<PodClaim>,
    pub group: Option<Box<Membership>>,
    /// The references of its image volumes.
    pub image_volumes: Vec<Text>,
    /// What its node must declare, in order. Each goes by the name of its gate.
    pub node_features: Vec<Feature>,
    /// `os.name`.
    pub os: Option<Text>,
    pub security: Security,
    /// The annotations that steer Istio's and Linkerd's injection of a sidecar.
    pub mesh: Labels,
    pub mark: Option<DisruptionMark>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Container {
    pub name: Text,
    pub image: Text,
    pub requests: Resources,
    pub limits: Resources,
    /// Ports with a `hostPort`; under `hostNetwork`, all of them.
    pub host_ports: Vec<HostPort>,
    /// An init container with `restartPolicy: Always`.
    pub sidecar: bool,
    /// Its `resizePolicy` for CPU is `RestartContainer`.
    pub restarts_for_cpu: bool,
    pub restarts_for_memory: bool,
    /// What its command, arguments or variables declare.
    pub heap: Option<Heap>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostPort {
    pub port: u16,
    pub protocol: Protocol,
    /// `None` for every address: no `hostIP`, or `0.0.0.0`. Otherwise [`crate::masked`].
    pub address: Option<Text>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Protocol {
    #[default]
    Tcp,
    Udp,
    Sctp,
}

/// The containers of a pod that have restarted, or been killed for lack of memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Restarts(pub Vec<ContainerRestarts>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ContainerRestarts {
    pub name: Text,
    pub count: u32,
    pub oom_kill: Option<OomKill>,
    /// It has ended, or waits to start again.
    pub is_down: bool,
}

/// The run that it ended, in Unix seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OomKill {
    pub started: Option<i64>,
    pub finished: Option<i64>,
    /// It is the container's `state` rather than its `lastState`, so `count` lacks it.
    pub is_current: bool,
}

impl Pod {
    pub fn namespace(&self) -> &Text {
        &self.shape.namespace
    }

    pub fn spec(&self) -> &PodSpec {
        &self.shape.spec
    }

    pub fn priority(&self) -> i32 {
        self.spec().priority.unwrap_or(0)
    }

    /// Only the containers that have restarted, or been killed for lack of memory.
    pub fn restarts(&self) -> &[ContainerRestarts] {
        self.restarts.as_ref().map_or(&[], |restarts| &restarts.0)
    }

    /// The first container that waits, and its reason. A fault comes before an ordinary start.
    pub fn waiting(&self) -> Option<(&Text, &Text)> {
        self.waiting.as_deref().map(|(container, reason)| (container, reason))
    }

    /// Its node has it for as long as the node is there: a DaemonSet's pod, or a static one.
    pub fn is_daemon(&self) -> bool {
        self.shape.mirror || self.shape.owner.as_ref().is_some_and(|it| it.kind == "DaemonSet")
    }

    /// A finished pod holds nothing on its node.
    pub fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }
}

impl HostPort {
    pub fn conflicts_with(&self, other: &Self) -> bool {
        (self.port, self.protocol) == (other.port, other.protocol)
            && self.address.as_ref().zip(other.address.as_ref()).is_none_or(|(a, b)| a == b)
    }
}

impl Container {
    /// Whether a change of the resource restarts it.
    pub fn restarts_for(&self, resource: &str) -> bool {
        (resource == CPU && self.restarts_for_cpu)
            || (resource == MEMORY && self.restarts_for_memory)
    }
}

impl PodSpec {
    pub fn scheduler(&self) -> &str {
        if self.scheduler_name.is_empty() { DEFAULT_SCHEDULER } else { &self.scheduler_name }
    }

    /// Those of its features that a release may lack.
    pub fn features(&self) -> impl Iterator<Item = Feature> {
        let compares = self.tolerations.iter().any(|toleration| toleration.comparison.is_some());
        let others = [
            (Feature::NumericTolerations, compares),
            (Feature::ImageVolumes, !self.image_volumes.is_empty()),
            (
                Feature::PodGroups,
                self.group
                    .as_ref()
                    .is_some_and(|it| it.api == GroupApi::Kubernetes && !it.name.is_empty()),
            ),
        ];
        self.node_features
            .iter()
            .copied()
            .chain(others.into_iter().filter(|it| it.1).map(|it| it.0))
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| toleration.tolerates(taint))
    }

    /// Whether the node's labels and lasting taints let the pod in.
    pub fn may_use(&self, node: &Node) -> bool {
        let mut barring = node.taints.iter().filter(|it| it.effect != Effect::PreferNoSchedule);
        node.labels.include(&self.node_selector)
            && self.node_affinity.required.as_ref().is_none_or(|selector| selector.matches(node))
            && barring.all(|taint| is_passing_taint(&taint.key) || self.tolerates(taint))
    }

    /// The ports that the pod holds for as long as it runs.
    pub fn host_ports(&self) -> impl Iterator<Item = &HostPort> {
        let sidecars = self.init_containers.iter().filter(|container| container.sidecar);
        sidecars.chain(&self.containers).flat_map(|container| &container.host_ports)
    }
}
