//! The existing volumes that an unbound claim could take.

use kubefit_model::{Pvc, Quantity, Text};

use super::nodes_within;
use crate::state::{NodeId, NodeSet, State, VolumeIndexId};

pub(super) enum Offers {
    /// A volume is already being made for it.
    None,
    /// It takes no other. `reach` is `None` if every node reaches it.
    Promised {
        volume: Text,
        reach: Option<NodeSet>,
    },
    Free {
        index: VolumeIndexId,
        size: Quantity,
    },
}

impl Offers {
    pub fn to(state: &mut State, claim: &Pvc) -> Self {
        if claim.selected_node.is_some() {
            return Self::None;
        }
        let (index, size) = (state.index_for(claim), claim.spec.size);
        let named = state.storage.index(index).promised_to(claim);
        let promised = named.filter_map(|name| state.storage.volume(name)).find(|volume| {
            volume.size >= size && volume.claim.as_ref().is_some_and(|owner| owner.names(claim))
        });
        match promised.map(|volume| (volume.name.clone(), volume.node_affinity.clone())) {
            Some((volume, affinity)) => Self::Promised {
                volume,
                reach: affinity.map(|selector| nodes_within(state, &selector)),
            },
            None => Self::Free { index, size },
        }
    }

    pub fn has_any(&self, state: &State, node: NodeId) -> bool {
        match self {
            Self::None => false,
            Self::Promised { reach, .. } => reach.as_ref().is_none_or(|it| it.contains(node)),
            Self::Free { index, size } => state.storage.index(*index).has(node, *size),
        }
    }

    /// The best that the pod's other claims have not `taken`.
    pub fn best<'a>(
        &'a self,
        state: &'a State,
        node: NodeId,
        taken: &[Option<&Text>],
    ) -> Option<&'a Text> {
        match self {
            _ if !self.has_any(state, node) => None,
            Self::None => None,
            Self::Promised { volume, .. } => Some(volume),
            Self::Free { index, size } => {
                state.storage.index(*index).best(node, *size, |it| taken.contains(&Some(it)))
            }
        }
    }
}
