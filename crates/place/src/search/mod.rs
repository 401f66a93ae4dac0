//! Runs the plugins over the nodes, and keeps that work for the next pod of the same shape.
//!
//! A [`Query`] is the plugins, prepared for one shape. Its [`Ranking`] holds every node's score, in
//! cells of nodes that the relative scores cannot tell apart. The first pod pays for a pass over
//! all nodes; each later one pays for the nodes touched since, and for a look at each cell.
//!
//! - A plugin with nothing to say about the pod drops out. The last 64 queries are kept.
//! - Nodes that agree on the labels and taints which the plugins read form a class, and selectors
//!   and tolerations are checked once for each class.
//! - Room and the resource scores are branch-free passes over columns. Those hold whole numbers as
//!   floats, which divide in vectors and are exact up to 70 TB. Room is exact at any size.
//! - Spread and affinity scores depend on all feasible nodes, so they cannot be cached by node. But
//!   they are equal for nodes in the same zones with the same counts of the pods that matter: a cell.
//! - A pod that is tied to a few nodes, by name or by a local volume, is tried on those alone.
//! - Ties go to the node with the highest hash of the seed, its name and its number of pods.

mod attempt;
mod bracket;
mod extension_points;
mod layout;
mod objection;
mod probe;
mod query;
mod rank;
mod ranking;
mod setup;
mod survey;

use std::sync::Arc;

use kubefit_model::{Pod, Profile};

pub(crate) use attempt::Attempt;
pub(crate) use extension_points::{
    Filter, NodeScore, OUT, Objections, Peers, RelativeScore, Scope, View,
};
pub(crate) use objection::{Objection, ReasonCounts};
pub(crate) use probe::{Grain, ProbeId};
pub(crate) use setup::Setup;

use crate::state::State;
use layout::Layouts;
use query::Query;
use rank::Rank;

/// Enough for the controllers of a busy cluster to interleave their pods.
const MOST_QUERIES: usize = 64;

/// The queries that were used last, the latest at the end.
#[derive(Default)]
pub(crate) struct Searches {
    #[expect(clippy::vec_box, reason = "queries are large, and move with every use")]
    queries: Vec<Box<Query>>,
    layouts: Layouts,
    /// A dropped ranking's buffer, which the next one takes over while it is still in the cache.
    spare: Vec<Rank>,
}

impl Searches {
    /// An up-to-date query for the pod, out of the cache or new.
    fn take(
        &mut self,
        state: &mut State,
        pod: &Pod,
        profile: &Arc<Profile>,
        needs_scores: bool,
    ) -> Box<Query> {
        if let Some(at) = self.queries.iter().rposition(|query| query.is_for(state, pod, profile)) {
            let mut query = self.queries.remove(at);
            if (query.plugins.scored || !needs_scores) && query.catch_up(state) {
                return query;
            }
            self.recycle(*query);
        }
        state.trim();
        while let Some(oldest) = self.queries.first()
            && (self.queries.len() >= MOST_QUERIES || oldest.is_stale(state))
        {
            let oldest = self.queries.remove(0);
            self.recycle(*oldest);
        }
        Box::new(Query::new(state, pod, profile, needs_scores))
    }

    fn recycle(&mut self, query: Query) {
        if let Some(ranking) = query.into_ranking() {
            self.spare = ranking.into_buffer();
        }
    }
}
