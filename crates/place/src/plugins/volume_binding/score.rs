//! A node is scored by how much of its volumes, or of its storage capacity, the pod's claims would take.

use std::sync::Arc;

use kubefit_model::{Profile, Quantity};
use smallvec::SmallVec;

use super::WaitingPvcs;
use crate::plugins::curve::Curve;
use crate::search::{NodeScore, OUT};
use crate::state::{NodeId, State};

/// The most free space wins.
const DEFAULT_SHAPE: [(i32, i32); 2] = [(0, 10), (100, 0)];

pub(super) struct Utilisation {
    waiting: Arc<WaitingPvcs>,
    curve: Curve,
}

impl Utilisation {
    pub fn new(waiting: Arc<WaitingPvcs>, profile: &Profile) -> Self {
        let curve = Curve::through(profile.volume_shape.as_deref().unwrap_or(&DEFAULT_SHAPE));
        Self { waiting, curve }
    }

    /// The mean over the classes. Existing volumes count alone, where any is taken.
    fn score(&self, state: &State, node: NodeId) -> Option<f64> {
        let taken = self.waiting.assign(state, node).ok()?;
        let takes_existing = taken.iter().any(Option::is_some);
        // Each with what is requested of it, and what it has.
        let mut classes = SmallVec::<[(&str, Quantity, Quantity); 2]>::new();
        for (claim, volume) in self.waiting.claims.iter().map(|it| &it.claim).zip(taken) {
            let size = match volume {
                Some(volume) => state.storage.volume(volume).map(|volume| volume.size),
                None if takes_existing => None,
                None => (self.waiting.capacities.iter())
                    .find(|capacity| capacity.class == claim.class())
                    .and_then(|capacity| capacity.reported(node, claim.spec.size)),
            };
            let Some(size) = size else { continue };
            match classes.iter_mut().find(|(class, ..)| *class == claim.class()) {
                None => classes.push((claim.class(), claim.spec.size, size)),
                Some((_, requested, has)) => {
                    *requested += claim.spec.size;
                    *has = if takes_existing { *has + size } else { size };
                }
            }
        }
        let scores = classes.iter().map(|(_, requested, has)| {
            let percent = (requested.units() * 100).checked_div(has.units()).unwrap_or(100);
            self.curve.at(percent.min(100) as usize)
        });
        Some((scores.sum::<f64>() / classes.len().max(1) as f64).round())
    }
}

impl NodeScore for Utilisation {
    fn add(&self, state: &State, first: usize, weight: f64, totals: &mut [f64]) {
        for (node, total) in (first as u32..).zip(totals).filter(|(_, total)| **total != OUT) {
            *total += weight * self.score(state, NodeId(node)).unwrap_or(0.0);
        }
    }
}
