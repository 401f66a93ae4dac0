//! Which nodes hold which images.

use super::ids::NodeId;
use hashbrown::HashMap;
use kubefit_model::{Node, Text};

/// The image's size on each node that has it.
pub(crate) type Holders = HashMap<NodeId, i64>;

#[derive(Default)]
pub(crate) struct Images(HashMap<Text, Holders>);

impl Images {
    pub fn holders(&self, image: &str) -> Option<&Holders> {
        self.0.get(image)
    }

    /// Says whether anything changed. `after` is left sharing its image names with other nodes.
    pub fn update(&mut self, id: NodeId, before: Option<&Node>, after: Option<&mut Node>) -> bool {
        let old = before.map_or(&[][..], |node| &node.images);
        let new = after.map_or(&mut [][..], |node| &mut node.images);
        if old == new {
            new.clone_from_slice(old);
            return false;
        }
        for image in old {
            if let Some(holders) = self.0.get_mut(&image.name) {
                holders.remove(&id);
                if holders.is_empty() {
                    self.0.remove(&image.name);
                }
            }
        }
        for image in new {
            let entry = self.0.entry(image.name.clone());
            if let hashbrown::hash_map::Entry::Occupied(known) = &entry {
                image.name = known.key().clone();
            }
            entry.or_default().entry(id).or_insert(image.bytes);
        }
        true
    }
}
