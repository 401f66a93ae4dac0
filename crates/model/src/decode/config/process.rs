//! The settings of the scheduler's process: its connection and its lease.

use std::time::Duration;

use super::Ignored;
use crate::decode::fault::{Fault, Read, excerpt, require};
use crate::decode::reader::{Reader, fields};
use crate::{Connection, LeaderElection, parse_duration};

/// Here and for the lease, a zero leaves the default in place.
pub(super) fn connection(r: &mut Reader, it: &mut Connection, ignored: &mut Ignored) -> Read<()> {
    fields!(r {
        "kubeconfig" => it.kubeconfig = r.non_empty_text()?.map(Into::into),
        "qps" => it.qps = Some(r.number()? as f32).filter(|&qps| qps != 0.0).unwrap_or(it.qps),
        "burst" => it.burst = r.count()?.filter(|&burst| burst != 0).unwrap_or(it.burst),
        key @ ("contentType" | "acceptContentTypes") => {
            ignored.note(&format!("clientConnection.{key}"), r.string()?)
        },
    });
    Ok(())
}

pub(super) fn leader_election(r: &mut Reader, it: &mut LeaderElection, is_beta: bool) -> Read<()> {
    let (at, mut lock) = (r.offset(), None);
    fields!(r {
        "leaderElect" => it.enabled = r.optional(Reader::boolean)?.unwrap_or(true),
        "leaseDuration" => it.lease_duration = duration(r)?.unwrap_or(it.lease_duration),
        "renewDeadline" => it.renew_deadline = duration(r)?.unwrap_or(it.renew_deadline),
        "retryPeriod" => it.retry_period = duration(r)?.unwrap_or(it.retry_period),
        "resourceLock" => lock = r.non_empty_text()?,
        "resourceName" => it.lease_name = r.non_empty_text()?,
        "resourceNamespace" => {
            it.lease_namespace = r.non_empty_text()?.unwrap_or(it.lease_namespace.clone())
        },
    });
    if !it.enabled {
        return Ok(());
    }
    require(is_beta || lock.is_none_or(|lock| lock == "leases"), at, "needs resourceLock: leases")?;
    require(it.lease_duration > it.renew_deadline, at, "needs a leaseDuration over renewDeadline")
}

/// In Go's notation; `None` for zero.
pub(super) fn duration(r: &mut Reader) -> Read<Option<Duration>> {
    let (at, text) = (r.offset(), r.string()?);
    if matches!(&*text, "" | "0") {
        return Ok(None);
    }
    match parse_duration(&text) {
        Some(duration) => Ok(Some(duration).filter(|duration| !duration.is_zero())),
        None => Err(Fault::in_field(at, format!("cannot be {}", excerpt(&text)))
            .help("write a duration such as 15s or 1m30s".to_owned())),
    }
}
