//! What a plugin is handed to prepare itself for a pod, and what all of them leave behind.

use std::sync::Arc;

use kubefit_model::{Feature, Node, Plugin, Pod, Profile, StableSort, Text};

use super::extension_points::{Filter, NodeScore, RelativeScore};
use super::probe::{Eligible, Grain, Probe, ProbeId};
use super::{Objection, View};
use crate::plugins::dynamic_resources::{Need, claims_of};
use crate::state::{CounterId, NodeId, State, Trait};
use crate::{Changes, Reason, plugins};

/// The plugins that have something to say about one pod.
#[derive(Default)]
pub(super) struct Plugins {
    /// What refuses the pod wherever it goes, with what could lift that.
    pub blockers: Vec<(Reason, Changes)>,
    /// In the order that they run. `None` stands for what precedes or follows all plugins.
    pub filters: Vec<(Option<Plugin>, Box<dyn Filter>)>,
    pub node_scores: Vec<(Plugin, i64, Box<dyn NodeScore>)>,
    pub relative_scores: Vec<(Plugin, i64, Box<dyn RelativeScore>)>,
    pub probes: Vec<Probe>,
    pub traits: Vec<Trait>,
    /// In id order. Where present, the filters refuse every other node.
    pub candidates: Option<Vec<NodeId>>,
    /// False if scores were left out because there is only one candidate.
    pub scored: bool,
    /// What the pod's claims were, if any plugin reads the devices.
    pub claims: Option<Option<Vec<Need>>>,
    /// An error on one node would refuse the pod on all, so any change to a node can lift or cause that.
    pub may_err: bool,
}

pub(crate) struct Setup<'a> {
    pub state: &'a mut State,
    pub pod: &'a Pod,
    pub profile: &'a Profile,
    /// The placed pods' affinity terms that select this pod.
    pub terms: &'a [CounterId],
    plugin: Plugin,
    needs_scores: bool,
    plugins: Plugins,
}

impl Plugins {
    pub fn prepare(
        state: &mut State,
        pod: &Pod,
        profile: &Profile,
        terms: &[CounterId],
        needs_scores: bool,
    ) -> Self {
        let pod = &*plugins::without_unknown_tolerations(pod, state.release);
        let (plugin, plugins) = (Plugin::ALL[0], Self::default());
        let mut setup = Setup { state, pod, profile, terms, plugin, needs_scores, plugins };
        let mut blockers = Vec::new();
        for plugin in Plugin::ALL {
            setup.plugin = plugin;
            plugins::prepare(plugin, &mut setup);
            let order = profile.pre_filters.iter().position(|&have| have == plugin);
            blockers.extend(setup.plugins.blockers.drain(..).filter_map(|it| Some((order?, it))));
        }
        setup.plugins.scored = setup.may_need_scores();
        let Setup { state, mut plugins, .. } = setup;
        blockers.stable_sort_by_key(|&(order, _)| order);
        plugins.blockers = plugins::outside_plugins(state, pod, profile);
        for (_, blocker) in blockers {
            if !plugins.blockers.contains(&blocker) {
                plugins.blockers.push(blocker);
            }
        }
        let order = |plugin| profile.filters.iter().position(|&have| Some(have) == plugin);
        plugins.filters.stable_sort_by_key(|&(plugin, _)| order(plugin));
        let others = [plugins::numa_alignment::prepare, plugins::kept_for_gang::prepare];
        plugins
            .filters
            .extend(others.iter().filter_map(|prepare| Some((None, prepare(state, pod)?))));
        plugins.blockers.extend(plugins.error(state).map(|reason| (reason, Changes::all())));
        plugins
    }

    /// The error of any node that the filters before it let through.
    fn error(&self, state: &State) -> Option<Reason> {
        let (view, mut objection) =
            (View { state, probes: &self.probes, lifted: None }, Objection::default());
        state.nodes.ids().take_while(|_| self.may_err).find_map(|node| {
            objection.ask(self, view, node);
            objection.reasons.pop().filter(|it| matches!(it, Reason::Devices(it) if it.is_error()))
        })
    }
}

