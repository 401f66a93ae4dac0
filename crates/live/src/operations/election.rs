//! Leader election on a Lease, by the same rules as client-go's, so that the two can compete.
//!
//! kube has no leader election, and the renew deadline must close the client's fence, so that no
//! write leaves once the lease may be another's.

use std::time::Duration;

use jiff::Timestamp;
use kubefit_model::LeaderElection;
use prometheus::{IntGauge, Opts};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::Service;
use crate::api::{Call, Client, Failure, Fence};
use crate::error::Error;
use crate::metrics::register;
use kubefit_model::printable;

/// Candidates wait up to this many retry periods more, so that they fall out of step.
const JITTER: f64 = 1.2;
const RELEASE_WITHIN: Duration = Duration::from_secs(2);

pub struct Election {
    client: Client,
    fence: Fence,
    settings: LeaderElection,
    name: String,
    identity: String,
    /// The lease as last seen, whole, so that an update keeps what others have put on it.
    lease: Value,
    /// Its spec when it was last ours.
    term: Value,
    /// When its spec last changed, by our own clock. The holder's clock is never trusted.
    changed_at: Duration,
    is_leading: IntGauge,
}

impl Election {
    /// Once the lease is won, `fence` closes at each renew deadline.
    pub fn new(
        service: &Service,
        settings: &LeaderElection,
        name: &str,
        fence: Fence,
    ) -> Result<Self, Error> {
        let gauge = Opts::new("leader_election_master_status", "1 while leading, 0 on standby");
        Ok(Self {
            // A connection of its own, so that no backlog of writes holds up a renewal.
            client: Client::fenced(&service.server, fence.clone())?,
            fence,
            settings: settings.clone(),
            name: name.to_owned(),
            identity: unique_identity(),
            lease: Value::Null,
            term: Value::Null,
            changed_at: Fence::now(),
            is_leading: register(
                &service.registry,
                IntGauge::with_opts(gauge.const_label("name", name)),
            ),
        })
    }

    /// Refuses what would let two leaders overlap, or could name no lease.
    pub fn check(settings: &LeaderElection, name: &str) -> Result<(), Error> {
        let is_name = |text: &str| {
            let is_allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.');
            text.starts_with(char::is_alphanumeric) && text.chars().all(is_allowed)
        };
        let LeaderElection { lease_duration, renew_deadline, retry_period, .. } = settings;
        let cause = if lease_duration <= renew_deadline {
            format!("the lease duration, {lease_duration:?}, must exceed the renew deadline")
        } else if retry_period.is_zero() || *renew_deadline <= retry_period.mul_f64(JITTER) {
            format!("the renew deadline, {renew_deadline:?}, must exceed {JITTER} retry periods")
        } else if !is_name(name) || !is_name(&settings.lease_namespace) {
            format!("{:?} cannot name a lease", format!("{}/{name}", settings.lease_namespace))
        } else {
            return Ok(());
        };
        Err(Error::Setting { cause, help: "see leaderElection, and the --leader-elect-* flags" })
    }

    /// Waits for the lease. Fails if it is closed to us from the start.
    pub async fn win(&mut self) -> Result<(), Error> {
        let mut announced = None;
        loop {
            match self.attempt(false).await {
                Ok(true) => break,
                Ok(false) if announced.as_deref() == Some(self.holder()) => {}
                Ok(false) => {
                    let holder = announced.insert(self.holder().to_owned());
                    tracing::info!(lease = self.title(), holder, "standing by");
                }
                Err(failure) => match failure.status() {
                    Some(409) => {}
                    Some(401 | 403 | 404 | 422) if announced.is_none() => {
                        let (lease, cause) = (self.title(), failure.to_string());
                        return Err(Error::LeaseDenied { lease, cause });
                    }
                    _ => tracing::warn!(lease = self.title(), "cannot take the lease: {failure}"),
                },
            }
            sleep(self.settings.retry_period.mul_f64(1.0 + JITTER * fastrand::f64())).await;
        }
        self.is_leading.set(1);
        tracing::info!(lease = self.title(), identity = self.identity, "leading");
        Ok(())
    }

    /// Renews the lease, and returns when it is lost.
    pub async fn keep(&mut self) -> Error {
        let cause = loop {
            let time_left = self.fence.time_left();
            if time_left.is_zero() {
                break format!("it was not renewed within {:?}", self.settings.renew_deadline);
            }
            let renew = async {
                sleep(self.settings.retry_period).await;
                self.attempt(true).await
            };
            let renewed = tokio::select! {
                biased;
                () = sleep(time_left) => continue,
                renewed = renew => renewed,
            };
            match renewed {
                Ok(true) => {}
                Ok(false) => break format!("{} holds it now", printable(self.holder())),
                Err(failure) => {
                    tracing::warn!(lease = self.title(), "cannot renew the lease: {failure}");
                }
            }
        };
        self.fence.close_at(Duration::ZERO);
        Error::LeaseLost { lease: self.title(), cause }
    }

