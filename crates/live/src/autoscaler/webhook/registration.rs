//! The MutatingWebhookConfiguration, and the probe that goes through it.

use kubefit_model::{AUTOSCALING_GROUP, Text};
use kubefit_size::object_name;
use serde_json::{Value, json};

use super::address::Address;
use crate::api::Call;

pub(super) const COLLECTION: &str =
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
/// A probe carries this label, and the webhook sets it to [`ANSWERED`].
pub(super) const PROBE_LABEL: &str = "kubefit/probe";
pub(super) const ANSWERED: &str = "answered";
/// Probes are dry runs on checkpoints: a right to create pods would be a right to everything.
const PROBED: &str = "verticalpodautoscalercheckpoints";
/// It cannot be deleted.
const PROBED_NAMESPACE: &str = "default";
const NAMESPACE_LABEL: &str = "kubernetes.io/metadata.name";
const STOCK_WEBHOOK: &str = "vpa.k8s.io";
const TIMEOUT_SECONDS: u32 = 3;

pub(super) struct Registration {
    pub name: Text,
    address: Address,
    skipped: Vec<Text>,
    /// Tells our probes from another recommender's.
    mark: String,
}

impl Registration {
    pub fn new(recommender: &str, address: Address, skipped: Vec<Text>) -> Self {
        let name = object_name(&format!("kubefit-autoscaler-{recommender}"));
        let digest = ring::digest::digest(&ring::digest::SHA256, name.as_bytes());
        let mark = digest.as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect();
        Self { name, address, skipped, mark }
    }

    /// The write that brings `stored` into order, unless it is.
    pub fn repair(&self, stored: Option<&Value>, bundle: &str) -> Option<Call> {
        let webhooks = self.webhooks(bundle);
        let Some(stored) = stored else {
            let new = json!({"metadata": {"name": self.name}, "webhooks": webhooks});
            return Some(Call::post(COLLECTION.into(), &new));
        };
        // Its version makes the write fail if another replica has just added a certificate.
        let repaired = json!({"metadata": stored["metadata"], "webhooks": webhooks});
        (stored["webhooks"] != webhooks).then(|| Call::put(self.path(), &repaired))
    }

    /// The object stays, since the Helm chart makes it and gives no right to make it again.
    pub fn withdrawal(&self, stored: &Value) -> Call {
        Call::put(self.path(), &json!({"metadata": stored["metadata"]}))
    }

    pub fn probe(&self) -> Call {
        let version = format!("{AUTOSCALING_GROUP}/v1");
        let path = format!("/apis/{version}/namespaces/{PROBED_NAMESPACE}/{PROBED}?dryRun=All");
        let metadata =
            json!({"generateName": "kubefit-probe-", "labels": {PROBE_LABEL: self.mark}});
        let kind = "VerticalPodAutoscalerCheckpoint";
        Call::post(path, &json!({"apiVersion": version, "kind": kind, "metadata": metadata}))
    }

    fn path(&self) -> String {
        format!("{COLLECTION}/{}", self.name)
    }

    /// With every default spelt out, so that it equals what the server stores.
    fn webhooks(&self, bundle: &str) -> Value {
        let mut client = self.address.client_config();
        client["caBundle"] = bundle.into();
        let webhook = |name: &str, group: &str, resource: &str, namespaces, objects| {
            json!({
                "name": format!("{name}.autoscaler.kubefit"),
                "clientConfig": client,
                "rules": [{
                    "operations": ["CREATE"], "apiGroups": [group], "apiVersions": ["v1"],
                    "resources": [resource], "scope": "Namespaced",
                }],
                "namespaceSelector": namespaces,
                "objectSelector": objects,
                "failurePolicy": "Ignore",
                "matchPolicy": "Equivalent",
                // A later webhook may add a sidecar.
                "reinvocationPolicy": "IfNeeded",
                "sideEffects": "None",
                "timeoutSeconds": TIMEOUT_SECONDS,
                "admissionReviewVersions": ["v1"],
            })
        };
        let others = json!({"key": NAMESPACE_LABEL, "operator": "NotIn", "values": self.skipped});
        let seen =
            if self.skipped.is_empty() { json!({}) } else { json!({"matchExpressions": [others]}) };
        let probed = json!({"matchLabels": {NAMESPACE_LABEL: PROBED_NAMESPACE}});
        let marked = json!({"matchLabels": {PROBE_LABEL: self.mark}});
        json!([
            webhook("pods", "", "pods", seen, json!({})),
            webhook("probe", AUTOSCALING_GROUP, PROBED, probed, marked),
        ])
    }
}

/// Charts rename the configuration, but not the webhook in it.
pub(super) fn is_stock(configuration: &Value) -> bool {
    let mut webhooks = configuration["webhooks"].as_array().into_iter().flatten();
    configuration["metadata"]["name"] == "vpa-webhook-config"
        || webhooks.any(|webhook| webhook["name"] == STOCK_WEBHOOK)
}
