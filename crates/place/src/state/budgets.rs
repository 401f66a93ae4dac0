//! The disruption budgets, by namespace.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use kubefit_model::{Budget, Key, Text};

#[derive(Default)]
pub(crate) struct Budgets {
    by_namespace: HashMap<Text, BTreeMap<Text, Budget>>,
    /// Rises when a budget may have come to select other pods.
    pub epoch: u64,
}

impl Budgets {
    pub fn get(&self, key: &Key) -> Option<&Budget> {
        self.by_namespace.get(&key.namespace)?.get(&key.name)
    }

    /// In name order.
    pub fn within(&self, namespace: &str) -> impl Iterator<Item = &Budget> + use<'_> {
        self.by_namespace.get(namespace).into_iter().flat_map(BTreeMap::values)
    }

    pub fn put(&mut self, budget: Budget) {
        let budgets = self.by_namespace.entry(budget.namespace.clone()).or_default();
        self.epoch +=
            u64::from(budgets.get(&budget.name).is_none_or(|old| old.selector != budget.selector));
        budgets.insert(budget.name.clone(), budget);
    }

    pub fn remove(&mut self, key: &Key) {
        self.epoch += 1;
        self.by_namespace.entry(key.namespace.clone()).and_replace_entry_with(|_, mut budgets| {
            budgets.remove(&key.name);
            (!budgets.is_empty()).then_some(budgets)
        });
    }
}
