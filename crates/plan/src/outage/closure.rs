//! What a drain or a failure does to the node itself. It stays, and so does its topology domain.

use kubefit_model::{CORDON_TAINT, Effect, PODS, Quantity, Taint, Text};
use kubefit_place::Cluster;

const UNREACHABLE_TAINT: &str = "node.kubernetes.io/unreachable";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Closure {
    Drain,
    Failure,
}

impl Closure {
    pub fn taint(self, effect: Effect) -> Taint {
        let key = if self == Self::Drain { CORDON_TAINT } else { UNREACHABLE_TAINT };
        Taint { key: Text::new_static(key), value: Text::default(), effect }
    }

    pub fn close(self, cluster: &mut Cluster, name: &str) {
        let Some(mut node) = cluster.node(name).map(|load| load.node.clone()) else { return };
        let effects: &[Effect] = match self {
            Self::Drain => &[Effect::NoSchedule],
            Self::Failure => &[Effect::NoSchedule, Effect::NoExecute],
        };
        for taint in effects.iter().map(|&effect| self.taint(effect)) {
            if !node.taints.contains(&taint) {
                node.taints.push(taint);
            }
        }
        node.cordoned |= self == Self::Drain;
        // A pod that tolerates the taints has not moved if it lands here again.
        node.allocatable.set(PODS, Quantity::ZERO);
        cluster.put(node);
    }
}
