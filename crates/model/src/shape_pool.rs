//! One copy of each pod shape, however many pods have it.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::PodShape;

#[derive(Clone, Debug, Default)]
pub struct ShapePool {
    /// Each with its hash, so that growing the table reads no shape.
    shapes: HashTable<(u64, Arc<PodShape>)>,
    hasher: DefaultHashBuilder,
    sweep_at: usize,
}

impl ShapePool {
    /// Points `shape` at the pool's equal copy, or makes it that copy.
    pub fn share(&mut self, shape: &mut Arc<PodShape>) {
        let hash = self.hasher.hash_one(&**shape);
        if let Some((_, known)) = self.shapes.find(hash, |(have, it)| *have == hash && it == shape)
        {
            *shape = Arc::clone(known);
            return;
        }
        if self.shapes.len() >= self.sweep_at {
            self.shapes.retain(|(_, shape)| Arc::strong_count(shape) > 1);
            self.sweep_at = self.shapes.len() * 2 + 64;
        }
        self.shapes.insert_unique(hash, (hash, Arc::clone(shape)), |(hash, _)| *hash);
    }
}
