//! The labels that Karpenter on AWS gives a type, as far as its name and size tell them.

use crate::node_type::aws_labels;
use crate::{ARCH_LABEL, CPU, INSTANCE_TYPE_LABEL, MEMORY, Node, NodePool, OS_LABEL, Text};

const DOMAIN: &str = "karpenter.k8s.aws/";
/// EKS Auto Mode has the same labels under its own domain.
const AUTO_MODE_DOMAIN: &str = "eks.amazonaws.com/";
const GPU_COUNT_LABEL: &str = "karpenter.k8s.aws/instance-gpu-count";
const GPU_MAKER_LABEL: &str = "karpenter.k8s.aws/instance-gpu-manufacturer";
pub const GPU_NAME_LABEL: &str = "karpenter.k8s.aws/instance-gpu-name";
pub(super) const GPU_LABELS: [&str; 4] =
    [GPU_COUNT_LABEL, GPU_MAKER_LABEL, GPU_NAME_LABEL, "karpenter.k8s.aws/instance-gpu-memory"];

/// A kubelet sets both of each, and Karpenter reads them as one.
const OLD_LABELS: [(&str, &str); 3] = [
    ("beta.kubernetes.io/arch", ARCH_LABEL),
    ("beta.kubernetes.io/instance-type", INSTANCE_TYPE_LABEL),
    ("beta.kubernetes.io/os", OS_LABEL),
];

pub(super) fn has_gpu(node: &Node) -> bool {
    node.allocatable.iter().any(|(name, _)| name.ends_with("/gpu"))
}

pub(super) fn in_domain_of(pool: &NodePool, key: &str) -> Text {
    let mut keys =
        pool.labels.iter().map(|it| it.0).chain(pool.requirements.iter().map(|it| &it.key));
    let is_auto_mode = keys.any(|key| {
        key.strip_prefix(AUTO_MODE_DOMAIN)
            .is_some_and(|it| it == "nodeclass" || it.starts_with("instance-"))
    });
    if is_auto_mode { key.replace(DOMAIN, AUTO_MODE_DOMAIN).into() } else { key.into() }
}

/// Those that the type has already go first.
pub(super) fn complete_labels(base: &mut Node, pool: &NodePool) {
    for (old, key) in OLD_LABELS {
        base.labels.get(key).cloned().into_iter().for_each(|value| base.labels.set(old, value));
    }
    let Some(mut told) = base.instance_type().and_then(|name| aws_labels(name)) else { return };
    let whole = base.whole_capacity();
    told.set("karpenter.k8s.aws/instance-cpu", whole.amount(CPU).units().to_string());
    told.set("karpenter.k8s.aws/instance-memory", (whole.amount(MEMORY).units() >> 20).to_string());
    for (name, count) in whole.iter() {
        if let Some(maker) = name.strip_suffix(".com/gpu") {
            told.set(GPU_COUNT_LABEL, count.units().to_string());
            told.set(GPU_MAKER_LABEL, maker);
        }
    }
    for (key, value) in base.labels.iter().filter(|(key, _)| key.starts_with(DOMAIN)) {
        told.set(key.clone(), value.clone());
    }
    for (key, value) in told.iter() {
        let key = in_domain_of(pool, key);
        if base.labels.get(&key).is_none() {
            base.labels.set(key, value.clone());
        }
    }
}
