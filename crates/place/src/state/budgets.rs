//! The disruption budgets, by namespace.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use kubefit_model::{Budget, Key, Text};

#[derive(Default)]
pub(crate) struct Budgets(HashMap<Text, BTreeMap<Text, Budget>>);

impl Budgets {
    pub fn get(&self, key: &Key) -> Option<&Budget> {
        self.0.get(&key.namespace)?.get(&key.name)
    }

    /// In name order.
    pub fn within(&self, namespace: &str) -> impl Iterator<Item = &Budget> + use<'_> {
        self.0.get(namespace).into_iter().flat_map(BTreeMap::values)
    }

    pub fn put(&mut self, budget: Budget) {
        self.0.entry(budget.namespace.clone()).or_default().insert(budget.name.clone(), budget);
    }

    pub fn remove(&mut self, key: &Key) {
        self.0.entry(key.namespace.clone()).and_replace_entry_with(|_, mut budgets| {
            budgets.remove(&key.name);
            (!budgets.is_empty()).then_some(budgets)
        });
    }
}
