//! Other jobs leave alone the room that is kept for a waiting gang. kube-scheduler has no such plugin.

use std::borrow::Cow;

use kubefit_model::{Plugin, Pod, Resources, Text, WorkloadKind};

use super::{PluginReason, ReasonKind};
use crate::search::{Filter, Objections, Scope, View};
use crate::state::{NodeId, State, countable};
use crate::{Changes, Reason};

struct LeavesRoom {
    requests: Resources,
    has_claims: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeptForGang(pub Text);

/// Whether the pod is of a job, which ends, and not of a service or a daemon.
pub(crate) fn ends(pod: &Pod) -> bool {
    let owner = pod.shape.owner.as_ref().and_then(|owner| owner.workload_kind());
    !pod.is_daemon() && matches!(owner, None | Some(WorkloadKind::Job | WorkloadKind::CronJob))
}

/// A job that never ends must not keep services from starting, so they are not held back.
pub(crate) fn prepare(state: &State, pod: &Pod) -> Option<Box<dyn Filter>> {
    let (kept, group) = (state.gangs.kept.as_ref()?, pod.shape.group());
    let yields =
        pod.priority() <= kept.priority && group.as_ref().map_or(ends(pod), |it| *it != kept.group);
    let has_claims = !pod.spec().resource_claims.is_empty();
    yields.then(|| {
        Box::new(LeavesRoom { requests: countable(&pod.shape.requests()), has_claims }) as _
    })
}

impl Filter for LeavesRoom {
    fn scope(&self) -> Scope {
        Scope::Node
    }

    fn queueing_hint(&self) -> Changes {
        Changes::GANGS | Changes::POD_REMOVED
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        let Some(kept) = &view.state.gangs.kept else { return };
        let Some((requests, has_claims)) = kept.nodes.get(&view.node(node).name) else { return };
        let slot = view.state.nodes.slot(node);
        let mut shared =
            self.requests.iter().filter_map(|(name, own)| Some((name, own + requests.get(name)?)));
        if *has_claims && self.has_claims
            || shared
                .any(|(name, both)| slot.requested.amount(name) + both > slot.allocatable(name))
        {
            objections.raise(|| Reason::KeptForGang(KeptForGang(kept.group.name.clone())));
        }
    }
}

impl PluginReason for KeptForGang {
    fn plugin(&self) -> Option<Plugin> {
        None
    }

    fn kind(&self) -> ReasonKind {
        ReasonKind::Node
    }

    fn message(&self) -> Cow<'static, str> {
        format!("node(s) kept room for the PodGroup {}", self.0).into()
    }

    fn detail(&self) -> String {
        format!("its room is kept for the PodGroup {}, which waits", self.0)
    }
}
