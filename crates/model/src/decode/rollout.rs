//! Argo Rollouts.

use super::Options;
use super::fault::Read;
use super::other::other;
use super::reader::Reader;
use super::workload::workload;
use crate::{Object, WorkloadKind};

/// One that takes its template from a Deployment, or is stored without a valid one, is not modelled.
pub(super) fn rollout(r: &mut Reader, options: &Options) -> Read<Object> {
    let (kind, mut start) = (WorkloadKind::Rollout, r.clone());
    let refers = |r: &mut Reader| r.field("workloadRef", |r| r.optional(Reader::skip));
    if !r.clone().field("spec", refers).is_ok_and(|it| it.is_some()) {
        match workload(r, kind, options) {
            Ok(it) => return Ok(Object::Workload(it.into())),
            Err(fault) if options.is_manifest => return Err(fault),
            Err(_) => {}
        }
    }
    let it = other(&mut start, &kind.group().into(), &kind.name().into(), options)?;
    *r = start;
    Ok(Object::Other(it.into()))
}
