//! Fields of a manifest that the API does not have.

use kubefit_model::{Kind, SNAPSHOT_GROUP, WorkloadKind};

use kubefit_model::json;

/// So that a manifest of nothing but unknown fields stays quick to read.
const MOST_IN_AN_OBJECT: usize = 20;
const LONGEST_NAME: usize = 100;

pub struct UnknownField {
    pub path: String,
    /// No newer Kubernetes will have it: it is too like a field that there is.
    pub is_misspelt: bool,
}

/// The fields of a mapping, or of each item of a list.
struct Schema {
    /// Those that are not looked into, with spaces between.
    plain: &'static str,
    inner: &'static [(&'static str, &'static Schema)],
}

const fn of(plain: &'static str, inner: &'static [(&'static str, &'static Schema)]) -> Schema {
    Schema { plain, inner }
}

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

const METADATA: Schema = of(
    "annotations creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers \
     generateName generation labels managedFields name namespace ownerReferences resourceVersion \
     selfLink uid",
    &[],
);
const REQUIREMENT: Schema = of("key operator values", &[]);
const SELECTOR: Schema = of("matchLabels", &[("matchExpressions", &REQUIREMENT)]);
const RESOURCES: Schema = of("claims limits requests", &[]);

const CONTAINER: Schema = of(
    "args command env envFrom image imagePullPolicy lifecycle livenessProbe name readinessProbe \
     resizePolicy restartPolicy restartPolicyRules securityContext startupProbe stdin stdinOnce \
     terminationMessagePath terminationMessagePolicy tty volumeDevices volumeMounts workingDir",
    &[
        ("resources", &RESOURCES),
        ("ports", &of("containerPort hostIP hostPort name protocol", &[])),
    ],
);

const NODE_TERM: Schema =
    of("", &[("matchExpressions", &REQUIREMENT), ("matchFields", &REQUIREMENT)]);
const NODE_AFFINITY: Schema = of(
    "",
    &[
        (REQUIRED, &of("", &[("nodeSelectorTerms", &NODE_TERM)])),
        (PREFERRED, &of("weight", &[("preference", &NODE_TERM)])),
    ],
);
const POD_TERM: Schema = of(
    "matchLabelKeys mismatchLabelKeys namespaces topologyKey",
    &[("labelSelector", &SELECTOR), ("namespaceSelector", &SELECTOR)],
);
const POD_AFFINITY: Schema =
    of("", &[(REQUIRED, &POD_TERM), (PREFERRED, &of("weight", &[("podAffinityTerm", &POD_TERM)]))]);
const AFFINITY: Schema = of(
    "",
    &[
        ("nodeAffinity", &NODE_AFFINITY),
        ("podAffinity", &POD_AFFINITY),
        ("podAntiAffinity", &POD_AFFINITY),
    ],
);
const SPREAD: Schema = of(
    "matchLabelKeys maxSkew minDomains nodeAffinityPolicy nodeTaintsPolicy topologyKey \
     whenUnsatisfiable",
    &[("labelSelector", &SELECTOR)],
);

const POD_SPEC: Schema = of(
    "activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks \
     ephemeralContainers evictionResponders hostAliases hostIPC hostNetwork hostPID hostUsers \
     hostname hostnameOverride imagePullSecrets nodeName nodeSelector os overhead \
     preemptionPolicy priority priorityClassName readinessGates resourceClaims restartPolicy \
     runtimeClassName schedulerName schedulingGates schedulingGroup securityContext \
     serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain \
     terminationGracePeriodSeconds volumes workloadRef",
    &[
        ("affinity", &AFFINITY),
        ("containers", &CONTAINER),
        ("initContainers", &CONTAINER),
        ("resources", &RESOURCES),
        ("tolerations", &of("effect key operator tolerationSeconds value", &[])),
        ("topologySpreadConstraints", &SPREAD),
    ],
);
const TEMPLATE: Schema = of("", &[("metadata", &METADATA), ("spec", &POD_SPEC)]);

