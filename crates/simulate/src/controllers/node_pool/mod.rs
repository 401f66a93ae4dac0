//! Node autoscalers. Once all else has settled, they add nodes for the pods that have none.
//!
//! This only chooses the nodes. The scheduler then places the pods by every rule, so a slip here
//! can change a price, and never makes a pod fit.

mod batch;
mod choices;
mod demand;
mod topology;

use std::cmp::Reverse;
use std::sync::Arc;

use kubefit_model::{CPU, CollectSorted, MEMORY, StableSort, Text};
use kubefit_place::Reason;
use kubefit_place::plugins::UnqueuedReason;

use self::batch::{Batch, Claim};
use super::{new_node, only_node};
use crate::cause::{Cause, PoolReason};
use crate::control_plane::{AddedNode, ControlPlane};
use crate::notes::{Remark, Unknown};
use crate::owners::WorkloadId;
use crate::record::{PodId, State};
use crate::scheduler::stand_in;

/// As many as Kubernetes supports in one cluster.
const MOST_ADDED: usize = 5_000;

/// Returns whether anything changed.
pub(crate) fn step(cp: &mut ControlPlane) -> bool {
    let is_settled = cp.work.queue.is_empty() && cp.work.changes.is_empty();
    if cp.facts.pools.is_empty() || cp.work.options.forbids_scale_up || !is_settled {
        return false;
    }
    let waiting =
        Vec::from_iter(cp.work.unschedulable.iter().copied().filter(|&id| is_served(cp, id)));
    // The nodes that were added for just these pods took none of them.
    if std::mem::take(&mut cp.work.last_batch) == waiting {
        cp.work.unserved.extend(waiting);
        return false;
    }
    let mut pods = Vec::from_iter(waiting.iter().map(|&id| (id, cp.pod(id).pod.clone())));
    for (_, pod) in pods.iter_mut().filter(|(_, pod)| !pod.spec().volumes.is_empty()) {
        *pod = stand_in(cp, pod);
    }
    pods.sort_by_cached_key(|(id, pod)| {
        let requests = pod.shape.requests();
        (
            Reverse([CPU, MEMORY].map(|name| requests.amount(name))),
            cp.order.rank(pod, &cp.workload_of(*id)),
            cp.pod(*id).controller,
        )
    });
    let pools = Arc::clone(&cp.facts.pools);
    let mut batch = Batch::new(cp, &pools, &pods);
    let refused = Vec::from_iter(
        pods.iter().filter_map(|(id, pod)| Some((*id, batch.add(cp, *id, pod).err()?))),
    );
    if batch.claims.is_empty() {
        return refused.into_iter().filter(|(id, refusal)| record(cp, *id, refusal)).count() > 0;
    }
    let mut claims = batch.claims;
    claims.stable_sort_by_key(|claim| claim.number);
    let names = claims.iter().map(|claim| launch(cp, claim)).collect_sorted();
    new_node::serve(cp, &names);
    (cp.work.last_batch, cp.work.is_contested) = (waiting, true);
    true
}

fn is_served(cp: &ControlPlane, id: PodId) -> bool {
    let record = cp.pod(id);
    let Some(Cause::Unschedulable(refusal, ..)) = record.cause.as_deref() else { return false };
    // Which devices a new node would publish is not known.
    let has_claims = !record.pod.spec().resource_claims.is_empty();
    record.state == State::Pending
        && only_node(&record.pod).is_none()
        && matches!(refusal.blocker, None | Some(Reason::Unqueued(UnqueuedReason::NoNodes)))
        && !cp.work.unserved.contains(&id)
        && !has_claims
        && refusal.gang.as_ref().is_none_or(|gang| !gang.fitting.contains_key(&record.pod.name))
}

fn launch(cp: &mut ControlPlane, claim: &Claim) -> Text {
    let (pool, offer) = (claim.pool, claim.choices.cheapest(claim.pool));
    let names = (cp.added().iter().filter(|it| it.pool == pool.spec.name).count() + 1..)
        .map(|number| Text::from(format!("new-{}-{number}", pool.spec.name)));
    let name = names
        .into_iter()
        .find(|name| cp.cluster.node(name).is_none())
        .expect("there is no last number");
    let mut node = pool.node(offer, &name);
    claim.choices.chosen_labels().for_each(|(key, value)| node.labels.set(key, value));
    let subject = WorkloadId::named(pool.spec.name.clone());
    for key in claim.choices.unchecked_labels() {
        cp.doubt(Unknown::PoolLabel(key.clone()), &subject);
    }
    cp.notes.about(Remark::ScaledUp, subject);
    cp.note_added(AddedNode {
        node: node.clone(),
        pool: pool.spec.name.clone(),
        price: offer.price,
    });
    new_node::join(cp, node);

    name
}

/// Why no pool adds a node for a pod.
#[derive(Default)]
struct Refusal {
    reasons: Arc<[(Text, PoolReason)]>,
    /// The pools that might, with types that are not known.
    open: Vec<Text>,
}

/// Returns whether the pod runs all the same, in the best case.
fn record(cp: &mut ControlPlane, id: PodId, Refusal { reasons, open }: &Refusal) -> bool {
    let subject = cp.subject(id);
    let hoped = open
        .iter()
        .map(|pool| Unknown::NodeTypes(pool.clone()))
        .find(|unknown| cp.hopes(unknown.clone(), &subject));
    let Some(Cause::Unschedulable(refusal, changes, _)) = cp.pod(id).cause.as_deref() else {
        return false;
    };
    let cause = Cause::Unschedulable(Arc::clone(refusal), *changes, Arc::clone(reasons));
    // Replicas that fail alike share one cause.
    let earlier = id.0.checked_sub(1).and_then(|at| cp.pod(PodId(at)).cause.clone());
    let cause = earlier.filter(|it| **it == cause).unwrap_or_else(|| Arc::new(cause));
    cp.edit(id, |record| record.cause = Some(cause));
    hoped.inspect(|_| cp.edit(id, |record| record.state = State::Ready)).is_some()
}
