//! The scheduler's decisions as requests, and their answers as events.

use jiff::Timestamp;
use kubefit_model::Text;
use kubefit_place::scheduler::{Effect, Event, Finding, PodRef, Record, WriteError};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::api::{Call, Client, Failure};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Binding<'a> {
    api_version: &'a str,
    kind: &'a str,
    metadata: Reference<'a>,
    target: Reference<'a>,
}

#[derive(Serialize)]
struct Reference<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<&'a str>,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    uid: Option<&'a str>,
}

pub async fn bind(client: &Client, pod: PodRef, node: Text) -> Event {
    let binding = Binding {
        api_version: "v1",
        kind: "Binding",
        metadata: Reference { kind: None, name: &pod.name, uid: Some(&pod.uid) },
        target: Reference { kind: Some("Node"), name: &node, uid: None },
    };
    let call = Call::post(path(&pod, "/binding"), &binding);
    let result = client.call(&call).await.map(drop).map_err(write_error);
    if let Err(WriteError { message, .. }) = &result {
        tracing::warn!("cannot bind {}/{} to {node}: {message}", pod.namespace, pod.name);
    }
    Event::Bound(pod, result)
}

pub async fn verify(client: &Client, pod: PodRef) -> Event {
    #[derive(Deserialize)]
    struct Stored {
        metadata: Metadata,
        spec: Spec,
    }
    #[derive(Deserialize)]
    struct Metadata {
        uid: Text,
    }
    #[derive(Deserialize)]
    struct Spec {
        #[serde(default, rename = "nodeName")]
        node: Text,
    }
    let body = client.call(&Call::get(path(&pod, ""))).await;
    let stored = body.and_then(|body| serde_json::from_slice(&body).map_err(Failure::lost));
    let finding = match stored {
        Ok(Stored { metadata, spec }) if metadata.uid == pod.uid && spec.node.is_empty() => {
            Finding::Unbound
        }
        Ok(_) => Finding::Settled,
        Err(failure) if failure.status() == Some(404) => Finding::Settled,
        Err(failure) => {
            tracing::warn!("cannot read {}/{}: {failure}", pod.namespace, pod.name);
            Finding::Unreadable
        }
    };
    Event::Verified(pod, finding)
}

pub async fn record(client: &Client, record: Record) -> Option<Event> {
    let Record { pod, condition, generation, is_transition } = &record;
    let mut fields = json!({
        "type": "PodScheduled",
        "status": "False",
        "reason": condition.reason,
        "message": condition.message,
        "observedGeneration": generation,
    });
    if *is_transition {
        fields["lastTransitionTime"] = format!("{:.0}", Timestamp::now()).into();
    }
    // The version keeps the condition off a pod that was bound or replaced meanwhile.
    let patch = json!({
        "metadata": {"resourceVersion": pod.version.to_string()},
        "status": {"conditions": [fields]},
    });
    let call = Call::patch(path(pod, "/status"), &patch).ignoring_reply();
    let error = write_error(client.call(&call).await.err()?);
    if error.effect != Effect::Outdated {
        let message = &error.message;
        tracing::warn!("cannot write the condition of {}/{}: {message}", pod.namespace, pod.name);
    }
    Some(Event::NotRecorded(record, error))
}

/// The API server admits only names that are safe in a path.
fn path(pod: &PodRef, subresource: &str) -> String {
    format!("/api/v1/namespaces/{}/pods/{}{subresource}", pod.namespace, pod.name)
}

fn write_error(failure: Failure) -> WriteError {
    let effect = match (&failure, failure.status()) {
        (Failure::NotSent(_), _) | (_, Some(401 | 429)) => Effect::Deferred,
        // A gateway gave up waiting, which does not stop the server behind it.
        (_, None | Some(408 | 502 | 504)) => Effect::Lost,
        (_, Some(404 | 409)) => Effect::Outdated,
        (_, Some(400..500)) => Effect::Refused,
        (_, Some(_)) => Effect::Unknown,
    };
    WriteError { effect, message: failure.to_string() }
}
