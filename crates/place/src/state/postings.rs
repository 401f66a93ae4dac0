//! An index from labels to things, so that pods and selectors find each other without a scan.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use hashbrown::{HashMap, HashSet};
use kubefit_model::{PodShape, Text};

/// A namespace or any, with a label or any. Two may collide, so check whatever is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Address(u64);

#[derive(Clone)]
pub(crate) struct Postings<T>(HashMap<Address, HashSet<T>>);

impl Address {
    pub fn new(namespace: Option<&Text>, label: Option<(&Text, &Text)>) -> Self {
        Self(FixedState::default().hash_one((namespace, label)))
    }

    /// The namespaces that have a label, with a label of their pods or any.
    pub fn among(namespaces: (&Text, &Text), label: Option<(&Text, &Text)>) -> Self {
        Self(FixedState::default().hash_one(("among", namespaces, label)))
    }

    /// Every address under which a selector of this pod may be filed, by namespace.
    pub fn of_pod(shape: &PodShape) -> impl Iterator<Item = Self> {
        let labels = shape.labels.iter().map(Some).chain([None]);
        labels.flat_map(|label| [Self::new(Some(&shape.namespace), label), Self::new(None, label)])
    }
}

impl<T> Default for Postings<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Clone + Eq + Hash> Postings<T> {
    pub fn add(&mut self, addresses: impl IntoIterator<Item = Address>, item: T) {
        for address in addresses {
            self.0.entry(address).or_default().insert(item.clone());
        }
    }

    pub fn remove(&mut self, addresses: impl IntoIterator<Item = Address>, item: &T) {
        for address in addresses {
            self.0.entry(address).and_replace_entry_with(|_, mut items| {
                items.remove(item);
                (!items.is_empty()).then_some(items)
            });
        }
    }

    pub fn count(&self, address: Address) -> usize {
        self.0.get(&address).map_or(0, HashSet::len)
    }

    /// In no particular order, and once for each of its addresses that is given.
    pub fn find(&self, addresses: impl IntoIterator<Item = Address>) -> impl Iterator<Item = &T> {
        let addresses = (!self.0.is_empty()).then_some(addresses).into_iter().flatten();
        addresses.filter_map(|address| self.0.get(&address)).flatten()
    }
}
