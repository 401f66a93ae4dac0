//! Writes one `events.k8s.io` event, in kube-scheduler's words.

use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use kubefit_place::scheduler::{News, Notice, PodRef};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::api::{Call, Client, Failure};

const LONGEST_NOTE: usize = 1024;
const LONGEST_INSTANCE: usize = 128;
/// Leaves room in a name of 253 bytes for a dot and a time.
const LONGEST_NAME_PREFIX: usize = 236;

static HOST: LazyLock<String> = LazyLock::new(|| {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname");
    name.map_or_else(|_| "kubefit".into(), |name| name.trim().into())
});

pub struct Occurrence {
    pub notice: Notice,
    pub time: Timestamp,
}

#[derive(Clone, Copy, Serialize)]
pub struct Series {
    pub count: u32,
    #[serde(rename = "lastObservedTime", serialize_with = "micro_time")]
    pub last: Timestamp,
}

pub struct EventWrite {
    pub first: Arc<Occurrence>,
    /// Present for an update to an event that has been queued before.
    pub series: Option<Series>,
    pub tries: u8,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WireEvent<'a> {
    api_version: &'a str,
    kind: &'a str,
    metadata: Metadata,
    #[serde(serialize_with = "micro_time")]
    event_time: Timestamp,
    series: Option<Series>,
    reporting_controller: &'a str,
    reporting_instance: String,
    r#type: &'a str,
    reason: &'a str,
    action: &'a str,
    note: String,
    regarding: Regarding<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    related: Option<Regarding<'a>>,
}

#[derive(Serialize)]
struct Metadata {
    name: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Regarding<'a> {
    api_version: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    uid: &'a str,
    resource_version: String,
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
        let namespace = &self.first.notice.pod.namespace;
        let path = format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events");
        if let Some(series) = self.series {
            let patch = json!({"series": series});
            let call = Call::patch(format!("{path}/{}", self.first.name()), &patch);
            match client.call(&call.ignoring_reply()).await {
                Err(failure) if failure.status() == Some(404) => {} // It has expired.
                result => return result.map(drop),
            }
        }
        let call = Call::post(path, &self.to_wire()).ignoring_reply();
        client.call(&call).await.map(drop)
    }

    fn to_wire(&self) -> WireEvent<'_> {
        let Notice { pod, scheduler, news } = &self.first.notice;
        let mut related = None;
        let (r#type, reason, action, note) = match news {
            News::Scheduled { node } => {
                let note =
                    format!("Successfully assigned {}/{} to {node}", pod.namespace, pod.name);
                ("Normal", "Scheduled", "Binding", note)
            }
            News::Failed { message } => {
                ("Warning", "FailedScheduling", "Scheduling", note(message))
            }
            News::Preempted(eviction) => {
                related = Some(Regarding::from(&eviction.preemptor));
                let note = format!(
                    "Preempted by pod {} on node {}",
                    eviction.preemptor.uid, eviction.node
                );
                ("Normal", "Preempted", "Preempting", note)
            }
        };
        let mut reporting_instance = [scheduler, "-", &HOST].concat();
        reporting_instance.truncate(reporting_instance.floor_char_boundary(LONGEST_INSTANCE));
        WireEvent {
            api_version: "events.k8s.io/v1",
            kind: "Event",
            metadata: Metadata { name: self.first.name() },
            event_time: self.first.time,
            series: self.series,
            reporting_controller: scheduler,
            reporting_instance,
            r#type,
            reason,
            action,
            note,
            regarding: pod.into(),
            related,
        }
    }
}

impl<'a> From<&'a PodRef> for Regarding<'a> {
    fn from(pod: &'a PodRef) -> Self {
        Self {
            api_version: "v1",
            kind: "Pod",
            namespace: &pod.namespace,
            name: &pod.name,
            uid: &pod.uid,
            resource_version: pod.version.to_string(),
        }
    }
}

impl Occurrence {
    fn name(&self) -> String {
        let pod = cut(&self.notice.pod.name, LONGEST_NAME_PREFIX).trim_end_matches(['-', '.']);
        format!("{pod}.{:x}", self.time.as_nanosecond())
    }
}

/// The API server takes exactly six decimals.
fn micro_time<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{time:.6}"))
}

fn note(message: &str) -> String {
    if message.len() <= LONGEST_NOTE {
        return message.into();
    }
    format!("{} ...", cut(message, LONGEST_NOTE - " ...".len()))
}

fn cut(text: &str, most_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(most_bytes)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_note_is_cut_between_characters() {
        assert_eq!(note(&format!("x{}", "é".repeat(600))), format!("x{} ...", "é".repeat(509)));
    }
}
