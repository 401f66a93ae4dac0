//! Taints that a pod does not tolerate keep it off a node, or make the node less attractive.

use std::borrow::Cow;
use std::sync::Arc;

use kubefit_model::{
    Effect, Feature, Node, Plugin, Pod, PodShape, PodSpec, Release, StableSort, Taint, Text,
    Toleration,
};
use smallvec::SmallVec;

use super::scale_to_highest;
use crate::plugins::reason::{PluginReason, ReasonKind};
use crate::search::{Filter, Objections, Peers, RelativeScore, Scope, Setup, View};
use crate::state::{NodeId, Trait};
use crate::{Changes, Reason};

struct Tolerations(Arc<PodShape>);

pub(super) fn prepare(setup: &mut Setup<'_>) {
    setup.reads([Trait::Taints]);
    if setup.filters() {
        setup.add_filter(Tolerations(Arc::clone(&setup.pod.shape)));
    }
    if setup.scores() {
        setup.add_relative_score(Tolerations(Arc::clone(&setup.pod.shape)));
    }
}

/// To a scheduler without `Gt` and `Lt`, those tolerate nothing.
pub(crate) fn without_unknown_tolerations(pod: &Pod, release: Release) -> Cow<'_, Pod> {
    let mut pod = Cow::Borrowed(pod);
    let is_plain = |toleration: &Toleration| toleration.comparison.is_none();
    if !release.may_have(Feature::NumericTolerations)
        && !pod.spec().tolerations.iter().all(is_plain)
    {
        Arc::make_mut(&mut pod.to_mut().shape).spec.tolerations.retain(is_plain);
    }
    pod
}

/// The node's taints that keep the pod off it.
pub(super) fn barring<'a>(spec: &PodSpec, node: &'a Node) -> impl Iterator<Item = &'a Taint> {
    node.taints
        .iter()
        .filter(|taint| taint.effect != Effect::PreferNoSchedule && !spec.tolerates(taint))
}

impl Filter for Tolerations {
    fn scope(&self) -> Scope {
        Scope::Traits
    }

    fn queueing_hint(&self) -> Changes {
        Changes::NODE_TRAITS
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        // A node is counted under its first reason, and being down matters more than being reserved.
        let mut taints = SmallVec::<[&Taint; 4]>::from_iter(barring(&self.0.spec, view.node(node)));
        taints.stable_sort_by_key(|taint| !taint.key.starts_with("node.kubernetes.io/"));
        for taint in taints {
            objections.raise(|| Reason::Taint(taint.clone()));
        }
    }
}

impl RelativeScore for Tolerations {
    fn signature(&self, node: &Node) -> i64 {
        let discouraging = node.taints.iter().filter(|it| it.effect == Effect::PreferNoSchedule);
        discouraging.filter(|taint| !self.0.spec.tolerates(taint)).count() as i64
    }

    fn score(&self, view: View<'_>, peers: &[Peers], scores: &mut [i64]) {
        for (peers, score) in peers.iter().zip(&mut *scores) {
            *score = self.signature(view.node(peers.example));
        }
        scale_to_highest(scores);
        scores.iter_mut().for_each(|score| *score = 100 - *score);
    }
}

impl PluginReason for Taint {
    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin::TaintToleration)
    }

    fn kind(&self) -> ReasonKind {
        ReasonKind::Node
    }

    fn message(&self) -> Cow<'static, str> {
        "node(s) had untolerated taint(s)".into()
    }

    fn detail(&self) -> String {
        format!("taint {self} is not tolerated")
    }

    fn group(&self) -> Text {
        self.key.clone()
    }
}
