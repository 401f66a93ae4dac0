//! Why no node was bought for a pod.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{Pod, Text};
use kubefit_place::Reason;
use kubefit_simulate::{Cause, ControlPlane, Failing, Unknown, WorkloadId};

use super::catalog::{Catalog, awaits_others};
use crate::answer::{Obstacle, Purchase, WorkloadPlan};

pub(crate) struct Bought {
    pub purchase: Purchase,
    /// By the node's name.
    pub types: HashMap<Text, Text>,
    pub(super) catalog: Catalog,
}

impl Bought {
    /// Leaves out, at their best, the pods that another set of nodes might have taken.
    pub fn excuse(&self, cp: &mut ControlPlane, mut failing: Vec<Failing>) -> Vec<Failing> {
        let mark = cp.cluster.mark();
        self.catalog.open_samples(cp);
        let mut last: Option<(Arc<Cause>, bool)> = None;
        failing.retain(|it| {
            last.take_if(|(cause, _)| !Arc::ptr_eq(cause, &it.cause));
            let pod = cp.pod(it.id).pod.clone();
            let may_fit =
                || matches!(*it.cause, Cause::Unschedulable(..)) && self.objections(cp, &pod).1;
            let may_fit = last.as_ref().map_or_else(may_fit, |it| it.1);
            last = Some((Arc::clone(&it.cause), may_fit));
            !(may_fit && cp.hopes(Unknown::NoPacking, &WorkloadId::of_pod(&pod)))
        });
        cp.cluster.rollback(mark);
        failing
    }

    /// Adds to each refusal what one more node of each type would say.
    pub fn add_objections(&self, cp: &mut ControlPlane, plans: &mut [WorkloadPlan]) {
        let mark = cp.cluster.mark();
        self.catalog.open_samples(cp);
        let mut last: Option<Arc<Obstacle>> = None;
        for WorkloadPlan { id, pods, .. } in plans {
            for plan in pods {
                let Err(obstacle) = &mut plan.outcome else { continue };
                let found = cp
                    .named(&id.namespace, &plan.name)
                    .max()
                    .filter(|_| matches!(*obstacle.cause, Cause::Unschedulable(..)));
                let Some(pod) = found.map(|id| cp.pod(id).pod.clone()) else { continue };
                last.take_if(|it| !Arc::ptr_eq(&it.cause, &obstacle.cause));
                let told = || {
                    Arc::new(Obstacle {
                        objections: self.objections(cp, &pod).0,
                        ..(**obstacle).clone()
                    })
                };
                *obstacle = Arc::clone(last.get_or_insert_with(told));
            }
        }
        cp.cluster.rollback(mark);
    }

    /// By type, and whether another arrangement of the other pods might let the pod in.
    fn objections(&self, cp: &mut ControlPlane, pod: &Pod) -> (Option<Vec<(Text, Reason)>>, bool) {
        let (profile, mut by_type, mut may_fit) = (cp.facts.profile(pod), BTreeMap::new(), false);
        for offer in &self.catalog.offers {
            let Some(reasons) = cp.cluster.reasons_on(&offer.sample, pod, &profile) else {
                let blocker = cp
                    .cluster
                    .choose(pod, &profile)
                    .err()
                    .and_then(|refusal| refusal.blocker.clone());
                return (blocker.map(|reason| vec![(offer.model.name.clone(), reason)]), false);
            };
            may_fit |= reasons.iter().all(awaits_others);
            let Some(reason) = reasons.into_iter().next() else { return (None, true) };
            by_type.entry(offer.model.name.clone()).or_insert(reason);
        }
        (Some(Vec::from_iter(by_type)), may_fit)
    }
}
