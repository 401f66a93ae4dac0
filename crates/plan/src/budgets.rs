//! The disruption controller's part: how many evictions each budget allows.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use kubefit_model::{Budget, Object, Operator, Pod, Text};
use kubefit_place::Cluster;

use crate::expand::{Existing, is_live};

/// By namespace and name.
#[derive(Clone, Default)]
pub(crate) struct Budgets(BTreeMap<(Text, Text), Budget>);

/// Finds a pod's budgets without trying them all.
pub(crate) struct Index {
    /// In the order of [`Budgets`].
    pub budgets: Vec<Budget>,
    candidates: HashMap<Address, Vec<usize>>,
}

/// A namespace, and a label that a selector insists on, if it has one.
type Address = (Text, Option<(Text, Text)>);

/// The live pods of one budget. A pod is healthy if it has a node, and is not known to be unready.
#[derive(Clone, Copy, Default)]
pub(crate) struct Headcount {
    all: u32,
    unhealthy: u32,
}

impl Budgets {
    pub fn learn(&mut self, budget: Budget) {
        self.0.insert((budget.namespace.clone(), budget.name.clone()), budget);
    }

    /// Applying sets no status: the one that exists lasts only if the spec is the same.
    pub fn apply(&mut self, budget: Budget) {
        let old = self.0.get(&(budget.namespace.clone(), budget.name.clone()));
        if old.is_none_or(|old| (&old.selector, &old.limit) != (&budget.selector, &budget.limit)) {
            self.learn(Budget { allowed: None, disrupted_pods: Vec::new(), ..budget });
        } else if let Some(old) = old {
            self.learn(Budget { lets_unready_go: budget.lets_unready_go, ..old.clone() });
        }
    }

    /// Works out each missing status, and tells the engine.
    pub fn complete(&mut self, existing: &Existing, cluster: &mut Cluster) {
        if self.0.values().any(|budget| budget.allowed.is_none()) {
            let counts = self.index().count(existing, existing.pods.iter());
            for (budget, count) in self.0.values_mut().zip(counts) {
                budget.allowed = budget.allowed.or(Some(count.allowance(budget).max(0) as i32));
            }
        }
        for budget in self.0.values() {
            cluster.put(Object::Budget(Box::new(budget.clone())));
        }
    }

    pub fn index(&self) -> Index {
        let mut candidates: HashMap<_, Vec<_>> = HashMap::new();
        for (at, budget) in self.0.values().enumerate() {
            let Some(selector) = &budget.selector else { continue };
            let address = |key: &Text, value: &Text| {
                (budget.namespace.clone(), Some((key.clone(), value.clone())))
            };
            let listed = selector.requirements.iter().filter(|it| it.operator == Operator::In);
            let addresses = listed.map(|it| it.values.iter().map(|value| address(&it.key, value)));
            let rarest = addresses.map(Vec::from_iter).min_by_key(|addresses| {
                addresses.iter().filter_map(|it| candidates.get(it)).map(Vec::len).sum::<usize>()
            });
            for address in rarest.unwrap_or_else(|| vec![(budget.namespace.clone(), None)]) {
                candidates.entry(address).or_default().push(at);
            }
        }
        Index { budgets: self.0.values().cloned().collect(), candidates }
    }
}

impl Index {
    pub fn selecting(&self, pod: &Pod) -> Vec<usize> {
        let labels = pod.shape.labels.iter().map(|(key, value)| Some((key.clone(), value.clone())));
        let addresses = labels.chain([None]).map(|label| (pod.namespace().clone(), label));
        let near = addresses.filter_map(|address| self.candidates.get(&address)).flatten();
        let mut found: Vec<_> = near.copied().filter(|&at| self.budgets[at].selects(pod)).collect();
        found.sort_unstable();
        found.dedup();
        found
    }

    /// For each budget.
    pub fn count<'a>(
        &self,
        existing: &Existing,
        pods: impl Iterator<Item = &'a Pod>,
    ) -> Vec<Headcount> {
        let mut counts = vec![Headcount::default(); self.budgets.len()];
        for pod in pods.take_while(|_| !self.budgets.is_empty()).filter(|pod| is_live(pod)) {
            for at in self.selecting(pod) {
                counts[at].all += 1;
                counts[at].unhealthy += u32::from(pod.node.is_none() || existing.is_unready(pod));
            }
        }
        counts
    }
}

impl Headcount {
    /// Below zero if more pods are unhealthy than the budget can spare.
    pub fn allowance(self, budget: &Budget) -> i64 {
        i64::from(budget.allowed_among(self.all)) - i64::from(self.unhealthy)
    }

    pub fn wants_any_healthy(self, budget: &Budget) -> bool {
        budget.allowed_among(self.all) < self.all
    }
}

/// Counts an eviction, so that later preemptions see it. Returns a budget that it violates.
pub(crate) fn spend(cluster: &mut Cluster, victim: &Pod) -> Option<Text> {
    let counts = |it: &&Budget| it.selects(victim) && !it.disrupted_pods.contains(&victim.name);
    let budgets: Vec<Budget> =
        cluster.budgets(victim.namespace()).filter(counts).cloned().collect();
    let mut violated = Vec::new();
    for mut budget in budgets {
        match &mut budget.allowed {
            Some(allowed @ 1..) => {
                *allowed -= 1;
                cluster.put(Object::Budget(Box::new(budget)));
            }
            _ => violated.push(budget.name),
        }
    }
    violated.into_iter().min()
}
