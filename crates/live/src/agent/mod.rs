//! The node agent: reads its machine at each interval, and keeps one NodeResourceTopology true.

mod metrics;
mod publisher;

use std::time::Duration;

use kubefit_model::NodeTopology;
use serde_json::Value;
use tokio::time::sleep;

use self::metrics::Metrics;
use self::publisher::{Outcome, Publisher, Setback};
use crate::api::Client;
use crate::error::Error;
use crate::operations::{Operations, Service};
use kubefit_model::printable;

const GRANT_RIGHTS: &str = "give this user the rights that docs/numa.md lists";
const INSTALL_DEFINITION: &str = "run `kubefit node agent --print-crds | kubectl apply -f -`";

pub struct AgentOptions {
    pub node_name: String,
    pub interval: Duration,
}

/// Works until SIGTERM or SIGINT. `read` gives the report, or says why the machine's
/// counts cannot be trusted at the moment.
pub fn run_agent(
    options: AgentOptions,
    operations: Operations,
    read: impl FnMut() -> Result<NodeTopology, String>,
) -> Result<(), Error> {
    operations.run(async |service| {
        let AgentOptions { node_name, interval } = options;
        tracing::info!(node = node_name, "reporting to {}", service.server.config.cluster_url);
        let mut agent = Agent {
            service,
            publisher: Publisher::new(Client::new(&service.server)?, node_name),
            metrics: Metrics::new(&service.registry),
            trouble: None,
            has_started: false,
        };
        tokio::select! {
            error = agent.work(interval, read) => Err(error),
            () = service.stopped() => Ok(()),
        }
    })
}

struct Agent<'a> {
    service: &'a Service,
    publisher: Publisher,
    metrics: Metrics,
    /// Why the last pass published nothing. It is logged once, however long it lasts.
    trouble: Option<String>,
    /// Until a pass has gone through, a refusal is taken for a mistake in the setup.
    has_started: bool,
}

impl Agent<'_> {
    async fn work(
        &mut self,
        interval: Duration,
        mut read: impl FnMut() -> Result<NodeTopology, String>,
    ) -> Error {
        loop {
            let trouble = match read() {
                Ok(report) => match self.publish(&report.to_json()).await {
                    Ok(trouble) => trouble,
                    Err(error) => return error,
                },
                Err(cause) => Some(format!("publishing no new counts: {cause}")),
            };
            self.metrics.is_current.set(trouble.is_none().into());
            if trouble != self.trouble {
                match &trouble {
                    Some(trouble) => tracing::warn!("{}", printable(trouble)),
                    None => tracing::info!("the report is current again"),
                }
                self.trouble = trouble;
            }
            // Keeps the agents of a rollout from asking all at once, for ever.
            sleep(interval.mul_f64(0.9 + fastrand::f64() / 10.0)).await;
        }
    }

    /// Returns what keeps `report` from being the published one, if anything does.
    async fn publish(&mut self, report: &Value) -> Result<Option<String>, Error> {
        let trouble = match self.publisher.publish(report).await {
            Ok(Outcome::Unchanged) => None,
            Ok(Outcome::Written) => {
                self.metrics.writes.inc();
                match self.has_started {
                    true => tracing::debug!("published new counts"),
                    false => tracing::info!("published the NodeResourceTopology"),
                }
                None
            }
            Ok(Outcome::Foreign { maker }) => Some(format!(
                "another exporter ({maker}) made this node's NodeResourceTopology, so it is left \
                 alone; to replace it, stop that exporter and delete the object"
            )),
            Ok(Outcome::NoNode) => {
                return Ok(Some("waiting for a Node of this name; check --node-name".into()));
            }
            Err(setback) => return self.judge(setback).map(Some),
        };
        self.has_started = true;
        self.service.health.set_synced();
        Ok(trouble)
    }

    fn judge(&self, Setback { verb, resource, failure }: Setback) -> Result<String, Error> {
        let cause = failure.to_string();
        match failure.status() {
            Some(401 | 403) if !self.has_started => {
                Err(Error::Denied { verb, resource, cause, help: GRANT_RIGHTS })
            }
            // The definition may be on its way, in the same `kubectl apply` as the agent.
            Some(404) if verb == "create" => {
                Ok(format!("the cluster does not serve {resource}; {INSTALL_DEFINITION}"))
            }
            _ => Ok(format!("cannot {verb} {resource}, and will try again: {cause}")),
        }
    }
}
