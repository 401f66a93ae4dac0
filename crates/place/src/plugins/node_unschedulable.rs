//! A cordoned node takes only the pods that tolerate that.

use std::borrow::Cow;

use kubefit_model::{CORDON_TAINT, Effect, Plugin, Taint, Text};

use crate::plugins::reason::{PluginReason, ReasonKind};
use crate::search::{Filter, Objections, Scope, Setup, View};
use crate::state::{NodeId, Trait};
use crate::{Changes, Reason};

static CORDON: Taint = Taint {
    key: Text::new_static(CORDON_TAINT),
    value: Text::new_static(""),
    effect: Effect::NoSchedule,
};

struct NotCordoned;

pub(super) fn prepare(setup: &mut Setup<'_>) {
    if setup.filters() && !setup.pod.spec().tolerates(&CORDON) {
        setup.reads([Trait::Taints]);
        setup.add_filter(NotCordoned);
    }
}

impl Filter for NotCordoned {
    fn scope(&self) -> Scope {
        Scope::Traits
    }

    fn queueing_hint(&self) -> Changes {
        Changes::NODE_TRAITS
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        if view.node(node).cordoned {
            objections.raise(|| Reason::Cordoned);
        }
    }
}

pub(crate) struct Cordoned;

impl PluginReason for Cordoned {
    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin::NodeUnschedulable)
    }

    fn kind(&self) -> ReasonKind {
        ReasonKind::Node
    }

    fn message(&self) -> Cow<'static, str> {
        "node(s) were unschedulable".into()
    }

    fn detail(&self) -> String {
        "cordoned".into()
    }
}
