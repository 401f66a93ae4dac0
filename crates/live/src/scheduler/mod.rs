//! Starts and stops the live scheduler.

mod claims;
mod driver;
mod event;
mod extenders;
mod metrics;
mod preflight;
mod recorder;
mod requests;
mod writer;

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kubefit_model::{Kind, SchedulerConfig};
use kubefit_place::scheduler::Scheduler;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time::timeout;

use self::driver::{Driver, WAITING_BATCHES};
use self::extenders::Extenders;
use self::metrics::Metrics;
use self::writer::Writer;
use crate::api::{Client, Fence};
use crate::error::Error;
use crate::operations::{Election, Operations, Service, log_state};
use crate::watch;

const STOP_WITHIN: Duration = Duration::from_secs(3);
const SEED: u64 = 0;

/// The kinds in which a scheduler gives out room.
const WRITTEN: [Kind; 4] = [Kind::Pod, Kind::Pvc, Kind::Volume, Kind::ResourceClaim];

/// Schedules until SIGTERM or SIGINT, or until the lease is lost.
pub fn run_scheduler(config: &SchedulerConfig, operations: Operations) -> Result<(), Error> {
    preflight::check_profiles(config)?;
    let lease = preflight::lease_name(config)?;
    operations.run(async |service| {
        let (mut replica, mut watches) = Replica::new(service, config, lease)?;

        tokio::select! {
            result = replica.work(watches.len()) => result,
            Some(ended) = watches.join_next() => {
                Err(ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())))
            }
        }
    })
}

struct Replica<'a> {
    service: &'a Service,

    driver: Driver,
    election: Option<Election>,
    /// One for each of the [`WRITTEN`] kinds.
    relists: Vec<Arc<Notify>>,
}

impl<'a> Replica<'a> {
    /// Starts the watches too.
    fn new(
        service: &'a Service,
        config: &SchedulerConfig,
        lease: Option<&str>,
    ) -> Result<(Self, JoinSet<Error>), Error> {
        // Watches have their own connection, so that they take none of the writes' streams.
        let reader = Arc::new(Client::new(&service.server)?);
        let (sender, updates) = mpsc::channel(WAITING_BATCHES);
        let (mut watches, mut relists) = (JoinSet::new(), Vec::new());
        for resource in &watch::PLACEMENT {
            let (client, sender) = (Arc::clone(&reader), sender.clone());
            if WRITTEN.contains(&resource.kind) {
                let relist = Arc::<Notify>::default();
                relists.push(Arc::clone(&relist));
                watches.spawn(watch::follow_with_relists(client, resource, sender, relist));
            } else {
                watches.spawn(watch::follow(client, resource, sender));
            }
        }
        for optional in
            watch::DEVICES.iter().chain(&watch::POD_GROUPS).chain([&watch::NODE_TOPOLOGIES])
        {
            let relist = Arc::<Notify>::default();
            relists.extend(WRITTEN.contains(optional.kind()).then(|| Arc::clone(&relist)));
            watches.spawn(watch::follow_optional(
                Arc::clone(&reader),
                optional,
                sender.clone(),
                relist,
            ));
        }
        watches.spawn(watch::follow_version(Arc::clone(&reader), sender));
        let fence = Fence::default();
        let client = Arc::new(Client::fenced(&service.server, fence.clone())?);
        let listed = config.profiles.first().map_or(&[][..], |profile| &profile.extenders);
        let extenders = Extenders::new(listed, Arc::clone(&client), &fence)?;
        let driver = Driver {
            scheduler: Scheduler::new(config, SEED),
            writer: Writer::new(
                client,
                extenders,
                &config.connection,
                service.pacing.clone(),
                Instant::now(),
            ),
            updates,
            releases: watch::ReleaseTracker::new(service.overrides.clone()),
            outdated_kinds: 0,
            metrics: Metrics::new(&service.registry, config),
        };
        let election = lease
            .map(|name| Election::new(service, &config.leader_election, name, fence))
            .transpose()?;
        let profiles: Vec<_> = config.profiles.iter().map(|profile| &profile.name).collect();
        tracing::info!(?profiles, "reading the cluster at {}", service.server.config.cluster_url);
        Ok((Self { service, driver, election, relists }, watches))
    }

    async fn work(&mut self, kinds: usize) -> Result<(), Error> {
        let service = self.service;
        tokio::select! {
            result = self.wait_for_turn(kinds) => result?,
            () = service.stopped() => return Ok(()),
        }
        let Self { driver, election, relists, .. } = self;
        // The last leader's last writes may not have reached our watches yet.
        let relists = if election.is_some() { relists.as_slice() } else { &[] };
        relists.iter().for_each(|relist| relist.notify_one());
        let schedule = async {
            tokio::select! {
                () = async { driver.sync(relists.len()).await; driver.run().await } => {}
                () = service.stopped() => {}
            }
            log_state(|| driver.scheduler.digest());
            timeout(STOP_WITHIN, driver.finish_writes()).await.is_ok()
                && !driver.scheduler.has_binding_in_doubt(Instant::now())
        };
        let keep_lease = async {
            match election {
                Some(election) => election.keep().await,
                None => pending().await,
            }
        };
        let has_finished = tokio::select! {
            biased;
            lost = keep_lease => return Err(lost),
            has_finished = schedule => has_finished,
        };
        match election {
            // The lease is left to run out, since a write may still land.
            _ if !has_finished => tracing::warn!("stopped before every write had ended"),
            Some(election) => election.release().await,
            None => {}
        }
        Ok(())
    }

    async fn wait_for_turn(&mut self, kinds: usize) -> Result<(), Error> {
        self.service.pacing.while_listing();
        self.driver.sync(kinds).await;
        self.service.pacing.while_watching();
        let qualify = async {
            self.service.health.set_synced();
            match &mut self.election {
                Some(election) => election.win().await,
                None => Ok(()),
            }
        };
        tokio::select! {
            result = qualify => result,
            never = self.driver.stand_by() => match never {},
        }
    }
}
