//! The existing volumes that an unbound claim could take, node by node.

use hashbrown::HashMap;
use kubefit_model::{Claim, NodeSelector, Text, Volume};
use smallvec::SmallVec;

use super::nodes_within;
use crate::state::{NodeId, State};

#[derive(Default)]
pub(super) struct Offers {
    /// Smallest first, then by name.
    volumes: Vec<Text>,
    /// By node, the first few of those that it reaches. Empty if there are none at all.
    on_node: Vec<SmallVec<[u32; 4]>>,
}

impl Offers {
    /// Keeps the best `depth` on each node, since the pod's other claims may take some.
    pub fn to(state: &mut State, claim: &Claim, depth: usize) -> Self {
        let shortlist = shortlist(state, claim, depth);
        if shortlist.is_empty() {
            return Self::default();
        }
        let mut on_node = vec![SmallVec::new(); state.nodes.span()];
        for (rank, (_, affinity)) in (0..).zip(&shortlist) {
            let nodes = match affinity {
                Some(affinity) => nodes_within(state, affinity),
                None => state.nodes.ids().collect(),
            };
            for node in nodes {
                let offers: &mut SmallVec<_> = &mut on_node[node.index()];
                offers.extend((offers.len() < depth).then_some(rank));
            }
        }
        Self { volumes: shortlist.into_iter().map(|(name, _)| name).collect(), on_node }
    }

    /// The best first.
    pub fn on(&self, node: NodeId) -> impl Iterator<Item = &Text> {
        let ranks = self.on_node.get(node.index()).into_iter().flatten();
        ranks.map(|&rank| &self.volumes[rank as usize])
    }
}

/// The best `depth` volumes of each distinct node affinity, the best first.
fn shortlist(state: &State, claim: &Claim, depth: usize) -> Vec<(Text, Option<NodeSelector>)> {
    // A volume is already being made for it.
    if claim.selected_node.is_some() {
        return Vec::new();
    }
    let mut free = Vec::new();
    for volume in state.storage.volumes_of(claim.class()).filter(|it| could_hold(it, claim)) {
        match &volume.claim {
            Some(owner) if owner.names(claim) => {
                return vec![(volume.name.clone(), volume.node_affinity.clone())];
            }
            None if is_on_offer(volume, claim) => free.push(volume),
            _ => {}
        }
    }
    free.sort_by_key(|volume| volume.size);
    let mut alike: HashMap<&Option<NodeSelector>, usize> = HashMap::new();
    free.retain(|volume| {
        let count = alike.entry(&volume.node_affinity).or_default();
        *count += 1;
        *count <= depth
    });
    free.into_iter().map(|volume| (volume.name.clone(), volume.node_affinity.clone())).collect()
}

/// What even a volume that was set aside for the claim must meet.
fn could_hold(volume: &Volume, claim: &Claim) -> bool {
    volume.size >= claim.spec.size
        && volume.block == claim.spec.block
        && volume.attributes_class == claim.spec.attributes_class
        && !volume.deleting
}

fn is_on_offer(volume: &Volume, claim: &Claim) -> bool {
    volume.available
        && claim.spec.selector.as_ref().is_none_or(|selector| selector.matches(&volume.labels))
        && claim.spec.access_modes.iter().all(|mode| volume.access_modes.contains(mode))
}
