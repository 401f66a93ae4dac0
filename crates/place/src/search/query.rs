//! The plugins for one shape, kept in step with the cluster, and the choice of a node from them.

use std::collections::BTreeMap;
use std::sync::Arc;

use kubefit_model::{Pod, PodVolume, Profile};
use smallvec::{SmallVec, smallvec};

use super::extension_points::{Peers, Scope, View};
use super::layout::Layouts;
use super::rank::Rank;
use super::ranking::Ranking;
use super::setup::{Plugins, needs};
use crate::preemption::Prospects;
use crate::state::{CounterId, NodeId, PodId, State};
use crate::{NoPreemption, Placement, Refusal};

/// Room for the cells of an ordinary pod, without allocating.
type Few<T> = SmallVec<[T; 16]>;

pub(super) struct Query {
    pod: Pod,
    pub profile: Arc<Profile>,
    pub plugins: Plugins,
    terms: Vec<CounterId>,
    ranking: Option<Ranking>,
    /// The last answer, if it was a refusal and no node has been touched since.
    refusal: Option<Arc<Refusal>>,
    /// Why preemption would not help, if no node has been touched since that was found.
    pub failure: Option<NoPreemption>,
    pub prospects: Option<Prospects>,
    // How far the state had come when this was last brought up to date.
    epoch: u64,
    storage_epoch: u64,
    devices_epoch: u64,
    terms_seen: u64,
    clock: u64,
}

impl Query {
    pub fn new(state: &mut State, pod: &Pod, profile: &Arc<Profile>, needs_scores: bool) -> Self {
        let terms = state.pod_counts.terms_selecting(&pod.shape, &state.grouping);
        Self {
            pod: pod.clone(),
            profile: Arc::clone(profile),
            plugins: Plugins::prepare(state, pod, profile, &terms, needs_scores),
            terms,
            ranking: None,
            refusal: None,
            failure: None,
            prospects: None,
            epoch: state.epoch,
            storage_epoch: state.storage.epoch,
            devices_epoch: state.devices.epoch,
            terms_seen: state.pod_counts.terms_seen,
            clock: state.nodes.clock(),
        }
    }

    pub fn is_for(&self, state: &State, pod: &Pod, profile: &Arc<Profile>) -> bool {
        let named_after_pod = |volume| matches!(volume, &PodVolume::Ephemeral { .. });
        Arc::ptr_eq(&self.pod.shape, &pod.shape)
            && self.profile == *profile
            && self.pod.node == pod.node
            && (!pod.spec().volumes.iter().any(named_after_pod)
                || (self.pod.name == pod.name && self.pod.uid == pod.uid))
            && self
                .plugins
                .claims
                .as_ref()
                .is_none_or(|claims| claims.is_some() && needs(state, pod) == *claims)
    }

    /// Whether starting again is needed, or cheaper than catching up.
    pub fn is_stale(&self, state: &State) -> bool {
        let most_touches = 32 + state.nodes.span() / 32;
        self.epoch != state.epoch
            || (self.storage_epoch != state.storage.epoch && !self.pod.spec().volumes.is_empty())
            || state.nodes.touched_since(self.clock).is_none_or(|nodes| nodes.len() > most_touches)
            || (self.devices_epoch != state.devices.epoch && self.plugins.claims.is_some())
            || (self.plugins.may_err && self.clock != state.nodes.clock())
            || self.ranking.as_ref().is_some_and(Ranking::is_cluttered)
    }

    /// Takes in what happened to the nodes touched since. False if the query is of no more use.
    pub fn catch_up(&mut self, state: &State) -> bool {
        if self.is_stale(state) {
            return false;
        }
        if self.terms_seen != state.pod_counts.terms_seen
            && self.terms != state.pod_counts.terms_selecting(&self.pod.shape, &state.grouping)
        {
            return false;
        }
        let touched = state.nodes.touched_since(self.clock).unwrap_or_default();
        (self.terms_seen, self.clock) = (state.pod_counts.terms_seen, state.nodes.clock());
        if touched.is_empty() {
            return true;
        }
        (self.refusal, self.failure) = (None, None);
        let mut affected = touched.to_vec();
        for probe in &mut self.plugins.probes {
            for &node in touched {
                if let Some(domain) = probe.recount(state, node)
                    && probe.is_fine()
                {
                    probe.list_members(domain, &mut affected);
                }
            }
        }
        if let Some(ranking) = &mut self.ranking {
            affected.sort_unstable();
            affected.dedup();
            let view = View { state, probes: &self.plugins.probes, lifted: None };
            affected.into_iter().for_each(|node| ranking.refresh(&self.plugins, view, node));
        }
        true
    }

    pub fn into_ranking(self) -> Option<Ranking> {
        self.ranking
    }

    pub fn view<'a>(&'a self, state: &'a State) -> View<'a> {
        View { state, probes: &self.plugins.probes, lifted: None }
    }

    pub fn fits(&self, state: &State, node: NodeId) -> bool {
        self.plugins.filters.iter().all(|(_, filter)| filter.passes(self.view(state), node))
    }

    pub fn placement(&self, state: &State, node: NodeId, pod: &Pod) -> Placement {
        let view = self.view(state);
        let mut placement =
            Placement { node: view.node(node).name.clone(), ..Placement::default() };
        self.plugins.filters.iter().for_each(|(_, it)| it.reserve(view, node, pod, &mut placement));
        placement
    }

