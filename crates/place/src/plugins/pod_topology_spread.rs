//! Keeps a group of pods even across zones, hosts or other domains.

use std::borrow::Cow;

use kubefit_model::{HOSTNAME_LABEL, Node, Plugin, Requirement, Spread, Text, ZONE_LABEL};
use smallvec::SmallVec;

use super::{node_affinity, taint_toleration};
use crate::plugins::reason::{PluginReason, ReasonKind};
use crate::search::{Filter, Grain, Objections, Peers, ProbeId, RelativeScore, Scope, Setup, View};
use crate::state::{NodeId, PodFilter, PodMatch, Trait};
use crate::{Changes, Reason};

struct Constraint {
    key: Text,
    max_skew: i32,
    min_domains: usize,
    selects_itself: bool,
    probe: ProbeId,
}

struct WithinSkew(Vec<Constraint>);

struct Evenness {
    constraints: Vec<Constraint>,
    /// A node that lacks one of the labels scores zero. Not so under the system's defaults.
    needs_every_label: bool,
}

pub(super) fn prepare(setup: &mut Setup<'_>) {
    if !setup.filters() && !setup.scores() {
        return;
    }
    let (required, preferred): (Vec<Spread>, Vec<Spread>) =
        spreads(setup).into_iter().partition(|spread| spread.required);
    if setup.filters() && !required.is_empty() {
        let constraints = constraints(setup, &required, true);
        setup.add_filter(WithinSkew(constraints));
    }
    if setup.scores() && !preferred.is_empty() {
        let needs_every_label =
            !setup.pod.spec().spread.is_empty() || setup.profile.default_spread.is_some();
        let constraints = constraints(setup, &preferred, needs_every_label);
        setup.add_relative_score(Evenness { constraints, needs_every_label });
    }
}

/// The pod's own constraints or else the default ones, with their selectors complete.
fn spreads(setup: &Setup<'_>) -> Vec<Spread> {
    let pod = &setup.pod.shape;
    let mut spreads = pod.spec.spread.clone();
    for Spread { selector, match_label_keys, .. } in &mut spreads {
        let own = |key: &Text| Some(Requirement::equals(key.clone(), pod.labels.get(key)?.clone()));
        if let Some(selector) = selector {
            selector.requirements.extend(match_label_keys.iter().filter_map(own));
        }
    }
    if !spreads.is_empty() {
        return spreads;
    }
    let siblings = setup.state.grouping.siblings(pod);
    if siblings.selects_everything() {
        return Vec::new();
    }
    let defaults = setup.profile.default_spread.clone().unwrap_or_else(|| {
        let soft = |(key, max_skew): (&'static str, i32)| Spread {
            topology_key: Text::new_static(key),
            max_skew,
            required: false,
            ..Spread::default()
        };
        [(HOSTNAME_LABEL, 3), (ZONE_LABEL, 5)].map(soft).into()
    });
    defaults
        .into_iter()
        .map(|spread| Spread { selector: Some(siblings.clone()), ..spread })
        .collect()
}

fn constraints(
    setup: &mut Setup<'_>,
    spreads: &[Spread],
    needs_every_label: bool,
) -> Vec<Constraint> {
    let keys = spreads.iter().filter(|_| needs_every_label).map(|spread| &spread.topology_key);
    let keys: Vec<&Text> = keys.collect();
    let pod = &setup.pod.shape;
    let constraint = |spread: &Spread| {
        let probe = add_probe(setup, spread, &keys);
        Constraint {
            key: spread.topology_key.clone(),
            max_skew: spread.max_skew,
            min_domains: spread.min_domains.max(0) as usize,
            selects_itself: spread.selector.as_ref().is_some_and(|it| it.matches(&pod.labels)),
            probe,
        }
    };
    spreads.iter().map(constraint).collect()
}

/// Counts the selected pods on the nodes that have all `keys` and pass the inclusion policies.
fn add_probe(setup: &mut Setup<'_>, spread: &Spread, keys: &[&Text]) -> ProbeId {
    let (namespace, spec) = (setup.pod.namespace(), setup.pod.spec());
    // Here, unlike anywhere else, an empty selector counts no pod.
    let selector = spread.selector.clone().filter(|selector| !selector.selects_everything());
    let group =
        PodMatch { namespaces: vec![namespace.clone()], namespace_selector: None, selector };
    let tally = setup.state.tally(PodFilter { all_of: vec![group], skips_terminating: true });
    if !spread.required && spread.topology_key == HOSTNAME_LABEL {
        return setup.add_probe(tally, &spread.topology_key, Grain::EachNode, None);
    }
    let mut traits: Vec<Trait> = keys.iter().map(|&key| Trait::HasLabel(key.clone())).collect();
    traits.extend(node_affinity::traits_required_by(spec).filter(|_| spread.honor_node_affinity));
    traits.extend(spread.honor_taints.then_some(Trait::Taints));
    let eligible = setup.eligible(traits, |node: &Node| {
        keys.iter().all(|key| node.labels.get(key).is_some())
            && (!spread.honor_node_affinity || node_affinity::admits(spec, node))
            && (!spread.honor_taints || taint_toleration::barring(spec, node).next().is_none())
    });
    let grain = if spread.required { Grain::CountsAndLeast } else { Grain::Identities };
    setup.add_probe(tally, &spread.topology_key, grain, eligible)
}

