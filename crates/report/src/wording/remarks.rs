//! What is worth saying beside a verdict. Each leads up to its subjects, and has no full stop.

use kubefit_model::{Departure, LeftAlone, Version};
use kubefit_plan::{HistoryRemark, Remark, SizingRemark, StrategyFix, VersionSource};

use super::unknowns::CONTROL_PLANE_DOWN;
use super::worded::Worded;
use crate::text::grounds::duration;
use crate::text::words::names;

pub(super) const NOT_COUNTED: &str =
    "CronJobs, and hooks that are no part of an install or an upgrade, are not counted";

impl Worded for Remark {
    fn message(&self) -> String {
        let words = match self {
            Self::Immutable(field) => {
                return format!(
                    "The API server refuses a change to {field}, which is immutable, of"
                );
            }
            Self::GateOff(gate) => {
                return format!("Without the feature gate {gate}, the API server refuses");
            }
            Self::Release(version, source) => return release(*version, *source),
            Self::RunFits => return format!("{NOT_COUNTED}; one run would fit for"),
            Self::RunPreempts => {
                return format!("{NOT_COUNTED}; one run would have to preempt other pods for");
            }
            Self::RolloutStalls(is_change, is_sure, fix) => {
                let (which, would) = (
                    if *is_change { "This" } else { "The next" },
                    if *is_sure { "would" } else { "might" },
                );
                let fix = fix.map(|fix| format!(" (to let it finish, {})", fix.message()));
                return format!("{which} rollout {would} stall{}", fix.unwrap_or_default());
            }
            Self::Sizing(remark) => return remark.message(),
            Self::Provider(name) => {
                return format!(
                    "{name} makes pods tolerate the taints that are named as their extended resources"
                );
            }
            Self::Terminating(pods) => {
                return format!("Terminating pods ({pods}) still hold their room");
            }
            Self::Injected(names) => {
                return format!(
                    "Containers that running pods have and their template lacks ({}) count as injected, into new pods too",
                    names.join(", ")
                );
            }
            Self::UnsupportedPlugins(profile) => {
                return format!("Not run, in the profile {profile:?}");
            }
            Self::FewOrders(tried, all) => {
                return format!(
                    "The budget of work allowed {tried} of {all} orders of the pods; --trials {all} tries all"
                );
            }
            Self::FewLandings(tried) => {
                return format!(
                    "The budget of work allowed the outage to meet {tried} of the ways in which the new pods may land; --trials sets how many to try"
                );
            }
            Self::Unlabelled(label) => {
                return format!("Nodes without the label {label:?} were never made to fail");
            }
            Self::Usage(remark, ids) | Self::Backtest(remark, ids) => {
                return format!("{}: {}.", remark.message(), names(&Vec::from_iter(ids)));
            }
            Self::UsageRead(words)
            | Self::NodeAssumed(words)
            | Self::Input(words)
            | Self::NodeUnchecked(words) => words,
            Self::RunDoesNotFit(_) => "One run does not fit for",
            Self::RefusedClaim => "The API server would reject these claims",
            Self::NoNodes => {
                "The input has no nodes. Give them with -c, as from `kubectl get nodes,pods -A -o yaml`"
            }
            Self::NodeAutoscaler => {
                "A node autoscaler may add nodes, which are not counted here (see --pool)"
            }
            Self::NoNodeSuits => {
                "No node suits these, by their selectors and tolerations, so they make no pods"
            }
            Self::NoDefaultClass(false) => {
                "Claims that name no class stay unbound, as the input has no StorageClasses or PersistentVolumes, which counts as none"
            }
            Self::NoDefaultClass(true) => {
                "Claims that name no class stay unbound, as the input has no default StorageClass, and no volume suits them"
            }
            Self::RoomAfterTermination => {
                "Once the terminating pods are gone, there is room for any one of these"
            }
            Self::UnreachableNode => {
                "These nodes are unreachable: no pod on them is ready, or ever ends"
            }
            Self::RolloutPreempts => "The rollouts of these preempt other pods",
            Self::ToleratesCordon => "These tolerate a cordon, and may return to the node",
            Self::ControlPlaneDown => CONTROL_PLANE_DOWN,
            Self::NoHorizontalAutoscalers => {
                "The input has no HorizontalPodAutoscalers to take to their maximum"
            }
            Self::PreemptedAndLost => {
                "The plan preempts this pod, and it has no controller to make it again"
            }
            Self::StaticPodsGo => "These static pods go with their nodes",
            Self::NoPrice => {
                "No node type is named as the instance type of these, so they have no price"
            }
            Self::TypeTooSmall => {
                "These node types are too small for their DaemonSet pods, and are left out"
            }
            Self::OtherArchitecture => {
                "Nothing shows that the pods run on these architectures, so only those that select them get them"
            }
            Self::NoRequests => {
                "These request nothing, so fewer nodes may hold them and still starve them"
            }
            Self::NotSafeToEvict => {
                "A drain evicts these, though they are marked safe-to-evict=false"
            }
            Self::DoNotDisrupt => {
                "An upgrade hangs without the change too, at the mark karpenter.sh/do-not-disrupt of"
            }
            Self::ScaledUp => "The cloud has the nodes, and they join in time, for the pools",
            Self::SpotPrice => {
                "The list has no spot price for these nodes, so they count at the on-demand one"
            }
            Self::LikePresentNodes => {
                "Where the input has no NodePool, new nodes are of the architecture, zones and families of the present ones"
            }
            Self::DefaultScheduler => "The scheduler is kube-scheduler, with its defaults",
            Self::GkeScheduler => {
                "GKE's own scheduler refuses the same nodes as the default, and may prefer others, for"
            }
            Self::IgnoredConfig => "These fields of the scheduler's configuration have no effect",
            Self::EmptyNodes => "The input has no running pods, so its nodes count as empty",
            Self::AbsentNodes => "Nodes that pods run on, but that the input lacks, are left out",
            Self::AbsentNamespaces => "These namespaces exist, though the input lacks them",
            Self::NoLimitRanges => "The input has no LimitRanges, so none adds default requests",
            Self::UntaintedNodes => "Nodes that are not ready take pods, since they have no taint",
            Self::KeptTaints => {
                "A Node without a status cannot lift a cordon or all taints, so these keep theirs"
            }
            Self::FinishedPods => "Pods in -f that have finished or are being deleted are left out",
            Self::SuspendedJobs => "Suspended Jobs make no pods",
            Self::UnchangedPods => {
                "Running pods stay, as their images, labels and all that placement reads are unchanged"
            }
            Self::LikeNewest => {
                "These are not in the input, so their new pods are like their newest"
            }
            Self::Recommended => {
                "A VerticalPodAutoscaler gives its recommendation to the new pods of"
            }
            Self::Autoscaled => {
                "Autoscalers hold these at their present count, within their bounds, whatever -f says"
            }
            Self::MakesNoPods => "Custom resources of these kinds make no pods",
            Self::OperatorPods => {
                "The pods of these are counted from their spec, without what their operators add"
            }
            Self::Remade => "These make the pods that they lose again",
            Self::VolumeInReach => {
                "New volumes of an Immediate class are provisioned within reach of the node shown"
            }
            Self::PromptPreemption => {
                "Pods of lower priority leave at once; in a cluster, these wait out their grace period"
            }
            Self::Drain => {
                "A drain may delete emptyDir data, and each replacement of a ready pod gets ready"
            }
            Self::Failure => {
                "A failed node stays in the cluster, tainted as unreachable, and its pods are replaced once their toleration of that ends (5 minutes by default)"
            }
            Self::NodeDeleted => {
                "Someone deletes the failed Node or marks it out of service, without which these do not replace their pods"
            }
            Self::Rollout => {
                "In a rollout, a pod of the new template becomes ready once it has a node"
            }
            Self::HooksFit => "These hooks each fit, and end before anything else runs",
            Self::Headroom => "Replicas counted as headroom preempt no pod",
            Self::ShrinkStart => {
                "The new pods first land as in the order by name; from elsewhere, fewer nodes may go, so ask again once they run"
            }
            Self::Platform => "Node types that name no system or architecture are linux and amd64",
            Self::Lifted => {
                "The pod was lifted off its node and asked again; the cluster may have changed since it was placed"
            }
            Self::Resized => "These are resized to suit their usage",
            Self::OnlyPods => {
                "Only the pods of these are in the input, and their templates have the same containers"
            }
            Self::OneRun => "The saving counts one run of each of these",
            Self::OnePod => "Without nodes to count, the saving is for one pod of each of these",
            Self::Webhooks => "Admission webhooks and policies may change or refuse new pods",
            Self::Unlisted => "These kinds could not be listed, and count as empty",
            Self::WholeCores => {
                "Whole-core alignment (full-pcpus-only) cannot be told from the NUMA counts of these nodes"
            }
            Self::Autoscalers => "Autoscalers may change the pods' number or size",
            Self::Definitions => {
                "-f defines custom resources; pods that its operators make later are not counted"
            }
            Self::OtherQuotas => {
                "These ResourceQuotas also count objects other than pods and claims"
            }
            Self::EndOfRollout => {
                "Only the end of a rollout is planned; on the way, old and new pods may need more room"
            }
            Self::DaemonSetRollouts => "The next rollouts of DaemonSets that do not surge",

            Self::ShrinkNeeds => {
                "Nodes that go may hold local data that no pod uses now, or be needed by CronJobs, rollouts, autoscaling or a failure"
            }
            Self::AttachLimits => "Bought nodes may limit how many volumes they attach",
            Self::BarePodsKeepSize => "Running bare pods keep their size here",
            Self::Fit => "Whether the new sizes fit: give the cluster's nodes with -c",
        };
        words.into()
    }
}

