//! The writes to ResourceClaims.

use jiff::Timestamp;
use kubefit_model::protobuf::{self, field};
use kubefit_model::{
    AllocatedDevice, CLAIM_FINALIZER, ClaimSpec, DeviceConfig, Key, NodeSelector, Requirement,
};
use kubefit_place::ClaimChoice;
use kubefit_place::scheduler::{ClaimWrite, Effect, Event, PodRef, WriteError};
use serde_json::{Value, json};

use super::requests::{self, write_error};
use crate::api::{Call, Client, Failure};
use crate::watch::wire;

// Field numbers in protobuf.
const METADATA: u32 = 1;
const UID: u32 = 5;
const VERSION: u32 = 6;
const FINALIZERS: u32 = 14;
const STATUS: u32 = 3;
const RESERVED_FOR: u32 = 2;

pub async fn reserve(client: &Client, pod: PodRef, write: Box<ClaimWrite>) -> Event {
    let result = send(client, &pod, &write).await.map_err(write_error);
    if let Err(WriteError { effect, message }) = &result
        && *effect != Effect::Outdated
    {
        tracing::warn!(
            "cannot write the claim {}/{}: {message}",
            write.key.namespace,
            write.key.name
        );
    }
    Event::ClaimWritten(pod, write, result)
}

pub async fn deallocate(client: &Client, claim: Key, version: u64) -> Option<Event> {
    let status = json!({"allocation": null, "reservedFor": null, "devices": null});
    let patch = json!({"metadata": {"resourceVersion": version.to_string()}, "status": status});
    let failure = client.call(&Call::merge(path(&claim, "/status"), &patch)).await.err()?;
    if !matches!(failure.status(), Some(404 | 409)) {
        tracing::warn!("cannot deallocate the claim {}/{}: {failure}", claim.namespace, claim.name);
    }
    None
}

fn collection(claim: &Key) -> String {
    format!("/apis/resource.k8s.io/v1/namespaces/{}/resourceclaims", claim.namespace)
}

fn path(claim: &Key, subresource: &str) -> String {
    format!("{}/{}{subresource}", collection(claim), claim.name)
}

async fn send(client: &Client, pod: &PodRef, write: &ClaimWrite) -> Result<(), Failure> {
    let ClaimWrite { key, uid, version, allocates, choice } = write;
    let consumer = json!({"resource": "pods", "name": pod.name, "uid": pod.uid});
    let mut patch = json!({"metadata": {"uid": uid}, "status": {"reservedFor": [consumer]}});
    if *allocates {
        // A write to the status cannot add the finalizer, so that goes first.
        let reply = match version {
            None => client.call(&Call::post(collection(key), &extended_claim(pod, choice))).await,
            Some(version) => {
                let version = version.to_string();
                let fields = field(
                    METADATA,
                    [field(VERSION, &version), field(FINALIZERS, CLAIM_FINALIZER)].concat(),
                );
                amend(client, key, "", &json!({"metadata": {"resourceVersion": version, "finalizers": [CLAIM_FINALIZER]}}), &fields).await
            }
        };
        patch["metadata"] = json!({"resourceVersion": wire::metadata(&reply?).map_err(Failure::lost)?.resource_version});
        patch["status"]["allocation"] = allocation(choice);
        client.call(&Call::patch(path(key, "/status"), &patch)).await?;
    } else {
        let consumer = [field(3, "pods"), field(4, &*pod.name), field(5, &*pod.uid)].concat();
        let fields = [
            field(METADATA, field(UID, uid.as_deref().unwrap_or_default())),
            field(STATUS, field(RESERVED_FOR, consumer)),
        ];
        amend(client, key, "/status", &patch, &fields.concat()).await?;
    }
    if !choice.mappings.is_empty() {
        let mappings = choice.mappings.iter().map(|it| {
            json!({"containerName": it.container, "resourceName": it.resource, "requestName": it.request})
        });
        let told =
            json!({"resourceClaimName": key.name, "requestMappings": Value::from_iter(mappings)});
        let patch =
            json!({"metadata": {"uid": pod.uid}, "status": {"extendedResourceClaimStatus": told}});
        // The devices are allocated by now, so no failure here may count as having had no effect.
        client
            .call(&Call::patch(requests::path(pod, "/status"), &patch))
            .await
            .map_err(Failure::lost)?;
    }
    Ok(())
}

