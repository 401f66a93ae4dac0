//! Watches another scheduler at work, and reports how kubefit compares. It only ever reads.

mod driver;
mod report;

use std::sync::Arc;

use kubefit_model::SchedulerConfig;
use kubefit_place::shadow::Shadow;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use self::driver::{Driver, WAITING_BATCHES};
use self::report::Report;
use crate::api::Client;
use crate::error::Error;
use crate::operations::Operations;
use crate::watch;
use kubefit_model::printable;

/// Compares until SIGTERM or SIGINT.
pub fn run_shadow(config: &SchedulerConfig, operations: Operations) -> Result<(), Error> {
    for profile in config.profiles.iter().filter(|profile| !profile.unsupported.is_empty()) {
        let needs = printable(&profile.unsupported.join(", "));
        tracing::warn!(profile = ?profile.name, "kubefit lacks {needs}, so these pods are only counted");
    }
    operations.run(async |service| {
        let client = Arc::new(Client::new(&service.server)?);
        let (sender, updates) = mpsc::channel(WAITING_BATCHES);
        let mut watches = JoinSet::new();
        for resource in &watch::PLACEMENT {
            watches.spawn(watch::follow(Arc::clone(&client), resource, sender.clone()));
        }
        for optional in &watch::DEVICES { watches.spawn(watch::follow_optional(Arc::clone(&client), optional, sender.clone(), Arc::default())); } watches.spawn(watch::follow_version(client, sender)); let releases = watch::ReleaseTracker::new(service.overrides.clone()); let profiles: Vec<_> = config.profiles.iter().map(|profile| &profile.name).collect();
        tracing::info!(?profiles, "reading the cluster at {}", service.server.config.cluster_url);
        let report = Report::new(&service.registry, config);
        let driver = Driver::new(Shadow::new(config, 0), report, releases, updates, watches.len());
        tokio::select! {
            () = driver.run(service) => Ok(()),
            Some(ended) = watches.join_next() => {
                Err(ended.map_or_else(|error| std::panic::resume_unwind(error.into_panic()), for_reader))
            }
        }
    })
}

/// The scheduler's advice would grant the right to write.
fn for_reader(mut error: Error) -> Error {
    if let Error::Denied { help, .. } = &mut error
        && *help == watch::GRANT_SCHEDULER_ROLES
    {
        *help = "give this user the read-only ClusterRole in docs/scheduler.md";
    }
    error
}
