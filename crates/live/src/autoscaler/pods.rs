//! Resizes and evictions, and the events that tell of them.

use jiff::Timestamp;
use kubefit_place::scheduler::PodRef;
use kubefit_resize::apply::{Action, ContainerSize, Outcome, PodChange};
use serde_json::{Value, json};

use crate::api::{Call, Client, Failure};
use crate::event::PodEvent;
use kubefit_model::printable;

const CONTROLLER: &str = "kubefit-autoscaler";

pub fn verb(change: &PodChange) -> &'static str {
    match change {
        PodChange::Resize(_) => "resize",
        PodChange::Evict => "evict",
    }
}

pub async fn act(client: &Client, action: &Action) -> Outcome {
    let Action { namespace, name, uid, change, summary } = action;
    let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
    let call = match change {
        PodChange::Resize(sizes) => Call::patch(format!("{path}/resize"), &resize(uid, sizes)),
        PodChange::Evict => {
            let eviction = json!({
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"name": name},
                "deleteOptions": {"preconditions": {"uid": uid}},
            });
            Call::post(format!("{path}/eviction"), &eviction).only_once()
        }
    };
    let (verb, summary) = (verb(change), printable(summary));
    let Err(failure) = client.call(&call).await else {
        let done = if *change == PodChange::Evict { "evicted" } else { "resized" };
        tracing::info!("{done} {namespace}/{name}: {summary}");
        announce(client, action).await;
        return Outcome::Done;
    };
    let outcome = outcome(change, &failure);
    match outcome {
        Outcome::Gone => {}
        Outcome::Held(_) => tracing::info!("cannot {verb} {namespace}/{name} yet: {failure}"),
        _ => tracing::warn!("cannot {verb} {namespace}/{name}: {failure}"),
    }
    outcome
}

fn resize(uid: &str, sizes: &[ContainerSize]) -> Value {
    // A UID cannot change, so the patch fails on a namesake.
    let mut patch = json!({"metadata": {"uid": uid}});
    for (list, is_sidecar) in [("containers", false), ("initContainers", true)] {
        let containers = sizes.iter().filter(|it| it.sidecar == is_sidecar).map(|size| {
            let resources =
                json!({"requests": size.requests.to_json(), "limits": size.limits.to_json()});
            json!({"name": size.name, "resources": resources})
        });
        let containers: Vec<_> = containers.collect();
        if !containers.is_empty() {
            patch["spec"][list] = containers.into();
        }
    }
    patch
}

fn outcome(change: &PodChange, failure: &Failure) -> Outcome {
    let message = failure.to_string();
    match failure.status() {
        // Before 1.33 the subresource is what is missing, and the answer names no pod.
        Some(404) if *change != PodChange::Evict && !message.starts_with("pods ") => {
            Outcome::Refused("this cluster cannot resize pods in place".into())
        }
        Some(404) => Outcome::Gone,
        Some(429) => Outcome::Held(message),
        Some(400 | 403 | 405 | 422) => Outcome::Refused(message),
        _ => Outcome::Failed(message),
    }
}

async fn announce(client: &Client, action: &Action) {
    let Action { namespace, name, uid, change, summary } = action.clone();
    let (reason, action) = match change {
        PodChange::Resize(_) => ("InPlaceResizedByVPA", "Resizing"),
        PodChange::Evict => ("EvictedByVPA", "Evicting"),
    };
    let pod = PodRef { namespace, name, uid, version: 0 };
    let event = PodEvent {
        pod: &pod,
        related: None,
        controller: CONTROLLER,
        r#type: "Normal",
        reason,
        action,
        note: summary,
        time: Timestamp::now(),
    };
    if let Err(failure) = client.call(&event.creation(None)).await {
        tracing::warn!("cannot write an event for {}/{}: {failure}", pod.namespace, pod.name);
    }
}
