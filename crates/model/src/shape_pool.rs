//! One copy of each pod shape, however many pods have it.

use std::sync::Arc;

use hashbrown::HashSet;

use crate::PodShape;

#[derive(Debug, Default)]
pub struct ShapePool {
    shapes: HashSet<Arc<PodShape>>,
    sweep_at: usize,
}

impl ShapePool {
    /// Points `shape` at the pool's equal copy, or makes it that copy.
    pub fn share(&mut self, shape: &mut Arc<PodShape>) {
        if let Some(known) = self.shapes.get(shape) {
            *shape = Arc::clone(known);
            return;
        }
        if self.shapes.len() >= self.sweep_at {
            self.shapes.retain(|shape| Arc::strong_count(shape) > 1);
            self.sweep_at = self.shapes.len() * 2 + 64;
        }
        self.shapes.insert(Arc::clone(shape));
    }
}