    /// Why no node takes the pod, given that none does.
    pub fn refusal(&mut self, state: &mut State) -> Arc<Refusal> {
        let known = self.refusal.take();
        let refusal = known.unwrap_or_else(|| Arc::new(self.diagnose(state, &BTreeMap::new())));
        Arc::clone(self.refusal.insert(refusal))
    }

    /// Whether a placed pod matters to this one through more than its requests.
    pub fn is_entangled_with(&self, state: &State, other: PodId) -> bool {
        let node = state.pods.pod(other).node.as_deref().unwrap_or_default();
        if state.reports.get(node).is_some() {
            return true;
        }
        let (spec, other) = (self.pod.spec(), state.shapes.entry(state.pods.placed(other).shape));
        self.plugins.probes.iter().any(|probe| other.counters.contains(&probe.counter()))
            || (!other.demand.ports.is_empty() && spec.host_ports().next().is_some())
            || (other.demand.volumes > 0 && !spec.volumes.is_empty())
    }

    /// By node: whether any of its pods may matter to this one through more than its requests.
    pub fn entangled_nodes(&self, state: &State) -> Vec<bool> {
        let spec = self.pod.spec();
        let (has_ports, has_volumes) =
            (spec.host_ports().next().is_some(), !spec.volumes.is_empty());
        let mut entangled = vec![false; state.nodes.span()];
        if has_ports || has_volumes || !state.reports.is_empty() {
            for (id, node) in state.nodes.iter() {
                let slot = state.nodes.slot(id);
                entangled[id.index()] = state.reports.get(&node.name).is_some()
                    || (has_ports && !slot.ports.is_empty())
                    || (has_volumes && state.nodes.volumes(id) > 0);
            }
        }
        let counted =
            self.plugins.probes.iter().flat_map(|probe| state.pod_counts.nodes(probe.counter()));
        counted.for_each(|node| entangled[node.index()] = true);
        entangled
    }

    /// The best node that is not `withheld`.
    pub fn best_node(
        &mut self,
        state: &mut State,
        withheld: &[NodeId],
        layouts: &mut Layouts,
        spare: &mut Vec<Rank>,
    ) -> Option<NodeId> {
        if self.refusal.is_some() || !self.plugins.blockers.is_empty() {
            return None;
        }
        if let Some(candidates) = &self.plugins.candidates {
            let open = candidates.iter().copied().filter(|node| !withheld.contains(node));
            return self.best_among(state, open);
        }
        let mut ranking = match self.ranking.take() {
            Some(ranking) => ranking,
            None => self.rank(state, layouts, spare)?,
        };
        let view = self.view(state);
        withheld.iter().for_each(|&node| ranking.withhold(view, node));
        let filters = self.plugins.filters.iter().map(|(_, filter)| filter);
        let filters: Few<_> = filters.filter(|it| it.scope() == Scope::Neighbours).collect();
        let open =
            |&(best, _): &(Rank, usize)| filters.iter().all(|it| it.passes(view, best.node()));
        let best = self.best_of(view, ranking.cells().filter(open));
        withheld.iter().for_each(|&node| ranking.refresh(&self.plugins, view, node));
        self.ranking = Some(ranking);
        best
    }

    /// `None` if classes or bounds rule out every node, so that the pass is not needed.
    fn rank(
        &self,
        state: &mut State,
        layouts: &mut Layouts,
        spare: &mut Vec<Rank>,
    ) -> Option<Ranking> {
        let partition = state.topology.partition(&state.nodes, self.plugins.traits.clone());
        let view = self.view(state);
        let may_pass = |block| self.plugins.filters.iter().all(|it| it.1.may_pass_any(view, block));
        let layout = (0..state.nodes.existing.blocks.len())
            .any(may_pass)
            .then(|| layouts.find(&self.plugins, view, partition))
            .filter(|layout| !layout.members.is_empty())?;
        Some(Ranking::new(&self.plugins, view, layout, std::mem::take(spare)))
    }

    /// The best of some nodes, each tried by itself.
    pub fn best_among(&self, state: &State, nodes: impl Iterator<Item = NodeId>) -> Option<NodeId> {
        let view = self.view(state);
        let ranked = nodes.filter(|&node| self.fits(state, node)).map(|node| {
            let mut total = [0.0];
            for (_, weight, score) in &self.plugins.node_scores {
                score.add(state, node.index(), *weight as f64, &mut total);
            }
            (Rank::new(total[0], state.nodes.luck()[node.index()], node), 1)
        });
        self.best_of(view, ranked)
    }

    /// Adds the relative scores to the best ranks of the feasible cells.
    fn best_of(
        &self,
        view: View<'_>,
        cells: impl Iterator<Item = (Rank, usize)>,
    ) -> Option<NodeId> {
        let (ranks, peers): (Few<Rank>, Few<Peers>) =
            cells.map(|(rank, count)| (rank, Peers { example: rank.node(), count })).unzip();
        let mut totals: Few<i64> = smallvec![0; peers.len()];
        let mut scores = totals.clone();
        for (_, weight, plugin) in self.plugins.relative_scores.iter().filter(|_| peers.len() > 1) {
            plugin.score(view, &peers, &mut scores);
            totals.iter_mut().zip(&scores).for_each(|(total, score)| *total += weight * score);
        }
        let best =
            ranks.iter().zip(&totals).max_by_key(|&(rank, &total)| rank.with_relative(total));
        best.map(|(rank, _)| rank.node())
    }
}
