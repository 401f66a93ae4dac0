//! What a pod asks of its node's labels and of its neighbours.

use crate::{NodeSelector, NodeTerm, Selector, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Weighted<T> {
    pub weight: i32,
    pub term: T,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeAffinity {
    pub required: Option<NodeSelector>,
    pub preferred: Vec<Weighted<NodeTerm>>,
}

/// Affinity to other pods, or anti-affinity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodAffinity {
    pub required: Vec<PodTerm>,
    pub preferred: Vec<Weighted<PodTerm>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodTerm {
    pub topology_key: Text,
    pub selector: Option<Selector>,
    /// With no namespaces and no namespace selector, the term means its pod's own namespace.
    pub namespaces: Vec<Text>,
    pub namespace_selector: Option<Selector>,
    /// The API server merges these into the selector; the scheduler does not read them.
    pub match_label_keys: Vec<Text>,
    pub mismatch_label_keys: Vec<Text>,
}

/// A topology spread constraint.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spread {
    pub topology_key: Text,
    pub max_skew: i32,
    /// `DoNotSchedule`, rather than `ScheduleAnyway`.
    pub required: bool,
    pub selector: Option<Selector>,
    pub min_domains: i32,
    pub honor_node_affinity: bool,
    pub honor_taints: bool,
    pub match_label_keys: Vec<Text>,
}

impl Default for Spread {
    fn default() -> Self {
        Self {
            topology_key: Text::default(),
            max_skew: 1,
            required: true,
            selector: None,
            min_domains: 1,
            honor_node_affinity: true,
            honor_taints: false,
            match_label_keys: Vec::new(),
        }
    }
}
