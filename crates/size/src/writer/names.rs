//! Who holds each checkpoint's name.

use std::collections::HashMap;

use kubefit_model::Text;

use super::AutoscalerId;
use crate::checkpoint_name;

/// A VPA and one of its containers.
type Holder = (AutoscalerId, Text);

/// By namespace and name. A name without a holder is reserved.
#[derive(Default)]
pub(super) struct Names(HashMap<(Text, Text), Option<Box<Holder>>>);

impl Names {
    pub fn choose(&mut self, autoscaler: &AutoscalerId, container: &Text) -> Text {
        let is_free =
            |name: &str| !self.0.contains_key(&(autoscaler.namespace.clone(), name.into()));
        let name = checkpoint_name(&autoscaler.name, container, is_free);
        self.give(&name, autoscaler, container);
        name
    }

    pub fn give(&mut self, name: &Text, autoscaler: &AutoscalerId, container: &Text) {
        let holder = (autoscaler.clone(), container.clone());
        self.0.insert((autoscaler.namespace.clone(), name.clone()), Some(Box::new(holder)));
    }

    /// Returns who held it.
    pub fn reserve(&mut self, namespace: &Text, name: &Text) -> Option<Holder> {
        self.0.insert((namespace.clone(), name.clone()), None).flatten().map(|holder| *holder)
    }

    pub fn free(&mut self, namespace: &Text, name: &Text) {
        self.0.remove(&(namespace.clone(), name.clone()));
    }
}
