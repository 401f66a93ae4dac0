//! An event about a pod, as `events.k8s.io` takes it.

use std::sync::LazyLock;

use jiff::Timestamp;
use kubefit_place::scheduler::PodRef;
use serde::{Serialize, Serializer};

use crate::api::Call;

const LONGEST_NOTE: usize = 1024;
const LONGEST_INSTANCE: usize = 128;
/// Leaves room in a name of 253 bytes for a dot and a time.
const LONGEST_NAME_PREFIX: usize = 236;

static HOST: LazyLock<String> = LazyLock::new(|| {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname");
    name.map_or_else(|_| "kubefit".into(), |name| name.trim().into())
});

pub struct PodEvent<'a> {
    pub pod: &'a PodRef,
    pub related: Option<&'a PodRef>,
    pub controller: &'a str,
    pub r#type: &'a str,
    pub reason: &'a str,
    pub action: &'a str,
    pub note: String,
    pub time: Timestamp,
}

#[derive(Clone, Copy, Serialize)]
pub struct Series {
    pub count: u32,
    #[serde(rename = "lastObservedTime", serialize_with = "micro_time")]
    pub last: Timestamp,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_version: Option<String>,
}

impl PodEvent<'_> {
    pub fn creation(&self, series: Option<Series>) -> Call {
        let mut reporting_instance = [self.controller, "-", &HOST].concat();
        reporting_instance.truncate(reporting_instance.floor_char_boundary(LONGEST_INSTANCE));
        let event = WireEvent {
            api_version: "events.k8s.io/v1",
            kind: "Event",
            metadata: Metadata { name: self.name() },
            event_time: self.time,
            series,
            reporting_controller: self.controller,
            reporting_instance,
            r#type: self.r#type,
            reason: self.reason,
            action: self.action,
            note: note(&self.note),
            regarding: self.pod.into(),
            related: self.related.map(Regarding::from),
        };
        Call::post(self.collection(), &event).preferring_protobuf()
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.name())
    }

    fn collection(&self) -> String {
        format!("/apis/events.k8s.io/v1/namespaces/{}/events", self.pod.namespace)
    }

    fn name(&self) -> String {
        let pod = cut(&self.pod.name, LONGEST_NAME_PREFIX).trim_end_matches(['-', '.']);
        format!("{pod}.{:x}", self.time.as_nanosecond())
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
            resource_version: (pod.version != 0).then(|| pod.version.to_string()),
        }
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
