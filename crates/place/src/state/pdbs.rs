//! The disruption budgets, by namespace.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use kubefit_model::{Key, Pdb, Text};

#[derive(Clone, Default)]
pub(crate) struct Pdbs {
    by_namespace: HashMap<Text, BTreeMap<Text, Pdb>>,
    /// Rises when a budget may have come to select other pods.
    pub epoch: u64,
}

impl Pdbs {
    pub fn get(&self, key: &Key) -> Option<&Pdb> {
        self.by_namespace.get(&key.namespace)?.get(&key.name)
    }

    /// In name order.
    pub fn within(&self, namespace: &str) -> impl Iterator<Item = &Pdb> + use<'_> {
        self.by_namespace.get(namespace).into_iter().flat_map(BTreeMap::values)
    }

    pub fn put(&mut self, pdb: Pdb) {
        let pdbs = self.by_namespace.entry(pdb.namespace.clone()).or_default();
        self.epoch += u64::from(pdbs.get(&pdb.name).is_none_or(|old| old.selector != pdb.selector));
        pdbs.insert(pdb.name.clone(), pdb);
    }

    pub fn remove(&mut self, key: &Key) {
        self.epoch += 1;
        self.by_namespace.entry(key.namespace.clone()).and_replace_entry_with(|_, mut pdbs| {
            pdbs.remove(&key.name);
            (!pdbs.is_empty()).then_some(pdbs)
        });
    }
}