    /// Lets a standby take over at once. No write may be in flight.
    pub async fn release(&mut self) {
        let release = async {
            // A renewal that was cut short may yet land, and outdate what was read.
            loop {
                self.read().await?;
                if self.holder() != self.identity {
                    return Ok(());
                }
                let mut lease = self.lease.clone();
                lease["spec"]["holderIdentity"] = "".into();
                lease["spec"]["leaseDurationSeconds"] = 1.into();
                match self.exchange(Call::put(self.path(), &lease)).await {
                    Err(failure) if failure.status() == Some(409) => {}
                    result => return result.inspect(|()| tracing::info!("released the lease")),
                }
            }
        };
        if let Err(failure) = within(RELEASE_WITHIN, release).await {
            tracing::warn!(lease = self.title(), "cannot release the lease: {failure}");
        }
    }

    /// Returns whether the lease is ours.
    async fn attempt(&mut self, is_renewal: bool) -> Result<bool, Failure> {
        // Others count from when they see the write, which is surely later than this.
        let deadline = Fence::now() + self.settings.renew_deadline;
        let patience = (self.settings.renew_deadline / 2).max(Duration::from_secs(1));
        let claim = async {
            if is_renewal && self.holder() == self.identity {
                match self.write().await {
                    Err(failure) if matches!(failure.status(), Some(404 | 409)) => {}
                    result => return result.map(|()| true),
                }
            }
            self.read().await?;
            let seconds = self.lease["spec"]["leaseDurationSeconds"].as_u64().unwrap_or(0);
            let has_run_out = Fence::now() - self.changed_at > Duration::from_secs(seconds);
            let is_free = self.holder().is_empty()
                || if is_renewal { precedes(&self.lease["spec"], &self.term) } else { has_run_out };
            if !is_free && self.holder() != self.identity {
                return Ok(false);
            }
            self.write().await.map(|()| true)
        };
        let is_ours = within(patience, claim).await?;
        if is_ours {
            self.fence.close_at(deadline);
            self.term = self.lease["spec"].clone();
        }
        Ok(is_ours)
    }

    async fn read(&mut self) -> Result<(), Failure> {
        match self.exchange(Call::get(self.path())).await {
            Err(failure) if failure.status() == Some(404) => self.lease = Value::Null,
            result => result?,
        }
        Ok(())
    }

    /// Guarded by the version that was last seen.
    async fn write(&mut self) -> Result<(), Failure> {
        let (mut lease, is_new) = (self.lease.clone(), self.lease.is_null());
        let (spec, now) = (&mut lease["spec"], format!("{:.6}", Timestamp::now()));
        if self.holder() != self.identity {
            let transitions = spec["leaseTransitions"].as_i64().unwrap_or(0);
            spec["leaseTransitions"] = transitions.saturating_add((!is_new).into()).into();
            spec["holderIdentity"] = self.identity.as_str().into();
            spec["acquireTime"] = now.as_str().into();
        }
        spec["renewTime"] = now.into();
        spec["leaseDurationSeconds"] =
            (self.settings.lease_duration.as_secs_f64().ceil() as i32).into();
        if !is_new {
            return self.exchange(Call::put(self.path(), &lease)).await;
        }
        lease["metadata"] = json!({"name": self.name});
        self.exchange(Call::post(self.collection(), &lease)).await
    }

    async fn exchange(&mut self, call: Call) -> Result<(), Failure> {
        let lease: Value = self.client.json(&call).await?;
        if !lease["spec"].is_object() {
            return Err(Failure::Lost("the reply is not a Lease".into()));
        }
        if lease["spec"] != self.lease["spec"] {
            self.changed_at = Fence::now();
        }
        self.lease = lease;
        Ok(())
    }

    fn holder(&self) -> &str {
        self.lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
    }

    fn title(&self) -> String {
        format!("{}/{}", self.settings.lease_namespace, self.name)
    }

    fn collection(&self) -> String {
        format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", self.settings.lease_namespace)
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.name)
    }
}

/// Whether a lease's spec is from before our own term, as it is when etcd has been restored.
/// Neither sign is enough alone: a lease that is made anew counts from zero, and clocks differ.
fn precedes(spec: &Value, ours: &Value) -> bool {
    let time = |time: &Value| time.as_str()?.parse::<Timestamp>().ok();
    let times = time(&spec["renewTime"]).zip(time(&ours["acquireTime"]));
    spec["leaseTransitions"].as_i64() < ours["leaseTransitions"].as_i64()
        && times.is_some_and(|(renewed, acquired)| renewed < acquired)
}

pub fn unique_identity() -> String {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    format!("{host}_kubefit-{:016x}", fastrand::u64(..))
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    timeout(limit, work).await.map_err(|_| Failure::Lost(format!("no answer in {limit:?}")))?
}
