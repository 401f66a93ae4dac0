//! Keeps the webhook registered and trusted, and finds out whether it is really called.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use prometheus::{IntGauge, Registry};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tower::BoxError;

use super::State;
use super::certificates::Certificates;
use super::registration::{ANSWERED, COLLECTION, PROBE_LABEL, Registration, is_stock};
use crate::api::{Call, Client};
use crate::error::describe;
use crate::metrics::register;
use crate::operations::Mount;

const ROUND: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(200);
const STEP_WITHIN: Duration = Duration::from_secs(10);
/// The first rounds may fail only because the API server has yet to see the registration.
const QUIET_FAILURES: u32 = 4;

/// What it takes to serve.
pub(super) struct Offer {
    pub mount: Arc<Mount>,
    pub certificates: Certificates,
    pub registration: Registration,
}

pub(super) struct Keeper {
    client: Client,
    offer: Option<Offer>,
    state: watch::Sender<State>,
    is_serving: IntGauge,
    failures: u32,
    last_warning: String,
}

#[derive(Deserialize)]
struct Configurations {
    items: Vec<Value>,
}

impl Keeper {
    pub fn new(
        client: Client,
        offer: Option<Offer>,
        registry: &Registry,
    ) -> (Self, watch::Receiver<State>) {
        let (state, receiver) = watch::channel(State::default());
        let help = "1 while the API server's calls reach the webhook";
        let is_serving = register(registry, IntGauge::new("kubefit_webhook_serving", help));
        (
            Self { client, offer, state, is_serving, failures: 0, last_warning: String::new() },
            receiver,
        )
    }

    /// Only looks for stock VPA. A failure is told by the rounds that follow.
    pub async fn look(&self) {
        let _ = timeout(STEP_WITHIN, self.list()).await;
    }

    pub async fn run(mut self) {
        loop {
            let outcome = timeout(STEP_WITHIN, self.round()).await;
            self.note(outcome.unwrap_or_else(|_| Err("the API server does not answer".into())));
            let retry = FIRST_RETRY * 2_u32.pow(self.failures.min(8)) / 2;
            sleep(if self.failures == 0 { ROUND } else { retry.min(ROUND) }).await;
        }
    }

    async fn list(&self) -> Result<Vec<Value>, BoxError> {
        let listed = self.client.json(&Call::get(COLLECTION.into())).await;
        let Configurations { items } = listed?;
        let has_stock = items.iter().any(is_stock);
        self.state.send_if_modified(|state| {
            std::mem::replace(&mut state.has_stock_webhook, has_stock) != has_stock
        });
        Ok(items)
    }

    /// Returns whether the webhook serves.
    async fn round(&mut self) -> Result<bool, BoxError> {
        let configurations = self.list().await?;
        let Some(Offer { mount, certificates, registration }) = &mut self.offer else {
            return Ok(false);
        };
        let stored = configurations.iter().find(|it| it["metadata"]["name"] == *registration.name);
        if configurations.iter().any(is_stock) {
            if let Some(stored) = stored.filter(|it| it["webhooks"].is_array()) {
                self.client.call(&registration.withdrawal(stored)).await?;
                tracing::info!(
                    "withdrew the webhook {}: stock VPA's is installed",
                    registration.name
                );
            }
            return Ok(false);
        }

        let now = SystemTime::UNIX_EPOCH.elapsed()?;
        if let Some(shown) = certificates.renew(mount.given_certificate(), now)? {
            mount.show(&certificates.host, shown);
        }
        let bundle = stored.and_then(|it| it["webhooks"][0]["clientConfig"]["caBundle"].as_str());
        let bundle = certificates.bundle(bundle.unwrap_or_default());
        if let Some(write) = registration.repair(stored, &bundle) {
            self.client.call(&write).await?;
        }
        certificates.were_listed(now);

        let probe: Value = self.client.json(&registration.probe()).await?;
        if probe["metadata"]["labels"][PROBE_LABEL] != ANSWERED {
            let host = &certificates.host;
            return Err(format!("the API server does not reach {host}; its log says why").into());
        }
        Ok(true)
    }

    fn note(&mut self, outcome: Result<bool, BoxError>) {
        let is_serving = matches!(outcome, Ok(true));
        self.is_serving.set(is_serving.into());
        let has_changed = self.state.send_if_modified(|state| {
            std::mem::replace(&mut state.is_serving, is_serving) != is_serving
        });
        if has_changed && is_serving {
            tracing::info!("the webhook is serving");
        }
        let Err(cause) = outcome else {
            (self.failures, self.last_warning) = (0, String::new());
            return;
        };
        self.failures = self.failures.saturating_add(1);
        let cause = describe(&*cause);
        if self.failures > QUIET_FAILURES && cause != self.last_warning {
            match self.offer {
                Some(_) => {
                    tracing::warn!("the webhook is not serving, so no pod is evicted: {cause}")
                }
                None => tracing::warn!("cannot look for stock VPA's webhook: {cause}"),
            }
            self.last_warning = cause;
        }
    }
}
