//! The same rules asked node by node, for their reasons and scores.

use hashbrown::HashMap;
use kubefit_model::Plugin;

use super::query::Query;
use super::rule::{Objections, Peers};
use crate::state::{NodeId, State};
use crate::{Changes, NodeVerdict, Reason, Refusal, Survey};

impl Query {
    pub(super) fn survey(&self, state: &State) -> Survey {
        let view = self.view(state);
        let mut ids: Vec<NodeId> = state.nodes.ids().collect();
        ids.sort_by_key(|&id| &view.node(id).name);
        let judge = |&id: &NodeId| {
            let mut reasons: Vec<Reason> =
                self.rules.blockers.iter().map(|(reason, _)| reason.clone()).collect();
            for (_, filter) in &self.rules.filters {
                filter.check(view, id, &mut Objections::kept_in(&mut reasons));
            }
            NodeVerdict { name: view.node(id).name.clone(), reasons, scores: Vec::new() }
        };
        let mut nodes: Vec<NodeVerdict> = ids.iter().map(judge).collect();
        let (feasible, verdicts): (Vec<NodeId>, Vec<&mut NodeVerdict>) =
            ids.into_iter().zip(&mut nodes).filter(|(_, it)| it.reasons.is_empty()).unzip();
        for (verdict, scores) in verdicts.into_iter().zip(self.scores(state, &feasible)) {
            verdict.scores = scores;
        }
        let best = self.best_among(state, &feasible).map(|id| view.node(id).name.clone());
        Survey { nodes, refusal: best.is_none().then(|| self.diagnose(state)), best }
    }

    /// For each feasible node, the weighted score of every plugin that the profile scores with.
    fn scores(&self, state: &State, feasible: &[NodeId]) -> Vec<Vec<(Plugin, i64)>> {
        let peers: Vec<Peers> =
            feasible.iter().map(|&it| Peers { example: it, count: 1 }).collect();
        let mut all = vec![Vec::new(); feasible.len()];
        for &(plugin, weight) in &self.profile.scores {
            let mut scores = vec![0; feasible.len()];
            for (.., rule) in self.rules.relative_scores.iter().filter(|it| it.0 == plugin) {
                rule.score(self.view(state), &peers, &mut scores);
            }
            for (.., rule) in self.rules.node_scores.iter().filter(|it| it.0 == plugin) {
                for (node, score) in feasible.iter().zip(&mut scores) {
                    let mut total = [0.0];
                    rule.add(state, node.index(), 1.0, &mut total);
                    *score = total[0] as i64;
                }
            }
            all.iter_mut().zip(scores).for_each(|(all, score)| all.push((plugin, weight * score)));
        }
        all
    }

    /// Why no node fits. Like kube-scheduler, it hears only the first plugin that fails on each.
    pub(super) fn diagnose(&self, state: &State) -> Refusal {
        let nodes = state.nodes.count();
        if let Some((reason, woken_by)) = self.rules.blockers.first().cloned() {
            return Refusal { nodes, blocker: Some(reason), reasons: Vec::new(), woken_by };
        }
        let view = self.view(state);
        let (mut counts, mut reasons) = (HashMap::new(), Vec::new());
        let mut woken_by = Changes::NODE_ADDED;
        for node in state.nodes.ids() {
            for (_, filter) in &self.rules.filters {
                filter.check(view, node, &mut Objections::kept_in(&mut reasons));
                if !reasons.is_empty() {
                    woken_by |= filter.woken_by();
                    break;
                }
            }
            reasons.truncate(heard(&reasons));
            reasons.dedup_by_key(|reason| reason.wording());
            for reason in reasons.drain(..) {
                let (example, count) =
                    counts.entry(reason.wording()).or_insert_with(|| (reason.clone(), 0));
                *count += 1;
                if is_nearer_miss(&reason, example) {
                    *example = reason;
                }
            }
        }
        let mut reasons: Vec<(Reason, usize)> = counts.into_values().collect();
        reasons.sort();
        Refusal { nodes, blocker: None, reasons, woken_by }
    }
}

/// A total order, so that the example that is kept does not depend on the nodes' order.
fn is_nearer_miss(reason: &Reason, other: &Reason) -> bool {
    match reason {
        Reason::Insufficient { .. } | Reason::NoCapacity { .. } => reason > other,
        _ => reason < other,
    }
}

/// How many of one filter's reasons kube-scheduler reports: two plugins give all that they have.
fn heard(reasons: &[Reason]) -> usize {
    match reasons.first().and_then(Reason::plugin) {
        Some(Plugin::NodeResourcesFit | Plugin::VolumeBinding) => reasons.len(),
        _ => 1,
    }
}