const STRATEGY: Schema = of("type", &[("rollingUpdate", &of("maxSurge maxUnavailable", &[]))]);
const DEPLOYMENT: Schema = of(
    "minReadySeconds paused progressDeadlineSeconds replicas revisionHistoryLimit",
    &[("selector", &SELECTOR), ("template", &TEMPLATE), ("strategy", &STRATEGY)],
);
const REPLICA_SET: Schema =
    of("minReadySeconds replicas", &[("selector", &SELECTOR), ("template", &TEMPLATE)]);
const REPLICATION_CONTROLLER: Schema =
    of("minReadySeconds replicas selector", &[("template", &TEMPLATE)]);
const DAEMON_SET: Schema = of(
    "minReadySeconds revisionHistoryLimit",
    &[("selector", &SELECTOR), ("template", &TEMPLATE), ("updateStrategy", &STRATEGY)],
);
const CLAIM_SPEC: Schema = of(
    "accessModes dataSource dataSourceRef storageClassName volumeAttributesClassName volumeMode \
     volumeName",
    &[("resources", &RESOURCES), ("selector", &SELECTOR)],
);
const STATEFUL_SET: Schema = of(
    "minReadySeconds ordinals persistentVolumeClaimRetentionPolicy podManagementPolicy replicas \
     revisionHistoryLimit serviceName",
    &[
        ("selector", &SELECTOR),
        ("template", &TEMPLATE),
        ("updateStrategy", &of("type", &[("rollingUpdate", &of("maxUnavailable partition", &[]))])),
        (
            "volumeClaimTemplates",
            &of(OF_AN_OBJECT, &[("metadata", &METADATA), ("spec", &CLAIM_SPEC)]),
        ),
    ],
);
const JOB: Schema = of(
    "activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode completions managedBy \
     manualSelector maxFailedIndexes parallelism podFailurePolicy podReplacementPolicy scheduling \
     successPolicy suspend ttlSecondsAfterFinished",
    &[("selector", &SELECTOR), ("template", &TEMPLATE)],
);
const CRON_JOB: Schema = of(
    "concurrencyPolicy failedJobsHistoryLimit schedule startingDeadlineSeconds \
     successfulJobsHistoryLimit suspend timeZone",
    &[("jobTemplate", &of("", &[("metadata", &METADATA), ("spec", &JOB)]))],
);
const ROLLOUT: Schema = of(
    "analysis minReadySeconds paused progressDeadlineAbort progressDeadlineSeconds replicas \
     restartAt revisionHistoryLimit rollbackWindow strategy workloadRef",
    &[("selector", &SELECTOR), ("template", &TEMPLATE)],
);
const DEVICE_REQUEST_FIELDS: &str =
    "adminAccess allocationMode capacity count deviceClassName name selectors tolerations";
const EXACT_REQUEST: Schema = of(DEVICE_REQUEST_FIELDS, &[]);
const DEVICE_REQUEST: Schema =
    of(DEVICE_REQUEST_FIELDS, &[("exactly", &EXACT_REQUEST), ("firstAvailable", &EXACT_REQUEST)]);
const DEVICES: Schema = of(
    "config",
    &[
        ("requests", &DEVICE_REQUEST),
        ("constraints", &of("distinctAttribute matchAttribute requests", &[])),
    ],
);
const RESOURCE_CLAIM: Schema = of("", &[("devices", &DEVICES)]);
const CLAIM_TEMPLATE: Schema = of("", &[("metadata", &METADATA), ("spec", &RESOURCE_CLAIM)]);
/// Of all three APIs.
const POD_GROUP: Schema = of(
    "disruptionMode minMember minResources minTaskMember networkTopology parentCompositePodGroupName \
     podGroupTemplateRef preemptionPolicy priority priorityClassName queue resourceClaims \
     scheduleTimeoutSeconds subGroupPolicy workloadRef",
    &[
        ("schedulingPolicy", &of("basic", &[("gang", &of("minCount", &[]))])),
        ("schedulingConstraints", &of("", &[("topology", &of("key", &[]))])),
    ],
);
const OF_AN_OBJECT: &str = "apiVersion kind status";

