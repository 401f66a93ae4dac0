//! Pods that must, or would rather, be near or far from others. It works both ways: a placed
//! pod's terms act on the newcomers that they select.

use std::borrow::Cow;

use kubefit_model::{Plugin, PodTerm, StableSort, Text};

use crate::plugins::reason::{PluginReason, ReasonKind};
use crate::search::{Filter, Grain, Objections, Peers, ProbeId, RelativeScore, Scope, Setup, View};
use crate::state::{NodeId, PodFilter, Role};
use crate::{Changes, Reason};

/// A probe, and its topology key.
type Watch = (ProbeId, Text);

struct Together {
    /// Each counts the pods that match all of the terms.
    terms: Vec<Watch>,
    selects_itself: bool,
}

struct Apart {
    terms: Vec<Watch>,
    reason: fn(Text) -> InterPodReason,
}

/// Probes, each with the weight of one pod that it counts.
struct Attraction(Vec<(ProbeId, i64)>);

pub(super) fn prepare(setup: &mut Setup<'_>) {
    if setup.filters() {
        prepare_filters(setup);
    }
    if setup.scores() {
        prepare_score(setup);
    }
}

fn prepare_filters(setup: &mut Setup<'_>) {
    let (pod, spec) = (&setup.pod.shape, setup.pod.spec());
    if !spec.affinity.required.is_empty() {
        let wanted = PodFilter::of_terms(&spec.affinity.required, &pod.namespace);
        let selects_itself = wanted.matches(pod, &setup.state.grouping);
        let tally = setup.state.tally(wanted);
        let keys = spec.affinity.required.iter().map(|term| &term.topology_key);
        let terms = keys.map(|key| (setup.add_probe(tally, key, Grain::Counts, None), key.clone()));
        let terms = terms.collect();
        setup.add_filter(Together { terms, selects_itself });
    }
    let own = spec.anti_affinity.required.iter();
    let own = own.map(|term| (count_selected(setup, term), term.topology_key.clone())).collect();
    let mut others: Vec<Watch> =
        count_carriers(setup, |role| (role == Role::Repels).then_some(())).map(|it| it.0).collect();
    others.stable_sort_by(|a, b| a.1.cmp(&b.1));
    for apart in [
        Apart { terms: own, reason: InterPodReason::AntiAffinity },
        Apart { terms: others, reason: InterPodReason::ExistingAntiAffinity },
    ] {
        if !apart.terms.is_empty() {
            setup.add_filter(apart);
        }
    }
}

fn prepare_score(setup: &mut Setup<'_>) {
    let (spec, profile) = (setup.pod.spec(), setup.profile);
    let mut pulls = Vec::new();
    for (side, sign) in [(&spec.affinity, 1), (&spec.anti_affinity, -1)] {
        for desired in &side.preferred {
            pulls.push((count_selected(setup, &desired.term), sign * i64::from(desired.weight)));
        }
    }
    if pulls.is_empty() && profile.ignore_preferred_terms_of_existing_pods {
        return;
    }
    let weight_of = |role| match role {
        Role::Repels => None,
        Role::Requires => Some(profile.hard_pod_affinity_weight).filter(|&weight| weight > 0),
        Role::Prefers(weight) => Some(weight),
    };
    pulls.extend(count_carriers(setup, weight_of).map(|((probe, _), it)| (probe, i64::from(it))));
    if !pulls.is_empty() {
        setup.add_relative_score(Attraction(pulls));
    }
}

/// Counts the pods that one of this pod's terms selects.
fn count_selected(setup: &mut Setup<'_>, term: &PodTerm) -> ProbeId {
    let tally = setup.state.tally(PodFilter::of_terms([term], setup.pod.namespace()));
    setup.add_probe(tally, &term.topology_key, Grain::Counts, None)
}

/// Counts the pods that carry a term which selects this pod, for the roles that `pick` takes.
fn count_carriers<T>(
    setup: &mut Setup<'_>,
    pick: impl Fn(Role) -> Option<T>,
) -> impl Iterator<Item = (Watch, T)> {
    setup.terms.iter().filter_map(move |&term| {
        let (role, key) = setup.state.pod_counts.term(term)?.clone();
        let picked = pick(role)?;
        Some(((setup.add_probe(term, &key, Grain::Counts, None), key), picked))
    })
}

impl Filter for Together {
    fn scope(&self) -> Scope {
        Scope::Neighbours
    }

    /// When the last of its kind leaves, a pod that selects itself may start anywhere.
    fn queueing_hint(&self) -> Changes {
        Changes::FEWER_NEIGHBOURS | Changes::POD_ADDED
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        let is_first = self.selects_itself
            && self.terms.iter().all(|&(probe, _)| view.probe(probe).counts_nothing());
        for (probe, key) in &self.terms {
            if view.probe(*probe).count(node).is_none_or(|count| count == 0 && !is_first) {
                return objections
                    .raise(|| Reason::InterPodAffinity(InterPodReason::Affinity(key.clone())));
            }
        }
    }
}

impl Filter for Apart {
    fn scope(&self) -> Scope {
        Scope::Neighbours
    }

    fn queueing_hint(&self) -> Changes {
        Changes::FEWER_NEIGHBOURS
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        let occupied = |(probe, _): &&Watch| view.probe(*probe).count(node) > Some(0);
        if let Some((_, key)) = self.terms.iter().find(occupied) {
            objections.raise(|| Reason::InterPodAffinity((self.reason)(key.clone())));
        }
    }
}

impl RelativeScore for Attraction {
    fn score(&self, view: View<'_>, peers: &[Peers], scores: &mut [i64]) {
        for (peers, score) in peers.iter().zip(&mut *scores) {
            let count = |probe| i64::from(view.probe(probe).count(peers.example).unwrap_or(0));
            *score = self.0.iter().map(|&(probe, weight)| weight * count(probe)).sum();
        }
        let least = scores.iter().copied().min().unwrap_or(0);
        let range = scores.iter().map(|score| score - least).max().unwrap_or(0).max(1);
        for score in scores {
            *score = (100.0 * ((*score - least) as f64 / range as f64)) as i64;
        }
    }
}

/// Each holds the topology key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InterPodReason {
    Affinity(Text),
    AntiAffinity(Text),
    ExistingAntiAffinity(Text),
}

impl PluginReason for InterPodReason {
    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin::InterPodAffinity)
    }

    fn kind(&self) -> ReasonKind {
        if matches!(self, Self::Affinity(_)) {
            ReasonKind::AbsentPods
        } else {
            ReasonKind::OtherPod
        }
    }

    fn message(&self) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Self::Affinity(_) => "node(s) didn't match pod affinity rules",
            Self::AntiAffinity(_) => "node(s) didn't match pod anti-affinity rules",
            Self::ExistingAntiAffinity(_) => {
                "node(s) didn't satisfy existing pods anti-affinity rules"
            }
        })
    }

    fn detail(&self) -> String {
        match self {
            Self::Affinity(key) => format!("no pod that it must join is in this {key}"),
            Self::AntiAffinity(key) => format!("a pod that it must avoid is in this {key}"),
            Self::ExistingAntiAffinity(key) => {
                format!("a pod in this {key} has anti-affinity to it")
            }
        }
    }

    fn scarce(&self) -> Option<&str> {
        (self.kind() == ReasonKind::OtherPod).then_some("anti-affinity domains")
    }
}
