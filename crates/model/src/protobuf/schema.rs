//! The number, the name and the type of each field that `decode` reads. Fields keep their numbers for good.

use self::Type::*;
use crate::Heap;

pub(super) type Schema = &'static [(u32, &'static str, Type)];

pub(super) enum Type {
    /// Protobuf has an empty string where JSON has no field.
    Text,
    TextEvenIfEmpty,
    Integer,
    Flag,
    Time,
    Quantity,
    Labels,
    Annotations,
    Resources,
    Message(Schema),
    /// In JSON its fields are those of the message around it.
    Inline(Schema),
    List(&'static Type),
    /// Left out unless its bytes pass the test.
    Only(fn(&[u8]) -> bool, &'static Type),
}

const TEXTS: Type = List(&Text);
const PRESENT: Type = Message(&[]);
const NAMED: Type = Message(&[(1, "name", Text)]);
const TYPED: Type = Message(&[(1, "type", Text)]);
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

fn has_options(mount: &[u8]) -> bool {
    super::find(mount, MOUNT[0].0).is_some()
}

pub(super) const LIST_METADATA: Schema = &[(2, "resourceVersion", Text), (3, "continue", Text)];
pub(super) const STATUS: Schema = &[(3, "message", Text), (6, "code", Integer)];
const METADATA: Schema = &[
    (1, "name", Text),
    (2, "generateName", Text),
    (3, "namespace", Text),
    (5, "uid", Text),
    (6, "resourceVersion", Text),
    (7, "generation", Integer),
    (8, "creationTimestamp", Time),
    (9, "deletionTimestamp", Time),
    (11, "labels", Labels),
    (12, "annotations", Annotations),
    (13, "ownerReferences", List(&Message(OWNER))),
];
const OWNER: Schema = &[
    (1, "kind", Text),
    (3, "name", Text),
    (4, "uid", Text),
    (5, "apiVersion", Text),
    (6, "controller", Flag),
];
const SELECTOR: Schema =
    &[(1, "matchLabels", Labels), (2, "matchExpressions", List(&Message(REQUIREMENT)))];
const REQUIREMENT: Schema = &[(1, "key", Text), (2, "operator", Text), (3, "values", TEXTS)];
const REQUIREMENTS: Schema = &[(1, "limits", Resources), (2, "requests", Resources)];

pub(super) const POD: Schema = &[
    (1, "metadata", Message(METADATA)),
    (2, "spec", Message(POD_SPEC)),
    (3, "status", Message(POD_STATUS)),
];
const POD_SPEC: Schema = &[
    (1, "volumes", List(&Message(VOLUME))),
    (2, "containers", List(&Message(CONTAINER))),
    (5, "activeDeadlineSeconds", Integer),
    (7, "nodeSelector", Labels),
    (10, "nodeName", Text),
    (11, "hostNetwork", Flag),
    (12, "hostPID", Flag),
    (13, "hostIPC", Flag),
    (14, "securityContext", Message(POD_SECURITY)),
    (18, "affinity", Message(AFFINITY)),
    (19, "schedulerName", Text),
    (20, "initContainers", List(&Message(CONTAINER))),
    (22, "tolerations", List(&Message(TOLERATION))),
    (24, "priorityClassName", Text),
    (25, "priority", Integer),
    (29, "runtimeClassName", Text),
    (31, "preemptionPolicy", Text),
    (32, "overhead", Resources),
    (33, "topologySpreadConstraints", List(&Message(SPREAD))),
    (36, "os", NAMED),
    (37, "hostUsers", Flag),
    (38, "schedulingGates", List(&NAMED)),
    (39, "resourceClaims", List(&Message(POD_CLAIM))),
    (40, "resources", Message(REQUIREMENTS)),
    (42, "workloadRef", PRESENT),
    (43, "schedulingGroup", Message(&[(1, "podGroupName", Text)])),
];
const POD_CLAIM: Schema =
    &[(1, "name", Text), (3, "resourceClaimName", Text), (4, "resourceClaimTemplateName", Text)];
const TOLERATION: Schema = &[
    (1, "key", Text),
    (2, "operator", Text),
    (3, "value", Text),
    (4, "effect", Text),
    (5, "tolerationSeconds", Integer),
];
const SPREAD: Schema = &[
    (1, "maxSkew", Integer),
    (2, "topologyKey", Text),
    (3, "whenUnsatisfiable", Text),
    (4, "labelSelector", Message(SELECTOR)),
    (5, "minDomains", Integer),
    (6, "nodeAffinityPolicy", Text),
    (7, "nodeTaintsPolicy", Text),
    (8, "matchLabelKeys", TEXTS),
];
const AFFINITY: Schema = &[
    (1, "nodeAffinity", Message(NODE_AFFINITY)),
    (2, "podAffinity", Message(POD_AFFINITY)),
    (3, "podAntiAffinity", Message(POD_AFFINITY)),
];
const NODE_AFFINITY: Schema = &[
    (1, REQUIRED, Message(&[(1, "nodeSelectorTerms", List(&Message(NODE_TERM)))])),
    (
        2,
        PREFERRED,
        List(&Message(&[(1, "weight", Integer), (2, "preference", Message(NODE_TERM))])),
    ),
];
const NODE_TERM: Schema = &[
    (1, "matchExpressions", List(&Message(REQUIREMENT))),
    (2, "matchFields", List(&Message(REQUIREMENT))),
];
const POD_AFFINITY: Schema = &[
    (1, REQUIRED, List(&Message(POD_TERM))),
    (
        2,
        PREFERRED,
        List(&Message(&[(1, "weight", Integer), (2, "podAffinityTerm", Message(POD_TERM))])),
    ),
];
const POD_TERM: Schema = &[
    (1, "labelSelector", Message(SELECTOR)),
    (2, "namespaces", TEXTS),
    (3, "topologyKey", Text),
    (4, "namespaceSelector", Message(SELECTOR)),
    (5, "matchLabelKeys", TEXTS),
    (6, "mismatchLabelKeys", TEXTS),
];

const CONTAINER: Schema = &[
    (1, "name", Text),
    (2, "image", Text),
    (3, "command", TEXTS),
    (4, "args", TEXTS),
    (6, "ports", List(&Message(PORT))),
    (7, "env", Only(Heap::may_be_in, &List(&Message(VARIABLE)))),
    (8, "resources", Message(REQUIREMENTS)),
    (9, "volumeMounts", Only(has_options, &List(&Message(MOUNT)))),
    (10, "livenessProbe", Message(PROBE)),
    (11, "readinessProbe", Message(PROBE)),
    (
        12,
        "lifecycle",
        Message(&[(1, "postStart", Message(HANDLER)), (2, "preStop", Message(HANDLER))]),
    ),
    (15, "securityContext", Message(SECURITY)),
    (19, "envFrom", List(&PRESENT)),
    (22, "startupProbe", Message(PROBE)),
    (23, "resizePolicy", List(&Message(&[(1, "resourceName", Text), (2, "restartPolicy", Text)]))),
    (24, "restartPolicy", Text),
    (25, "restartPolicyRules", List(&Message(&[(1, "action", Text)]))),
];
const PORT: Schema = &[
    (2, "hostPort", Integer),
    (3, "containerPort", Integer),
    (4, "protocol", Text),
    (5, "hostIP", Text),
];
const VARIABLE: Schema =
    &[(1, "name", Text), (2, "value", Text), (3, "valueFrom", Message(SOURCE))];
const SOURCE: Schema = &[(2, "resourceFieldRef", Message(&[(2, "resource", Text)]))];
const MOUNT: Schema = &[(8, "bindMountOptions", TEXTS)];
const PROBE: Schema = &[(1, "", Inline(HANDLER))];
const HANDLER: Schema = &[
    (2, "httpGet", Message(&[(3, "host", Text)])),
    (3, "tcpSocket", Message(&[(2, "host", Text)])),
];
const SECURITY: Schema = &[
    (1, "capabilities", Message(&[(1, "add", TEXTS), (2, "drop", TEXTS)])),
    (2, "privileged", Flag),
    (3, "seLinuxOptions", Message(SE_LINUX)),
    (4, "runAsUser", Integer),
    (5, "runAsNonRoot", Flag),
    (7, "allowPrivilegeEscalation", Flag),
    (9, "procMount", Text),
    (10, "windowsOptions", Message(WINDOWS)),
    (11, "seccompProfile", TYPED),
    (12, "appArmorProfile", TYPED),
];
const POD_SECURITY: Schema = &[
    (1, "seLinuxOptions", Message(SE_LINUX)),
    (2, "runAsUser", Integer),
    (3, "runAsNonRoot", Flag),
    (7, "sysctls", List(&NAMED)),
    (8, "windowsOptions", Message(WINDOWS)),
    (10, "seccompProfile", TYPED),
    (11, "appArmorProfile", TYPED),
];
const SE_LINUX: Schema = &[(1, "user", Text), (2, "role", Text), (3, "type", Text)];
const WINDOWS: Schema = &[(4, "hostProcess", Flag)];

const VOLUME: Schema = &[(1, "name", Text), (2, "", Inline(VOLUME_SOURCE))];
const VOLUME_SOURCE: Schema = &[
    (1, "hostPath", PRESENT),
    (3, "gcePersistentDisk", Message(&[(1, "pdName", Text), (4, "readOnly", Flag)])),
    (4, "awsElasticBlockStore", Message(&[(1, "volumeID", Text), (4, "readOnly", Flag)])),
    (5, "gitRepo", PRESENT),
    (7, "nfs", PRESENT),
    (8, "iscsi", Message(&[(2, "iqn", Text), (6, "readOnly", Flag)])),
    (9, "glusterfs", PRESENT),
    (10, "persistentVolumeClaim", Message(&[(1, "claimName", Text)])),
    (11, "rbd", Message(RBD)),
    (12, "flexVolume", PRESENT),
    (13, "cinder", Message(DISK)),
    (14, "cephfs", PRESENT),
    (15, "flocker", PRESENT),
    (17, "fc", PRESENT),
    (18, "azureFile", PRESENT),
    (20, "vsphereVolume", PRESENT),
    (21, "quobyte", PRESENT),
    (22, "azureDisk", Message(&[(2, "diskURI", Text), (5, "readOnly", Flag)])),
    (23, "photonPersistentDisk", PRESENT),
    (24, "portworxVolume", Message(DISK)),
    (25, "scaleIO", PRESENT),
    (27, "storageos", PRESENT),
    (29, "ephemeral", Message(&[(1, "volumeClaimTemplate", Message(CLAIM))])),
    (30, "image", Message(&[(1, "reference", Text)])),
];
const DISK: Schema = &[(1, "volumeID", Text), (3, "readOnly", Flag)];
const RBD: Schema =
    &[(1, "monitors", TEXTS), (2, "image", Text), (4, "pool", Text), (8, "readOnly", Flag)];

const POD_STATUS: Schema = &[
    (1, "phase", Text),
    (2, "conditions", List(&Message(POD_CONDITION))),
    (7, "startTime", Time),
    (8, "containerStatuses", List(&Message(CONTAINER_STATUS))),
    (10, "initContainerStatuses", List(&Message(CONTAINER_STATUS))),
    (11, "nominatedNodeName", Text),
    (14, "resize", Text),
    (15, "resourceClaimStatuses", List(&Message(MADE_CLAIM))),
    (18, "extendedResourceClaimStatus", Message(&[(2, "resourceClaimName", Text)])),
    (19, "allocatedResources", Resources),
    (20, "resources", Message(REQUIREMENTS)),
    (21, "nodeAllocatableResourceClaimStatuses", List(&Message(CLAIMED))),
];
const POD_CONDITION: Schema = &[
    (1, "type", Text),
    (2, "status", Text),
    (5, "reason", Text),
    (6, "message", Text),
    (7, "observedGeneration", Integer),
];
const MADE_CLAIM: Schema = &[(1, "name", Text), (2, "resourceClaimName", Text)];
const CLAIMED: Schema = &[
    (2, "containers", TEXTS),
    (3, "resources", Resources),
    (4, "mapping", List(&Message(&[(1, "name", Text), (2, "quantity", Quantity)]))),
    (
        5,
        "overhead",
        List(&Message(&[
            (1, "name", Text),
            (2, "perPod", Quantity),
            (3, "perContainer", Quantity),
        ])),
    ),
];
const CONTAINER_STATUS: Schema = &[
    (1, "name", Text),
    (2, "state", Message(STATE)),
    (3, "lastState", Message(STATE)),
    (5, "restartCount", Integer),
    (10, "allocatedResources", Resources),
    (11, "resources", Message(REQUIREMENTS)),
];
const STATE: Schema = &[
    (1, "waiting", Message(&[(1, "reason", Text)])),
    (
        3,
        "terminated",
        Message(&[(3, "reason", Text), (5, "startedAt", Time), (6, "finishedAt", Time)]),
    ),
];

pub(super) const NODE: Schema = &[
    (1, "metadata", Message(METADATA)),
    (2, "spec", Message(NODE_SPEC)),
    (3, "status", Message(NODE_STATUS)),
];
const NODE_SPEC: Schema = &[
    (4, "unschedulable", Flag),
    (5, "taints", List(&Message(&[(1, "key", Text), (2, "value", Text), (3, "effect", Text)]))),
    (8, "podPreemptionPolicy", PRESENT),
];
const NODE_STATUS: Schema = &[
    (1, "capacity", Resources),
    (2, "allocatable", Resources),
    (4, "conditions", List(&Message(&[(1, "type", Text), (2, "status", Text)]))),
    (7, "nodeInfo", Message(&[(7, "kubeletVersion", Text)])),
    (8, "images", List(&Message(&[(1, "names", TEXTS), (2, "sizeBytes", Integer)]))),
    (14, "declaredFeatures", TEXTS),
];

pub(super) const REPLICA_SET: Schema = &[
    (1, "metadata", Message(METADATA)),
    (
        2,
        "spec",
        Message(&[
            (1, "replicas", Integer),
            (2, "selector", Message(SELECTOR)),
            (3, "template", Message(POD)),
        ]),
    ),
    (3, "status", Message(&[(6, "conditions", List(&Message(CONDITION)))])),
];
const CONDITION: Schema = &[(1, "type", Text), (2, "status", Text), (4, "reason", Text)];

pub(super) const CLAIM: Schema = &[
    (1, "metadata", Message(METADATA)),
    (2, "spec", Message(CLAIM_SPEC)),
    (3, "status", Message(&[(1, "phase", Text)])),
];
const CLAIM_SPEC: Schema = &[
    (1, "accessModes", TEXTS),
    (2, "resources", Message(REQUIREMENTS)),
    (3, "volumeName", Text),
    (4, "selector", Message(SELECTOR)),
    (5, "storageClassName", TextEvenIfEmpty),
    (6, "volumeMode", Text),
    (9, "volumeAttributesClassName", Text),
];
