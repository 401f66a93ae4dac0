//! The plugins of a query, asked node by node, for their reasons and scores.

use std::collections::BTreeMap;

use kubefit_model::{Plugin, StableSort};

use super::extension_points::{Objections, Peers, Scope};
use super::objection::{Objection, ReasonCounts};
use super::query::Query;
use crate::state::{NodeId, State};
use crate::{Changes, NodeVerdict, Reason, Refusal};

impl Query {
    pub(super) fn all_reasons(&self, state: &State, node: NodeId) -> Vec<Reason> {
        let mut reasons: Vec<Reason> =
            self.plugins.blockers.iter().map(|(reason, _)| reason.clone()).collect();
        for (_, filter) in &self.plugins.filters {
            filter.check(self.view(state), node, &mut Objections::kept_in(&mut reasons));
        }
        reasons
    }

    /// Every node's verdict by name, and the best node. The reasons of some are `known` already.
    pub(super) fn survey(
        &self,
        state: &State,
        mut known: BTreeMap<NodeId, Vec<Reason>>,
    ) -> (Vec<NodeVerdict>, Option<NodeId>) {
        let mut ids: Vec<NodeId> = state.nodes.ids().collect();
        ids.stable_sort_by_key(|&id| &state.nodes.node(id).name);
        let judge = |&id: &NodeId| NodeVerdict {
            name: state.nodes.node(id).name.clone(),
            reasons: known.remove(&id).unwrap_or_else(|| self.all_reasons(state, id)),
            scores: Vec::new(),
        };
        let mut nodes: Vec<NodeVerdict> = ids.iter().map(judge).collect();
        let (feasible, verdicts): (Vec<NodeId>, Vec<&mut NodeVerdict>) =
            ids.into_iter().zip(&mut nodes).filter(|(_, it)| it.reasons.is_empty()).unzip();
        for (verdict, scores) in verdicts.into_iter().zip(self.scores(state, &feasible)) {
            verdict.scores = scores;
        }
        (nodes, self.best_among(state, feasible.into_iter()))
    }

    /// For each feasible node, the weighted score of every plugin that the profile scores with.
    fn scores(&self, state: &State, feasible: &[NodeId]) -> Vec<Vec<(Plugin, i64)>> {
        let peers: Vec<Peers> =
            feasible.iter().map(|&it| Peers { example: it, count: 1 }).collect();
        let plugins = self.profile.scores.len();
        let mut all: Vec<_> = feasible.iter().map(|_| Vec::with_capacity(plugins)).collect();
        for (plugin, weight) in self.profile.scores_in(state.release) {
            let mut scores = vec![0; feasible.len()];
            for (.., plugin) in self.plugins.relative_scores.iter().filter(|it| it.0 == plugin) {
                plugin.score(self.view(state), &peers, &mut scores);
            }
            for (.., plugin) in self.plugins.node_scores.iter().filter(|it| it.0 == plugin) {
                for (node, score) in feasible.iter().zip(&mut scores) {
                    let mut total = [0.0];
                    plugin.add(state, node.index(), 1.0, &mut total);
                    *score = total[0] as i64;
                }
            }
            all.iter_mut().zip(scores).for_each(|(all, score)| all.push((plugin, weight * score)));
        }
        all
    }

    /// Why no node fits. The objections of some are `known` already.
    pub(super) fn diagnose(
        &self,
        state: &mut State,
        known: &BTreeMap<NodeId, Objection>,
    ) -> Refusal {
        let nodes = state.nodes.count();
        if let Some((reason, queueing_hint)) = self.plugins.blockers.first().cloned() {
            let (blocker, reasons) = (Some(reason), Vec::new());
            return Refusal {
                nodes,
                blocker,
                reasons,
                queueing_hint,
                yielding_nodes: 0,
                gang: None,
            };
        }
        let partition = state.topology.partition(&state.nodes, self.plugins.traits.clone());
        let (view, mut counts) = (self.view(state), ReasonCounts::default());
        let mut open = state.nodes.existing.clone();
        for (&node, objection) in known {
            counts.add(objection, 1);
            open.set(node, false);
        }
        for (_, filter) in &self.plugins.filters {
            match filter.scope() {
                Scope::Traits => counts.count_classes(&**filter, view, &partition, &mut open),
                _ => filter.count_refusals(view, &mut open, &mut counts),
            }
        }
        let (queueing_hint, yielding_nodes) =
            (counts.queueing_hint | Changes::NODE_ADDED, counts.yielding_nodes);
        Refusal {
            nodes,
            blocker: None,
            reasons: counts.into_sorted(),
            queueing_hint,
            yielding_nodes,
            gang: None,
        }
    }
}
