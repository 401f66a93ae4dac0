//! The kinds that a snapshot holds, and the redaction of one object.

use kubefit_model::{
    HEAP_FIELD, Heap, Object, PodSpec, SECURITY_FIELD, TEMPLATE_HASH_ANNOTATION, decode,
};
use serde_json::{Map, Value, json};

use super::allowed::*;
use super::keep::Keep;

pub struct Collection {
    pub kind: &'static str,
    /// As RBAC rules spell it.
    pub plural: &'static str,
    /// The first that the server has is taken.
    pub api_versions: &'static [&'static str],
    /// Of all but `metadata`.
    keep: &'static Keep,
}

const CORE: &[&str] = &["v1"];
const APPS: &[&str] = &["apps/v1"];
const BATCH: &[&str] = &["batch/v1", "batch/v1beta1"];
const STORAGE: &[&str] = &["storage.k8s.io/v1", "storage.k8s.io/v1beta1"];
const RUNTIME: &[&str] = &["node.k8s.io/v1", "node.k8s.io/v1beta1"];
const SCHEDULING: &[&str] = &["scheduling.k8s.io/v1"];
const POLICY: &[&str] = &["policy/v1", "policy/v1beta1"];
const HPA: &[&str] = &["autoscaling/v2", "autoscaling/v2beta2"];
const VPA: &[&str] = &["autoscaling.k8s.io/v1", "autoscaling.k8s.io/v1beta2"];
const NUMA: &[&str] = &["topology.node.k8s.io/v1alpha2", "topology.node.k8s.io/v1alpha1"];

/// An object comes before those that it names, so that on a growing cluster they are there too.
pub static COLLECTIONS: [Collection; 28] = [
    of("Pod", "pods", CORE, &POD),
    of("ReplicaSet", "replicasets", APPS, &WORKLOAD),
    of("ReplicationController", "replicationcontrollers", CORE, &WORKLOAD),
    of("Deployment", "deployments", APPS, &WORKLOAD),
    of("StatefulSet", "statefulsets", APPS, &WORKLOAD),
    of("DaemonSet", "daemonsets", APPS, &WORKLOAD),
    of("Job", "jobs", BATCH, &WORKLOAD),
    of("CronJob", "cronjobs", BATCH, &CRON_JOB),
    of("Rollout", "rollouts", &["argoproj.io/v1alpha1"], &ROLLOUT),
    of("Service", "services", CORE, &SERVICE),
    of("PersistentVolumeClaim", "persistentvolumeclaims", CORE, &CLAIM),
    of("VolumeAttachment", "volumeattachments", STORAGE, &ATTACHMENT),
    of("PersistentVolume", "persistentvolumes", CORE, &VOLUME),
    of("Node", "nodes", CORE, &NODE),
    of("CSINode", "csinodes", STORAGE, &CSI_NODE),
    of("NodeResourceTopology", "noderesourcetopologies", NUMA, &TOPOLOGY),
    of("CSIStorageCapacity", "csistoragecapacities", STORAGE, &STORAGE_CAPACITY),
    of("StorageClass", "storageclasses", STORAGE, &STORAGE_CLASS),
    of("CSIDriver", "csidrivers", STORAGE, &CSI_DRIVER),
    of("RuntimeClass", "runtimeclasses", RUNTIME, &RUNTIME_CLASS),
    of("PriorityClass", "priorityclasses", SCHEDULING, &PRIORITY_CLASS),
    of("PodDisruptionBudget", "poddisruptionbudgets", POLICY, &BUDGET),
    of("ResourceQuota", "resourcequotas", CORE, &QUOTA),
    of("LimitRange", "limitranges", CORE, &LIMIT_RANGE),
    of("HorizontalPodAutoscaler", "horizontalpodautoscalers", HPA, &HORIZONTAL_AUTOSCALER),
    of("ScaledObject", "scaledobjects", &["keda.sh/v1alpha1"], &SCALED_OBJECT),
    of("VerticalPodAutoscaler", "verticalpodautoscalers", VPA, &VERTICAL_AUTOSCALER),
    of("Namespace", "namespaces", CORE, &NAMESPACE),
];

const fn of(
    kind: &'static str,
    plural: &'static str,
    api_versions: &'static [&'static str],
    keep: &'static Keep,
) -> Collection {
    Collection { kind, plural, api_versions, keep }
}

impl Collection {
    /// Every API server has these.
    pub fn is_core(&self) -> bool {
        self.api_versions == CORE
    }

    pub fn redact(&self, api_version: &str, json: &str) -> serde_json::Result<Value> {
        let mut object = Value::Object(serde_json::from_str(json)?);
        let mut metadata = object["metadata"].take();
        METADATA.apply(&mut metadata);
        self.keep.apply(&mut object);
        let decoded = self.decode(api_version, json);
        match &decoded {
            Some(Object::Pod(pod)) => record_findings(&mut object, pod.spec()),
            Some(Object::Workload(workload)) => {
                record_findings(&mut object, &workload.template.spec)
            }
            _ => {}
        }
        let hash = match decoded {
            Some(Object::Workload(workload)) => workload.template_hash,
            Some(Object::Other(other)) => Some(other.spec_hash),
            _ => None,
        };
        if let Some(hash) = hash {
            let mut annotations = match metadata["annotations"].take() {
                Value::Object(annotations) => annotations,
                _ => Map::new(),
            };
            annotations.insert(TEMPLATE_HASH_ANNOTATION.into(), format!("{hash:016x}").into());
            metadata["annotations"] = annotations.into();
        }
        object["apiVersion"] = api_version.into();
        object["kind"] = self.kind.into();
        object["metadata"] = metadata;
        Ok(object)
    }

    /// An object that cannot be decoded is still stored; reading it then says what is wrong.
    fn decode(&self, api_version: &str, json: &str) -> Option<Object> {
        let options = decode::Options { api_version: Some(api_version), ..Default::default() };
        let kind = decode::kind_of(options.api_version, self.kind);
        decode::object(&kind, json.as_bytes(), &options).ok()
    }
}

/// What the decoder made of settings that may hold secrets: heaps, and Pod Security's verdict.
fn record_findings(object: &mut Value, spec: &PodSpec) {
    let paths = ["/spec/jobTemplate/spec/template/spec", "/spec/template/spec", "/spec"];
    let Some(path) = paths.into_iter().find(|path| object.pointer(path).is_some()) else { return };
    if let Some(Value::Object(fields)) = object.pointer_mut(path) {
        let it = &spec.security;
        let sysctls = Value::from_iter(it.unsafe_sysctls.iter().map(|name| name.as_str()));
        let mut verdict =
            json!({"notBaseline": it.not_baseline, "notRestricted": it.not_restricted});
        if !it.unsafe_sysctls.is_empty() {
            verdict["unsafeSysctls"] = sysctls;
        }
        fields.insert(SECURITY_FIELD.into(), verdict);
    }
    for (key, all) in [("initContainers", &spec.init_containers), ("containers", &spec.containers)]
    {
        for (at, heap) in all.iter().enumerate().filter_map(|(at, it)| Some((at, it.heap?))) {
            if let Some(Value::Object(container)) =
                object.pointer_mut(&format!("{path}/{key}/{at}"))
            {
                let bytes = if let Heap::Bytes(bytes) = heap { bytes.into() } else { Value::Null };
                container.insert(HEAP_FIELD.into(), bytes);
            }
        }
    }
}
