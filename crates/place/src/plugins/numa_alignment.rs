//! A kubelet rejects a pod that its topology manager cannot align. kube-scheduler has no such plugin.

use std::borrow::Cow;

use kubefit_model::{Plugin, Pod, Text};

use crate::numa::may_need_alignment;
use crate::plugins::reason::{PluginReason, ReasonKind};
use crate::search::{Filter, Objections, Scope, View};
use crate::state::{NodeId, State};
use crate::{Changes, Reason};

struct Aligned(Pod);

pub(crate) fn prepare(state: &State, pod: &Pod) -> Option<Box<dyn Filter>> {
    let matters = !state.reports.is_empty() && may_need_alignment(pod.spec());
    matters.then(|| Box::new(Aligned(pod.clone())) as _)
}

impl Filter for Aligned {
    fn scope(&self) -> Scope {
        Scope::Node
    }

    fn queueing_hint(&self) -> Changes {
        Changes::NUMA_REPORT | Changes::POD_REMOVED | Changes::POD_SHRUNK
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        if let Some(account) = view.state.reports.get(&view.node(node).name)
            && let Some(objection) = account.objection(
                &self.0,
                view.state.pods_on(node),
                view.state.reports.sees_every_pod,
            )
        {
            objections.raise(|| Reason::Misaligned(Box::new(objection)));
        }
    }
}

impl PluginReason for crate::Misalignment {
    fn plugin(&self) -> Option<Plugin> {
        None
    }

    fn kind(&self) -> ReasonKind {
        ReasonKind::Resources
    }

    fn message(&self) -> Cow<'static, str> {
        format!("node(s) could not align the pod (nearest: {self})").into()
    }

    fn detail(&self) -> String {
        self.to_string()
    }

    fn may_yield_to_preemption(&self) -> bool {
        !self.is_hopeless
    }

    fn scarce(&self) -> Option<&str> {
        Some("room on a NUMA node")
    }

    fn group(&self) -> Text {
        Text::default()
    }
}
