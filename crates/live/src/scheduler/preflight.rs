//! Reasons not to start, each of which would otherwise leave a cluster's pods pending.

use std::time::Duration;

use kubefit_model::{DEFAULT_SCHEDULER, SchedulerConfig};
use serde_json::Value;
use tokio::time::sleep;

use crate::api::{Call, Client, Failure};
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

pub fn is_default_scheduler(config: &SchedulerConfig) -> bool {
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

pub async fn check_for_resource_claims(client: &Client) -> Result<(), Error> {
    let finding = loop {
        match first_resource_claim(client).await {
            Ok(None) => return Ok(()),
            Ok(Some(claim)) => break format!("the cluster has some, such as {claim}"),
            Err(failure) if failure.status() == Some(404) => return Ok(()),
            Err(failure) if failure.status() == Some(403) => {
                break format!("it cannot tell whether the cluster has any: {failure}");
            }
            Err(failure) => {
                tracing::warn!("cannot list resourceclaims, and will try again: {failure}");
                sleep(Duration::from_secs(1)).await;
            }
        }
    };
    Err(Error::ResourceClaims { finding })
}

async fn first_resource_claim(client: &Client) -> Result<Option<String>, Failure> {
    const GROUP: &str = "/apis/resource.k8s.io";
    // Asked first since a kind that is not served is forbidden too, rather than not found.
    let group: Value = client.json(&Call::get(GROUP.into())).await?;
    let version = group["preferredVersion"]["version"].as_str().unwrap_or("v1");
    let path = format!("{GROUP}/{version}/resourceclaims?limit=1");
    let list: Value = client.json(&Call::get(path)).await?;
    Ok(list["items"].get(0).map(|claim| {
        let field = |name| claim["metadata"][name].as_str().unwrap_or_default();
        printable(&format!("{}/{}", field("namespace"), field("name")))
    }))
}
