//! Reasons not to start, each of which would otherwise leave a cluster's pods pending.

use kubefit_model::{DEFAULT_SCHEDULER, SchedulerConfig};

use crate::error::Error;
use crate::operations::Election;
use kubefit_model::printable;

const UPSTREAM_LEASE: &str = "kube-scheduler";
const UPSTREAM_NAMESPACE: &str = "kube-system";
const OWN_LEASE: &str = "kubefit-scheduler";

pub fn check_profiles(config: &SchedulerConfig) -> Result<(), Error> {
    let lacking = config.profiles.iter().find(|profile| !profile.unsupported.is_empty());
    lacking.map_or(Ok(()), |profile| {
        let needs = printable(&profile.unsupported.join(", "));
        Err(Error::Unsupported { profile: profile.name.to_string(), needs })
    })
}

fn is_default_scheduler(config: &SchedulerConfig) -> bool {
    config.profile(DEFAULT_SCHEDULER).is_some()
}

/// `None` with leader election off.
pub fn lease_name(config: &SchedulerConfig) -> Result<Option<&str>, Error> {
    let (settings, is_default) = (&config.leader_election, is_default_scheduler(config));
    if !settings.enabled {
        return Ok(None);
    }
    let usual = if is_default { UPSTREAM_LEASE } else { OWN_LEASE };
    let name = settings.lease_name.as_deref().unwrap_or(usual);
    if !is_default && name == UPSTREAM_LEASE && settings.lease_namespace == UPSTREAM_NAMESPACE {
        return Err(Error::UpstreamLease);
    }
    Election::check(settings, name).map(|()| Some(name))
}
