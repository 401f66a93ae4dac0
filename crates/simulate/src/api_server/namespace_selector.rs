//! PodNodeSelector: a namespace's annotation confines its pods to some nodes.

use std::sync::Arc;

use super::Request;
use crate::cause::Cause;
use crate::control_plane::ControlPlane;
use crate::notes::Unknown;

/// OpenShift always acts on this one.
const OPENSHIFT: &str = "openshift.io/node-selector";
/// This one needs a plugin that is off by default, and no object shows whether it is on.
const UPSTREAM: &str = "scheduler.alpha.kubernetes.io/node-selector";

pub(super) fn admit(
    cp: &mut ControlPlane,
    Request { shape, workload, .. }: &mut Request,
) -> Result<(), Cause> {
    let Some(namespace) = cp.facts.namespaces.get(&shape.namespace) else { return Ok(()) };
    let given = |key| Some((namespace.annotations.get(key)?.clone(), key == OPENSHIFT));
    let Some((selector, is_sure)) = given(OPENSHIFT).or_else(|| given(UPSTREAM)) else {
        return Ok(());
    };
    let pairs = selector.split(',').filter_map(|pair| pair.split_once('='));
    let pairs = pairs.map(|(key, value)| (key.trim(), value.trim()));
    let lacking = Vec::from_iter(
        pairs.filter(|(key, value)| shape.spec.node_selector.get(key).is_none_or(|it| it != value)),
    );
    if lacking.is_empty()
        || !is_sure && cp.hopes(Unknown::NamespaceSelector(selector.clone()), workload)
    {
        return Ok(());
    }
    for (key, value) in lacking {
        if shape.spec.node_selector.get(key).is_some() {
            return Err(Cause::NodeSelectorConflict(key.into()));
        }
        Arc::make_mut(shape).spec.node_selector.set(key, value);
    }
    Ok(())
}
