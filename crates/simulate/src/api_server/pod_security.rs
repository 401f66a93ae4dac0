//! PodSecurity: a namespace's label sets the level that its new pods must meet.

use kubefit_model::Security;

use super::{Request, Source};
use crate::cause::Cause;
use crate::control_plane::ControlPlane;
use crate::notes::Unknown;

const LEVEL: &str = "pod-security.kubernetes.io/enforce";
const VERSION: &str = "pod-security.kubernetes.io/enforce-version";

pub(super) fn admit(
    cp: &mut ControlPlane,
    Request { shape, workload, source }: &mut Request,
) -> Result<(), Cause> {
    let Some(labels) = cp.facts.namespaces.get(&shape.namespace).map(|namespace| &namespace.labels)
    else {
        return Ok(());
    };
    let Some(level) = labels.get(LEVEL).filter(|it| *it != "privileged").cloned() else {
        return Ok(());
    };
    let minor = labels.get(VERSION).and_then(|it| it.strip_prefix("v1.")?.parse().ok());
    let is_in_force =
        |check: &&str| minor.is_none_or(|minor: u32| Security::added_in(check) <= minor);
    // Of a pod in an old snapshot, only what placement reads is known.
    let is_known = *source == Source::Applied || !cp.facts.has_old_snapshot;
    let Security { not_baseline, not_restricted, .. } = shape.spec.security;
    let stricter = not_restricted.filter(|_| level != "baseline" && is_known);
    if let Some(check) = not_baseline.into_iter().chain(stricter).find(is_in_force) {
        return Err(Cause::PodSecurity(level, check));
    }
    if !is_known {
        cp.doubt(Unknown::OldSnapshot("the security settings"), workload);
    }
    Ok(())
}
