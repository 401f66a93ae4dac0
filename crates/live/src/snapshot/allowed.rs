//! The allow-list: every field that a snapshot holds. What is not named here is left out.
//!
//! Stored snapshots must serve later releases, so it has more than today's decoder reads: what
//! sizing, resizing, drains, rollouts and NUMA placement rest on.

use super::keep::{Keep, keep};

const ANNOTATIONS: Keep = keep! {
    "kubefit/*",
    "kubernetes.io/config.mirror",
    "helm.sh/hook",
    "argocd.argoproj.io/hook",
    "kubectl.kubernetes.io/restartedAt",
    "sidecar.istio.io/inject",
    "sidecar.istio.io/proxyCPU",
    "sidecar.istio.io/proxyCPULimit",
    "sidecar.istio.io/proxyMemory",
    "sidecar.istio.io/proxyMemoryLimit",
    "sidecar.istio.io/status": Keep::Blank,
    "linkerd.io/inject",
    "config.linkerd.io/proxy-cpu-request",
    "config.linkerd.io/proxy-cpu-limit",
    "config.linkerd.io/proxy-memory-request",
    "config.linkerd.io/proxy-memory-limit",
    "controller.kubernetes.io/pod-deletion-cost",
    "deployment.kubernetes.io/revision",
    "scheduler.alpha.kubernetes.io/node-selector",
    "scheduler.alpha.kubernetes.io/defaultTolerations",
    "openshift.io/node-selector",
    "cluster-autoscaler.kubernetes.io/safe-to-evict",
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
    "karpenter.sh/do-not-disrupt",
    "scheduling.k8s.io/group-name",
    "scheduling.volcano.sh/group-name",
    "volcano.sh/task-spec",
    "vpaObservedContainers",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "storage.alpha.kubernetes.io/migrated-plugins",
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
    "volume.beta.kubernetes.io/storage-class",
    "volume.kubernetes.io/selected-node",
};

pub const METADATA: Keep = keep! {
    "name", "generateName", "namespace", "uid", "resourceVersion", "generation",
    "creationTimestamp", "deletionTimestamp", "labels",
    "annotations": ANNOTATIONS,
    "ownerReferences": keep! { "apiVersion", "kind", "name", "uid", "controller" },
};

/// A message is free text, into which a controller or a container can copy anything.
const CONDITION: Keep = keep! { "type", "status", "reason", "observedGeneration" };

const CONTAINER: Keep = keep! {
    "name", "image", "resources", "resizePolicy", "restartPolicy", "restartPolicyRules",
    "volumeMounts": Keep::Having("bindMountOptions"),
    "ports": keep! { "containerPort", "hostPort", "hostIP": Keep::Masked, "protocol" },
};

const CLAIM_SPEC: Keep = keep! {
    "accessModes", "resources", "selector", "storageClassName", "volumeAttributesClassName",
    "volumeMode", "volumeName",
};
const CLAIM_TEMPLATE: Keep = keep! { "metadata": METADATA, "spec": CLAIM_SPEC };

const DISK: Keep = keep! {
    "volumeID", "diskURI", "pdName", "iqn", "image", "pool", "readOnly", "monitors": Keep::Masked,
};

/// The fields given, and the sources that pods and PersistentVolumes have in common.
macro_rules! with_sources {
    ($($field:tt)*) => {
        keep! {
            $($field)*
            "csi": keep! { "driver", "volumeHandle": Keep::Masked },
            "hostPath": keep! {}, "nfs": keep! {},
            "awsElasticBlockStore": DISK, "azureDisk": DISK, "cinder": DISK,
            "gcePersistentDisk": DISK, "iscsi": DISK, "portworxVolume": DISK, "rbd": DISK,
        }
    };
}

const POD_SPEC: Keep = keep! {
    "containers": CONTAINER, "initContainers": CONTAINER, "resources", "overhead",
    "nodeName", "nodeSelector", "affinity", "topologySpreadConstraints", "tolerations",
    "schedulerName", "schedulingGates", "priority", "priorityClassName", "preemptionPolicy",
    "runtimeClassName", "resourceClaims", "hostNetwork", "hostUsers", "schedulingGroup", "workloadRef",
    "os", "restartPolicy",
    "activeDeadlineSeconds", "terminationGracePeriodSeconds",
    "volumes": with_sources! {
        "name", "persistentVolumeClaim", "emptyDir", "image",
        "ephemeral": keep! { "volumeClaimTemplate": CLAIM_TEMPLATE },
    },
};

