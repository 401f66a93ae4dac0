//! cluster-autoscaler's groups, from the one ConfigMap that kubefit ever asks for.

use kubefit_model::{GROUP_STATUS, NodeGroup};
use serde_json::{Value, json};

use crate::api::{Call, Client, Failure};

const NAMESPACE: &str = "kube-system";

/// None where the ConfigMap is absent, or closed to us.
pub async fn read(client: &Client) -> Result<Vec<NodeGroup>, Failure> {
    let call = Call::get(format!("/api/v1/namespaces/{NAMESPACE}/configmaps/{GROUP_STATUS}"));
    match client.json::<Value>(&call).await {
        Ok(object) => Ok(NodeGroup::all_in(object["data"]["status"].as_str().unwrap_or_default())),
        Err(failure) if matches!(failure.status(), Some(403 | 404)) => Ok(Vec::new()),
        Err(failure) => Err(failure),
    }
}

/// The ConfigMap with only names, sizes and backoffs. The rest can quote a cloud's errors.
pub fn redacted(groups: &[NodeGroup]) -> Value {
    let group = |it: &NodeGroup| {
        json!({
            "name": it.name,
            "health": {"minSize": it.min_size, "maxSize": it.max_size, "cloudProviderTarget": it.size},
            "scaleUp": {"status": if it.is_backed_off { "Backoff" } else { "NoActivity" }},
        })
    };
    let status = json!({"nodeGroups": Value::from_iter(groups.iter().map(group))});
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"namespace": NAMESPACE, "name": GROUP_STATUS},
        "data": {"status": format!("{status:#}")},
    })
}
