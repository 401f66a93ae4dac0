//! What the input cannot settle. Each leads up to its subjects, and has no full stop.

use kubefit_plan::{DeviceDoubt, Unknown};

use super::worded::{Worded, first_few};

impl Worded for Unknown {
    fn message(&self) -> String {
        let words = match self {
            Self::Missing(kind, name) => return format!("The {kind} {name:?} is not in the input"),
            Self::MissingNodes(names, all) => {
                return format!(
                    "Nodes that are not in the input ({}) could change the answer for",
                    first_few(names, *all)
                );
            }
            Self::NamespaceLabels(name) => {
                return format!(
                    "A namespace selector needs the labels of the Namespace {name:?}, which is not in the input"
                );
            }
            Self::OldSnapshot(what) => {
                return format!("The snapshot is of version 1, and lacks {what} (take a new one)");
            }
            Self::FeatureGate(gate) => {
                return format!(
                    "Nothing shows whether the feature gate {gate} is on (see --feature-gates), for"
                );
            }
            Self::ResourceClaims(DeviceDoubt::Unclaimed(node)) => {
                return format!(
                    "Pods on {node} have devices, and the input lacks the ResourceClaims that say which"
                );
            }
            Self::ResourceClaims(DeviceDoubt::Unsettled(why)) => {
                return format!("kubefit cannot settle the claims of a pod, as {why}");
            }
            Self::SchedulingGroup(what) => {
                return format!("A gang asks for {what}, which is not modelled");
            }
            Self::Gates(gates) => {
                return format!(
                    "A controller must first lift the scheduling gates ({})",
                    gates.join(", ")
                );
            }
            Self::Scheduler(name) => {
                return format!("The scheduler {name:?} has no profile here (give its --config)");
            }
            Self::Profile(name, parts) => {
                return format!(
                    "The profile {name:?} needs what kubefit cannot run ({}), and decides on",
                    first_few(parts, parts.len())
                );
            }
            Self::RecordedRefusal(words) => {
                return format!(
                    "The input does not explain the scheduler's recorded refusal ({words:?})"
                );
            }
            Self::Misspelt(field) => {
                return format!("The field {field} is unknown, so kubectl refuses");
            }
            Self::NamespaceSelector(selector) => {
                return format!(
                    "Their namespace may confine these to the nodes with {selector}, if PodNodeSelector is on"
                );
            }
            Self::Sidecar(name) => {
                return format!("A webhook may add the container {name} to the pods of");
            }
            Self::UnscaledTarget(why) => {
                return format!("An autoscaler's target stays as it is, since {why}");
            }
            Self::SharedClaim(name) => {
                return format!(
                    "Pods on several nodes use the ReadWriteOnce claim {name:?}, and most volumes attach to only one"
                );
            }
            Self::Sysctl(name) => {
                return format!(
                    "A kubelet rejects the unsafe sysctl {name} unless it is set to allow it"
                );
            }
            Self::VictimPriority(class) => {
                return format!(
                    "The PriorityClass {class:?} is not in the input, and might keep these from being preempted"
                );
            }
            Self::Luck(well, all) => {
                return format!(
                    "It goes well in only {well} of {all} orders and tie-breaks that the cluster might take. Most at risk"
                );
            }
            Self::NodeTypes(pool) => {
                return format!(
                    "The node pool {pool:?} may have other types than its nodes show (see --node-types), which might take"
                );
            }
            Self::PoolLabel(key) => {
                return format!(
                    "The node types lack the label {key}, so other types than these may be added to"
                );
            }
            Self::GroupZone(pool) => {
                return format!(
                    "The group {pool:?} spans zones, and may not get a node in one that suits"
                );
            }
            Self::Architecture(name) => {
                return format!(
                    "These would move to {name}, on which nothing shows their images to run"
                );
            }
            Self::ResourceClaims(DeviceDoubt::Evicts) => {
                "Which running pods lose their devices is not modelled, for the NoExecute of"
            }
            Self::EmptyResources => {
                "In this release an empty pod-level `resources` makes a pod BestEffort, so another quota may count"
            }
            Self::HostPath => "These may keep data on their node, in a hostPath volume",
            Self::GroupBackoff => {
                "cluster-autoscaler has lately failed to grow these groups, and may fail again"
            }
            Self::PoolGrows => {
                "A node autoscaler may grow these pools, whose limits are not in the input (use `kubefit snapshot`, --pool or --no-scale-up)"
            }
            Self::NoNodes => {
                "The input has no nodes, though the scheduler counted some when it refused these"
            }
            Self::Unlisted => "The cluster was read without the right to list these kinds",
            Self::Unreadable => "These objects cannot be understood, and could change the answer",
            Self::AbsentBudgets => {
                "The input lacks the owners of its pods, so it may lack PodDisruptionBudgets too, and one might block the drain (use `kubefit snapshot`)"
            }
            Self::AbsentDaemonSets => {
                "New and relabelled nodes may get pods from DaemonSets whose objects are not in the input"
            }
            Self::AbsentStrategy => {
                "The strategy of a workload whose own object is not in the input is unknown"
            }
            Self::ResourceClaims(DeviceDoubt::NoSlices) => {
                "The input has no ResourceSlices, so its devices are not known"
            }
            Self::ResourceClaims(DeviceDoubt::NewNodes) => {
                "Which devices a new node would publish is not known"
            }
            Self::DeferredResize => {
                "The scheduler may preempt pods for the deferred resizes of these, which is not modelled"
            }
            Self::DefaultProfile => {
                "--config has no profile \"default-scheduler\", so the default rules were used for"
            }
            Self::FailedCreate => {
                "The cluster records a failure to create pods (FailedCreate) that the input does not explain"
            }
            Self::ChangedPod => {
                "A pod cannot be changed, so these run as given only if they are deleted first"
            }
            Self::CustomResource => {
                "An operator may make pods from these custom resources, and they are not counted"
            }
            Self::CriticalQuota => {
                "GKE admits the critical priority classes only under a ResourceQuota of that scope, and the input has no quotas"
            }
            Self::VerticalAutoscaler => {
                "A VerticalPodAutoscaler may give its recommendation to the new pods of"
            }
            Self::NoMaximum => "The autoscalers of these state no maxReplicas",
            Self::VolumeZone => {
                "An Immediate class makes a volume in any zone, and only some have room for the pod (WaitForFirstConsumer avoids this)"
            }
            Self::KubeletEvicts => {
                "A kubelet may evict other pods to admit a critical pod that names its node, which is not modelled"
            }
            Self::Numa => {
                "Whether a NUMA node has room depends on the order in which pods reach it, or on which of them a leaving pod frees"
            }
            Self::OtherSystem => {
                "The scheduler may choose a node of another operating system (select kubernetes.io/os) for"
            }
            Self::Readiness => {
                "Others wait for pods that are starting, or whose like were not ready"
            }
            Self::Remade => "The owners of these may not make a pod again that they lose",
            Self::JobFailure => "Whether a disrupted pod fails these Jobs is not in the input",
            Self::BudgetScale => {
                "A PodDisruptionBudget allows no eviction unless these have a scale subresource"
            }
            Self::ToleratesUnreachable => {
                "These tolerate an unreachable node, and may be on it until the Node is deleted"
            }
            Self::ControlPlane => CONTROL_PLANE_DOWN,
            Self::Resumed => "These are resumed, and if they hold a change, its rollout may stall",
            Self::TooManyReplicas => "These have too many replicas to step a rollout",
            Self::NoPacking => "No set of nodes was found for these, though one may exist",
            Self::ResizedRun => "At their new size, a run of these may not fit",
            Self::PartialUsage => {
                "The usage is partial, so nothing is lowered, and more may be needed"
            }
        };
        words.into()
    }
}

pub(super) const CONTROL_PLANE_DOWN: &str =
    "Half of the control plane or more is down, so that perhaps no pod is replaced, without";
