//! One try at placing one pod, with room kept for the pods that are nominated to nodes.
//!
//! A node must take the pod both with and without its nominees of equal or higher priority: they
//! hold room there, but may never come, so the pod cannot count on them as neighbours.

use std::collections::BTreeMap;
use std::sync::Arc;

use kubefit_model::{CollectSorted, Pod, Profile, Quantity, Resources, Text};

use super::Searches;
use super::extension_points::View;
use super::objection::Objection;
use super::query::Query;
use crate::nominations::Nominations;
use crate::preemption::Prospects;
use crate::state::{NodeId, PodId, State};
use crate::{NoPreemption, Placement, Reason, Refusal, Survey};

pub(crate) struct Attempt<'a> {
    pub state: &'a mut State,
    searches: &'a mut Searches,
    pub pod: &'a Pod,
    profile: &'a Arc<Profile>,
    /// The node that the pod itself is nominated to.
    pub nominated: Option<NodeId>,
    /// The nominees that the pod must leave room for.
    nominees: BTreeMap<NodeId, Vec<&'a Pod>>,
}

impl<'a> Attempt<'a> {
    pub fn new(
        state: &'a mut State,
        searches: &'a mut Searches,
        nominations: &'a Nominations,
        pod: &'a Pod,
        profile: &'a Arc<Profile>,
    ) -> Self {
        let (mut nominated, mut nominees) = (None, BTreeMap::<_, Vec<_>>::new());
        for nominee in nominations.iter() {
            let node = nominee.node.as_ref().and_then(|name| state.nodes.find_existing(name));
            if (&nominee.name, nominee.namespace()) == (&pod.name, pod.namespace()) {
                nominated = node;
            // A pod that names its node meets only the kubelet, which knows of no nominees.
            } else if let Some(node) = node.filter(|_| pod.node.is_none())
                && nominee.priority() >= pod.priority()
            {
                nominees.entry(node).or_default().push(nominee);
            }
        }
        Self { state, searches, pod, profile, nominated, nominees }
    }

    pub fn choose(&mut self) -> Result<Placement, Arc<Refusal>> {
        if let Some(placement) = self.nominated.and_then(|node| self.placement_on(node)) {
            return Ok(placement);
        }
        let withheld = self.withheld();
        let mut query = self.searches.take(self.state, self.pod, self.profile, false);
        let Searches { layouts, spare, .. } = &mut *self.searches;
        let best = query.best_node(self.state, &withheld, layouts, spare);
        let placement = best.map(|node| query.placement(self.state, node, self.pod));
        self.searches.queries.push(query);
        placement.ok_or_else(|| self.refusal())
    }

    pub fn placement_on(&mut self, node: NodeId) -> Option<Placement> {
        let pod = self.pod;
        self.is_open(node)
            .then(|| self.ask(false, |query, state| query.placement(state, node, pod)))
    }

    pub fn survey(&mut self) -> Survey {
        let mut crowded = BTreeMap::new();
        for node in self.nominated_nodes() {
            let reasons = self.among_nominees(node, |attempt| {
                attempt.ask(true, |query, state| query.all_reasons(state, node))
            });
            crowded.extend((!reasons.is_empty()).then_some((node, reasons)));
        }
        let first_choice = self.nominated.filter(|&node| self.is_open(node));
        let (nodes, best) = self.ask(true, |query, state| query.survey(state, crowded));
        let best = first_choice.or(best).map(|node| self.state.nodes.node(node).name.clone());
        let refusal = best.is_none().then(|| Arc::unwrap_or_clone(self.refusal()));
        Survey { nodes, refusal, best }
    }

    /// `None` if the pod is refused before any node is tried.
    pub fn reasons_on(&mut self, node: NodeId) -> Option<Vec<Reason>> {
        let ask = |attempt: &mut Self| {
            attempt.ask(false, |query, state| {
                query.plugins.blockers.is_empty().then(|| query.all_reasons(state, node))
            })
        };
        let mut reasons = ask(self)?;
        if self.nominees.contains_key(&node) {
            reasons.extend(self.among_nominees(node, ask)?);
        }
        Some(reasons)
    }

    /// Why no node takes the pod, given that none does.
    fn refusal(&mut self) -> Arc<Refusal> {
        if self.nominees.is_empty() {
            return self.ask(false, |query, state| query.refusal(state));
        }
        let nodes = self.nominated_nodes().into_iter();
        let known = nodes.map(|node| (node, self.objection(node, None))).collect_sorted();
        Arc::new(self.ask(false, |query, state| query.diagnose(state, &known)))
    }

