//! The disruption controller's part: how many evictions each budget allows.

use std::collections::BTreeMap;

use kubefit_model::{Budget, Object, Pod, Text};
use kubefit_place::Cluster;

use crate::expand::{Existing, is_live};

/// By namespace, then by name.
#[derive(Clone, Default)]
pub(crate) struct Budgets(BTreeMap<Text, BTreeMap<Text, Budget>>);

impl Budgets {
    pub fn learn(&mut self, budget: Budget) {
        self.0.entry(budget.namespace.clone()).or_default().insert(budget.name.clone(), budget);
    }

    /// Applying sets no status: the one that exists lasts only if the spec is the same.
    pub fn apply(&mut self, budget: Budget) {
        let old = self.0.get(&budget.namespace).and_then(|it| it.get(&budget.name));
        if old.is_none_or(|old| (&old.selector, &old.limit) != (&budget.selector, &budget.limit)) {
            self.learn(Budget { allowed: None, disrupted_pods: Vec::new(), ..budget });
        }
    }

    /// Works out each missing status. A pod counts as healthy if it has a node.
    pub fn complete(&mut self, existing: &Existing) {
        let budgets = self.0.values_mut().flat_map(BTreeMap::values_mut);
        for budget in budgets.filter(|budget| budget.allowed.is_none()) {
            let pods = existing.pods_in(&budget.namespace).iter();
            let pods: Vec<_> = pods.filter(|pod| is_live(pod) && budget.selects(pod)).collect();
            let pending = pods.iter().filter(|pod| pod.node.is_none()).count();
            let allowed = budget.allowed_among(pods.len() as u32).saturating_sub(pending as u32);
            budget.allowed = Some(allowed as i32);
        }
    }

    pub fn publish(&self, cluster: &mut Cluster) {
        for budget in self.0.values().flat_map(BTreeMap::values) {
            cluster.put(Object::Budget(Box::new(budget.clone())));
        }
    }

    /// Counts an eviction, so that later preemptions see it. Returns a budget that it violates.
    pub fn spend(&mut self, cluster: &mut Cluster, victim: &Pod) -> Option<Text> {
        let mut violated = None;
        for budget in self.0.get_mut(victim.namespace())?.values_mut() {
            if !budget.selects(victim) || budget.disrupted_pods.contains(&victim.name) {
                continue;
            }
            match &mut budget.allowed {
                Some(allowed @ 1..) => {
                    *allowed -= 1;
                    cluster.put(Object::Budget(Box::new(budget.clone())));
                }
                _ => violated = violated.or_else(|| Some(budget.name.clone())),
            }
        }
        violated
    }
}
