//! The pods in each zone, on each node and so on, counted before the nodes exist.
//!
//! Unlike the scheduler, Karpenter also counts the domains that its pools could add.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{
    Effect, HOSTNAME_LABEL, Node, Pod, PodShape, PodSpec, PodTerm, Pool, Requirement, Spread, Text,
};

use super::choices::Choices;
use super::demand::Demand;
use crate::control_plane::ControlPlane;

#[derive(Default)]
pub(super) struct Topology {
    counters: Vec<Counter>,
    /// By the one namespace whose pods they select, or else under `None`.
    by_namespace: HashMap<Option<Text>, Vec<usize>>,
}

struct Counter {
    term: PodTerm,
    /// For a spread: whose node selector and tolerations decide which nodes count.
    spread: Option<(Spread, Arc<PodShape>)>,
    /// By domain, the pods that the term selects.
    selected: BTreeMap<Text, i32>,
    /// The domains of pods that have the term as anti-affinity.
    repelling: BTreeSet<Text>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Spread,
    Affinity,
    AntiAffinity,
    Repelled,
}

/// One counter, as it binds one pod.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    counter: usize,
    kind: Kind,
    selects_itself: bool,
}

impl Counter {
    fn selects(&self, cp: &ControlPlane, shape: &PodShape) -> bool {
        let labels = || {
            cp.facts
                .namespaces
                .get(&shape.namespace)
                .map(|it| it.labels.clone())
                .unwrap_or_default()
        };
        (self.term.namespaces.contains(&shape.namespace)
            || self.term.namespace_selector.as_ref().is_some_and(|it| it.matches(&labels())))
            && self.term.selector.as_ref().is_some_and(|it| it.matches(&shape.labels))
    }

    fn includes(&self, node: &Node) -> bool {
        self.spread.as_ref().is_none_or(|(spread, shape)| {
            let spec = &shape.spec;
            let is_selected = || {
                node.labels.include(&spec.node_selector)
                    && spec.node_affinity.required.as_ref().is_none_or(|it| it.matches(node))
            };
            (!spread.honor_node_affinity || is_selected())
                && (!spread.honor_taints || tolerates(spec, &node.taints))
        })
    }
}

fn tolerates(spec: &PodSpec, taints: &[kubefit_model::Taint]) -> bool {
    taints.iter().all(|taint| taint.effect == Effect::PreferNoSchedule || spec.tolerates(taint))
}

