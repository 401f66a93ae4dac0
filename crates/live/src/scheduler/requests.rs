//! The scheduler's decisions as requests, and their answers as events.

use jiff::Timestamp;
use kubefit_model::{Key, Text};
use kubefit_place::scheduler::{
    Effect, Event, Eviction, Finding, PodRef, PvcTarget, PvcVersion, Record, VolumeWrite,
    WriteError,
};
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
    let Record { pod, condition, nomination, generation, is_transition } = &record;
    let mut status = json!({});
    if let Some(condition) = condition {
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
        status["conditions"] = vec![fields].into();
    }
    if let Some(node) = nomination {
        status["nominatedNodeName"] = node.as_str().into();
    }
    // The version keeps the status off a pod that was bound or replaced meanwhile.
    let patch = json!({"metadata": {"resourceVersion": pod.version.to_string()}, "status": status});
    let call = Call::patch(path(pod, "/status"), &patch).preferring_protobuf();
    let error = write_error(client.call(&call).await.err()?);
    if error.effect != Effect::Outdated {
        let message = &error.message;
        tracing::warn!("cannot write the condition of {}/{}: {message}", pod.namespace, pod.name);
    }
    Some(Event::NotRecorded(record, error))
}

pub async fn write_volume(client: &Client, pod: PodRef, write: Box<VolumeWrite>) -> Event {
    let PvcVersion { namespace, name: claim, uid, version } = &write.pvc;
    let call = match &write.target {
        PvcTarget::Volume { name, version: volume_version } => {
            let owner = json!({
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "namespace": namespace,
                "name": claim,
                "uid": uid,
                "resourceVersion": version.to_string(),
            });
            // The annotation lets the volume controller take the volume back if the claim goes.
            let metadata = json!({
                "resourceVersion": volume_version.to_string(),
                "annotations": {"pv.kubernetes.io/bound-by-controller": "yes"},
            });
            let patch = json!({"metadata": metadata, "spec": {"claimRef": owner}});
            Call::patch(format!("/api/v1/persistentvolumes/{name}"), &patch)
        }
        PvcTarget::Node(node) => {
            let patch = json!({"metadata": {
                "resourceVersion": version.to_string(),
                "annotations": {"volume.kubernetes.io/selected-node": node},
            }});
            let path = format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims/{claim}");
            Call::patch(path, &patch)
        }
    };
    let result = client.call(&call).await.map(drop).map_err(write_error);
    if let Err(WriteError { effect, message }) = &result
        && *effect != Effect::Outdated
    {
        tracing::warn!("cannot give the claim {namespace}/{claim} a volume: {message}");
    }
    Event::VolumeWritten(pod, write, result)
}

pub async fn admit(client: &Client, group: Key) -> Option<Event> {
    let (api, Key { namespace, name, .. }) = (group.kind.api()?, &group);
    let path =
        format!("{}/namespaces/{namespace}/{}/{name}", api.group_path(api.versions[0]), api.plural);
    let patch = json!({"status": {"phase": "Inqueue"}});
    let mut result = client.call(&Call::merge(format!("{path}/status"), &patch)).await;
    // Volcano's older definitions have no such subresource.
    if result.as_ref().is_err_and(|failure| failure.status() == Some(404)) {
        result = client.call(&Call::merge(path, &patch)).await;
    }
    let failure = result.err()?;
    tracing::warn!("cannot admit the PodGroup {namespace}/{name}: {failure}");
    None
}

pub async fn evict(client: &Client, eviction: Box<Eviction>) -> Option<Event> {
    let Eviction { victim, preemptor, node, .. } = &*eviction;
    let (namespace, name) = (&victim.namespace, &victim.name);
    let result = match mark_and_delete(client, &eviction).await {
        Ok(()) => {
            let by = format!("{}/{}", preemptor.namespace, preemptor.name);
            tracing::info!("preempted {namespace}/{name} on {node} for {by}");
            Ok(())
        }
        Err(failure) if failure.status() == Some(404) => return None,
        Err(failure) => {
            tracing::warn!("cannot preempt {namespace}/{name}: {failure}");
            Err(write_error(failure))
        }
    };
    Some(Event::Evicted(eviction, result))
}

async fn mark_and_delete(client: &Client, eviction: &Eviction) -> Result<(), Failure> {
    let Eviction { victim, generation, scheduler, .. } = eviction;
    let condition = json!({
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "PreemptionByScheduler",
        "message": format!("{scheduler}: preempting to accommodate a higher priority pod"),
        "observedGeneration": generation,
        "lastTransitionTime": format!("{:.0}", Timestamp::now()),
    });
    // A UID cannot change, so the patch fails on a namesake.
    let patch = json!({"metadata": {"uid": victim.uid}, "status": {"conditions": [condition]}});
    client.call(&Call::patch(path(victim, "/status"), &patch)).await?;
    let options = json!({"preconditions": {"uid": victim.uid}});
    client.call(&Call::delete(path(victim, ""), &options)).await.map(drop)
}

/// The API server admits only names that are safe in a path.
pub fn path(pod: &PodRef, subresource: &str) -> String {
    format!("/api/v1/namespaces/{}/pods/{}{subresource}", pod.namespace, pod.name)
}

pub fn write_error(failure: Failure) -> WriteError {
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
