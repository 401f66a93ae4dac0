//! Starts and stops the live scheduler.

mod driver;
mod event;
mod recorder;
mod requests;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kubefit_model::SchedulerConfig;
use kubefit_place::scheduler::Scheduler;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use self::driver::{Driver, WAITING_BATCHES};
use self::writer::Writer;
use crate::api::{self, Client};
use crate::error::{Error, printable};
use crate::pacing::Pacing;
use crate::watch;

const STOP_WITHIN: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Default)]
pub struct SchedulerOptions {
    /// Goes before the configuration's `clientConnection.kubeconfig`.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub seed: u64,
}

/// Schedules until SIGTERM or SIGINT, logging to standard error.
pub fn run_scheduler(config: SchedulerConfig, options: SchedulerOptions) -> Result<(), Error> {
    check(&config)?;
    // Fails only if the caller has set a logger of its own, which is as good.
    let _ = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).try_init();
    for field in &config.ignored {
        tracing::info!("{} has no effect in kubefit", printable(field));
    }
    let pacing = Pacing::default();
    let runtime = pacing.runtime()?;
    let result = runtime.block_on(serve(&config, options, pacing));
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn check(config: &SchedulerConfig) -> Result<(), Error> {
    if let Some(profile) = config.profiles.iter().find(|profile| !profile.unsupported.is_empty()) {
        let needs = printable(&profile.unsupported.join(", "));
        return Err(Error::Unsupported { profile: profile.name.to_string(), needs });
    }
    if config.leader_election.enabled {
        return Err(Error::LeaderElection);
    }
    Ok(())
}

async fn serve(
    config: &SchedulerConfig,
    options: SchedulerOptions,
    pacing: Pacing,
) -> Result<(), Error> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let configured = config.connection.kubeconfig.as_ref().filter(|path| !path.is_empty());
    let kubeconfig = options.kubeconfig.or(configured.map(PathBuf::from));
    let server = api::load_config(kubeconfig.as_deref(), options.context).await?;

    // Watches have their own connection, so that they take none of the writes' streams.
    let reader = Arc::new(Client::new(&server)?);
    let (sender, updates) = mpsc::channel(WAITING_BATCHES);
    let mut watches = JoinSet::new();
    for resource in &watch::PLACEMENT {
        watches.spawn(watch::follow(Arc::clone(&reader), resource, sender.clone()));
    }
    let kinds = watches.len();
    pacing.while_listing();
    let mut driver = Driver {
        scheduler: Scheduler::new(config, options.seed),
        writer: Writer::new(Client::new(&server)?, &config.connection, pacing, Instant::now()),
        updates,
    };
    let profiles: Vec<_> = config.profiles.iter().map(|profile| &profile.name).collect();
    tracing::info!(?profiles, "reading the cluster at {}", server.cluster_url);

    tokio::select! {
        () = driver.run(kinds) => {}
        Some(ended) = watches.join_next() => {
            return Err(ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())));
        }
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopping");
    if timeout(STOP_WITHIN, driver.finish_writes()).await.is_err() {
        tracing::warn!("stopped before every write had ended");
    }
    Ok(())
}
