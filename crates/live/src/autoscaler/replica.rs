//! The life of one process: read the cluster, stand by, lead, flush.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use kubefit_resize::Event;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use super::driver::{News, Progress, tell};
use super::name_lease::NameLease;
use super::passes::Passes;
use super::stock_vpa_watcher::StockVpaWatcher;
use crate::error::Error;
use crate::operations::{Election, Service};

/// Within the 30 seconds that a pod gets by default.
const FLUSH_WITHIN: Duration = Duration::from_secs(20);

pub struct Replica<'a> {
    pub service: &'a Service,
    pub election: Option<Election>,
    pub name_lease: Option<NameLease>,
    pub stock_vpa_watcher: StockVpaWatcher,
    pub passes: Passes,
    pub news: News,
    pub progress: watch::Receiver<Progress>,
    /// How many kinds are watched.
    pub kinds: usize,
    /// One for each kind that a leader writes.
    pub relists: Vec<Arc<Notify>>,
}

impl Replica<'_> {
    pub async fn work(&mut self) -> Result<(), Error> {
        let service = self.service;
        tokio::select! {
            result = self.wait_for_turn() => result?,
            () = service.stopped() => return Ok(()),
        }
        let mut election = self.election.take();
        let is_elected = election.is_some();
        let keep_lease = async {
            match &mut election {
                Some(election) => election.keep().await,
                None => pending().await,
            }
        };
        let lead_and_flush = async {
            tokio::select! {
                error = self.lead(is_elected) => return Err(error),
                () = service.stopped() => {}
            }
            Ok(self.flush().await)
        };
        let is_flushed = tokio::select! {
            biased;
            lost = keep_lease => return Err(lost),
            result = lead_and_flush => result?,
        };
        if !is_flushed {
            // The lease is left to run out, since a write may still land.
            tracing::warn!("stopped before every checkpoint was written");
            return Ok(());
        }
        if let Some(name_lease) = &mut self.name_lease {
            name_lease.release().await;
        }
        if let Some(election) = &mut election {
            election.release().await;
        }
        Ok(())
    }

    async fn wait_for_turn(&mut self) -> Result<(), Error> {
        self.service.pacing.while_listing();
        self.until_listed(self.kinds).await;
        self.service.pacing.while_watching();
        self.stock_vpa_watcher.look().await?;
        tell(&self.news, [Event::Synced]).await;
        self.service.health.set_synced();
        let Some(election) = &mut self.election else { return Ok(()) };
        tokio::select! {
            biased;
            result = election.win() => result,
            error = self.stock_vpa_watcher.keep_looking() => Err(error),
            never = self.passes.run(false) => match never {},
        }
    }

    async fn lead(&mut self, is_elected: bool) -> Error {
        if let Some(name_lease) = &mut self.name_lease
            && let Err(error) = name_lease.take().await
        {
            return error;
        }
        // The last leader's last writes may not have reached our watches yet.
        if is_elected {
            self.relists.iter().for_each(|relist| relist.notify_one());
            self.until_listed(self.kinds + self.relists.len()).await;
        }
        if let Err(error) = self.stock_vpa_watcher.look().await {
            return error;
        }
        tracing::info!("recommending");
        tell(&self.news, [Event::Leading]).await;
        let keep_claim = async {
            match &mut self.name_lease {
                Some(name_lease) => name_lease.keep().await,
                None => pending().await,
            }
        };
        tokio::select! {
            error = keep_claim => error,
            error = self.stock_vpa_watcher.keep_looking() => error,
            never = self.passes.run(true) => match never {},
        }
    }

    async fn flush(&mut self) -> bool {
        tell(&self.news, [Event::Stopping]).await;
        timeout(FLUSH_WITHIN, self.progress.wait_for(|it| it.is_flushed)).await.is_ok()
    }

    async fn until_listed(&mut self, lists: usize) {
        // The sender outlives us.
        let _ = self.progress.wait_for(|it| it.lists >= lists).await;
    }
}
