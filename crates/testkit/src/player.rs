//! Stand-ins for the kubelet and for a volume provisioner, which only write to the API server.
//!
//! They poll, and ignore a failed request: the next round sees what is still to do. So they
//! outlast a restart of the API server.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::{Value, json};

use crate::build::{self, Build, HOSTNAME};
use crate::{Client, collection_path};

const ROUND: Duration = Duration::from_millis(100);

/// Plays its part until it is dropped.
#[must_use = "it stops when this is dropped"]
pub struct Player {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Player {
    /// Bound pods become Running and Ready, and their deletions finish.
    pub fn kubelet(client: &Client) -> Self {
        Self::start(client, |client| {
            for pod in items(client, "/api/v1/pods?fieldSelector=spec.nodeName!=") {
                if pod["metadata"]["deletionTimestamp"].is_string() {
                    finish_deletion(client, &pod);
                } else if pod["status"]["phase"] == "Pending" {
                    run(client, &pod);
                }
            }
        })
    }

    /// Makes a volume on the selected node for each claim that the volume controller
    /// (`persistentvolume-binder-controller`) has handed to `driver`. That controller binds them.
    pub fn provisioner(client: &Client, driver: &str) -> Self {
        let driver = driver.to_owned();
        Self::start(client, move |client| {
            for claim in items(client, "/api/v1/persistentvolumeclaims") {
                let notes = &claim["metadata"]["annotations"];
                if notes["volume.kubernetes.io/storage-provisioner"] == *driver
                    && claim["spec"]["volumeName"].is_null()
                    && let Some(node) = notes["volume.kubernetes.io/selected-node"].as_str()
                {
                    let volume = volume_for(&claim, node, &driver);
                    client.send("POST", &collection_path(&volume), Some(&volume)).ok();
                }
            }
        })
    }

    pub(crate) fn start(client: &Client, mut round: impl FnMut(&Client) + Send + 'static) -> Self {
        let (client, (stop, stopped)) = (client.clone(), mpsc::channel());
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(ROUND) == Err(RecvTimeoutError::Timeout) {
                round(&client);
            }
        });
        Self { stop, thread: Some(thread) }
    }
}

impl Drop for Player {
    fn drop(&mut self) {
        self.stop.send(()).ok();
        let has_failed = self.thread.take().is_some_and(|thread| thread.join().is_err());
        assert!(!has_failed || thread::panicking(), "a player panicked");
    }
}

pub(crate) fn items(client: &Client, path: &str) -> Vec<Value> {
    match client
        .send("GET", path, None)
        .map(|mut reply| reply.body.get_mut("items").map(Value::take))
    {
        Ok(Some(Value::Array(items))) => items,
        _ => Vec::new(),
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

pub(crate) fn pod_path(pod: &Value) -> String {
    let metadata = &pod["metadata"];
    format!("/api/v1/namespaces/{}/pods/{}", text(&metadata["namespace"]), text(&metadata["name"]))
}

fn finish_deletion(client: &Client, pod: &Value) {
    let options =
        json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}});
    client.send("DELETE", &pod_path(pod), Some(&options)).ok();
}

fn run(client: &Client, pod: &Value) {
    let mut conditions = pod["status"]["conditions"].as_array().cloned().unwrap_or_default();
    let scheduled = conditions.iter().find(|condition| condition["type"] == "PodScheduled");
    let since = scheduled
        .map_or(&pod["metadata"]["creationTimestamp"], |it| &it["lastTransitionTime"])
        .clone();
    for kind in ["Initialized", "ContainersReady", "Ready"] {
        conditions.push(json!({"type": kind, "status": "True", "lastTransitionTime": since}));
    }
    let patch = json!({
        "metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]},
        "status": {"phase": "Running", "startTime": since, "conditions": conditions},
    });
    client.send("PATCH", &format!("{}/status", pod_path(pod)), Some(&patch)).ok();
}

fn volume_for(claim: &Value, node: &str, driver: &str) -> Value {
    let (metadata, spec) = (&claim["metadata"], &claim["spec"]);
    let name = format!("pvc-{}", text(&metadata["uid"]));
    let size = text(&spec["resources"]["requests"]["storage"]);
    build::volume(&name, text(&spec["storageClassName"]), size, driver).spec(json!({
        "accessModes": spec["accessModes"],
        "volumeMode": spec["volumeMode"],
        "nodeAffinity": {"required": build::nodes_with(HOSTNAME, node)},
        "claimRef": {
            "namespace": metadata["namespace"],
            "name": metadata["name"],
            "uid": metadata["uid"],
        },
    }))
}
