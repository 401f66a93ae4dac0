//! A pod that names its node goes there or nowhere.

use std::borrow::Cow;

use kubefit_model::{Plugin, Text};

use crate::plugins::reason::{PluginReason, ReasonKind};
use crate::search::{Filter, Objections, Scope, Setup, View};
use crate::state::NodeId;
use crate::{Changes, Reason};

struct Named(Text);

/// The name binds the pod whatever the profile says, so this filter cannot be turned off.
pub(super) fn prepare(setup: &mut Setup<'_>) {
    if let Some(name) = &setup.pod.node {
        setup.narrow(setup.state.nodes.find_existing(name).into_iter().collect());
        setup.add_filter(Named(name.clone()));
    }
}

impl Filter for Named {
    fn scope(&self) -> Scope {
        Scope::Node
    }

    fn queueing_hint(&self) -> Changes {
        Changes::NODE_ADDED
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        if view.node(node).name != self.0 {
            objections.raise(|| Reason::OtherNodeNamed(OtherNodeNamed(self.0.clone())));
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OtherNodeNamed(pub Text);

impl PluginReason for OtherNodeNamed {
    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin::NodeName)
    }

    fn kind(&self) -> ReasonKind {
        ReasonKind::Node
    }

    fn message(&self) -> Cow<'static, str> {
        "node(s) didn't match the requested node name".into()
    }

    fn detail(&self) -> String {
        format!("nodeName is {}", self.0)
    }
}
