//! Pending pods for which a node is being cleared.

use std::collections::BTreeMap;

use kubefit_model::{Pod, Text};

/// By namespace and name. Each pod has its nominated node as its node.
#[derive(Clone, Default)]
pub(crate) struct Nominations(BTreeMap<(Text, Text), Pod>);

impl Nominations {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Pod> {
        if self.0.is_empty() {
            return None;
        }
        self.0.get(&(namespace.into(), name.into()))
    }

    /// Returns the nomination that it replaces.
    pub fn set(&mut self, name: (Text, Text), nominee: Option<Pod>) -> Option<Pod> {
        match nominee {
            Some(nominee) => self.0.insert(name, nominee),
            None => self.0.remove(&name),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Pod> {
        self.0.values()
    }
}
