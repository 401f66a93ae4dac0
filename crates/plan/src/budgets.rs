//! The disruption controller's part: how many evictions each budget allows.

use std::collections::BTreeMap;

use kubefit_model::{Budget, BudgetLimit, Object, Pod, Share, Text};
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
            let pods: Vec<_> = pods.filter(|pod| is_live(pod) && covers(budget, pod)).collect();
            let expected = pods.len() as i64;
            let healthy = pods.iter().filter(|pod| pod.node.is_some()).count() as i64;
            let amount = |share: &Share| match *share {
                Share::Count(count) => i64::from(count),
                Share::Percent(percent) => (i64::from(percent) * expected + 99) / 100,
            };
            let needed = match &budget.limit {
                Some(BudgetLimit::MinAvailable(share)) => amount(share),
                Some(BudgetLimit::MaxUnavailable(share)) => (expected - amount(share)).max(0),
                None => healthy,
            };
            budget.allowed = Some((healthy - needed).max(0) as i32);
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
            if !covers(budget, victim) || budget.disrupted_pods.contains(&victim.name) {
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

fn covers(budget: &Budget, pod: &Pod) -> bool {
    budget.selector.as_ref().is_some_and(|selector| selector.matches(&pod.shape.labels))
}
