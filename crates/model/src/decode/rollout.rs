//! Argo Rollouts.

use super::Options;
use super::fault::Read;
use super::other::other;
use super::reader::{Reader, fields, loose_fields};
use super::workload::{share, workload};
use crate::{Object, Rollout, Share, WorkloadKind};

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

pub(super) fn strategy(r: &mut Reader) -> Read<Rollout> {
    let (mut it, mut is_blue_green) = (Rollout::default(), false);
    let (mut routes_traffic, mut scales_stable) = (false, false);
    fields!(r {
        "blueGreen" => is_blue_green = r.peek() == b'{',
        "canary" => loose_fields!(r {
            "maxSurge" => it.max_surge = r.or_default(share)?,
            "maxUnavailable" => it.max_unavailable = r.or_default(share)?,
            "trafficRouting" => routes_traffic = r.peek() == b'{',
            "dynamicStableScale" => scales_stable = r.flag()? == Some(true),
        }),
    });
    // The old pods all stay until the new ones have all the traffic.
    if is_blue_green || routes_traffic && !scales_stable {
        (it.max_surge, it.max_unavailable) = (Some(Share::Percent(100)), Some(Share::Count(0)));
    }
    Ok(it)
}
