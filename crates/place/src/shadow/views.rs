//! The other clusters that the real scheduler may have seen when it decided.
//!
//! Its watches and ours lag, each kind by itself, and it counts its own placements before they
//! show, which they do in any order. Each such difference is a step away from our view.
//!
//! It may lack any change from 3 seconds before the pod appeared or was last refused, up to a minute
//! back, and may have one that reached us up to 3 seconds late. A refusal's own count of nodes must
//! match the view. A pod whose volume is being made is judged when its claim gets a node; one that
//! takes an existing volume, on its binding, among the nodes that reach the volume.

use std::collections::VecDeque;
use std::time::Instant;

use kubefit_model::{Key, Kind, Object, Pod, Text};

use super::history::{PastEvent, show};
use super::waiting::{Waiter, Waiting};
use super::{Event, LAG};
use crate::Cluster;

/// Every one of a walk's first steps is looked at; after that, ever fewer.
const CLOSE_STEPS: usize = 16;

#[derive(Clone)]
pub(super) struct ViewEdit {
    key: Key,
    object: Option<Object>,
    /// Where the step puts or lifts a placement.
    node: Option<Text>,
}

/// Each list has the step nearest to the decision first.
#[derive(Default)]
pub(super) struct Views {
    /// Undo changes that it may not have seen yet.
    stale_objects: Vec<ViewEdit>,
    stale_pods: Vec<ViewEdit>,
    /// Make changes that it may have seen before we did.
    early_objects: Vec<ViewEdit>,
    /// Make decisions that it may have made before this one, and that showed after it.
    in_flight: Vec<ViewEdit>,
    /// Undo placements that it may have made after this one, and that showed before it.
    overtakers: Vec<ViewEdit>,
}

impl Views {
    pub fn look_back(&mut self, waiter: &Waiter, changes: &VecDeque<PastEvent>, cluster: &Cluster) {
        let own = waiter.pod.key();
        let recent =
            changes.iter().rev().take_while(|event| event.moment.time + LAG >= waiter.since.time);
        for PastEvent { moment, key, before, is_placement } in
            recent.filter(|event| event.key != own)
        {
            let step = |node| ViewEdit { key: key.clone(), object: before.clone(), node };
            if key.kind != Kind::Pod {
                self.stale_objects.push(step(None));
            } else if !is_placement {
                self.stale_pods.push(step(None));
            } else if moment.number > waiter.since.number {
                let node = cluster.pod(&key.namespace, &key.name).and_then(|it| it.node.clone());
                self.overtakers.push(step(node));
            }
        }
    }

    /// `bearer` is the object that showed the decision. Its later versions follow from that.
    pub fn look_ahead<'a>(
        &mut self,
        bearer: &Key,
        waiter: &Waiter,
        waiting: &Waiting,
        events: impl Iterator<Item = &'a (Event, Instant)>,
    ) {
        let own = waiter.pod.key();
        for (event, _) in events {
            let (key, object) = match event {
                Event::Changed(object) => (object.key(), Some(object)),
                Event::Deleted(key) => (key.clone(), None),
                Event::Release(_) | Event::Synced | Event::Interrupted | Event::Resumed => continue,
            };
            if key == *bearer {
                continue;
            }
            // Pods come in one ordered watch, so of what follows there, the real scheduler can
            // have known only what it was itself doing to pods that were already waiting.
            let decided = match object {
                Some(Object::Pod(pod)) => waiting
                    .get(&key)
                    .filter(|waiter| waiter.pod.uid == pod.uid)
                    .map(|_| pod.clone()),
                Some(Object::Pvc(claim)) => waiting
                    .placed_by(&key, claim)
                    .map(|(user, node)| Pod { node: Some(node.clone()), ..user.pod.clone() }),
                _ => None,
            };
            if let Some(pod) = decided.filter(|pod| pod.key() != own) {
                let (key, node) = (pod.key(), pod.node.clone());
                self.in_flight.push(ViewEdit { key, object: Some(pod.into()), node });
            }
            if key.kind != Kind::Pod {
                self.early_objects.push(ViewEdit { key, object: object.cloned(), node: None });
            }
        }
    }

    /// Whether the real scheduler can have seen nothing but what we did.
    pub fn is_empty(&self) -> bool {
        let Self { stale_objects, stale_pods, early_objects, in_flight, overtakers } = self;
        [stale_objects, stale_pods, early_objects, in_flight, overtakers]
            .iter()
            .all(|steps| steps.is_empty())
    }

    /// Whether `test` passes in a view that lagging watches or unseen placements can give.
    pub fn any_lagged(
        &self,
        cluster: &mut Cluster,
        test: &mut impl FnMut(&mut Cluster) -> bool,
    ) -> bool {
        let Self { stale_objects, stale_pods, early_objects, in_flight, .. } = self;
        let departures: Vec<_> =
            stale_pods.iter().filter(|edit| edit.object.is_some()).cloned().collect();
        walk(cluster, &[stale_objects, stale_pods], test)
            || walk(cluster, &[early_objects, in_flight], test)
            || walk(cluster, &[in_flight, &departures, stale_objects], test)
            || walk(cluster, &[stale_pods, early_objects], test)
    }

    /// Whether `test` holds in a view where placements that have shown are yet to be made.
    pub fn any_reordered(
        &self,
        cluster: &mut Cluster,
        test: &mut impl FnMut(&mut Cluster) -> bool,
    ) -> bool {
        walk(cluster, &[&self.overtakers, &self.stale_pods, &self.stale_objects], test)
    }

    /// Whether `test` holds in the order that best suits spreading: the node's domain is filled last.
    pub fn any_with_domain_last(
        &self,
        cluster: &mut Cluster,
        node: &str,
        topology_key: &str,
        test: &mut impl FnMut(&mut Cluster) -> bool,
    ) -> bool {
        let domain = |node: &str| cluster.node(node)?.node.labels.get(topology_key);
        let is_inside = |step: &&ViewEdit| step.node.as_deref().and_then(domain) == domain(node);
        let inside: Vec<_> = self.overtakers.iter().filter(is_inside).cloned().collect();
        let outside: Vec<_> =
            self.in_flight.iter().filter(|edit| !is_inside(edit)).cloned().collect();
        walk(cluster, &[&outside, &inside, &self.stale_pods, &self.stale_objects], test)
    }
}

/// Takes the steps one upon another until `test` passes, and leaves the cluster as it was.
fn walk(
    cluster: &mut Cluster,
    legs: &[&[ViewEdit]],
    test: &mut impl FnMut(&mut Cluster) -> bool,
) -> bool {
    let mark = cluster.mark();
    let has_passed = legs.iter().any(|steps| {
        steps.iter().zip(1_usize..).any(|(step, taken)| {
            show(cluster, &step.key, step.object.clone());
            (taken <= CLOSE_STEPS || taken.is_power_of_two() || taken == steps.len())
                && test(cluster)
        })
    });
    cluster.rollback(mark);
    has_passed
}