impl Filter for WithinSkew {
    fn scope(&self) -> Scope {
        Scope::Neighbours
    }

    /// A new pod can raise the least count, and so help.
    fn queueing_hint(&self) -> Changes {
        Changes::FEWER_NEIGHBOURS | Changes::POD_ADDED
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        for &Constraint { ref key, max_skew, min_domains, selects_itself, probe } in &self.0 {
            let probe = view.probe(probe);
            let Some(count) = probe.count(node) else {
                objections.raise(|| Reason::Spread(SpreadReason::LabelMissing(key.clone())));
                continue;
            };
            let least = if probe.eligible_domains() < min_domains { 0 } else { probe.least() };
            let skew = count as i32 + i32::from(selects_itself) - least as i32;
            if skew > max_skew {
                objections.raise(|| {
                    Reason::Spread(SpreadReason::Skew { key: key.clone(), skew, max_skew })
                });
            }
        }
    }
}

impl Evenness {
    fn is_scored(&self, view: View<'_>, node: NodeId) -> bool {
        !self.needs_every_label
            || self.constraints.iter().all(|it| view.probe(it.probe).domain(node).is_some())
    }

    /// What one pod in a domain weighs: more where the feasible nodes span more domains.
    fn pod_weight(&self, view: View<'_>, constraint: &Constraint, peers: &[Peers]) -> f64 {
        let scored = peers.iter().filter(|peers| self.is_scored(view, peers.example));
        let domains = if constraint.key == HOSTNAME_LABEL {
            scored.map(|peers| peers.count).sum()
        } else {
            let probe = view.probe(constraint.probe);
            let mut domains: SmallVec<[_; 16]> =
                scored.map(|it| probe.counted_in(it.example)).collect();
            domains.sort_unstable();
            domains.dedup();
            domains.len()
        };
        ((domains + 2) as f64).ln()
    }
}

impl RelativeScore for Evenness {
    fn score(&self, view: View<'_>, peers: &[Peers], scores: &mut [i64]) {
        const UNSCORED: i64 = -1;
        let weights: SmallVec<[f64; 4]> =
            self.constraints.iter().map(|it| self.pod_weight(view, it, peers)).collect();
        for (&Peers { example, .. }, score) in peers.iter().zip(&mut *scores) {
            let parts = self.constraints.iter().zip(&weights).filter_map(|(constraint, weight)| {
                let count = view.probe(constraint.probe).count(example)?;
                Some(f64::from(count) * weight + f64::from(constraint.max_skew - 1))
            });
            let crowding = parts.sum::<f64>().round() as i64;
            *score = if self.is_scored(view, example) { crowding } else { UNSCORED };
        }
        let scored = || scores.iter().copied().filter(|&score| score != UNSCORED);
        let (least, most) = (scored().min().unwrap_or(0), scored().max().unwrap_or(0));
        for score in scores {
            *score = match *score {
                UNSCORED => 0,
                _ if most == 0 => 100,
                crowding => 100 * (most + least - crowding) / most,
            };
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SpreadReason {
    LabelMissing(Text),
    Skew { key: Text, skew: i32, max_skew: i32 },
}

impl PluginReason for SpreadReason {
    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin::PodTopologySpread)
    }

    fn kind(&self) -> ReasonKind {
        match self {
            Self::LabelMissing(_) => ReasonKind::Node,
            Self::Skew { .. } => ReasonKind::AbsentPods,
        }
    }

    fn message(&self) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Self::LabelMissing(_) => {
                "node(s) didn't match pod topology spread constraints (missing required label)"
            }
            Self::Skew { .. } => "node(s) didn't match pod topology spread constraints",
        })
    }

    fn detail(&self) -> String {
        match self {
            Self::LabelMissing(key) => format!("lacks the label {key}, which the pod spreads over"),
            Self::Skew { key, skew, max_skew } => {
                format!("skew over {key} would be {skew}, at most {max_skew} is allowed")
            }
        }
    }

    fn may_yield_to_preemption(&self) -> bool {
        matches!(self, Self::Skew { .. })
    }

    fn scarce(&self) -> Option<&str> {
        matches!(self, Self::Skew { .. }).then_some("topology spread")
    }
}
