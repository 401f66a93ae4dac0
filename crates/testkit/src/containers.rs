//! Stand-ins for the kubelet's resizes and for the metrics API. No container runs.

use serde_json::{Value, json};

use crate::build::{Build, object};
use crate::player::{items, pod_path, text};
use crate::{Client, Player, wait_until};

const METRICS_API: &str = "metrics.k8s.io/v1beta1";
const RUNNING_PODS: &str = "/api/v1/pods?fieldSelector=status.phase=Running";
/// A pod's annotation, as `CPU,MEMORY`: what each of its containers uses.
pub const USAGE: &str = "test/usage";

impl Player {
    /// The containers of running pods report the resources that their specs ask for, so every
    /// resize succeeds. It goes beside [`Self::kubelet`].
    pub fn resizes(client: &Client) -> Self {
        Self::start(client, |client| {
            for pod in items(client, RUNNING_PODS) {
                let statuses = container_statuses(&pod);
                if pod["status"]["containerStatuses"] != statuses {
                    write_statuses(client, &pod, statuses);
                }
            }
        })
    }

    /// Serves `metrics.k8s.io` as a custom resource, with a sample a second for each running pod
    /// that has a [`USAGE`].
    pub fn metrics_api(client: &Client) -> Self {
        client.define_as(METRICS_API, "PodMetrics", "pods", "Namespaced", json!({}));
        let mut sampled_at = String::new();
        Self::start(client, move |client| {
            if sampled_at != now() {
                sampled_at = now();
                items(client, RUNNING_PODS).iter().for_each(|pod| sample(client, pod, &sampled_at));
            }
        })
    }
}

impl Client {
    /// Reports that the pod's first container was killed for want of memory, and restarted.
    pub fn report_oom_kill(&self, pod: &Value) {
        wait_until("the kill to be stored", || {
            let pod = self.get(&pod_path(pod));
            let mut statuses = container_statuses(&pod);
            let first = &mut statuses[0];
            // Kills are told apart by their times, which are in whole seconds.
            if first["lastState"]["terminated"]["finishedAt"] == now() {
                return false;
            }
            first["restartCount"] = (first["restartCount"].as_u64().unwrap_or(0) + 1).into();
            first["lastState"] = json!({"terminated": {
                "reason": "OOMKilled", "exitCode": 137, "finishedAt": now(),
                "startedAt": first["state"]["running"]["startedAt"],
            }});
            first["state"]["running"]["startedAt"] = now().into();
            write_statuses(self, &pod, statuses)
        });
    }
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

fn containers(pod: &Value) -> &[Value] {
    pod["spec"]["containers"].as_array().expect("a pod with containers")
}

fn container_statuses(pod: &Value) -> Value {
    let status = |(at, container): (usize, &Value)| {
        let new = || {
            json!({
                "name": container["name"], "image": container["image"], "imageID": "test",
                "ready": true, "started": true, "restartCount": 0, "lastState": {},
                "state": {"running": {"startedAt": now()}},
            })
        };
        let old = pod["status"]["containerStatuses"].get(at).cloned().unwrap_or_else(new);
        let resources = &container["resources"];
        old.with(json!({"resources": null, "allocatedResources": null}))
            .with(json!({"resources": resources, "allocatedResources": resources["requests"]}))
    };
    containers(pod).iter().enumerate().map(status).collect()
}

/// Fails if the pod has changed since it was read.
fn write_statuses(client: &Client, pod: &Value, statuses: Value) -> bool {
    let metadata = &pod["metadata"];
    let patch = json!({
        "metadata": {"resourceVersion": metadata["resourceVersion"]},
        "status": {"containerStatuses": statuses, "observedGeneration": metadata["generation"]},
    });
    let reply = client.send("PATCH", &format!("{}/status", pod_path(pod)), Some(&patch));
    reply.is_ok_and(|reply| reply.status == 200)
}

fn sample(client: &Client, pod: &Value, time: &str) {
    let metadata = &pod["metadata"];
    let usage = metadata["annotations"][USAGE].as_str();
    let Some((cpu, memory)) = usage.and_then(|it| it.split_once(',')) else { return };
    let (namespace, name) = (text(&metadata["namespace"]), text(&metadata["name"]));
    let used = |it: &Value| json!({"name": it["name"], "usage": {"cpu": cpu, "memory": memory}});
    let sample = object(METRICS_API, "PodMetrics", name).with(json!({
        "metadata": {"labels": metadata["labels"]},
        "timestamp": time,
        "window": "1s",
        "containers": containers(pod).iter().map(used).collect::<Value>(),
    }));
    let collection = format!("/apis/{METRICS_API}/namespaces/{namespace}/pods");
    let reply = client.send("PATCH", &format!("{collection}/{name}"), Some(&sample));
    if reply.is_ok_and(|reply| reply.status == 404) {
        client.send("POST", &collection, Some(&sample)).ok();
    }
}
