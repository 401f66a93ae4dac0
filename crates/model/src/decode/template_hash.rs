//! A hash of a whole pod template, the same for a manifest and for what the API server stores.
//!
//! Snapshots record it, so a change to the hash of any template is a change of their format.

use serde_json::{Map, Value};

use crate::{Quantity, stable_hash};

type Fields = Map<String, Value>;

/// What Jobs' controllers and `kubectl rollout restart` add, and applying a manifest leaves alone.
const ADDED_TO_METADATA: &[&str] = &[
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
    "kubectl.kubernetes.io/restartedAt",
];

/// `None` if `json` is not a mapping.
pub(super) fn template_hash(json: &str) -> Option<u64> {
    let mut template: Fields = serde_json::from_str(json).ok()?;
    if let Some(Value::Object(metadata)) = template.get_mut("metadata") {
        for texts in metadata.values_mut().filter_map(Value::as_object_mut) {
            texts.retain(|key, _| !ADDED_TO_METADATA.contains(&key.as_str()));
        }
    }
    if let Some(Value::Object(spec)) = template.get_mut("spec") {
        settle_spec(spec);
    }
    settle_fields("template", &mut template);
    Some(stable_hash(&Value::Object(template).to_string()))
}

/// Takes out the defaults that depend on another field.
fn settle_spec(spec: &mut Fields) {
    if let Some(alias) = spec.remove("serviceAccount")
        && spec.get("serviceAccountName").is_none_or(is_empty)
    {
        spec.insert("serviceAccountName".into(), alias);
    }
    let host_network = spec.get("hostNetwork").is_some_and(|it| it == true);
    for list in ["containers", "initContainers"] {
        for container in mappings(spec.get_mut(list)) {
            drop_default_pull_policy(container, "image", "imagePullPolicy");
            // Under hostNetwork it can only repeat containerPort, as older servers made it do.
            for port in mappings(container.get_mut("ports")).filter(|_| host_network) {
                port.remove("hostPort");
            }
        }
    }
    for volume in mappings(spec.get_mut("volumes")) {
        if let Some(Value::Object(image)) = volume.get_mut("image") {
            drop_default_pull_policy(image, "reference", "pullPolicy");
        }
    }
}

fn mappings(list: Option<&mut Value>) -> impl Iterator<Item = &mut Fields> {
    list.and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
}

fn drop_default_pull_policy(fields: &mut Fields, image_field: &str, policy_field: &str) {
    let image = fields.get(image_field).and_then(Value::as_str).unwrap_or_default();
    let (name, is_pinned) = image.split_once('@').map_or((image, false), |(name, _)| (name, true));
    let tag = name.rsplit_once(':').map(|(_, tag)| tag).filter(|tag| !tag.contains('/'));
    let is_latest = tag.map_or(!is_pinned && !name.is_empty(), |tag| tag == "latest");
    let default = if is_latest { "Always" } else { "IfNotPresent" };
    if fields.get(policy_field).is_some_and(|policy| policy == default) {
        fields.remove(policy_field);
    }
}

/// `name` is the field that holds the value, or the list that it is in.
fn settle(name: &str, value: &mut Value) {
    match value {
        Value::Object(fields) => settle_fields(name, fields),
        Value::Array(items) => items.iter_mut().for_each(|item| settle(name, item)),
        _ if matches!(name, "sizeLimit" | "divisor") => settle_quantity(value),
        Value::Number(number) if number.is_f64() => {
            *value = (number.as_f64().unwrap_or_default() as i64).into();
        }
        _ => {}
    }
}

fn settle_fields(name: &str, fields: &mut Fields) {
    match name {
        "requests" | "limits" | "overhead" => fields.values_mut().for_each(settle_quantity),
        // In these the keys are the user's, and an empty value counts.
        "labels" | "annotations" | "nodeSelector" | "matchLabels" | "volumeAttributes"
        | "options" => {
            fields.values_mut().filter(|it| it.is_null()).for_each(|it| *it = "".into());
        }
        _ => fields.retain(|key, value| {
            settle(key, value);
            // An empty selector selects everything, and an absent one nothing.
            let selects = value.is_object() && key.ends_with("Selector") && key != "nodeSelector";
            selects || !(is_empty(value) || is_default(name, key, value))
        }),
    }
    fields.sort_keys();
}

fn settle_quantity(value: &mut Value) {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    if let Ok(quantity) = text.trim().parse::<Quantity>() {
        *value = quantity.millis().to_string().into();
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Whether the API server stores the same with this field as without it.
fn is_default(parent: &str, key: &str, value: &Value) -> bool {
    match (parent, key) {
        ("spec", "restartPolicy") => value == "Always",
        ("spec", "dnsPolicy") => value == "ClusterFirst",
        ("spec", "schedulerName") => value == "default-scheduler",
        ("spec", "terminationGracePeriodSeconds") => value == 30,
        ("spec", "enableServiceLinks") => value == true,
        ("spec", "hostNetwork" | "hostPID" | "hostIPC") => value == false,
        ("spec", "volumeMode") => value == "Filesystem",
        ("ports", "protocol") => value == "TCP",
        ("httpGet", "path") => value == "/",
        ("httpGet", "scheme") => value == "HTTP",
        ("fieldRef", "apiVersion") => value == "v1",
        ("resourceFieldRef", "divisor") => value == "0",
        ("serviceAccountToken", "expirationSeconds") => value == 3600,
        ("iscsi", "iscsiInterface") => value == "default",
        ("rbd", "pool") => value == "rbd",
        ("rbd", "user") => value == "admin",
        ("rbd", "keyring") => value == "/etc/ceph/keyring",
        ("azureDisk", "cachingMode") => value == "ReadWrite",
        ("azureDisk", "fsType") => value == "ext4",
        ("azureDisk", "kind") => value == "Shared",
        ("scaleIO", "storageMode") => value == "ThinProvisioned",
        ("scaleIO", "fsType") => value == "xfs",
        (_, "terminationMessagePath") => value == "/dev/termination-log",
        (_, "terminationMessagePolicy") => value == "File",
        (_, "defaultMode") => value == 0o644,
        (_, "readOnly" | "stdin" | "stdinOnce" | "tty") => value == false,
        (_, "chapAuthDiscovery" | "chapAuthSession" | "sslEnabled") => value == false,
        (_, "hostPort" | "initialDelaySeconds" | "partition" | "lun") => value == 0,
        (_, "timeoutSeconds" | "successThreshold") => value == 0 || value == 1,
        (_, "periodSeconds") => value == 0 || value == 10,
        (_, "failureThreshold") => value == 0 || value == 3,
        _ => false,
    }
}
