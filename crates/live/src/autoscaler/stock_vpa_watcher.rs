//! Tells the engine who else sizes pods, and whether our webhook does.

use std::sync::Arc;
use std::time::Duration;

use kubefit_model::Text;
use kubefit_resize::Event;
use tokio::sync::watch;
use tokio::time::sleep;

use super::driver::{News, tell};
use super::metrics::Metrics;
use super::stock_vpa::{StockVpa, StockVpaObjects};
use super::webhook::State;
use crate::api::Client;
use crate::error::Error;

/// For leases. Pods and Deployments are noticed at once.
const LOOK_EVERY: Duration = Duration::from_secs(30);
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub struct StockVpaWatcher {
    pub client: Arc<Client>,
    pub recommender: Text,
    pub interval: Duration,
    pub is_dry_run: bool,
    pub stock_vpa_objects: watch::Receiver<StockVpaObjects>,
    pub webhook: watch::Receiver<State>,
    pub news: News,
    pub metrics: Metrics,
    /// As last told.
    pub stock_vpa: StockVpa,
    pub has_looked: bool,
}

impl StockVpaWatcher {
    /// Returns only if a recommender of stock VPA's takes up our name.
    pub async fn keep_looking(&mut self) -> Error {
        loop {
            tokio::select! {
                Ok(()) = self.stock_vpa_objects.changed() => {}
                Ok(()) = self.webhook.changed() => {}
                () = sleep(LOOK_EVERY.min(self.interval)) => {}
            }
            if let Err(error) = self.look().await {
                return error;
            }
        }
    }

    pub async fn look(&mut self) -> Result<(), Error> {
        let mut stock_vpa = self.find_stock().await?;
        if let Some(rival) = &stock_vpa.recommender {
            let rival = format!("stock VPA ({rival})");
            if !self.is_dry_run {
                return Err(Error::NameTaken { name: self.recommender.to_string(), rival });
            } else if self.stock_vpa.recommender.is_none() {
                tracing::warn!("{rival} serves this name, so only a dry run can start");
            }
        }
        let State { is_serving, has_stock_webhook } = *self.webhook.borrow_and_update();
        // A dry run registers no webhook, and should still show what it would evict.
        let is_serving = is_serving || self.is_dry_run;
        stock_vpa.applier = stock_vpa.applier.or(has_stock_webhook.then(|| "its webhook".into()));
        match (&self.stock_vpa.applier, &stock_vpa.applier) {
            (None, Some(sign)) => tracing::warn!(
                "stock VPA resizes this cluster's pods ({sign} is installed), so kubefit only recommends"
            ),
            (Some(_), None) => tracing::info!("stock VPA is gone, so kubefit resizes pods"),
            _ => {}
        }
        let is_installed = stock_vpa.applier.is_some();
        self.metrics.only_recommends.set(is_installed.into());
        (self.stock_vpa, self.has_looked) = (stock_vpa, true);
        tell(&self.news, [Event::StockVpa(is_installed), Event::WebhookServing(is_serving)]).await;
        Ok(())
    }

    async fn find_stock(&mut self) -> Result<StockVpa, Error> {
        loop {
            let stock_vpa_objects = self.stock_vpa_objects.borrow_and_update().clone();
            match stock_vpa_objects.look(&self.client, &self.recommender).await {
                Ok(stock_vpa) => return Ok(stock_vpa),
                Err(failure) if failure.status() == Some(403) && !self.has_looked => {
                    let (cause, help) = (failure.to_string(), super::GRANT_RIGHTS);
                    return Err(Error::Denied {
                        verb: "look for",
                        resource: "stock VPA",
                        cause,
                        help,
                    });
                }
                Err(failure) => tracing::warn!("cannot look for stock VPA: {failure}"),
            }
            sleep(RETRY_AFTER).await;
        }
    }
}
