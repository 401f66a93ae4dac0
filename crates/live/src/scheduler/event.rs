//! Writes one `events.k8s.io` event, in kube-scheduler's words.

use std::sync::Arc;

use jiff::Timestamp;
use kubefit_place::scheduler::{News, Notice};
use serde_json::json;

use crate::api::{Call, Client, Failure};
use crate::event::{PodEvent, Series};

pub struct Occurrence {
    pub notice: Notice,
    pub time: Timestamp,
}

pub struct EventWrite {
    pub first: Arc<Occurrence>,
    /// Present for an update to an event that has been queued before.
    pub series: Option<Series>,
    pub tries: u8,
}

impl EventWrite {
    /// Gives itself back if it is worth another try.
    pub async fn send(self, client: &Client) -> Option<Self> {
        let failure = self.write(client).await.err()?;
        match failure.status() {
            // The event exists: an earlier try arrived, or its creation has overtaken this update.
            Some(409) => self.series.is_some().then_some(self),
            None | Some(401 | 429 | 500..) => Some(self),
            Some(_) => {
                let pod = &self.first.notice.pod;
                tracing::warn!(
                    "cannot write an event for {}/{}: {failure}",
                    pod.namespace,
                    pod.name
                );
                None
            }
        }
    }

    async fn write(&self, client: &Client) -> Result<(), Failure> {
        let event = self.event();
        if let Some(series) = self.series {
            let patch = json!({"series": series});
            let call = Call::patch(event.path(), &patch);
            match client.call(&call.preferring_protobuf()).await {
                Err(failure) if failure.status() == Some(404) => {} // It has expired.
                result => return result.map(drop),
            }
        }
        client.call(&event.creation(self.series)).await.map(drop)
    }

    fn event(&self) -> PodEvent<'_> {
        let Notice { pod, scheduler, news } = &self.first.notice;
        let mut related = None;
        let (r#type, reason, action, note) = match news {
            News::Scheduled { node } => {
                let note =
                    format!("Successfully assigned {}/{} to {node}", pod.namespace, pod.name);
                ("Normal", "Scheduled", "Binding", note)
            }
            News::Failed { message } => {
                ("Warning", "FailedScheduling", "Scheduling", message.to_string())
            }
            News::Unsupported { message } => {
                ("Warning", "UnsupportedFeature", "Scheduling", message.clone())
            }
            News::Preempted(eviction) => {
                related = Some(&eviction.preemptor);
                let note = format!(
                    "Preempted by pod {} on node {}",
                    eviction.preemptor.uid, eviction.node
                );
                ("Normal", "Preempted", "Preempting", note)
            }
        };
        let time = self.first.time;
        PodEvent { pod, related, controller: scheduler, r#type, reason, action, note, time }
    }
}