const CONTAINER_STATE: Keep = keep! {
    "waiting": keep! { "reason" },
    "running": keep! { "startedAt" },
    "terminated": keep! { "reason", "exitCode", "startedAt", "finishedAt" },
};

const CONTAINER_STATUS: Keep = keep! {
    "name", "ready", "started", "restartCount", "allocatedResources", "resources",
    "state": CONTAINER_STATE, "lastState": CONTAINER_STATE,
};

/// The scheduler's refusal and the kubelet's reason to put off a resize are worth their text.
const POD_CONDITION: Keep = Keep::ByType {
    whole: &["PodScheduled", "PodResizePending"],
    otherwise: &keep! { "type", "status", "reason", "observedGeneration", "lastTransitionTime" },
};

pub const POD: Keep = keep! {
    "spec": POD_SPEC,
    "status": keep! {
        "phase", "reason", "qosClass", "startTime", "nominatedNodeName", "observedGeneration",
        "resize", "resources", "allocatedResources", "nodeAllocatableResourceClaimStatuses",
        "resourceClaimStatuses", "extendedResourceClaimStatus", "conditions": POD_CONDITION,
        "containerStatuses": CONTAINER_STATUS, "initContainerStatuses": CONTAINER_STATUS,
    },
};

const POD_TEMPLATE: Keep = keep! { "metadata": METADATA, "spec": POD_SPEC };

const WORKLOAD_SPEC: Keep = keep! {
    "replicas", "selector", "strategy", "updateStrategy", "minReadySeconds", "paused",
    "progressDeadlineSeconds", "podManagementPolicy", "ordinals", "serviceName",
    "backoffLimit", "backoffLimitPerIndex", "podFailurePolicy",
    "parallelism", "completions", "completionMode", "scheduling", "suspend", "activeDeadlineSeconds",
    "template": POD_TEMPLATE, "volumeClaimTemplates": CLAIM_TEMPLATE,
};

pub const WORKLOAD: Keep = keep! {
    "spec": WORKLOAD_SPEC,
    "status": keep! {
        "observedGeneration", "replicas", "readyReplicas", "availableReplicas", "updatedReplicas",
        "currentRevision", "updateRevision", "desiredNumberScheduled", "numberReady",
        "updatedNumberScheduled", "active", "succeeded", "failed", "conditions": CONDITION,
    },
};

/// Its steps and analyses can hold queries and credentials.
pub const ROLLOUT: Keep = keep! {
    "spec": keep! {
        "replicas", "selector", "paused", "minReadySeconds", "template": POD_TEMPLATE,
        "workloadRef": keep! { "apiVersion", "kind", "name" },
        "strategy": keep! {
            "blueGreen": keep! {},
            "canary": keep! {
                "maxSurge", "maxUnavailable", "dynamicStableScale", "trafficRouting": keep! {},
            },
        },
    },
    "status": keep! { "replicas", "readyReplicas", "updatedReplicas", "conditions": CONDITION },
};

pub const CRON_JOB: Keep = keep! {
    "spec": keep! {
        "schedule", "timeZone", "concurrencyPolicy", "suspend",
        "jobTemplate": keep! { "metadata": METADATA, "spec": WORKLOAD_SPEC },
    },
};

pub const NODE: Keep = keep! {
    "spec": keep! { "taints", "unschedulable", "podPreemptionPolicy" },
    "status": keep! {
        "allocatable", "capacity", "images", "declaredFeatures", "conditions": CONDITION,
        "nodeInfo": keep! { "kubeletVersion", "architecture", "operatingSystem" },
    },
};

pub const NODE_POOL: Keep = keep! {
    "spec": keep! {
        "weight", "limits", "replicas", "disruption",
        "template": keep! {
            "metadata": keep! { "labels" },
            "spec": keep! { "requirements", "taints", "startupTaints", "nodeClassRef" },
        },
    },
    "status": keep! { "resources", "conditions": CONDITION },
};

pub const NAMESPACE: Keep = keep! { "status": keep! { "phase" } };
pub const SERVICE: Keep = keep! { "spec": keep! { "selector" } };

