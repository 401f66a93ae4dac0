//! A pod that names its node goes there or nowhere.

use kubefit_model::Text;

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

    fn woken_by(&self) -> Changes {
        Changes::NODE_ADDED
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        if view.node(node).name != self.0 {
            objections.raise(|| Reason::OtherNodeNamed(self.0.clone()));
        }
    }
}
