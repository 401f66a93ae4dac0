//! Writes to VPAs and their checkpoints, each guarded by the version that it was decided on.

use kubefit_model::{AutoscalerStatus, Checkpoint, EXACT_STATE_ANNOTATION, Key};
use kubefit_size::AutoscalerId;
use serde_json::{Value, json};

use crate::api::{Call, Client, Failure};
use crate::watch::wire;

const VERTICAL_AUTOSCALING: &str = "/apis/autoscaling.k8s.io/v1";

/// Returns the VPA's new `resourceVersion`.
pub async fn write_status(
    client: &Client,
    id: &AutoscalerId,
    version: u64,
    status: &AutoscalerStatus,
) -> Result<u64, Failure> {
    let path = autoscaler_path(&id.namespace, &id.name);
    let metadata = json!({"resourceVersion": version.to_string()});
    let mut patch = json!({"metadata": metadata, "status": status.to_json()});
    match write(client, Call::merge(format!("{path}/status"), &patch)).await {
        // The CRD had no such subresource before VPA 1.0.
        Err(failure) if failure.status() == Some(404) => {
            // There a status moves the generation on, so none could ever name the current one.
            patch["status"]["observedGeneration"] = Value::Null;
            write(client, Call::merge(path, &patch)).await
        }
        result => result,
    }
}

pub async fn write_checkpoint(
    client: &Client,
    checkpoint: &Checkpoint,
    exists: bool,
) -> Result<u64, Failure> {
    let (collection, mut object) = (checkpoints_path(&checkpoint.namespace), checkpoint.to_json());
    if !exists {
        object["metadata"]["resourceVersion"] = Value::Null;
        return write(client, Call::post(collection, &object)).await;
    }
    // An update would drop others' labels, and a merge would keep buckets that have emptied.
    let annotations = &object["metadata"]["annotations"];
    let patch = |path: &str, value: &Value| {
        let version = checkpoint.version.to_string();
        let steps = json!([
            {"op": "add", "path": "/metadata/resourceVersion", "value": version},
            {"op": "add", "path": "/status", "value": object["status"]},
            {"op": "add", "path": format!("/metadata/annotations{path}"), "value": value},
        ]);
        write(client, Call::edit(format!("{collection}/{}", checkpoint.name), &steps))
    };
    let state = format!("/{}", EXACT_STATE_ANNOTATION.replace('/', "~1"));
    match patch(&state, &annotations[EXACT_STATE_ANNOTATION]).await {
        // Stock VPA's have no annotations to add to.
        Err(failure) if failure.status() == Some(422) => patch("", annotations).await,
        result => result,
    }
}

/// Asks first whether its VPA is gone, since one watch may lag behind another.
pub async fn delete_checkpoint(client: &Client, key: &Key, version: u64) -> Result<(), Failure> {
    let path = format!("{}/{}", checkpoints_path(&key.namespace), key.name);
    let Some(checkpoint) = find(client, Call::get(path.clone())).await? else { return Ok(()) };
    let owner = checkpoint["spec"]["vpaObjectName"].as_str().unwrap_or_default();
    let owner: String = form_urlencoded::byte_serialize(owner.as_bytes()).collect();
    if find(client, Call::get(autoscaler_path(&key.namespace, &owner))).await?.is_some() {
        return Err(Failure::NotSent("its VPA is there again".into()));
    }
    let options = json!({"preconditions": {"resourceVersion": version.to_string()}});
    find(client, Call::delete(path, &options)).await.map(drop)
}

async fn find(client: &Client, call: Call) -> Result<Option<Value>, Failure> {
    match client.json(&call).await {
        Err(failure) if failure.status() == Some(404) => Ok(None),
        result => result.map(Some),
    }
}

async fn write(client: &Client, call: Call) -> Result<u64, Failure> {
    let metadata = wire::metadata(&client.call(&call).await?).map_err(Failure::lost)?;
    Ok(metadata.resource_version.parse().unwrap_or(0))
}

fn autoscaler_path(namespace: &str, name: &str) -> String {
    format!("{VERTICAL_AUTOSCALING}/namespaces/{namespace}/verticalpodautoscalers/{name}")
}

fn checkpoints_path(namespace: &str) -> String {
    format!("{VERTICAL_AUTOSCALING}/namespaces/{namespace}/verticalpodautoscalercheckpoints")
}
