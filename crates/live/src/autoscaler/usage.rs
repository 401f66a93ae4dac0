//! Reads what every pod uses now, from `metrics.k8s.io`.

use jiff::Timestamp;
use kubefit_model::{Quantity, Size, Text};
use kubefit_resize::PodUsage;
use serde::Deserialize;
use tokio::time::timeout;

use super::items::Items;
use crate::api::{Call, Client, Failure, TIMEOUT};
use crate::watch::wire::Metadata;

const PODS: &str = "/apis/metrics.k8s.io/v1beta1/pods";

#[derive(Deserialize)]
struct PodMetrics {
    metadata: Metadata,
    timestamp: Text,
    containers: Vec<ContainerMetrics>,
}

#[derive(Deserialize)]
struct ContainerMetrics {
    name: Text,
    #[serde(default)]
    usage: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Amounts {
    cpu: Text,
    memory: Text,
}

/// All of it or nothing, but for items that cannot be read.
pub async fn read(client: &Client) -> Result<Vec<PodUsage>, Failure> {
    let (mut pods, mut unreadable, mut token) = (Vec::new(), 0, Text::default());
    loop {
        let mut query = form_urlencoded::Serializer::new(String::new());
        let query = query.extend_pairs([("limit", "500"), ("continue", &token)]).finish();
        let mut reply = client.open(&Call::get(format!("{PODS}?{query}"))).await?;
        let mut items = Items::default();
        while let Some(chunk) = timeout(TIMEOUT, reply.chunk()).await.map_err(Failure::lost)?? {
            items.feed(&chunk, |item| match pod(item) {
                Some(pod) => pods.push(pod),
                None => unreadable += 1,
            });
        }
        token = items
            .next_page()
            .ok_or_else(|| Failure::Lost("the reply is not a whole list".into()))?;
        if token.is_empty() {
            break;
        }
    }
    if unreadable > 0 {
        tracing::warn!("cannot read {unreadable} of the pods' metrics, so they do not count");
    }
    Ok(pods)
}

/// A container that lacks an amount is left out: that must not count as using none.
fn pod(json: &[u8]) -> Option<PodUsage> {
    let PodMetrics { metadata, timestamp, containers } = serde_json::from_slice(json).ok()?;
    let size = |ContainerMetrics { name, usage }| {
        let cpu = usage.cpu.parse::<Quantity>().ok()?.millicores().0.try_into().ok()?;
        let memory = usage.memory.parse::<Quantity>().ok()?.bytes().0.try_into().ok()?;
        Some((name, Size::new(cpu, memory)))
    };
    Some(PodUsage {
        namespace: metadata.namespace,
        name: metadata.name,
        time: timestamp.parse::<Timestamp>().ok()?.as_second(),
        containers: containers.into_iter().filter_map(size).collect(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_container_with_both_amounts_counts() {
        let containers = json!([
            {"name": "app", "usage": {"cpu": "225000000n", "memory": "2Ki"}},
            {"name": "starting", "usage": {"memory": "2Ki"}},
            {"name": "wrong", "usage": {"cpu": "-1", "memory": "2Ki"}},
        ]);
        let time = "1970-01-01T00:01:00Z";
        let item =
            json!({"metadata": {"name": "web"}, "timestamp": time, "containers": containers});
        let usage = pod(item.to_string().as_bytes()).unwrap();
        assert_eq!(
            (usage.time, usage.containers),
            (60, vec![("app".into(), Size::new(225, 2048))])
        );
    }
}
