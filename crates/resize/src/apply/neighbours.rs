//! Making room on a node by shrinking the pods there that ask for more than their targets.

use kubefit_model::{Pod, PodShape, Release, Resources, Text};
use kubefit_size::AutoscalerId;

use super::candidate::{current_steps, is_settled};
use super::commitments::{Commitment, Kind};
use super::in_place::DEFERRED_TIME;
use super::steps::{self, ResourceChange};
use super::{Pass, PodChange};

/// What a pod could give up without a restart.
pub(super) struct Offer {
    pod: Pod,
    autoscaler: AutoscalerId,
    steps: Vec<ResourceChange>,
}

impl Pass<'_> {
    /// Whether neighbours are shrinking, so that the pod should wait for them. Those within their
    /// bounds are shrunk only if that makes enough room.
    pub(super) fn make_room(&mut self, pod: &Pod, lacks: &Resources) -> bool {
        let Some(node) = pod.node.as_ref().filter(|_| !lacks.is_empty()) else { return false };
        let is_lacking = |name: &str| lacks.get(name).is_some();
        let is_freeing = |other: &Pod| self.being_freed(other).iter().any(|it| is_lacking(it.0));
        if self.state.cluster.pods_on(node).any(|it| it.uid != pod.uid && is_freeing(it)) {
            return true;
        }
        let offers = self.offers.remove(node).unwrap_or_else(|| self.offers_on(node));
        let mut useful: Vec<(&Offer, Vec<ResourceChange>, Resources)> = Vec::new();
        for offer in &offers {
            let steps = offer.steps.iter().filter(|change| is_lacking(change.resource.name()));
            let steps: Vec<ResourceChange> = steps.cloned().collect();
            let uid = &offer.pod.uid;
            if !steps.is_empty() && *uid != pod.uid && !self.applier.commitments.contains_key(uid) {
                let freed = freed_by(&offer.pod, &steps, self.state.cluster.release());
                useful.push((offer, steps, freed));
            }
        }
        useful.sort_by_cached_key(|(offer, _, freed)| {
            let amounts = Vec::from_iter(lacks.iter().map(|(name, _)| freed.amount(name)));
            (std::cmp::Reverse(amounts), offer.pod.uid.clone())
        });
        let mut left = lacks.clone();
        useful.retain(|(_, _, freed)| {
            let rest = left.beyond(freed);
            std::mem::replace(&mut left, rest) != left
        });
        let mut has_asked = false;
        for (offer, steps, _) in useful.iter().filter(|_| left.is_empty()) {
            has_asked |= self.shrink(offer, steps, pod);
        }
        self.offers.insert(node.clone(), offers);
        has_asked
    }

    fn shrink(&mut self, offer: &Offer, steps: &[ResourceChange], needy: &Pod) -> bool {
        let Ok(charges) = self.promise_resize(&offer.pod, steps) else { return false };
        let (pod, autoscaler) = (offer.pod.clone(), offer.autoscaler.clone());
        let (summary, kind) = (steps::summary(steps), Kind::Resize { restarts: false });
        self.commit(
            Commitment { pod, autoscaler, kind, charges, answered: None },
            PodChange::Resize(steps::sizes(steps)),
            format!("{summary}, to make room for {}/{}", needy.namespace(), needy.name),
        );
        true
    }

    /// What a shrink that is under way, and not stuck, will free.
    fn being_freed(&self, pod: &Pod) -> Resources {
        let is_under_way = self.state.ledger.is_promised(&pod.uid)
            || (pod.shape.is_resizing()
                && pod.shape.resize_pending().is_none()
                && !pod.shape.resize_has_failed()
                && self.applier.time_resizing(&pod.uid, self.now) < DEFERRED_TIME);
        let shape = is_under_way.then(|| self.state.ledger.shape(&pod.uid)).flatten();
        shape.map_or_else(Resources::default, |shape| {
            let finished = PodShape { resize: None, ..PodShape::clone(&shape) };
            shape.held(self.state.cluster.release()).beyond(&finished.requests())
        })
    }

    fn offers_on(&self, node: &Text) -> Vec<Offer> {
        let offer = |pod: &Pod| {
            let vertical = self.state.vertical_of(pod)?;
            let can_shrink = vertical.object.update.mode.resizes_in_place()
                && is_settled(pod)
                && !pod.shape.is_resizing()
                && self.is_resizable(pod, false).is_ok();
            let mut steps =
                can_shrink.then(|| current_steps(self.state, vertical, pod, &[]))?.ok()?;
            steps.retain(|change| {
                !change.grows() && !change.restarts && self.may_lower_limit(pod, change)
            });
            Some(Offer { pod: pod.clone(), autoscaler: vertical.id.clone(), steps })
        };
        self.state.cluster.pods_on(node).filter_map(offer).collect()
    }
}

fn freed_by(pod: &Pod, steps: &[ResourceChange], release: Release) -> Resources {
    let after = PodShape { spec: steps::applied(pod.spec(), steps), ..PodShape::default() };
    pod.shape.held(release).beyond(&after.requests())
}
