//! A pod that needs something new of the kubelet goes only to a node that declares it.

use std::borrow::Cow;

use kubefit_model::{Feature, Plugin};

use super::{PluginReason, ReasonKind};
use crate::search::{Filter, Objections, Scope, Setup, View};
use crate::state::{NodeId, Trait};
use crate::{Changes, Reason};

struct Declared(Vec<Feature>);

pub(super) fn prepare(setup: &mut Setup<'_>) {
    let needed = &setup.pod.spec().node_features;
    if setup.filters() && setup.has(Feature::DeclaredFeatures) && !needed.is_empty() {
        setup.reads([Trait::Taints]);
        setup.add_filter(Declared(needed.clone()));
    }
}

impl Filter for Declared {
    fn scope(&self) -> Scope {
        Scope::Traits
    }

    fn queueing_hint(&self) -> Changes {
        Changes::NODE_TRAITS
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        for &feature in self.0.iter().filter(|it| !view.node(node).features.contains(it)) {
            objections.raise(|| Reason::FeatureMissing(FeatureMissing(feature)));
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FeatureMissing(pub Feature);

impl PluginReason for FeatureMissing {
    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin::NodeDeclaredFeatures)
    }

    fn kind(&self) -> ReasonKind {
        ReasonKind::Node
    }

    fn message(&self) -> Cow<'static, str> {
        "node(s) didn't match Pod's required features".into()
    }

    fn detail(&self) -> String {
        format!("its kubelet does not declare {}", self.0.gate())
    }
}
