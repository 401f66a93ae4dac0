//! What stops a pod before any plugin sees it.

use std::borrow::Cow;

use kubefit_model::{Plugin, Pod, Profile, Text};

use crate::plugins::reason::{PluginReason, ReasonKind};
use crate::state::State;
use crate::{Changes, Reason};

/// Each with the changes that could lift it.
pub(crate) fn outside_plugins(
    state: &State,
    pod: &Pod,
    profile: &Profile,
) -> Vec<(Reason, Changes)> {
    let (spec, mut blockers) = (pod.spec(), Vec::new());
    if profile.gates && !spec.scheduling_gates.is_empty() {
        blockers.push((
            Reason::Unqueued(UnqueuedReason::Gated(spec.scheduling_gates.clone())),
            Changes::empty(),
        ));
    }
    if spec.group.as_ref().is_some_and(|group| group.name.is_empty()) {
        blockers.push((Reason::Unqueued(UnqueuedReason::SchedulingGroup), Changes::empty()));
    }
    if state.nodes.count() == 0 {
        blockers.push((Reason::Unqueued(UnqueuedReason::NoNodes), Changes::NODE_ADDED));
    }
    blockers
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum UnqueuedReason {
    NoNodes,
    Gated(Vec<Text>),
    /// A Workload or the Job controller defines its group.
    SchedulingGroup,
    /// The name of its PodGroup, and what keeps that from being tried.
    Gang(Text, Text),
}

impl PluginReason for UnqueuedReason {
    fn plugin(&self) -> Option<Plugin> {
        None
    }

    fn kind(&self) -> ReasonKind {
        ReasonKind::Node
    }

    fn message(&self) -> Cow<'static, str> {
        match self {
            Self::NoNodes => "no nodes available to schedule pods".into(),
            Self::Gated(gates) => {
                format!("waiting for scheduling gates: [{}]", gates.join(" ")).into()
            }
            Self::SchedulingGroup | Self::Gang(..) => self.detail().into(),
        }
    }

    fn detail(&self) -> String {
        match self {
            Self::NoNodes => "the cluster has no nodes".into(),
            Self::Gated(gates) => format!("held by the scheduling gate {}", gates.join(", ")),
            Self::SchedulingGroup => {
                "its scheduling group is no PodGroup, and kubefit reads no other".into()
            }
            Self::Gang(group, why) => format!("the PodGroup {group} {why}"),
        }
    }
}
