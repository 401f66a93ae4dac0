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
/// The namespaces in our own expression, which tell it from others once the flags have changed.
const SKIPPED_ANNOTATION: &str = "kubefit/skipped-namespaces";
const STOCK_WEBHOOK: &str = "vpa.k8s.io";
/// GKE runs VPA in its control plane, where no pod shows it.
const STOCK_CONFIGURATIONS: [&str; 2] = ["vpa-webhook-config", "gke-vpa-webhook-config"];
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

    /// The write that brings `stored` into order, unless it is. What others have added stays: a
    /// provider puts its selectors back whenever they are taken off.
    pub fn repair(&self, stored: Option<&Value>, bundle: &str) -> Option<Call> {
        let Some(stored) = stored else {
            let new = self.repaired(&json!({"metadata": {"name": self.name}}), bundle);
            return Some(Call::post(COLLECTION.into(), &new));
        };
        // Its version makes the write fail if another replica has just added a certificate.
        let repaired = self.repaired(stored, bundle);
        (repaired != *stored).then(|| Call::put(self.path(), &repaired))
    }

    fn repaired(&self, stored: &Value, bundle: &str) -> Value {
        let mut webhooks = items(&stored["webhooks"]).to_vec();
        let recorded = stored["metadata"]["annotations"][SKIPPED_ANNOTATION].as_str();
        for mut ours in self.webhooks(bundle) {
            let Some(it) = webhooks.iter_mut().find(|it| it["name"] == ours["name"]) else {
                webhooks.push(ours);
                continue;
            };
            for field in ["namespaceSelector", "objectSelector"] {
                let mut selector = it[field].take();
                if field == "namespaceSelector" && ours["name"] == webhook_name("pods") {
                    self.drop_outdated(&mut selector, recorded);
                }
                ours[field] = narrowed(selector, &ours[field]);
            }
            overlay(it, &ours);
        }
        let mut repaired = stored.clone();
        repaired["webhooks"] = webhooks.into();
        repaired["metadata"]["annotations"][SKIPPED_ANNOTATION] = self.skipped.join(",").into();
        repaired
    }

    /// Takes out the expression that other flags made. With no record, it is the first of its form.
    fn drop_outdated(&self, selector: &mut Value, recorded: Option<&str>) {
        let is_ours = |it: &Value| match recorded {
            Some(names) => *it == skipping(names.split(',').collect()),
            None => it["key"] == NAMESPACE_LABEL && it["operator"] == "NotIn",
        };
        if recorded != Some(&self.skipped.join(","))
            && let Some(Value::Array(expressions)) = selector.get_mut("matchExpressions")
            && let Some(at) = expressions.iter().position(is_ours)
        {
            expressions.remove(at);
        }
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
    fn webhooks(&self, bundle: &str) -> [Value; 2] {
        let mut client = self.address.client_config();
        client["caBundle"] = bundle.into();
        let webhook = |name: &str, group: &str, resource: &str, namespaces, objects| {
            json!({
                "name": webhook_name(name),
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
        let others = skipping(self.skipped.iter().map(Text::as_str).collect());
        let seen =
            if self.skipped.is_empty() { json!({}) } else { json!({"matchExpressions": [others]}) };
        let probed = json!({"matchLabels": {NAMESPACE_LABEL: PROBED_NAMESPACE}});
        let marked = json!({"matchLabels": {PROBE_LABEL: self.mark}});
        [
            webhook("pods", "", "pods", seen, json!({})),
            webhook("probe", AUTOSCALING_GROUP, PROBED, probed, marked),
        ]
    }
}

fn webhook_name(name: &str) -> String {
    format!("{name}.autoscaler.kubefit")
}

fn skipping(namespaces: Vec<&str>) -> Value {
    json!({"key": NAMESPACE_LABEL, "operator": "NotIn", "values": namespaces})
}

/// The selector, with those of our requirements that it lacks.
fn narrowed(mut selector: Value, ours: &Value) -> Value {
    if let Some(labels) = ours.get("matchLabels") {
        overlay(&mut selector["matchLabels"], labels);
    }
    for expression in items(&ours["matchExpressions"]) {
        let present = items(&selector["matchExpressions"]);
        if !present.contains(expression) {
            selector["matchExpressions"] = present.iter().chain([expression]).cloned().collect();
        }
    }
    selector
}

/// Sets our fields in a mapping, and leaves its others.
fn overlay(mapping: &mut Value, ours: &Value) {
    let fields = [&*mapping, ours].into_iter().filter_map(Value::as_object).flatten();
    *mapping = Value::Object(fields.map(|(key, value)| (key.clone(), value.clone())).collect());
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Charts rename the configuration, but not the webhook in it.
pub(super) fn is_stock(configuration: &Value) -> bool {
    STOCK_CONFIGURATIONS.iter().any(|name| configuration["metadata"]["name"] == *name)
        || items(&configuration["webhooks"]).iter().any(|it| it["name"] == STOCK_WEBHOOK)
}