fn release(version: Version, source: VersionSource) -> String {
    let known = version.nearest_known().without_patch();
    let basis = match source {
        VersionSource::Flag => format!("--kubernetes-version says {version}"),
        VersionSource::Server => format!("the API server is {version}"),
        VersionSource::Kubelet => format!("the newest kubelet is {version}"),
        VersionSource::Nothing => "the input shows no version (see --kubernetes-version)".into(),
    };
    let nearest =
        if known == version.without_patch() { "" } else { ", the nearest that kubefit knows" };
    format!("The rules are those of Kubernetes {known}{nearest}, as {basis}")
}

impl Worded for SizingRemark {
    fn message(&self) -> String {
        let words = match self {
            Self::Steered(resource) => {
                return format!(
                    "A horizontal autoscaler steers by the share of the {} request that is used, so that is left alone",
                    resource.name()
                );
            }
            Self::LeftAlone(LeftAlone::Refused(refusal)) => {
                return format!(
                    "These are left alone, as the new size would be refused ({refusal})"
                );
            }
            Self::LeftAlone(LeftAlone::BestEffort) => {
                "BestEffort pods are left alone, as any request would change their QoS class"
            }
            Self::LeftAlone(LeftAlone::ClassWouldChange) => {
                "These are left alone, as the new size would change their QoS class"
            }
            Self::LimitsChange => "These limits change",
            Self::HeldByNode => "The largest node holds these below what they need",
            Self::NoWorkload => "No workload of -f or -c matches the usage of",
            Self::NoNamespace => {
                "A manifest of the same name gives no namespace, so pass -n to match the usage of"
            }
            Self::NoContainerNamed => {
                "The pods have several containers, and none is named in the usage of"
            }
            Self::NoSuchContainer => "The workload has no such container, for the usage of",
            Self::InjectedContainer => {
                "These containers are injected, so set their size where they come from"
            }
            Self::InitContainer => "Init containers that are not sidecars keep their size",
            Self::SeveralNames => {
                "Usage under several names matches one container, which gets the largest size"
            }
            Self::NoUsage => "These have no recommendation, and keep their size",
            Self::StaticPod => "Static pods keep their size, which a file on their node sets",
            Self::HeapUnknown => {
                "The pod is Guaranteed, and an old snapshot shows no heaps, so its memory stays; take a new one"
            }
            Self::NoPatch => "Custom resources get no patch, so resize these by hand",
            Self::Operated => "These have a controller, which may undo a patch",
            Self::BeforeCreation => "Pods and Jobs take a patch only before they are created",
            Self::UnfitBefore => "Some pods do not fit at their current sizes either",
            Self::Preempted => "To make room, these are preempted",
            Self::ExplainLacksUsage => {
                "`explain` takes no usage: apply the patches of `size -o patch` first"
            }
            Self::Departure(Departure::WholeCores) => {
                "CPU is rounded up, to keep whole cores that may be pinned"
            }
            Self::Departure(Departure::LimitNeeded) => {
                "The pod is Guaranteed, so a request stays as high as its limit must be for the highest usage"
            }
            Self::Departure(Departure::Heap) => {
                "The pod is Guaranteed, so memory stays as high as its heap needs, or may need by envFrom"
            }
            Self::Departure(Departure::KeptLimit) => "Limits are kept, and hold the requests of",
            Self::Departure(Departure::ThinHistory) => {
                "Nothing is lowered on thin or partial usage"
            }
            Self::Departure(Departure::LimitRangeMinimum) => {
                "A LimitRange's minimum raises the size of"
            }
            Self::Departure(Departure::LimitRangeMaximum) => {
                "A LimitRange's maximum holds these below what they need"
            }
            Self::Departure(Departure::PodLevel) => {
                "These share pod-level resources, which shrink only if every container has usage"
            }
        };
        words.into()
    }
}

