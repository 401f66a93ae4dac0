//! A pod's node selector and node affinity, and the affinity that its profile adds.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use kubefit_model::{
    HOSTNAME_LABEL, Node, NodeSelector, NodeTerm, Operator, Plugin, PodShape, PodSpec, Requirement,
    Text, Weighted,
};

use super::scale_to_highest;
use crate::plugins::reason::{PluginReason, ReasonKind};
use crate::search::{Filter, Objections, Peers, RelativeScore, Scope, Setup, View};
use crate::state::{NodeId, State, Trait};
use crate::{Changes, Reason};

/// The only nodes that the pod's terms can match, by name.
struct Named(BTreeSet<Text>);

struct Required {
    pod: Arc<PodShape>,
    enforced: Option<NodeSelector>,
}

struct Preferred(Vec<Weighted<NodeTerm>>);

pub(super) fn prepare(setup: &mut Setup<'_>) {
    let (spec, added) = (setup.pod.spec(), &setup.profile.added_affinity);
    match spec.node_affinity.required.as_ref().and_then(named_nodes) {
        Some(names) if setup.pre_filters() && names.is_empty() => {
            setup.block(Reason::NodeAffinity(NodeAffinityReason::Conflict), Changes::empty());
        }
        Some(names) if setup.pre_filters() => {
            let nodes = &setup.state.nodes;
            setup.narrow(names.iter().filter_map(|name| nodes.find_existing(name)).collect());
            setup.add_first_filter(Named(names));
        }
        _ => {}
    }
    let is_picky = !spec.node_selector.is_empty() || spec.node_affinity.required.is_some();
    if setup.filters() && (is_picky || added.required.is_some()) {
        if let Some(host) = spec.node_selector.get(HOSTNAME_LABEL) {
            let State { topology, nodes, .. } = &mut *setup.state;
            let hosts =
                topology.select(nodes, &[Requirement::equals(HOSTNAME_LABEL, host.clone())]);
            setup.narrow(hosts);
        }
        setup.reads(traits_required_by(spec));
        setup.reads(added.required.iter().flat_map(|selector| &selector.terms).flat_map(traits_of));
        let pod = Arc::clone(&setup.pod.shape);
        setup.add_filter(Required { pod, enforced: added.required.clone() });
    }
    let preferred = [added.preferred.as_slice(), &spec.node_affinity.preferred].concat();
    if setup.scores() && !preferred.is_empty() {
        setup.reads(preferred.iter().flat_map(|desired| traits_of(&desired.term)));
        setup.add_relative_score(Preferred(preferred));
    }
}

/// Whether the node meets the pod's own selector and required affinity.
pub(super) fn admits(spec: &PodSpec, node: &Node) -> bool {
    node.labels.include(&spec.node_selector)
        && spec.node_affinity.required.as_ref().is_none_or(|required| required.matches(node))
}

/// What [`admits`] reads.
pub(super) fn traits_required_by(spec: &PodSpec) -> impl Iterator<Item = Trait> {
    let terms = spec.node_affinity.required.iter().flat_map(|required| &required.terms);
    let selected = spec.node_selector.iter().map(|(key, _)| Trait::Label(key.clone()));
    selected.chain(terms.flat_map(traits_of))
}

fn traits_of(term: &NodeTerm) -> impl Iterator<Item = Trait> {
    let labels = term.labels.iter().map(|wanted| match wanted.operator {
        Operator::Exists | Operator::DoesNotExist => Trait::HasLabel(wanted.key.clone()),
        _ => Trait::Label(wanted.key.clone()),
    });
    labels.chain(term.names.first().map(|_| Trait::Name))
}

/// `None` unless every term lists the names that it accepts.
fn named_nodes(required: &NodeSelector) -> Option<BTreeSet<Text>> {
    let mut names = BTreeSet::new();
    for term in &required.terms {
        let lists = || term.names.iter().filter(|wanted| wanted.operator == Operator::In);
        let in_all = |name: &&Text| lists().all(|list| list.values.contains(name));
        names.extend(lists().next()?.values.iter().filter(in_all).cloned());
    }
    (!required.terms.is_empty()).then_some(names)
}

