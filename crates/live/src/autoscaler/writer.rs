//! Carries out decisions, a few at a time, or only logs them.

use std::pin::Pin;
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{AutoscalerStatus, Text};
use kubefit_resize::apply::{Action, Answer, Outcome};
use kubefit_resize::{Decision, Event};
use kubefit_size::AutoscalerId;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::metrics::Metrics;
use super::{objects, pods, scale};
use crate::api::{Client, Failure};
use kubefit_model::printable;

const MOST_IN_FLIGHT: usize = 16;

pub struct Writer {
    pub client: Arc<Client>,
    pub is_dry_run: bool,
    /// Takes the namespaces whose history is wanted.
    pub history: Option<mpsc::UnboundedSender<Text>>,
    pub metrics: Metrics,
    /// Of each VPA, as the engine has been told.
    pub versions: HashMap<AutoscalerId, u64>,
    /// Each gives its answer, and the VPA's new version after a status.
    pub in_flight: JoinSet<(Event, u64)>,
}

impl Writer {
    pub fn has_room(&self) -> bool {
        self.in_flight.len() < MOST_IN_FLIGHT
    }

    /// Returns the answer, if there is one at once.
    pub fn start(&mut self, decision: Decision) -> Option<Event> {
        let (client, metrics) = (Arc::clone(&self.client), self.metrics.clone());
        match decision {
            Decision::Warn(message) => tracing::warn!("{}", printable(&message)),
            Decision::LoadHistory(namespace) => self.history.as_ref()?.send(namespace).ok()?,
            Decision::LookUpScale(id, target) => self.spawn(async move {
                let selector = scale::selector(&client, &id.namespace, &target).await;
                Event::Scale(id, target, selector)
            }),
            Decision::WriteStatus(id, status) if self.is_dry_run => {
                tracing::info!("would write to {}/{}: {}", id.namespace, id.name, gist(&status));
                return Some(Event::StatusWritten(id, Ok(())));
            }
            Decision::WriteStatus(id, status) => {
                let version = self.versions.get(&id).copied().unwrap_or_default();
                self.in_flight.spawn(async move {
                    let result = objects::write_status(&client, &id, version, &status).await;
                    let result = report(&metrics, "status", &id.namespace, &id.name, result);
                    let version = *result.as_ref().unwrap_or(&0);
                    (Event::StatusWritten(id, result.map(drop)), version)
                });
            }
            Decision::WriteCheckpoint(write, it) if self.is_dry_run => {
                tracing::debug!("would write the checkpoint {}/{}", it.namespace, it.name);
                return Some(Event::CheckpointWritten(write, Ok(0)));
            }
            Decision::WriteCheckpoint(write, it) => self.spawn(async move {
                let result = objects::write_checkpoint(&client, &it, write.exists).await;
                let result = report(&metrics, "checkpoint", &it.namespace, &it.name, result);
                Event::CheckpointWritten(write, result)
            }),
            Decision::DeleteCheckpoint(key, _) if self.is_dry_run => {
                tracing::info!("would delete the checkpoint {}/{}", key.namespace, key.name);
                return Some(Event::CheckpointDeleted(key, Ok(())));
            }
            Decision::DeleteCheckpoint(key, version) => self.spawn(async move {
                let result = objects::delete_checkpoint(&client, &key, version).await;
                let result = report(&metrics, "deletion", &key.namespace, &key.name, result);
                Event::CheckpointDeleted(key, result)
            }),
            Decision::Apply(Action { namespace, name, uid, change, summary })
                if self.is_dry_run =>
            {
                let verb = pods::verb(&change);
                tracing::info!("would {verb} {namespace}/{name}: {}", printable(&summary));
                return Some(Event::Applied(Answer { uid, outcome: Outcome::NotSent }));
            }
            Decision::Apply(action) => self.spawn(async move {
                let outcome = pods::act(&client, &action).await;
                metrics.wrote(pods::verb(&action.change), outcome == Outcome::Done);
                Event::Applied(Answer { uid: action.uid, outcome })
            }),
        }
        None
    }

    /// Waits for a request to end.
    pub async fn answer(&mut self) -> Event {
        let Some(ended) = self.in_flight.join_next().await else {
            return std::future::pending().await;
        };
        let (event, version) =
            ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        if let Event::StatusWritten(id, _) = &event
            && let Some(known) = self.versions.get_mut(id)
        {
            *known = version.max(*known);
        }
        event
    }

    fn spawn(&mut self, request: impl Future<Output = Event> + Send + 'static) {
        // Boxed, so that tokio's task code is compiled once for all requests.
        let task: Pin<Box<dyn Future<Output = _> + Send>> = Box::pin(async { (request.await, 0) });
        self.in_flight.spawn(task);
    }
}

fn report<T>(
    metrics: &Metrics,
    kind: &str,
    namespace: &str,
    name: &str,
    result: Result<T, Failure>,
) -> Result<T, String> {
    metrics.wrote(kind, result.is_ok());
    match &result {
        Ok(_) => tracing::debug!(kind, "wrote {namespace}/{name}"),
        Err(failure) if failure.status() == Some(409) => {
            tracing::debug!(kind, "{namespace}/{name} has changed meanwhile");
        }
        Err(failure) => tracing::warn!(kind, "cannot write {namespace}/{name}: {failure}"),
    }
    result.map_err(|failure| failure.to_string())
}

fn gist(status: &AutoscalerStatus) -> String {
    let targets = status.recommendations.iter().map(|entry| {
        let amounts =
            entry.target.iter().map(|(name, amount)| format!(" {name}={}", amount.show(name)));
        format!("{}{}", entry.container, amounts.collect::<String>())
    });
    let conditions = status.conditions.iter().filter(|it| !it.message.is_empty());
    let conditions =
        conditions.map(|condition| format!("{}: {}", condition.kind, condition.message));
    printable(&targets.chain(conditions).collect::<Vec<_>>().join("; "))
}
