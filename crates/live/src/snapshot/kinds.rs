//! The kinds that a snapshot holds, and the redaction of one object.

use kubefit_model::{
    ApiKind, HEAP_FIELD, Heap, Object, PodSpec, SECURITY_FIELD, TEMPLATE_HASH_ANNOTATION, decode,
};
use serde_json::{Map, Value, json};

use super::allowed::*;
use super::keep::Keep;

pub struct Collection {
    pub kind: &'static str,
    /// Where several have a kind of that name.
    group: Option<&'static str>,
    /// Of all but `metadata`.
    keep: &'static Keep,
}

/// An object comes before those that it names, so that on a growing cluster they are there too.
pub static COLLECTIONS: [Collection; 37] = [
    of("Pod", &POD),
    of("ReplicaSet", &WORKLOAD),
    of("ReplicationController", &WORKLOAD),
    of("Deployment", &WORKLOAD),
    of("StatefulSet", &WORKLOAD),
    of("DaemonSet", &WORKLOAD),
    of("Job", &WORKLOAD),
    of("CronJob", &CRON_JOB),
    of("Rollout", &ROLLOUT),
    of("Service", &SERVICE),
    of("PersistentVolumeClaim", &CLAIM),
    of("VolumeAttachment", &ATTACHMENT),
    of("PersistentVolume", &VOLUME),
    of("Node", &NODE),
    of("NodePool", &NODE_POOL),
    of("CSINode", &CSI_NODE),
    of("NodeResourceTopology", &TOPOLOGY),
    of("CSIStorageCapacity", &STORAGE_CAPACITY),
    of("StorageClass", &STORAGE_CLASS),
    of("CSIDriver", &CSI_DRIVER),
    of("ResourceClaim", &RESOURCE_CLAIM),
    of("ResourceClaimTemplate", &RESOURCE_CLAIM_TEMPLATE),
    of("ResourceSlice", &WHOLE_SPEC),
    of("DeviceTaintRule", &WHOLE_SPEC),
    of("DeviceClass", &DEVICE_CLASS),
    Collection { group: Some("scheduling.k8s.io"), ..of("PodGroup", &POD_GROUP) },
    Collection { group: Some("scheduling.x-k8s.io"), ..of("PodGroup", &POD_GROUP) },
    Collection { group: Some("scheduling.volcano.sh"), ..of("PodGroup", &POD_GROUP) },
    of("RuntimeClass", &RUNTIME_CLASS),
    of("PriorityClass", &PRIORITY_CLASS),
    of("PodDisruptionBudget", &BUDGET),
    of("ResourceQuota", &QUOTA),
    of("LimitRange", &LIMIT_RANGE),
    of("HorizontalPodAutoscaler", &HORIZONTAL_AUTOSCALER),
    of("ScaledObject", &SCALED_OBJECT),
    of("VerticalPodAutoscaler", &VERTICAL_AUTOSCALER),
    of("Namespace", &NAMESPACE),
];

const fn of(kind: &'static str, keep: &'static Keep) -> Collection {
    Collection { kind, group: None, keep }
}

impl Collection {
    pub fn api(&self) -> &'static ApiKind {
        ApiKind::named(self.kind)
            .find(|api| self.group.is_none_or(|it| it == api.group))
            .expect("a snapshot holds only modelled kinds")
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