impl Setup<'_> {
    /// Whether the profile runs this plugin's checks of the pod as a whole.
    pub fn pre_filters(&self) -> bool {
        self.profile.pre_filters.contains(&self.plugin)
    }

    /// Whether the profile runs this plugin's filter.
    pub fn filters(&self) -> bool {
        self.profile.filters.contains(&self.plugin)
    }

    /// Whether this plugin's score is wanted.
    pub fn scores(&self) -> bool {
        self.weight() > 0 && self.may_need_scores()
    }

    fn weight(&self) -> i64 {
        let mut scores = self.profile.scores_in(self.state.release);
        scores.find(|&(plugin, _)| plugin == self.plugin).map_or(0, |(_, weight)| weight)
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.state.release.has(feature)
    }

    fn may_need_scores(&self) -> bool {
        self.needs_scores || self.plugins.candidates.as_ref().is_none_or(|nodes| nodes.len() > 1)
    }

    /// Refuses the pod on every node.
    pub fn block(&mut self, reason: Reason, queueing_hint: Changes) {
        self.plugins.blockers.push((reason, queueing_hint));
    }

    pub fn add_filter(&mut self, filter: impl Filter + 'static) {
        self.plugins.filters.push((Some(self.plugin), Box::new(filter)));
    }

    /// Adds a filter that runs before those of all plugins.
    pub fn add_first_filter(&mut self, filter: impl Filter + 'static) {
        self.plugins.filters.push((None, Box::new(filter)));
    }

    pub fn add_node_score(&mut self, score: impl NodeScore + 'static) {
        let weight = self.weight();
        self.plugins.node_scores.push((self.plugin, weight, Box::new(score)));
    }

    pub fn add_relative_score(&mut self, score: impl RelativeScore + 'static) {
        let weight = self.weight();
        self.plugins.relative_scores.push((self.plugin, weight, Box::new(score)));
    }

    /// Declares the traits that a filter of [`super::Scope::Traits`] or a signature reads.
    pub fn reads(&mut self, traits: impl IntoIterator<Item = Trait>) {
        self.plugins.traits.extend(traits);
    }

    /// Declares that a plugin reads the inventory of devices, and the pod's claims.
    pub fn reads_devices(&mut self) {
        self.state.devices.take_stock(self.state.release);
        self.plugins.claims = Some(needs(self.state, self.pod));
    }

    pub fn may_err(&mut self) {
        self.plugins.may_err = true;
    }

    /// Promises that a filter refuses all other nodes, which then need not be tried.
    pub fn narrow(&mut self, mut nodes: Vec<NodeId>) {
        // A ranking is the faster way through many nodes.
        if nodes.len() > 16 + self.state.nodes.count() / 64 {
            return;
        }
        nodes.sort_unstable();
        nodes.dedup();
        if let Some(before) = &self.plugins.candidates {
            nodes.retain(|node| before.binary_search(node).is_ok());
        }
        self.plugins.candidates = Some(nodes);
    }

    /// The nodes that pass `test`, which reads only `traits`; `None` if all do.
    pub fn eligible(
        &mut self,
        traits: Vec<Trait>,
        test: impl Fn(&Node) -> bool,
    ) -> Option<Eligible> {
        let State { nodes, topology, .. } = &mut *self.state;
        let partition = topology.partition(nodes, traits);
        let classes: Arc<[bool]> =
            partition.examples.iter().map(|&id| test(nodes.node(id))).collect();
        classes.contains(&false).then_some(Eligible { partition, classes })
    }

    /// Sums a counter over the domains of `key`, on the eligible nodes.
    pub fn add_probe(
        &mut self,
        counter: CounterId,
        key: &Text,
        grain: Grain,
        eligible: Option<Eligible>,
    ) -> ProbeId {
        let domains = self.state.topology.domains(&self.state.nodes, key);
        let probe = Probe::new(self.state, counter, domains, grain, eligible);
        let read = if probe.is_fine() { Trait::HasLabel } else { Trait::Label };
        self.plugins.traits.push(read(key.clone()));
        self.plugins.probes.push(probe);
        ProbeId(self.plugins.probes.len() - 1)
    }
}

/// `None` if a claim keeps the pod from every node.
pub(super) fn needs(state: &State, pod: &Pod) -> Option<Vec<Need>> {
    Some(claims_of(state, pod).ok()?.into_iter().map(|(_, need)| need).collect())
}