impl Topology {
    /// `pods` are those that wait.
    pub fn new<'a>(
        cp: &ControlPlane,
        pools: &[Pool],
        pods: impl Iterator<Item = (&'a Pod, &'a Demand)>,
    ) -> Self {
        let mut it = Self::default();
        pods.for_each(|(pod, demand)| _ = it.own_rules(pod, demand));
        for counter in it.counters.iter_mut().filter(|it| it.term.topology_key != HOSTNAME_LABEL) {
            let (Some((spread, shape)), key) = (&counter.spread, &counter.term.topology_key) else {
                continue;
            };
            let present = cp
                .cluster
                .nodes()
                .filter(|load| counter.includes(load.node))
                .filter_map(|load| load.node.labels.get(key).cloned());
            let pools = pools.iter().filter(|pool| {
                !pool.is_group
                    && !pool.spec.is_idle
                    && (!spread.honor_taints || tolerates(&shape.spec, &pool.spec.taints))
            });
            let domains =
                present.chain(pools.flat_map(|pool| Choices::all(pool).values(pool, key)));
            counter.selected = domains.map(|domain| (domain, 0)).collect();
        }
        for (_, record) in cp.pods().filter(|(_, it)| it.is_bound()) {
            let (shape, terms) = (&record.pod.shape, &record.pod.spec().anti_affinity.required);
            let wide = Vec::from_iter(
                terms
                    .iter()
                    .filter(|term| term.topology_key != HOSTNAME_LABEL)
                    .map(|term| it.counter(shape, term, None)),
            );
            let selecting = it.selecting(cp, shape);
            let node = record
                .pod
                .node
                .as_ref()
                .filter(|_| wide.len() + selecting.len() > 0)
                .and_then(|name| cp.cluster.node(name));
            let Some(node) = node.map(|load| load.node) else { continue };
            let counted =
                Vec::from_iter(selecting.into_iter().filter(|&at| it.counters[at].includes(node)));
            it.count(&counted, wide, |key| node.labels.get(key).cloned());
        }
        it
    }

    fn counter(&mut self, shape: &Arc<PodShape>, term: &PodTerm, spread: Option<&Spread>) -> usize {
        let mut term = term.clone();
        if term.namespaces.is_empty() && term.namespace_selector.is_none() {
            term.namespaces.push(shape.namespace.clone());
        }
        let only = term
            .namespaces
            .first()
            .filter(|_| term.namespaces.len() == 1 && term.namespace_selector.is_none());
        let known = self.by_namespace.entry(only.cloned()).or_default();
        let same_nodes = |other: &PodSpec| {
            (&other.node_selector, &other.node_affinity.required, &other.tolerations)
                == (
                    &shape.spec.node_selector,
                    &shape.spec.node_affinity.required,
                    &shape.spec.tolerations,
                )
        };
        let is_same = |it: &Counter| {
            it.term == term
                && it.spread.as_ref().map(|it| &it.0) == spread
                && it.spread.as_ref().is_none_or(|it| same_nodes(&it.1.spec))
        };
        known.iter().copied().find(|&at| is_same(&self.counters[at])).unwrap_or_else(|| {
            known.push(self.counters.len());
            let spread = spread.map(|spread| (spread.clone(), Arc::clone(shape)));
            self.counters.push(Counter {
                term,
                spread,
                selected: BTreeMap::new(),
                repelling: BTreeSet::new(),
            });
            self.counters.len() - 1
        })
    }

    fn own_rules(&mut self, pod: &Pod, demand: &Demand) -> Vec<(usize, Kind)> {
        let mut rules = Vec::new();
        for spread in &demand.spread {
            let term = PodTerm {
                topology_key: spread.topology_key.clone(),
                selector: spread.selector.clone(),
                ..PodTerm::default()
            };
            rules.push((self.counter(&pod.shape, &term, Some(spread)), Kind::Spread));
        }
        for (terms, kind) in
            [(&demand.affinity, Kind::Affinity), (&demand.anti_affinity, Kind::AntiAffinity)]
        {
            rules.extend(terms.iter().map(|term| (self.counter(&pod.shape, term, None), kind)));
        }
        rules
    }

    pub fn selecting(&self, cp: &ControlPlane, shape: &PodShape) -> Vec<usize> {
        let near = [Some(shape.namespace.clone()), None]
            .into_iter()
            .filter_map(|key| self.by_namespace.get(&key));
        near.flatten().copied().filter(|&at| self.counters[at].selects(cp, shape)).collect()
    }

    pub fn rules(&mut self, pod: &Pod, demand: &Demand, selecting: &[usize]) -> Vec<Rule> {
        let mut rules = self.own_rules(pod, demand);
        rules.extend(
            selecting
                .iter()
                .filter(|&&at| !self.counters[at].repelling.is_empty())
                .map(|&at| (at, Kind::Repelled)),
        );
        rules
            .into_iter()
            .map(|(counter, kind)| Rule {
                counter,
                kind,
                selects_itself: selecting.contains(&counter),
            })
            .collect()
    }

    pub fn key(&self, rule: Rule) -> &Text {
        &self.counters[rule.counter].term.topology_key
    }

    /// Of the domains that a node could be in, the one that the rule likes best, if it allows any.
    /// `required` are the pod's own requirements on labels.
    pub fn choose(&self, rule: Rule, required: &[Requirement], domains: Vec<Text>) -> Option<Text> {
        let Counter { term, spread, selected, repelling } = &self.counters[rule.counter];
        let count = |domain: &Text| selected.get(domain).copied().unwrap_or(0);
        let open = || {
            selected.iter().filter(|(domain, _)| {
                required.iter().all(|it| it.key != term.topology_key || it.accepts(Some(domain)))
            })
        };
        let most = match spread {
            Some((spread, _)) => {
                let has_floor = term.topology_key != HOSTNAME_LABEL
                    && open().count() >= spread.min_domains as usize;
                let least = has_floor.then(|| open().map(|(_, count)| *count).min()).flatten();
                least.unwrap_or(0).saturating_add(spread.max_skew) - i32::from(rule.selects_itself)
            }
            None => 0,
        };
        let allows = |domain: &Text| match rule.kind {
            Kind::Spread | Kind::AntiAffinity => count(domain) <= most,
            Kind::Affinity => {
                count(domain) > 0 || rule.selects_itself && open().all(|(_, count)| *count == 0)
            }
            Kind::Repelled => !repelling.contains(domain),
        };
        domains
            .into_iter()
            .filter(allows)
            .min_by_key(|domain| if rule.kind == Kind::Spread { count(domain) } else { 0 })
    }

    /// Counts a pod that is placed. `domain` gives its node's, where that is settled.
    pub fn record(
        &mut self,
        selecting: &[usize],
        rules: &[Rule],
        domain: impl Fn(&str) -> Option<Text>,
    ) {
        let repels =
            rules.iter().filter(|rule| rule.kind == Kind::AntiAffinity).map(|rule| rule.counter);
        self.count(selecting, repels.collect(), domain);
    }

    fn count(
        &mut self,
        selecting: &[usize],
        repels: Vec<usize>,
        domain: impl Fn(&str) -> Option<Text>,
    ) {
        for &at in selecting {
            let Counter { term, selected, .. } = &mut self.counters[at];
            domain(&term.topology_key)
                .into_iter()
                .for_each(|domain| *selected.entry(domain).or_default() += 1);
        }
        for at in repels {
            let Counter { term, repelling, .. } = &mut self.counters[at];
            repelling.extend(domain(&term.topology_key));
        }
    }
}
