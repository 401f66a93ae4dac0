//! Labels, and the well-known ones.

use std::sync::Arc;

use crate::{StableSort, Text};

pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
pub const REGION_LABEL: &str = "topology.kubernetes.io/region";
pub const OLD_ZONE_LABEL: &str = "failure-domain.beta.kubernetes.io/zone";
pub const OLD_REGION_LABEL: &str = "failure-domain.beta.kubernetes.io/region";
/// The API server gives every namespace this label, with its name.
pub const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// Values by key, in key order. Copies share them, and none are held as `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Labels(Option<Arc<Vec<(Text, Text)>>>);

impl Labels {
    fn pairs(&self) -> &[(Text, Text)] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    pub fn get(&self, key: &str) -> Option<&Text> {
        self.pairs().iter().find(|(have, _)| have == key).map(|(_, value)| value)
    }

    pub fn set(&mut self, key: impl Into<Text>, value: impl Into<Text>) {
        let (key, value) = (key.into(), value.into());
        let pairs = Arc::make_mut(self.0.get_or_insert_default());
        match pairs.binary_search_by(|(have, _)| have.cmp(&key)) {
            Ok(at) => pairs[at].1 = value,
            Err(at) => pairs.insert(at, (key, value)),
        }
    }

    pub fn remove(&mut self, key: &str) {
        if self.get(key).is_some() {
            *self = self.pairs().iter().filter(|(have, _)| have != key).cloned().collect();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, &Text)> {
        self.pairs().iter().map(|(key, value)| (key, value))
    }

    /// Whether every label of `wanted` is here, with the same value.
    pub fn include(&self, wanted: &Self) -> bool {
        wanted.iter().all(|(key, value)| self.get(key) == Some(value))
    }
}

/// The last of a repeated key wins.
impl<K: Into<Text>, V: Into<Text>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut pairs: Vec<(Text, Text)> =
            pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        pairs.reverse();
        pairs.stable_sort_by(|a, b| a.0.cmp(&b.0));
        pairs.dedup_by(|a, b| a.0 == b.0);
        pairs.shrink_to_fit();
        Self((!pairs.is_empty()).then(|| Arc::new(pairs)))
    }
}
