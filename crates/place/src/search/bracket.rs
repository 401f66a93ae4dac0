//! The best of a fixed list of nodes, whose ranks change one at a time.
//!
//! It keeps the best of each block, which is several times cheaper to set up than a heap. Most
//! shapes have few pods, so setting up is most of the cost.

use multiversion::multiversion;

use super::rank::Rank;
use crate::state::NodeId;

const BLOCK: usize = 64;

/// Its methods take the same `members` each time, and the ranks of all nodes by id.
pub(super) struct Bracket {
    block_bests: Vec<Rank>,
    best: Rank,
    /// How many members have a rank.
    ranked: usize,
}

impl Bracket {
    pub fn new(members: &[NodeId], ranks: &[Rank]) -> Self {
        let mut ranked = 0;
        let blocks = members.chunks(BLOCK).map(|block| {
            let (best, count) = best_and_count(block, ranks);
            ranked += count;
            best
        });
        let block_bests: Vec<Rank> = blocks.collect();
        Self { best: largest(&block_bests), block_bests, ranked }
    }

    /// The best rank, and how many members have one.
    pub fn best(&self) -> Option<(Rank, usize)> {
        (self.ranked > 0).then_some((self.best, self.ranked))
    }

    /// Gives the member at `index` a new rank, or [`Rank::NONE`].
    pub fn set(&mut self, members: &[NodeId], ranks: &mut [Rank], index: usize, rank: Rank) {
        let old = std::mem::replace(&mut ranks[members[index].index()], rank);
        self.ranked =
            self.ranked + usize::from(rank != Rank::NONE) - usize::from(old != Rank::NONE);
        let block_best = &mut self.block_bests[index / BLOCK];
        if rank >= *block_best {
            *block_best = rank;
            self.best = self.best.max(rank);
        } else if old == *block_best {
            let block = members.chunks(BLOCK).nth(index / BLOCK).unwrap_or_default();
            *block_best = best_and_count(block, ranks).0;
            if old == self.best {
                self.best = largest(&self.block_bests);
            }
        }
    }
}

/// Four at a time, so that one comparison need not wait for the one before.
fn best_and_count(nodes: &[NodeId], ranks: &[Rank]) -> (Rank, usize) {
    let (mut bests, mut count) = ([Rank::NONE; 4], 0);
    let mut take = |best: &mut Rank, node: &NodeId| {
        let rank = ranks[node.index()];
        *best = if rank > *best { rank } else { *best };
        count += usize::from(rank != Rank::NONE);
    };
    let (fours, rest) = nodes.as_chunks::<4>();
    for four in fours {
        bests.iter_mut().zip(four).for_each(|(best, node)| take(best, node));
    }
    rest.iter().for_each(|node| take(&mut bests[0], node));
    (bests.into_iter().fold(Rank::NONE, Rank::max), count)
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512bw+avx512vl", "x86_64+avx2"))]
fn largest(ranks: &[Rank]) -> Rank {
    ranks.iter().fold(Rank::NONE, |best, &rank| if rank > best { rank } else { best })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_survives_any_edits_across_blocks() {
        let mut random = fastrand::Rng::with_seed(1);
        let draw = |random: &mut fastrand::Rng, node| match random.u8(..6) {
            0 | 1 => Rank::NONE,
            score => Rank::new(f64::from(score - 2), random.u16(..), node),
        };
        let all = (0..7 * BLOCK as u32).map(NodeId);
        let mut ranks: Vec<Rank> = all.clone().map(|node| draw(&mut random, node)).collect();
        let members: Vec<NodeId> = all.step_by(2).collect();
        let mut bracket = Bracket::new(&members, &ranks);
        for _ in 0..3000 {
            let ranked = members.iter().map(|it| ranks[it.index()]).filter(|&it| it != Rank::NONE);
            let best = ranked.clone().max().unwrap();
            assert_eq!(bracket.best(), Some((best, ranked.count())));
            let index = if random.u8(..4) == 0 {
                best.node().index() / 2
            } else {
                random.usize(..members.len())
            };
            let rank = draw(&mut random, members[index]);
            bracket.set(&members, &mut ranks, index, rank);
        }
    }
}
