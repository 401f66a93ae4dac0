//! HorizontalPodAutoscalers, as far as they bear on the size of pods. KEDA's ScaledObject is read as
//! the one that KEDA makes of it.

use crate::{Target, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HorizontalAutoscaler {
    pub namespace: Text,
    /// Its manifest names no namespace.
    pub namespace_assumed: bool,
    pub name: Text,
    pub version: u64,
    pub target: Target,
    pub min_replicas: u32,
    pub max_replicas: u32,
    /// From its status.
    pub current_replicas: Option<u32>,
    /// Its metrics that are a share of a request, and so move when the request does.
    pub utilisation: Vec<Utilisation>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Utilisation {
    pub resource: Text,
    /// `None` for all of the pod's containers.
    pub container: Option<Text>,
}

impl HorizontalAutoscaler {
    pub fn steers_by(&self, container: &str, resource: &str) -> bool {
        self.utilisation.iter().any(|it| {
            it.resource == resource && it.container.as_ref().is_none_or(|name| name == container)
        })
    }
}