/// An imperative.
impl Worded for StrategyFix {
    fn message(&self) -> String {
        match self {
            Self::Unavailable(pods) => format!("set maxUnavailable to {pods}"),
            Self::UnavailableWithoutSurge(pods) => {
                format!("set maxSurge to 0 and maxUnavailable to {pods}")
            }
            Self::Recreate => "set strategy.type to Recreate".into(),
            Self::DeleteAll => {
                "set updateStrategy.type to OnDelete, and delete all its pods at once".into()
            }
        }
    }
}

impl Worded for HistoryRemark {
    fn message(&self) -> String {
        let needs = |policy, seconds| {
            format!("Too little history: the {policy} policy needs {}", duration(seconds))
        };
        match *self {
            Self::Short(policy, seconds) => {
                needs(policy, seconds) + ", and with less may miss a peak"
            }
            Self::Sparse(policy, seconds) => {
                needs(policy, seconds) + ", and gaps or few samples leave less of CPU or memory"
            }
            Self::NoCpu => "No CPU samples, so the CPU request is unknown and left alone".into(),
            Self::NoMemory => {
                "No memory samples, so the memory request is unknown and left alone".into()
            }
            Self::OlderThanCheckpoint => {
                "The checkpoint lacks usage from before its end, of which only \
                the peaks could be added; leave out --checkpoints to size from all of it"
                    .into()
            }
            Self::CheckpointEndsLater => {
                "The checkpoint ends more than a day after the usage; check the dates of both"
                    .into()
            }
            Self::EndsEarly => "Usage ends more than a day before that of the others".into(),
            Self::WithinWarmUp(seconds) => format!(
                "Left out of the backtest, as scoring begins after {} of samples (see --every)",
                duration(seconds)
            ),
            Self::NoCurrentRequests => {
                "Left out of the backtest, for want of current requests to compare".into()
            }
        }
    }
}
