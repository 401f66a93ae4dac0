//! Which nodes hold which images.

use std::sync::Arc;

use super::ids::NodeId;
use hashbrown::HashMap;
use kubefit_model::{Node, Text};

/// Each node that has the image, with its size there, in the order of their ids.
pub(crate) type Holders = Arc<Vec<(NodeId, i64)>>;

#[derive(Clone, Default)]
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
                if let Ok(at) = holders.binary_search_by_key(&id, |it| it.0) {
                    Arc::make_mut(holders).remove(at);
                }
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
            let holders = entry.or_default();
            if let Err(at) = holders.binary_search_by_key(&id, |it| it.0) {
                Arc::make_mut(holders).insert(at, (id, image.bytes));
            }
        }
        true
    }
}
