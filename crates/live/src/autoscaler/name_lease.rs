//! Keeps two installations of kubefit from serving one recommender's name.
//!
//! The one at work renews a Lease. Unlike a leader's it has no deadline, so an outage of the API
//! server stops nobody, and a newcomer only listens for a moment for a sign of life.

use std::time::Duration;

use jiff::Timestamp;
use kubefit_model::{LeaderElection, Text};
use kubefit_size::object_name;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::api::{Call, Client, Failure};
use crate::error::Error;
use crate::operations::unique_identity;
use kubefit_model::printable;

const GROUP: &str = "/apis/coordination.k8s.io/v1";
const RENEW_EVERY: Duration = Duration::from_secs(1);
const LISTEN_FOR: Duration = Duration::from_millis(2500);
const RELEASE_WITHIN: Duration = Duration::from_secs(1);

pub struct NameLease {
    client: Client,
    recommender: Text,
    namespace: Text,
    name: Text,
    identity: String,
    /// As last seen; null if there is none.
    lease: Value,
}

impl NameLease {
    /// Replicas that share the lease `elected` share the claim too.
    pub fn new(
        client: Client,
        recommender: &Text,
        election: &LeaderElection,
        elected: Option<&str>,
    ) -> Self {
        let namespace = election.lease_namespace.clone();
        Self {
            client,
            recommender: recommender.clone(),
            name: object_name(&format!("kubefit-recommender-{recommender}")),
            identity: elected
                .map_or_else(unique_identity, |lease| format!("the holder of {namespace}/{lease}")),
            namespace,
            lease: Value::Null,
        }
    }

    pub async fn take(&mut self) -> Result<(), Error> {
        loop {
            match self.try_to_take().await {
                Ok(None) => return Ok(()),
                Ok(Some(holder)) => return Err(self.taken_by(&holder)),
                Err(failure) => match failure.status() {
                    Some(409) => {}
                    Some(401 | 403 | 404 | 422) => {
                        return Err(Error::Denied {
                            verb: "claim",
                            resource: "the recommender's name",
                            cause: failure.to_string(),
                            help: super::GRANT_RIGHTS,
                        });
                    }
                    _ => {
                        tracing::warn!("cannot claim the name, and will try again: {failure}");
                        sleep(RENEW_EVERY).await;
                    }
                },
            }
        }
    }

    /// Returns if another has taken us for dead. A restored Lease may name one that is dead itself.
    pub async fn keep(&mut self) -> Error {
        loop {
            sleep(RENEW_EVERY).await;
            let Err(failure) = self.write(&self.identity.clone()).await else { continue };
            if !matches!(failure.status(), Some(404 | 409)) {
                tracing::debug!("cannot renew the claim to the name: {failure}");
            } else if let Ok(Some(holder)) = self.try_to_take().await {
                return self.taken_by(&holder);
            }
        }
    }

    /// Spares the next one the wait.
    pub async fn release(&mut self) {
        let release = async {
            // A renewal that was cut short may have landed.
            self.rivals().await?;
            if holder(&self.lease) == self.identity { self.write("").await } else { Ok(()) }
        };
        if !matches!(timeout(RELEASE_WITHIN, release).await, Ok(Ok(()))) {
            tracing::debug!("cannot release the claim to the name");
        }
    }

    /// Returns the holder, if it is another and alive.
    async fn try_to_take(&mut self) -> Result<Option<String>, Failure> {
        let before = self.rivals().await?;
        let end = Instant::now() + LISTEN_FOR;
        while !before.is_empty() && Instant::now() < end {
            sleep(RENEW_EVERY / 2).await;
            if let Some(renewed) = self.rivals().await?.iter().find(|it| !before.contains(it)) {
                return Ok(Some(holder(renewed).to_owned()));
            }
        }
        self.write(&self.identity.clone()).await.map(|()| None)
    }

    /// The claims that others hold, in any namespace.
    async fn rivals(&mut self) -> Result<Vec<Value>, Failure> {
        let path = format!("{GROUP}/leases?fieldSelector=metadata.name%3D{}", self.name);
        let list: Value = self.client.json(&Call::get(path)).await?;
        let leases = list["items"].as_array().into_iter().flatten();
        let own = leases.clone().find(|it| it["metadata"]["namespace"] == *self.namespace);
        self.lease = own.cloned().unwrap_or_default();
        Ok(leases.filter(|it| !["", &self.identity].contains(&holder(it))).cloned().collect())
    }

    async fn write(&mut self, holder: &str) -> Result<(), Failure> {
        let version = &self.lease["metadata"]["resourceVersion"];
        let lease = json!({
            "metadata": {"name": self.name, "resourceVersion": version},
            "spec": {"holderIdentity": holder, "renewTime": format!("{:.6}", Timestamp::now())},
        });
        let leases = format!("{GROUP}/namespaces/{}/leases", self.namespace);
        let call = match version {
            Value::Null => Call::post(leases, &lease),
            _ => Call::put(format!("{leases}/{}", self.name), &lease),
        };
        self.lease = self.client.json(&call).await?;
        Ok(())
    }

    fn taken_by(&self, holder: &str) -> Error {
        let rival = format!("another kubefit ({})", printable(holder));
        Error::NameTaken { name: self.recommender.to_string(), rival }
    }
}

fn holder(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
}
