//! The kind of an object that does not state it, as dump tools write them.

use kubefit_model::{API_KINDS, ApiKind, Text};

use crate::item::Header;
use kubefit_model::json;

fn kinds() -> impl Iterator<Item = &'static ApiKind> {
    API_KINDS.iter().filter(|api| !api.short_name.is_empty())
}

/// The kind that `word` names: in any case, singular or plural.
pub fn kind_named(word: &str) -> Option<&'static str> {
    let is = |name: &str| word.trim().eq_ignore_ascii_case(name);
    kinds().find(|api| is(api.name) || is(api.plural)).map(|api| api.name)
}

/// From `metadata.selfLink`, which servers wrote until 1.20.
pub fn from_link(json: &[u8]) -> Option<Header> {
    let link = json::text_at(json, &["metadata", "selfLink"])?;
    let parts: Vec<&str> = link.split('/').collect();
    let (api_version, path) = match parts.as_slice() {
        ["", "api", version, path @ ..] => (Text::new(version), path),
        ["", "apis", group, version, path @ ..] => (format!("{group}/{version}").into(), path),
        _ => return None,
    };
    let (["namespaces", _, plural, _, ..] | [plural, _, ..]) = path else { return None };
    let kind = kind_named(plural).unwrap_or(plural);
    Some(Header { api_version: Some(api_version), kind: Some(kind.into()), is_page: false })
}

/// From fields that only one built-in kind has.
pub fn from_fields(json: &[u8]) -> Option<&'static str> {
    fn keys(json: &[u8]) -> Vec<&[u8]> {
        json::members(json).map(|(key, _)| key).collect()
    }
    let has = |keys: &[&[u8]], any: &[&str]| any.iter().any(|key| keys.contains(&key.as_bytes()));
    let spec = keys(json::get(json, &["spec"]).unwrap_or_default());
    if has(&spec, &["containers"]) {
        return Some("Pod");
    }
    let (top, status) = (keys(json), keys(json::get(json, &["status"]).unwrap_or_default()));
    let spec = |any: &[&str]| has(&spec, any);
    let status = |any: &[&str]| has(&status, any);
    let top = |any: &[&str]| has(&top, any) && !has(&top, &["spec"]);
    let has_template = spec(&["template"]);
    let selects_by = |key| json::get(json, &["spec", "selector", key]).is_some();
    let counts_labels = has_template && status(&["fullyLabeledReplicas"]);
    let is_budget = spec(&["minAvailable", "maxUnavailable"]);
    let signs = [
        ("CronJob", spec(&["jobTemplate"])),
        ("StatefulSet", has_template && spec(&["serviceName", "volumeClaimTemplates"])),
        ("Job", has_template && spec(&["backoffLimit", "completions", "parallelism"])),
        ("DaemonSet", has_template && status(&["desiredNumberScheduled"])),
        ("Deployment", has_template && spec(&["strategy", "progressDeadlineSeconds"])),
        (
            "ReplicaSet",
            counts_labels && (selects_by("matchLabels") || selects_by("matchExpressions")),
        ),
        ("ReplicationController", counts_labels),
        ("PersistentVolume", spec(&["accessModes"]) && spec(&["capacity"])),
        ("PersistentVolumeClaim", spec(&["accessModes"]) && spec(&["resources"])),
        ("Node", status(&["allocatable", "nodeInfo"])),
        ("Service", spec(&["clusterIP", "sessionAffinity"])),
        ("Namespace", spec(&["finalizers"])),
        ("LimitRange", spec(&["limits"])),
        ("ResourceQuota", spec(&["hard"])),
        ("PodDisruptionBudget", is_budget && spec(&["selector"]) && !has_template),
        ("HorizontalPodAutoscaler", spec(&["scaleTargetRef"]) && spec(&["maxReplicas"])),
        ("NodeResourceTopology", top(&["zones"]) && top(&["topologyPolicies", "attributes"])),
        ("CSINode", spec(&["drivers"])),
        ("CSIDriver", spec(&["attachRequired"])),
        ("VolumeAttachment", spec(&["attacher"])),
        ("StorageClass", top(&["provisioner"])),
        ("CSIStorageCapacity", top(&["storageClassName"])),
        ("RuntimeClass", top(&["handler"])),
        ("PriorityClass", top(&["value"]) && top(&["preemptionPolicy", "globalDefault"])),
    ];
    signs.into_iter().find(|(_, seen)| *seen).map(|(kind, _)| kind)
}

/// From names such as `Pods.json`, `apps_v1_replicasets.json` and `pvcs/shop.json`.
pub fn from_path(path: &str, json: &[u8]) -> Option<&'static str> {
    let kind = path.rsplit(['/', '\\']).take(3).enumerate().find_map(|(level, name)| {
        // A folder with a dot names an API group too: `nodes.longhorn.io`.
        let stem = if level == 0 { name.split('.').next()? } else { name };
        let word = stem.rsplit('_').next()?.replace('-', "").to_ascii_lowercase();
        let is_short = |short: &str| word == short || word.strip_suffix('s') == Some(short);
        let short = kinds().find(|api| level < 2 && is_short(api.short_name));
        kind_named(&word).or(short.map(|api| api.name))
    })?;
    // Metrics and events are filed under the name of what they describe.
    let has = |path: &[&str]| json::get(json, path).is_some();
    let plausible = match kind {
        "Pod" | "CronJob" => false,
        "Node" => has(&["status", "capacity"]),
        "Deployment"
        | "ReplicaSet"
        | "ReplicationController"
        | "StatefulSet"
        | "DaemonSet"
        | "Job" => has(&["spec", "template"]),
        "PriorityClass" => has(&["value"]),
        "NodeResourceTopology" => has(&["zones"]),
        _ => has(&["spec"]),
    };
    (plausible && (kind != "Namespace" || !has(&["metadata", "namespace"]))).then_some(kind)
}
