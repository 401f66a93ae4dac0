//! How a rollout ends, why a node stays, what an explanation comes to, and what runs out.

use std::cmp::Reverse;

use kubefit_model::PODS;
use kubefit_place::plugins::{Insufficient, SpreadReason};
use kubefit_plan::{
    Cause, Explanation, Headroom, Pace, Reason, RolloutOutcome, RolloutPlan, Stall, Stay,
};

use super::worded::Worded;

impl Worded for RolloutPlan {
    fn message(&self) -> String {
        let Some(Stall { pod, is_old, cause, orders: (stalls, orders), .. }) = &self.stall else {
            return match self.pace {
                Pace::Paused => "It is paused, and replaces no pod until it is resumed.".into(),
                Pace::OnDelete => "A pod is replaced only once you delete it.".into(),
                Pace::Ordinals { partition: partition @ 1.., .. } => {
                    format!("The pods below its partition of {partition} stay as they are.")
                }
                _ => "Every pod is replaced.".into(),
            };
        };
        let limit = match self.pace {
            Pace::Rolling { surge, unavailable } => format!(
                ", and no old pod may go (maxSurge comes to {surge}, maxUnavailable to {unavailable})"
            ),
            _ => String::new(),
        };
        let who = match self.pace {
            _ if *is_old => format!("The old {pod}"),
            Pace::Ordinals { .. } => format!("The new {pod}"),
            _ => "The next pod".into(),
        };
        let fate = match cause.refusal() {
            Some(_) => "gets no node",
            None if *is_old => "holds it up",
            None => "cannot start",
        };
        let stall = format!(
            "stalls with {} of {} pods updated{limit}. {who} {fate}: {}",
            self.updated,
            self.replicas,
            cause.message()
        );
        match self.outcome {
            _ if stalls < orders => format!(
                "It is a matter of luck: in {stalls} of {orders} orders in which pods come and go, it {stall}"
            ),
            RolloutOutcome::Stalls => format!("It {stall}"),
            _ => format!("Perhaps it {stall}"),
        }
    }
}

impl Worded for Stay {
    fn message(&self) -> String {
        match self {
            Self::ControlPlane => "It is part of the control plane.".into(),
            Self::Mark(holder, mark) if holder.kind == "Node" => {
                format!("It is marked {}.", mark.annotation())
            }
            Self::Mark(holder, mark) => {
                format!("{}/{} is marked {}.", holder.namespace, holder.name, mark.annotation())
            }
            Self::MinSize(group, least) => {
                format!("The group {group} is at its minimum of {least}.")
            }
            Self::Preempts => "Its pods would have to preempt others.".into(),
            Self::Doubt(note) => note.message(),
            Self::Pod(it) => {
                let why = it
                    .pod
                    .outcome
                    .as_ref()
                    .err()
                    .map(|obstacle| obstacle.message())
                    .unwrap_or_default();
                format!("{}/{}: {why}", it.workload.namespace, it.pod.name)
            }
        }
    }
}

/// In kube-scheduler's words when no node fits; otherwise a sentence that names the node.
impl Worded for Explanation {
    fn message(&self) -> String {
        match (&self.refusal, &self.cause) {
            (Some((refusal, Some(preemption))), _) => format!("{refusal} {preemption}"),
            (Some((refusal, None)), _) => refusal.to_string(),
            (None, Some(cause)) => cause.message(),
            (None, None) => {
                let feasible = self.nodes.iter().filter(|node| node.reasons.is_empty()).count();
                format!(
                    "{feasible}/{} nodes are available; {} is chosen.",
                    self.nodes.len(),
                    self.node.as_deref().unwrap_or_default()
                )
            }
        }
    }
}

/// Nodes that never could take a replica have not run out, and a spread rule refuses some nodes
/// only because others have.
pub fn runs_out(headroom: &Headroom) -> &str {
    let Some(obstacle) = &headroom.obstacle else { return "kubefit's limit of pods" };
    let Some(refusal) = obstacle.refusal() else {
        let is_quota = matches!(&*obstacle.cause, Cause::Quota(it) if !it.exceeded.is_empty());
        return if is_quota { "quota" } else { "something other than room" };
    };
    let rank = |(reason, nodes): &&(Reason, usize)| {
        let is_too_small = matches!(reason, Reason::Insufficient(Insufficient { resource, needs, allocatable, .. })
            if resource != PODS && needs > allocatable);
        let is_skew = matches!(reason, Reason::Spread(SpreadReason::Skew { .. }));
        (is_too_small || reason.scarce().is_none(), is_skew, Reverse(*nodes))
    };
    let first = refusal.reasons.iter().min_by_key(rank).map(|(reason, _)| reason);
    refusal.blocker.as_ref().or(first).and_then(Reason::scarce).unwrap_or("nodes that suit it")
}
