//! A node's score, luck and id in one integer, so that the best node is the largest.

use crate::state::NodeId;

const ID_BITS: u32 = 20;
const LUCK_BITS: u32 = 14;
const SCORE_SHIFT: u32 = ID_BITS + LUCK_BITS;
/// Adding this to a small whole float leaves its value in the low bits.
const MANTISSA_ONE: f64 = (1u64 << 52) as f64;

/// Holds the sum of the scores that depend on the node alone, which the limit on weights keeps
/// below 2^29.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank(i64);

impl Rank {
    /// Below every node's rank.
    pub const NONE: Self = Self(0);

    #[inline(always)]
    pub fn new(score: f64, luck: u16, node: NodeId) -> Self {
        let score = (score + (MANTISSA_ONE + 1.0)).to_bits() << SCORE_SHIFT;
        let luck = u64::from(luck >> (16 - LUCK_BITS)) << ID_BITS;
        Self((score | luck | u64::from(node.0)) as i64)
    }

    pub fn node(self) -> NodeId {
        NodeId((self.0 & ((1 << ID_BITS) - 1)) as u32)
    }

    /// Orders nodes once their relative scores are known.
    pub fn with_relative(self, score: i64) -> (i64, i64) {
        (score + (self.0 >> SCORE_SHIFT), self.0 & ((1 << SCORE_SHIFT) - 1))
    }
}