/// Of the manifest `json`. Only pods, workloads, device claims and PodGroups have any.
pub fn find(kind: &Kind, json: &[u8]) -> Vec<UnknownField> {
    let spec = match kind {
        Kind::Pod => &POD_SPEC,
        Kind::Workload(WorkloadKind::Deployment) => &DEPLOYMENT,
        Kind::Workload(WorkloadKind::ReplicaSet) => &REPLICA_SET,
        Kind::Workload(WorkloadKind::ReplicationController) => &REPLICATION_CONTROLLER,
        Kind::Workload(WorkloadKind::StatefulSet) => &STATEFUL_SET,
        Kind::Workload(WorkloadKind::DaemonSet) => &DAEMON_SET,
        Kind::Workload(WorkloadKind::Job) => &JOB,
        Kind::Workload(WorkloadKind::CronJob) => &CRON_JOB,
        Kind::Workload(WorkloadKind::Rollout) => &ROLLOUT,
        Kind::ResourceClaim => &RESOURCE_CLAIM,
        Kind::ClaimTemplate => &CLAIM_TEMPLATE,
        Kind::PodGroup(_) => &POD_GROUP,
        _ => return Vec::new(),
    };
    let mut found = Vec::new();
    let inner = [("metadata", &METADATA), ("spec", spec)];
    walk(json, OF_AN_OBJECT, &inner, "", &mut found);
    found
}

fn walk(
    json: &[u8],
    plain: &str,
    inner: &[(&str, &Schema)],
    at: &str,
    found: &mut Vec<UnknownField>,
) {
    for (key, value) in json::members(json) {
        let (key, value) =
            (String::from_utf8_lossy(&key[..key.len().min(LONGEST_NAME)]), &json[value]);
        if let Some((_, it)) = inner.iter().find(|(name, _)| *name == key) {
            walk(value, it.plain, it.inner, &format!("{at}{key}."), found);
            for (index, item) in json::elements(value).enumerate() {
                walk(&value[item], it.plain, it.inner, &format!("{at}{key}[{index}]."), found);
            }
        } else if !plain.split(' ').any(|name| name == key)
            && !key.starts_with(SNAPSHOT_GROUP)
            && found.len() < MOST_IN_AN_OBJECT
        {
            let mut siblings = plain.split_whitespace().chain(inner.iter().map(|(name, _)| *name));
            // Templates leave empty fields behind, by which nobody meant anything.
            let is_misspelt = !matches!(value, b"null" | b"{}" | b"[]")
                && (siblings.any(|name| is_near(&key, name)) || is_field_elsewhere(&key));
            found.push(UnknownField { path: format!("{at}{key}"), is_misspelt });
        }
    }
}

fn is_near(key: &str, name: &str) -> bool {
    let (key, name) = (key.replace(['-', '_'], "").to_lowercase(), name.to_lowercase());
    let slips = match name.len() {
        ..4 => 0,
        4..8 => 1,
        _ => 2,
    };
    // An affinity's long names are often cut short, or end otherwise.
    let stem =
        name.find("scheduling").filter(|_| name.ends_with("execution")).map(|at| &name[..at]);
    strsim::osa_distance(&key, &name) <= slips || stem.is_some_and(|stem| key.starts_with(stem))
}

fn is_field_elsewhere(key: &str) -> bool {
    fn has(schema: &Schema, key: &str) -> bool {
        schema.plain.split_whitespace().any(|name| name.eq_ignore_ascii_case(key))
            || schema.inner.iter().any(|(name, it)| name.eq_ignore_ascii_case(key) || has(it, key))
    }
    [&DEPLOYMENT, &STATEFUL_SET, &CRON_JOB].iter().any(|schema| has(schema, key))
}
