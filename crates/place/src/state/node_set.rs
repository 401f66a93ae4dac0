//! Nodes as bits, in blocks of neighbouring ids that can be counted or ruled out at once.

use super::ids::NodeId;

pub(crate) const BLOCK: usize = u64::BITS as usize;

#[derive(Clone, Default)]
pub(crate) struct NodeSet {
    pub blocks: Vec<u64>,
}

impl NodeSet {
    pub fn of(nodes: &[NodeId]) -> Self {
        let mut set = Self::default();
        nodes.iter().for_each(|&node| set.set(node, true));
        set
    }

    pub fn contains(&self, node: NodeId) -> bool {
        let (block, bit) = node.position();
        self.blocks.get(block).is_some_and(|bits| bits & bit != 0)
    }

    pub fn set(&mut self, node: NodeId, is_in: bool) {
        let (block, bit) = node.position();
        self.blocks.resize(self.blocks.len().max(block + 1), 0);
        self.blocks[block] = self.blocks[block] & !bit | if is_in { bit } else { 0 };
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(NodeId) -> bool) {
        for (block, bits) in self.blocks.iter_mut().enumerate() {
            *bits = those(block, *bits, &mut keeps);
        }
    }
}

impl NodeId {
    /// Its block, and its bit there.
    pub fn position(self) -> (usize, u64) {
        (self.index() / BLOCK, 1 << (self.index() % BLOCK))
    }
}

pub(crate) fn nodes_of(block: usize, mut bits: u64) -> impl Iterator<Item = NodeId> {
    std::iter::from_fn(move || {
        let offset = (bits != 0).then(|| bits.trailing_zeros())?;
        bits &= bits - 1;
        Some(NodeId((block * BLOCK) as u32 + offset))
    })
}

/// The bits whose nodes pass the test.
pub(crate) fn those(block: usize, bits: u64, mut test: impl FnMut(NodeId) -> bool) -> u64 {
    nodes_of(block, bits)
        .fold(0, |found, node| if test(node) { found | node.position().1 } else { found })
}
