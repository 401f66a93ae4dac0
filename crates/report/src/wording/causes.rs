//! Why a pod does not run: in the words of Kubernetes, where it would have any.

use kubefit_model::{MEMORY, Quantity};
use kubefit_place::plugins::NodeAffinityReason;
use kubefit_plan::{Blocked, Cause, Denial, Excess, Obstacle, Reason};

use super::pools;
use super::worded::{Worded, first_few};

impl Worded for Cause {
    fn message(&self) -> String {
        let rejected = |why: &str| format!("The API server would reject it: {why}.");
        match self {
            Self::Unschedulable(refusal, _, pools) => pools::refusals(pools).map_or_else(|| refusal.to_string(), |pools| format!("{refusal} {pools}")),
            Self::Unknown(_, Some(refusal)) => refusal.to_string(),
            Self::Unknown(unknown, None) => format!("{}.", unknown.message()),
            Self::NamedNode(node, refusal) => {
                let reasons = refusal.blocker.iter().chain(refusal.reasons.iter().map(|(reason, _)| reason));
                let own = reasons.filter(|it| !matches!(it, Reason::OtherNodeNamed(_) | Reason::NodeAffinity(NodeAffinityReason::NotANamedNode)));
                format!("It names the node {node}, whose kubelet would not run it: {}.", Vec::from_iter(own.map(Reason::detail)).join("; "))
            }
            Self::ClaimBypassed(claim) => format!("The claim {claim} waits for a scheduler, which nodeName bypasses."),
            Self::Invalid(words) => rejected(words),
           Self::GateOff(gate) => rejected(&format!("it needs the feature gate {gate}, which this cluster lacks")),
            Self::Quota(denial) if denial.is_of_claim => format!("The API server would reject its claim: {}.", quota(denial)),
            Self::Quota(denial) => rejected(&quota(denial)),
            Self::PodSecurity(level, check) => rejected(&format!("violates PodSecurity {level:?}: {check}")),
            Self::NodeSelectorConflict(key) => rejected(&format!("its node selector conflicts with its namespace's on {key}")),
            Self::CriticalClass(class) => rejected(&format!("GKE admits the class {class} only under a ResourceQuota of that scope")),
            Self::NameTaken(name) => format!("Another pod is already named {name}."),
            Self::WaitsFor(pod) => format!("It is not created until {pod} runs (OrderedReady)."),
            Self::Unready => "It is not ready, and its controller waits until it is.".into(),
            Self::NeverEnds(pod, node) => format!("The node {node} is unreachable, so {pod} never ends, unless it or the Node is deleted by force."),
            Self::Unreachable(node) => format!("Its node {node} is unreachable."),
            Self::OtherSystem(node) => format!("The scheduler ignores spec.os, and chooses {node}, whose kubelet rejects it."),
            Self::Attached(claim, node) => format!("Its volume cannot attach: an old pod holds the ReadWriteOnce claim {claim} on {node}."),
            Self::TiedToNode(node) => format!("Its nodeName ties it to {node}."),
            Self::NoController => "It has no controller to make it again, and is lost.".into(),
            Self::JobFails => "Losing it fails its Job (backoffLimit or podFailurePolicy), and no pod replaces it.".into(),
            Self::Pdbs(names, blocked) => {
                let why = match blocked {
                    Blocked::NoneAllowed => "it allows no eviction",
                    Blocked::EarlierPodsDown => "the pods that left before this one do not run again",
                    Blocked::NoScale => "it needs the scale of an owner that has none, and so allows no eviction",
                    Blocked::Several => return format!("The PodDisruptionBudgets {} block the drain: a pod that has more than one cannot be evicted.", names.join(", ")),
                };
                format!("The PodDisruptionBudget {} blocks the drain: {why}.", names.join(", "))
            }
        }
    }
}

fn quota(Denial { quota, unstated, exceeded, .. }: &Denial) -> String {
    if !unstated.is_empty() {
        let lacks = Vec::from_iter(
            unstated.iter().map(|(name, who)| format!("{name} for: {}", who.join(","))),
        );
        return format!("failed quota: {quota}: must specify {}", lacks.join("; "));
    }
    let amounts = |of: fn(&Excess) -> Quantity| {
        let spelled = exceeded.iter().map(|excess| {
            let name = excess.resource.as_str();
            let in_bytes =
                name.ends_with(MEMORY) || name.ends_with("storage") || name.contains("hugepages-");
            format!("{name}={}", of(excess).exact(if in_bytes { MEMORY } else { name }))
        });
        Vec::from_iter(spelled).join(",")
    };
    format!(
        "exceeded quota: {quota}, requested: {}, used: {}, limited: {}",
        amounts(|excess| excess.requested),
        amounts(|excess| excess.used),
        amounts(|excess| excess.hard)
    )
}

impl Worded for Obstacle {
    fn message(&self) -> String {
        let Some(objections) = &self.objections else { return self.cause.message() };
        let each = objections.iter().map(|(name, reason)| format!("{name} ({})", reason.detail()));
        let sentence = match objections.len() {
            0 => "No node type has room for its DaemonSet pods.".to_owned(),
            all => format!("No node type takes it: {}.", first_few(each, all)),
        };
        match self.cause.refusal().is_some_and(|it| it.nodes > 0) {
            true => format!("{} {sentence}", self.cause.message()),
            false => sentence,
        }
    }
}
