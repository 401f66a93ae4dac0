//! Answers an AdmissionReview. Every one is allowed; trouble only leaves the pod as it is.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use kubefit_model::{Kind, Object, decode};
use kubefit_resize::apply::ContainerSize;
use prometheus::{IntCounterVec, Opts, Registry};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::Admission;
use super::registration::{ANSWERED, PROBE_LABEL};
use crate::error::describe;
use crate::metrics::register;

/// Less than the API server waits.
const SIZED_WITHIN: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    #[serde(default)]
    resource: Value,
    sub_resource: Option<String>,
    operation: Option<String>,
    namespace: Option<String>,
    #[serde(default)]
    object: Value,
}

pub(super) struct Reviewer {
    admissions: mpsc::Sender<Admission>,
    pods: IntCounterVec,
}

impl Reviewer {
    pub fn new(admissions: mpsc::Sender<Admission>, registry: &Registry) -> Self {
        let options = Opts::new("kubefit_webhook_pods_total", "New pods that the webhook has seen");
        Self { admissions, pods: register(registry, IntCounterVec::new(options, &["result"])) }
    }

    pub async fn review(self: Arc<Self>, body: Bytes) -> Result<String, String> {
        let Review { request } = serde_json::from_slice(&body)
            .map_err(|error| format!("this is no AdmissionReview: {error}"))?;
        let mut response = json!({"uid": request.uid, "allowed": true});
        let patch = self.patch(&request).await;
        if !patch.is_empty() {
            response["patchType"] = "JSONPatch".into();
            response["patch"] = STANDARD.encode(Value::from(patch).to_string()).into();
        }
        let version = "admission.k8s.io/v1";
        Ok(json!({"apiVersion": version, "kind": "AdmissionReview", "response": response})
            .to_string())
    }

    async fn patch(&self, request: &Request) -> Vec<Value> {
        let is_whole = request.sub_resource.as_deref().is_none_or(str::is_empty);
        if request.operation.as_deref() != Some("CREATE") || !is_whole {
            return Vec::new();
        }
        if request.resource["resource"] != "pods" || request.resource["group"] != "" {
            let is_probe = request.object["metadata"]["labels"][PROBE_LABEL].is_string();
            let path = format!("/metadata/labels/{}", PROBE_LABEL.replace('/', "~1"));
            return is_probe.then(|| set(path, ANSWERED.into())).into_iter().collect();
        }
        let sizes = timeout(SIZED_WITHIN, self.sizes(request)).await;
        let (result, patch) = match sizes.unwrap_or_else(|_| Err("no answer in time".into())) {
            Ok(sizes) if sizes.is_empty() => ("unchanged", Vec::new()),
            Ok(sizes) => {
                ("sized", sizes.iter().filter_map(|it| resize(&request.object, it)).collect())
            }
            Err(cause) => {
                tracing::debug!("a new pod keeps its size: {cause}");
                ("error", Vec::new())
            }
        };
        self.pods.with_label_values(&[result]).inc();
        patch
    }

    async fn sizes(&self, request: &Request) -> Result<Vec<ContainerSize>, String> {
        let mut options = decode::Options::default();
        // A controller's pod may leave its namespace to the request.
        options.default_namespace =
            request.namespace.as_deref().unwrap_or(options.default_namespace);
        let decoded = decode::object(&Kind::Pod, request.object.to_string().as_bytes(), &options);
        let Object::Pod(pod) = decoded.map_err(|error| describe(&error))? else {
            return Ok(Vec::new());
        };
        // A static pod's mirror must say what its kubelet runs.
        if pod.shape.mirror {
            return Ok(Vec::new());
        }
        let (sizes, answer) = oneshot::channel();
        let admission = Admission { pod, sizes };
        self.admissions.send(admission).await.map_err(|_| "kubefit is stopping")?;
        Ok(answer.await.unwrap_or_default())
    }
}

/// Replaces the container's whole `resources`, as any part of it may be absent.
fn resize(pod: &Value, size: &ContainerSize) -> Option<Value> {
    let list = if size.sidecar { "initContainers" } else { "containers" };
    let containers = pod["spec"][list].as_array()?;
    let at = containers.iter().position(|container| container["name"] == *size.name)?;
    let mut resources = containers[at]["resources"].as_object().cloned().unwrap_or_default();
    for (side, amounts) in [("requests", &size.requests), ("limits", &size.limits)] {
        for (name, amount) in amounts.iter() {
            let side = resources.entry(side).or_insert_with(|| json!({})).as_object_mut()?;
            side.insert(name.to_string(), amount.exact(name).into());
        }
    }
    Some(set(format!("/spec/{list}/{at}/resources"), resources.into()))
}

fn set(path: String, value: Value) -> Value {
    json!({"op": "add", "path": path, "value": value})
}
