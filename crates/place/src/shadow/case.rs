//! Compares one decision with kubefit's own, and seeks a view in which a difference vanishes.

use std::sync::Arc;

use kubefit_model::{Pod, Profile, Text};

use super::views::Views;
use super::waiting::nomination;
use super::{Decision, Opinion, Outcome};
use crate::plugins::{InterPodReason, SpreadReason};
use crate::{Cluster, NoPreemption, NodeVerdict, Reason};

/// kube-scheduler may stop looking once it has found this many feasible nodes.
const SMALLEST_SAMPLE: usize = 100;

pub(super) struct Case<'a> {
    pub pod: &'a Pod,
    pub profile: &'a Arc<Profile>,
    pub theirs: &'a Decision,
}

impl Case<'_> {
    /// On the cluster as we saw it, with no allowance for timing.
    pub fn compare(&self, cluster: &mut Cluster) -> (Opinion, Outcome) {
        let ours = match self.theirs {
            Decision::Placed { node } => self.opinion_of(node, cluster),
            Decision::Refused { .. } => self.own_decision(cluster),
        };
        let is_preempting = matches!(self.theirs, Decision::Refused { preempts_on: Some(_), .. });
        // A refusal may also repeat a preemption on the node that is nominated already.
        let may_preempt = is_preempting || nomination(self.pod).is_some();
        let outcome = match ours {
            Opinion::Ranks { rank: 1, .. } => Outcome::Best,
            Opinion::Ranks { feasible, .. } if feasible > SMALLEST_SAMPLE => Outcome::Feasible,
            Opinion::Ranks { .. } => Outcome::Outranked,
            Opinion::Preempts { .. } if may_preempt => Outcome::BothRefuse,
            Opinion::Refuses { .. } if !is_preempting => Outcome::BothRefuse,
            _ => Outcome::Disagree,
        };
        (ours, outcome)
    }

    /// Whether kubefit agrees in our view, or in one that the real scheduler may have had.
    pub fn is_explained(&self, cluster: &mut Cluster, views: &Views) -> bool {
        match self.theirs {
            Decision::Placed { node } => self.could_fit(node, cluster, views),
            Decision::Refused { message, .. } => {
                let nodes = nodes_seen(message);
                let agrees = &mut |cluster: &mut Cluster| {
                    nodes.is_none_or(|nodes| nodes == cluster.node_count())
                        && self.compare(cluster).1 == Outcome::BothRefuse
                };
                agrees(cluster)
                    || views.any_lagged(cluster, agrees)
                    || views.any_reordered(cluster, agrees)
            }
        }
    }

    /// Each plugin may be satisfied in a view of its own, as kinds lag independently.
    fn could_fit(&self, node: &str, cluster: &mut Cluster, views: &Views) -> bool {
        let reasons = |cluster: &mut Cluster| cluster.reasons_on(node, self.pod, self.profile);
        let mut standing: Option<Vec<Reason>> = None;
        let clears = &mut |cluster: &mut Cluster| {
            let Some(found) = reasons(cluster) else { return false };
            let standing = standing.get_or_insert_with(|| found.clone());
            standing.retain(|reason| found.iter().any(|it| it.plugin() == reason.plugin()));
            standing.is_empty()
        };
        if clears(cluster) || views.any_lagged(cluster, clears) {
            return true;
        }
        standing.is_some_and(|standing| {
            standing.iter().all(|reason| {
                let is_gone = &mut |cluster: &mut Cluster| {
                    let is_alike = |it: &Reason| it.group() == reason.group();
                    reasons(cluster).is_some_and(|found| !found.iter().any(is_alike))
                };
                match reason {
                    Reason::Spread(SpreadReason::Skew { key, .. }) => {
                        views.any_with_domain_last(cluster, node, key, is_gone)
                            || views.any_reordered(cluster, is_gone)
                    }
                    Reason::InterPodAffinity(InterPodReason::Affinity(_)) => {
                        views.any_reordered(cluster, is_gone)
                    }
                    // Two pods that clash over room, ports or anti-affinity do so in either order.
                    _ => false,
                }
            })
        })
    }

    fn opinion_of(&self, node: &Text, cluster: &mut Cluster) -> Opinion {
        let survey = cluster.survey(self.pod, self.profile);
        let Some(theirs) = survey.nodes.iter().find(|it| it.name == *node) else {
            return Opinion::Objects(vec!["there is no such node".into()]);
        };
        let Some(best) = survey.best.filter(|_| theirs.reasons.is_empty()) else {
            return Opinion::Objects(theirs.reasons.iter().map(Reason::detail).collect());
        };
        let total = |node: &NodeVerdict| node.scores.iter().map(|(_, score)| score).sum::<i64>();
        let feasible = survey.nodes.iter().filter(|it| it.reasons.is_empty());
        // A nominated node is taken whatever it scores.
        let ahead = feasible.clone().map(|node| total(node) - total(theirs));
        let ahead = ahead.filter(|&points| points > 0 && best != *node);
        let (rank, points_behind) = (1 + ahead.clone().count(), ahead.max().unwrap_or(0));
        Opinion::Ranks { rank, feasible: feasible.count(), points_behind, best }
    }

    fn own_decision(&self, cluster: &mut Cluster) -> Opinion {
        let refusal = match cluster.choose(self.pod, self.profile) {
            Ok(placement) => return Opinion::Places { node: placement.node },
            Err(refusal) => refusal,
        };
        let node = match self.profile.preempts.then(|| cluster.preempt(self.pod, self.profile)) {
            Some(Ok(preemption)) => Some(preemption.node),
            Some(Err(NoPreemption::VictimsLeaving)) => nomination(self.pod).cloned(),
            _ => None,
        };
        match node {
            Some(node) => Opinion::Preempts { node },
            None => Opinion::Refuses { message: refusal.to_string() },
        }
    }
}

/// From "0/12 nodes are available".
fn nodes_seen(message: &str) -> Option<usize> {
    message.strip_prefix("0/")?.split_once(" nodes are available")?.0.parse().ok()
}