/// A patch lays out a driver's parameters afresh, and the server refuses that as a change if they
/// were stored with other spacing. Only protobuf keeps their bytes, so `fields` says the same in it.
async fn amend(
    client: &Client,
    key: &Key,
    subresource: &str,
    patch: &Value,
    fields: &[u8],
) -> Result<Vec<u8>, Failure> {
    match client.call(&Call::patch(path(key, subresource), patch)).await {
        Err(failure) if failure.status() == Some(422) => {
            let stored = client.call(&Call::get(path(key, "")).preferring_protobuf()).await?;
            client
                .call(&Call::put_protobuf(
                    path(key, subresource),
                    protobuf::merged(&stored, fields).ok_or(failure)?,
                ))
                .await
        }
        reply => reply,
    }
}

fn extended_claim(pod: &PodRef, ClaimChoice { claim, spec, .. }: &ClaimChoice) -> Value {
    let requests = spec.requests.iter().flatten().map(
        |it| json!({"name": it.name, "exactly": {"deviceClassName": it.class, "count": it.count}}),
    );
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid, "controller": true});
    json!({
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaim",
        "metadata": {
            "name": claim,
            "annotations": {"resource.kubernetes.io/extended-resource-claim": "true"},
            "finalizers": [CLAIM_FINALIZER],
            "ownerReferences": [owner],
        },
        "spec": {"devices": {"requests": Value::from_iter(requests)}},
    })
}

fn allocation(ClaimChoice { spec, allocation, .. }: &ClaimChoice) -> Value {
    let is_chosen = |name: &str| allocation.devices.iter().any(|it| it.request == name);
    let applies = |config: &&DeviceConfig| {
        config.requests.is_empty()
            || spec
                .requests
                .iter()
                .flatten()
                .any(|it| is_chosen(&it.name) && it.is_among(&config.requests))
    };
    let of_classes = allocation.class_config.iter().map(|it| ("FromClass", it));
    let config = of_classes.chain(spec.config.iter().filter(applies).map(|it| ("FromClaim", it)));
    let config = config.map(|(source, it)| json!({"source": source, "requests": it.requests, "opaque": raw(&it.opaque)}));
    let results = allocation.devices.iter().map(|device| result(spec, device));
    let mut it = json!({"devices": {"results": Value::from_iter(results), "config": Value::from_iter(config)}});
    if let Some(selector) = &allocation.nodes {
        it["nodeSelector"] = node_selector(selector);
    }
    if allocation.devices.iter().any(|device| !device.binding_conditions.is_empty()) {
        it["allocationTimestamp"] = format!("{:.0}", Timestamp::now()).into();
    }
    it
}

fn result(spec: &ClaimSpec, device: &AllocatedDevice) -> Value {
    let AllocatedDevice { request, name, .. } = device;
    let mut it = json!({"request": request, "driver": name.driver, "pool": name.pool, "device": name.device});
    if device.admin_access {
        it["adminAccess"] = true.into();
    }
    if let Some(asked) =
        spec.requests.iter().flatten().find(|it| it.name == *request && !it.tolerations.is_empty())
    {
        it["tolerations"] = raw(&asked.tolerations_json);
    }
    if let Some(share) = &device.share {
        (it["consumedCapacity"], it["shareID"]) =
            (share.to_json(), uuid::Uuid::new_v4().to_string().into());
    }
    if !device.binding_conditions.is_empty() {
        it["bindingConditions"] = json!(device.binding_conditions);
        it["bindingFailureConditions"] = json!(device.failure_conditions);
    }
    it
}

fn raw(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

fn node_selector(selector: &NodeSelector) -> Value {
    let list = |all: &[Requirement]| {
        Value::from_iter(all.iter().map(|it| json!({"key": it.key, "operator": format!("{:?}", it.operator), "values": it.values})))
    };
    let terms = selector
        .terms
        .iter()
        .map(|it| json!({"matchExpressions": list(&it.labels), "matchFields": list(&it.names)}));
    json!({"nodeSelectorTerms": Value::from_iter(terms)})
}
