//! What the API server does on reading a pod: it drops or refuses the fields of features that it
//! lacks, and fills in defaults.

use std::sync::Arc;

use kubefit_model::{Feature, default_pod_level, default_resources};

use super::Request;
use crate::cause::Cause;
use crate::control_plane::ControlPlane;
use crate::notes::Unknown;

pub(super) fn admit(
    cp: &mut ControlPlane,
    Request { shape, workload, source }: &mut Request,
) -> Result<(), Cause> {
    let release = cp.cluster.release();
    // Before any webhook adds a container.
    if *source != super::Source::Pod
        && !shape.spec.limits.is_empty()
        && !release.has(Feature::LatePodLevelDefaults)
    {
        default_resources(&mut Arc::make_mut(shape).spec);
    }
    // The pod that it replaces may be from before the upgrade.
    if *source == super::Source::Pod
        && !shape.spec.requests.is_empty()
        && release.has(Feature::LatePodLevelDefaults)
    {
        default_pod_level(&mut Arc::make_mut(shape).spec, true);
    }
    if shape.spec.has_empty_resources && !release.has(Feature::EmptyResourcesIgnored) {
        let mut scopes =
            cp.quotas.get(&shape.namespace).into_iter().flatten().flat_map(|it| &it.scopes);
        if scopes.any(|scope| scope.name.ends_with("BestEffort")) {
            cp.doubt(Unknown::EmptyResources, workload);
        }
    }
    for feature in Vec::from_iter(shape.spec.features().filter(|&feature| !release.has(feature))) {
        let is_dropped = feature == Feature::BindMountOptions
            || feature == Feature::RestartAllContainers && !release.has(Feature::RestartRules);
        if is_dropped {
            Arc::make_mut(shape).spec.node_features.retain(|other| *other != feature);
        }
        if release.may_have(feature) {
            cp.doubt(Unknown::FeatureGate(feature.gate()), workload);
        } else if !is_dropped {
            return Err(Cause::GateOff(feature.gate()));
        }
    }
    Ok(())
}