    /// What the node says, were `lifted` taken off its requests.
    pub fn objection(&mut self, node: NodeId, lifted: Option<&Resources>) -> Objection {
        let ask = |attempt: &mut Self| {
            attempt.ask(false, |query, state| {
                let mut objection = Objection::default();
                objection.ask(&query.plugins, View { lifted, ..query.view(state) }, node);
                objection
            })
        };
        let crowded = self.nominees.contains_key(&node).then(|| self.among_nominees(node, ask));
        crowded.filter(Objection::refuses).unwrap_or_else(|| ask(self))
    }

    /// Whether a placed pod matters to this one through more than its requests.
    pub fn is_entangled_with(&mut self, other: PodId) -> bool {
        self.ask(false, |query, state| query.is_entangled_with(state, other))
    }

    /// By node: whether it has pods of that sort, or nominees.
    pub fn entangled_nodes(&mut self) -> Vec<bool> {
        let mut entangled = self.ask(false, |query, state| query.entangled_nodes(state));
        self.nominees.keys().for_each(|node| entangled[node.index()] = true);
        entangled
    }

    /// What was kept for this shape, if it was the last to preempt.
    pub fn take_prospects(&mut self) -> Prospects {
        let own = self.ask(false, |query, _| query.prospects.take());
        self.searches.queries.iter_mut().for_each(|query| query.prospects = None);
        own.unwrap_or_default()
    }

    pub fn keep_prospects(&mut self, prospects: Prospects) {
        self.ask(false, |query, _| query.prospects = Some(prospects));
    }

    /// Gives `visit` each of the nodes that exists, with what it lacks of each resource, nominees aside.
    pub fn for_each_shortfall(
        &mut self,
        nodes: &[NodeId],
        mut visit: impl FnMut(&State, NodeId, &[(&Text, Quantity)]),
    ) {
        self.ask(false, |query, state| {
            let (view, mut shortfalls) = (query.view(state), Vec::new());
            for &node in nodes.iter().filter(|&&node| state.nodes.exists(node)) {
                shortfalls.clear();
                query
                    .plugins
                    .filters
                    .iter()
                    .for_each(|(_, it)| it.list_shortfalls(view, node, &mut shortfalls));
                visit(state, node, &shortfalls);
            }
        });
    }

    /// Why preemption failed for a like pod, if nothing has changed since.
    pub fn known_failure(&mut self) -> Option<NoPreemption> {
        self.nominees.is_empty().then(|| self.ask(false, |query, _| query.failure.clone()))?
    }

    pub fn remember_failure(&mut self, failure: &NoPreemption) {
        if self.nominees.is_empty() {
            self.ask(false, |query, _| query.failure = Some(failure.clone()));
        }
    }

    pub fn nominated_nodes(&self) -> Vec<NodeId> {
        self.nominees.keys().copied().collect()
    }

    /// Whether the node takes the pod now.
    fn is_open(&mut self, node: NodeId) -> bool {
        let is_blocked = self.ask(false, |query, _| !query.plugins.blockers.is_empty());
        !is_blocked && !self.objection(node, None).refuses()
    }

    /// The nodes that would take the pod but for their nominees.
    fn withheld(&mut self) -> Vec<NodeId> {
        let mut nodes = self.nominated_nodes();
        let fits =
            |attempt: &mut Self, node| attempt.ask(false, |query, state| query.fits(state, node));
        nodes.retain(|&node| {
            fits(self, node) && !self.among_nominees(node, |attempt| fits(attempt, node))
        });
        nodes
    }

    fn among_nominees<T>(&mut self, node: NodeId, question: impl FnOnce(&mut Self) -> T) -> T {
        for &nominee in &self.nominees[&node] {
            self.state.put(nominee.clone().into());
        }
        let answer = question(self);
        for nominee in &self.nominees[&node] {
            self.state.remove(&nominee.key());
        }
        answer
    }

    fn ask<T>(
        &mut self,
        needs_scores: bool,
        question: impl FnOnce(&mut Query, &mut State) -> T,
    ) -> T {
        let mut query = self.searches.take(self.state, self.pod, self.profile, needs_scores);
        let answer = question(&mut query, self.state);
        self.searches.queries.push(query);
        answer
    }
}