pub const CLAIM: Keep = keep! { "spec": CLAIM_SPEC, "status": keep! { "phase", "capacity" } };

pub const VOLUME: Keep = keep! {
    "spec": with_sources! {
        "accessModes", "capacity", "nodeAffinity", "storageClassName", "volumeAttributesClassName",
        "volumeMode", "persistentVolumeReclaimPolicy", "local": keep! {},
        "claimRef": keep! { "namespace", "name", "uid" },
    },
    "status": keep! { "phase" },
};

pub const STORAGE_CLASS: Keep =
    keep! { "provisioner", "volumeBindingMode", "allowedTopologies", "reclaimPolicy" };
pub const CSI_NODE: Keep =
    keep! { "spec": keep! { "drivers": keep! { "name", "allocatable", "topologyKeys" } } };
pub const CSI_DRIVER: Keep = keep! { "spec": keep! { "storageCapacity", "attachRequired", "preventPodSchedulingIfMissing" } };
pub const STORAGE_CAPACITY: Keep =
    keep! { "storageClassName", "nodeTopology", "capacity", "maximumVolumeSize" };

pub const ATTACHMENT: Keep = keep! {
    "spec": keep! { "nodeName", "attacher", "source": keep! { "persistentVolumeName" } },
    "status": keep! { "attached" },
};

pub const LIMIT_RANGE: Keep = keep! { "spec": keep! { "limits" } };
pub const RUNTIME_CLASS: Keep = keep! { "overhead", "scheduling" };
pub const PRIORITY_CLASS: Keep = keep! { "value", "globalDefault", "preemptionPolicy" };

pub const QUOTA: Keep = keep! {
    "spec": keep! { "hard", "scopes", "scopeSelector" },
    "status": keep! { "hard", "used" },
};

pub const BUDGET: Keep = keep! {
    "spec": keep! { "selector", "minAvailable", "maxUnavailable", "unhealthyPodEvictionPolicy" },
    "status": keep! {
        "observedGeneration", "disruptionsAllowed", "disruptedPods", "currentHealthy",
        "desiredHealthy", "expectedPods",
    },
};

/// Other metrics than resources can hold queries.
pub const HORIZONTAL_AUTOSCALER: Keep = keep! {
    "spec": keep! {
        "scaleTargetRef", "minReplicas", "maxReplicas",
        "metrics": keep! { "type", "resource", "containerResource" },
    },
    "status": keep! { "currentReplicas", "desiredReplicas" },
};

/// A trigger's other settings hold addresses and queries.
pub const SCALED_OBJECT: Keep = keep! {
    "spec": keep! {
        "scaleTargetRef": keep! { "apiVersion", "kind", "name" },
        "minReplicaCount", "maxReplicaCount",
        "triggers": keep! { "type", "metricType", "metadata": keep! { "type", "containerName" } },
    },
};

pub const VERTICAL_AUTOSCALER: Keep = keep! {
    "spec": keep! { "targetRef", "updatePolicy", "resourcePolicy", "recommenders", "startupBoost" },
    "status": keep! { "observedGeneration", "recommendation", "conditions": CONDITION },
};

pub const TOPOLOGY: Keep = keep! { "topologyPolicies", "attributes", "zones" };

/// Its configuration is opaque, and may hold anything.
pub const DEVICE_CLASS: Keep = keep! { "spec": keep! { "extendedResourceName", "selectors" } };

/// So is a claim's, and so are the data that drivers put in its status.
const RESOURCE_CLAIM_SPEC: Keep = keep! { "devices": keep! { "requests", "constraints" } };

pub const RESOURCE_CLAIM: Keep = keep! {
    "spec": RESOURCE_CLAIM_SPEC,
    "status": keep! {
        "reservedFor",
        "allocation": keep! { "nodeSelector", "devices": keep! { "results" } },
        "devices": keep! { "driver", "pool", "device", "conditions": CONDITION },
    },
};

pub const RESOURCE_CLAIM_TEMPLATE: Keep = keep! { "spec": keep! { "spec": RESOURCE_CLAIM_SPEC } };

/// A selector may read any attribute of a device.
pub const WHOLE_SPEC: Keep = keep! { "spec" };

pub const POD_GROUP: Keep = keep! { "spec", "status": keep! { "phase", "succeeded" } };