impl Filter for Named {
    fn scope(&self) -> Scope {
        Scope::Node
    }

    fn queueing_hint(&self) -> Changes {
        Changes::NODE_ADDED
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        if !self.0.contains(&view.node(node).name) {
            objections.raise(|| Reason::NodeAffinity(NodeAffinityReason::NotANamedNode));
        }
    }
}

impl Filter for Required {
    fn scope(&self) -> Scope {
        Scope::Traits
    }

    fn queueing_hint(&self) -> Changes {
        Changes::NODE_TRAITS
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        let (node, spec) = (view.node(node), &self.pod.spec);
        if self.enforced.as_ref().is_some_and(|enforced| !enforced.matches(node)) {
            objections.raise(|| Reason::NodeAffinity(NodeAffinityReason::Enforced));
        }
        for (key, value) in spec.node_selector.iter() {
            if node.labels.get(key) != Some(value) {
                objections.raise(|| {
                    Reason::NodeAffinity(NodeAffinityReason::Unmet {
                        unmet: Some(Requirement::equals(key.clone(), value.clone())),
                        in_node_selector: true,
                    })
                });
            }
        }
        if let Some(required) =
            spec.node_affinity.required.as_ref().filter(|selector| !selector.matches(node))
        {
            let unmet = || match required.terms.as_slice() {
                [term] => (term.labels.iter().find(|wanted| !wanted.matches(&node.labels)))
                    .or_else(|| term.names.iter().find(|wanted| !wanted.accepts(Some(&node.name))))
                    .cloned(),
                _ => None,
            };
            objections.raise(|| {
                Reason::NodeAffinity(NodeAffinityReason::Unmet {
                    unmet: unmet(),
                    in_node_selector: false,
                })
            });
        }
    }
}

impl RelativeScore for Preferred {
    fn signature(&self, node: &Node) -> i64 {
        self.0
            .iter()
            .filter(|desired| desired.term.matches(node))
            .map(|term| i64::from(term.weight))
            .sum()
    }

    fn score(&self, view: View<'_>, peers: &[Peers], scores: &mut [i64]) {
        for (peers, score) in peers.iter().zip(&mut *scores) {
            *score = self.signature(view.node(peers.example));
        }
        scale_to_highest(scores);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NodeAffinityReason {
    /// `unmet` is absent where the pod gives several alternatives.
    Unmet {
        unmet: Option<Requirement>,
        in_node_selector: bool,
    },
    NotANamedNode,
    Conflict,
    /// By the profile's `addedAffinity`.
    Enforced,
}

impl PluginReason for NodeAffinityReason {
    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin::NodeAffinity)
    }

    fn kind(&self) -> ReasonKind {
        ReasonKind::Node
    }

    fn message(&self) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Self::Unmet { .. } => "node(s) didn't match Pod's node affinity/selector",
            Self::NotANamedNode => "node(s) didn't satisfy plugin(s) [NodeAffinity]",
            Self::Conflict => "pod affinity terms conflict",
            Self::Enforced => "node(s) didn't match scheduler-enforced node affinity",
        })
    }

    fn detail(&self) -> String {
        match self {
            Self::Unmet { unmet: Some(unmet), in_node_selector: true } => {
                format!("nodeSelector needs {unmet}")
            }
            Self::Unmet { unmet: Some(unmet), .. } => format!("node affinity needs {unmet}"),
            Self::Unmet { unmet: None, .. } => "matches no term of the node affinity".into(),
            Self::NotANamedNode => "node affinity names other nodes".into(),
            Self::Conflict => "node affinity asks for two node names at once".into(),
            Self::Enforced => "outside the scheduler profile's addedAffinity".into(),
        }
    }

    fn group(&self) -> Text {
        match self {
            Self::Unmet { unmet: Some(unmet), .. } => unmet.key.clone(),
            _ => self.message().into(),
        }
    }
}
