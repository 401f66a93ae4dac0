//! The live autoscaler: its parts, and how they are joined.

mod driver;
mod history;
mod items;
mod metrics;
mod name_lease;
mod objects;
mod passes;
mod pods;
mod replica;
mod scale;
mod stock_vpa;
mod stock_vpa_watcher;
mod usage;
pub mod webhook;
mod writer;

use std::sync::Arc;

use kubefit_model::{DEFAULT_RECOMMENDER, Kind, LeaderElection, Text};
use kubefit_resize::{Autoscaler, Settings};
use kubefit_size::object_name;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;

use self::driver::Driver;
pub use self::history::HistorySource;
use self::metrics::Metrics;
use self::name_lease::NameLease;
use self::passes::Passes;
use self::replica::Replica;
use self::stock_vpa_watcher::StockVpaWatcher;
use self::webhook::WebhookOptions;
use self::writer::Writer;
use crate::api::{Client, Fence};
use crate::error::Error;
use crate::operations::{Election, Operations, Service};
use crate::watch::{self, GRANT_SCHEDULER_ROLES, Updates};

const GRANT_RIGHTS: &str = "give this user the rights that docs/autoscaler.md names";
const LEASE: &str = "kubefit-autoscaler";
const WAITING_BATCHES: usize = 32;
const WRITTEN: [Kind; 3] = [Kind::Pod, Kind::Autoscaler, Kind::Checkpoint];

pub struct AutoscalerOptions {
    pub settings: Settings,
    pub election: LeaderElection,
    pub webhook: WebhookOptions,
    pub history: Option<HistorySource>,
    pub is_dry_run: bool,
}

/// Works until SIGTERM or SIGINT, or until the lease or the recommender's name is lost.
pub fn run_autoscaler(options: AutoscalerOptions, operations: Operations) -> Result<(), Error> {
    let lease = options.lease_name()?;
    operations.run(async |service| {
        let (mut replica, mut driver, mut watches) = tokio::select! {
            parts = assemble(service, options, lease.as_deref()) => parts?,
            () = service.stopped() => return Ok(()),
        };
        tokio::select! {
            result = replica.work() => result,
            never = driver.run() => match never {},
            Some(ended) = watches.join_next() => {
                Err(ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())))
            }
        }
    })
}

impl AutoscalerOptions {
    /// `None` without an election.
    fn lease_name(&self) -> Result<Option<Text>, Error> {
        let usual = || match self.settings.recommender.as_str() {
            DEFAULT_RECOMMENDER => LEASE.into(),
            other => object_name(&format!("{LEASE}-{other}")),
        };
        let name = self.election.lease_name.clone().unwrap_or_else(usual);
        Election::check(&self.election, &name)?;
        Ok((self.election.enabled && !self.is_dry_run).then_some(name))
    }
}

async fn assemble<'a>(
    service: &'a Service,
    options: AutoscalerOptions,
    lease: Option<&str>,
) -> Result<(Replica<'a>, Driver, JoinSet<Error>), Error> {
    let AutoscalerOptions { mut settings, election, webhook, history, is_dry_run } = options;
    let (recommender, interval) = (settings.recommender.clone(), settings.interval);
    let server = &service.server;
    tracing::info!(?recommender, "reading the cluster at {}", server.config.cluster_url);
    let webhook = webhook::start(service, &webhook, &recommender, is_dry_run).await?;
    settings.skipped_namespaces = webhook.skipped_namespaces;

    let reader = Arc::new(Client::new(server)?);
    let (sender, updates) = mpsc::channel(WAITING_BATCHES);
    let (watches, relists) = start_watches(&reader, &sender);
    let (news, news_receiver) = mpsc::channel(WAITING_BATCHES);
    let (fence, metrics) = (Fence::default(), Metrics::new(&service.registry));
    let writer = Writer {
        client: Arc::new(Client::fenced(server, fence.clone())?),
        is_dry_run,
        history: history.map(|source| history::start(source, news.clone())),
        metrics: metrics.clone(),
        versions: Default::default(),
        in_flight: JoinSet::new(),
    };
    let driver = Driver {
        autoscaler: Autoscaler::new(settings),
        writer,
        updates,
        news: news_receiver,
        admissions: webhook.admissions,
        stock_vpa_objects: Default::default(),
        progress: Default::default(),
        releases: watch::ReleaseTracker::new(service.overrides.clone()),
        interrupted_watches: 0,
        is_stopping: false,
    };
    let name_lease =
        NameLease::new(Client::fenced(server, fence.clone())?, &recommender, &election, lease);
    let stock_vpa_watcher = StockVpaWatcher {
        client: Arc::clone(&reader),
        recommender,
        interval,
        is_dry_run,
        stock_vpa_objects: driver.stock_vpa_objects.subscribe(),
        webhook: webhook.state,
        news: news.clone(),
        metrics: metrics.clone(),
        stock_vpa: Default::default(),
        has_looked: false,
    };
    let replica = Replica {
        service,
        election: lease.map(|name| Election::new(service, &election, name, fence)).transpose()?,
        name_lease: (!is_dry_run).then_some(name_lease),
        stock_vpa_watcher,
        passes: Passes { client: reader, interval, news: news.clone(), metrics },
        news,
        progress: driver.progress.subscribe(),
        kinds: watches.len(),
        relists,
    };
    Ok((replica, driver, watches))
}

/// Also returns what makes each of the [`WRITTEN`] kinds be listed again.
fn start_watches(client: &Arc<Client>, updates: &Updates) -> (JoinSet<Error>, Vec<Arc<Notify>>) {
    let (mut watches, mut relists) = (JoinSet::new(), Vec::new());
    for resource in watch::autoscaling() {
        let relist = Arc::<Notify>::default();
        if WRITTEN.contains(&resource.kind) {
            relists.push(Arc::clone(&relist));
        }
        let follow =
            watch::follow_with_relists(Arc::clone(client), resource, updates.clone(), relist);
        watches.spawn(async {
            let mut error = follow.await;
            if let Error::Denied { help, .. } = &mut error
                && *help == GRANT_SCHEDULER_ROLES
            {
                *help = GRANT_RIGHTS;
            }
            error
        });
    }
    for kind in [&watch::NODE_POOLS, &watch::NODE_TOPOLOGIES] {
        watches.spawn(watch::follow_optional(
            Arc::clone(client),
            kind,
            updates.clone(),
            Arc::default(),
        ));
    }
    watches.spawn(watch::follow_version(Arc::clone(client), updates.clone()));
    (watches, relists)
}
