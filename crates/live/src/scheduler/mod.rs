//! The loop that owns the scheduler: watches go in, writes come out.

mod event;
mod recorder;
mod requests;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kubefit_model::SchedulerConfig;
use kubefit_place::scheduler::{Event, Scheduler};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::{JoinSet, yield_now};
use tokio::time::{sleep_until, timeout};

use self::writer::Writer;
use crate::api::{self, Client};
use crate::error::{Error, printable};
use crate::pacing::Pacing;
use crate::watch::{self, Update};

/// Batches of updates that may wait for the loop before the watches do.
const WAITING_BATCHES: usize = 256;
/// Refusals take no room among the writes, so they alone could keep the loop from its events.
const DECISIONS_PER_TURN: usize = 512;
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

struct Driver {
    scheduler: Scheduler,
    writer: Writer,
    updates: mpsc::Receiver<Vec<Update>>,
}

impl Driver {
    async fn run(&mut self, mut unsynced: usize) {
        while unsynced > 0
            && let Some(batch) = self.updates.recv().await
        {
            unsynced -= batch.iter().filter(|update| matches!(update, Update::Synced)).count();
            self.observe(batch);
        }
        tracing::info!("scheduling");
        let mut batches = Vec::new();
        loop {
            let now = Instant::now();
            let has_more = self.decide(now);
            self.writer.start_events(now);
            let retry = self.scheduler.next_deadline().filter(|_| self.writer.has_room(now));
            let deadline = retry.into_iter().fold(self.writer.next_deadline(now), Instant::min);
            tokio::select! {
                _ = self.updates.recv_many(&mut batches, WAITING_BATCHES) => {}
                () = self.writer.answers(|event, now| self.scheduler.observe(event, now)) => {}
                () = sleep_until(deadline.into()) => {}
                () = yield_now(), if has_more => {}
            }
            // Whatever ended the wait, decisions are made on all that has arrived.
            batches.extend(std::iter::from_fn(|| self.updates.try_recv().ok()));
            batches.drain(..).for_each(|batch| self.observe(batch));
        }
    }

    /// Returns whether it stopped with both room and decisions left.
    fn decide(&mut self, now: Instant) -> bool {
        self.writer.start_overdue_events(now);
        for _ in 0..DECISIONS_PER_TURN {
            // A pod is placed only when its binding can start, so that a pod of higher priority
            // never finds itself behind a line of bindings.
            let decision = self.writer.has_room(now).then(|| self.scheduler.next_decision(now));
            let Some(decision) = decision.flatten() else { return false };
            self.writer.start(decision, now);
        }
        true
    }

    fn observe(&mut self, batch: Vec<Update>) {
        let now = Instant::now();
        for update in batch {
            match update {
                Update::Changed(object) => self.scheduler.observe(Event::Changed(object), now),
                Update::Deleted(key) => self.scheduler.observe(Event::Deleted(key), now),
                Update::Synced => {}
            }
        }
    }

    /// Starts nothing new but the events that are owed.
    async fn finish_writes(&mut self) {
        loop {
            let now = Instant::now();
            while let Some(notice) = self.scheduler.next_notice() {
                self.writer.start(notice, now);
            }
            self.writer.start_events(now);
            if self.writer.is_idle() {
                return;
            }
            let deadline = self.writer.next_deadline(now);
            tokio::select! {
                () = self.writer.answers(|event, now| self.scheduler.observe(event, now)) => {}
                () = sleep_until(deadline.into()) => {}
            }
        }
    }
}
