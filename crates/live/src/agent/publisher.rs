//! Writes to the node's NodeResourceTopology, if it is ours and differs from the report.

use serde_json::{Value, json};

use crate::api::{Call, Client, Failure};

const REPORTS: &str = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies";
const RESOURCE: &str = "noderesourcetopologies";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const AGENT: &str = "kubefit-agent";
/// All that an exporter writes, beside the metadata.
const CONTENT: [&str; 3] = ["attributes", "topologyPolicies", "zones"];

pub struct Publisher {
    client: Client,
    node_name: String,
}

pub enum Outcome {
    Written,
    Unchanged,
    Foreign { maker: String },
    NoNode,
}

pub struct Setback {
    pub verb: &'static str,
    pub resource: &'static str,
    pub failure: Failure,
}

impl Publisher {
    pub fn new(client: Client, node_name: String) -> Self {
        Self { client, node_name }
    }

    /// Remembers nothing, so a lost reply, an edit or a deletion is mended by the next call.
    pub async fn publish(&self, report: &Value) -> Result<Outcome, Setback> {
        let path = format!("{REPORTS}/{}", self.node_name);
        let published = self.find(RESOURCE, path.clone()).await?;
        if let Some(published) = &published {
            if let Some(maker) = other_maker(&published["metadata"]) {
                return Ok(Outcome::Foreign { maker });
            }
            if CONTENT.iter().all(|&field| published[field] == report[field]) {
                return Ok(Outcome::Unchanged);
            }
        }
        // Asked for each write, since a node that joins again has a new UID.
        let node = self.find("nodes", format!("/api/v1/nodes/{}", self.node_name)).await?;
        let Some(node) = node else { return Ok(Outcome::NoNode) };
        let owner = json!({
            "apiVersion": "v1", "kind": "Node", "name": self.node_name,
            "uid": node["metadata"]["uid"],
        });
        let mut object = report.clone();
        // The stored metadata holds the version that guards the write, and others' labels.
        object["metadata"] = published.as_ref().map_or_else(
            || json!({"name": self.node_name, "labels": {MANAGED_BY: AGENT}}),
            |published| published["metadata"].clone(),
        );
        object["metadata"]["ownerReferences"] = json!([owner]);
        let (verb, call) = match published {
            Some(_) => ("update", Call::put(format!("{path}?fieldManager={AGENT}"), &object)),
            None => ("create", Call::post(format!("{REPORTS}?fieldManager={AGENT}"), &object)),
        };
        let written = self.client.call(&call.only_once()).await;
        written.map(|_| Outcome::Written).map_err(|failure| Setback {
            verb,
            resource: RESOURCE,
            failure,
        })
    }

    async fn find(&self, resource: &'static str, path: String) -> Result<Option<Value>, Setback> {
        // A throttled request is left to the next pass, which has fresher counts.
        match self.client.json(&Call::get(path).only_once()).await {
            Ok(object) => Ok(Some(object)),
            Err(failure) if failure.status() == Some(404) => Ok(None),
            Err(failure) => Err(Setback { verb: "get", resource, failure }),
        }
    }
}

/// Who made the object, as far as it tells; `None` if this agent did.
fn other_maker(metadata: &Value) -> Option<String> {
    let label = metadata["labels"][MANAGED_BY].as_str();
    let maker = label.or(metadata["managedFields"][0]["manager"].as_str());
    (label != Some(AGENT)).then(|| maker.unwrap_or("unnamed").to_owned())
}
