//! Signs on a node that the set of nodes changes by itself.

use kubefit_model::Node;

/// The start of a label's or a taint's key, and who puts it there. The surest come first.
const SIGNS: [(&str, &str); 11] = [
    ("karpenter.sh/", "Karpenter"),
    ("cluster-autoscaler.kubernetes.io/", "Cluster Autoscaler"),
    ("k8s.io/cluster-autoscaler", "Cluster Autoscaler"),
    ("ToBeDeletedByClusterAutoscaler", "Cluster Autoscaler"),
    ("DeletionCandidateOfClusterAutoscaler", "Cluster Autoscaler"),
    ("provisioner.cast.ai/", "CAST AI"),
    ("spotinst.io/", "Spot Ocean"),
    ("cloud.google.com/gke-nodepool", "GKE node pools, if they autoscale"),
    ("eks.amazonaws.com/nodegroup", "EKS node groups, if they autoscale"),
    ("kubernetes.azure.com/agentpool", "AKS node pools, if they autoscale"),
    ("doks.digitalocean.com/node-pool", "DOKS node pools, if they autoscale"),
];

pub(super) fn managing(node: &Node) -> Option<&'static str> {
    let keys =
        || node.labels.iter().map(|(key, _)| key).chain(node.taints.iter().map(|it| &it.key));
    let is_shown = |(sign, _): &&(&str, &str)| keys().any(|key| key.starts_with(sign));
    SIGNS.iter().find(is_shown).map(|&(_, name)| name)
}
