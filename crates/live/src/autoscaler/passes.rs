//! The clock of the autoscaler: usage, then a pass, once an interval.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use kubefit_resize::Event;
use tokio::time::{MissedTickBehavior, interval};

use super::driver::{News, now, tell};
use super::metrics::Metrics;
use super::usage;
use crate::api::Client;

pub struct Passes {
    pub client: Arc<Client>,
    pub interval: Duration,
    pub news: News,
    pub metrics: Metrics,
}

impl Passes {
    /// The first is at once. A standby reads no usage.
    pub async fn run(&self, is_leading: bool) -> Infallible {
        let mut ticks = interval(self.interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let mut events = if is_leading { self.read_usage().await } else { Vec::new() };
            match crate::node_groups::read(&self.client).await {
                Ok(groups) => events.push(Event::NodeGroups(groups)),
                Err(failure) => {
                    tracing::warn!("cannot read cluster-autoscaler's groups: {failure}")
                }
            }
            events.push(Event::Pass);
            tell(&self.news, events).await;
        }
    }

    async fn read_usage(&self) -> Vec<Event> {
        match usage::read(&self.client).await {
            Ok(pods) => {
                self.metrics.last_usage.set(now().as_secs().cast_signed());
                pods.into_iter().map(Event::Usage).collect()
            }
            Err(failure) => {
                let is_absent = matches!(failure.status(), Some(404 | 503));
                let hint = if is_absent { "; is metrics-server running?" } else { "" };
                tracing::warn!("cannot read metrics.k8s.io: {failure}{hint}");
                Vec::new()
            }
        }
    }
}
