//! An unordered set of ranks that knows its best.
//!
//! It keeps the best of each block, which is several times cheaper to set up than a heap. Most
//! shapes have few pods, so setting up is most of the cost.

use multiversion::multiversion;

use super::rank::Rank;

const BLOCK: usize = 128;

#[derive(Default)]
pub(super) struct Bag {
    ranks: Vec<Rank>,
    block_bests: Vec<Rank>,
    best: Option<Rank>,
}

impl Bag {
    pub fn len(&self) -> usize {
        self.ranks.len()
    }

    pub fn best(&self) -> Option<Rank> {
        self.best
    }

    pub fn clear(&mut self) {
        self.ranks.clear();
        self.settle();
    }

    /// Returns the rank's index. Nothing else works until [`Self::settle`] is called.
    #[inline]
    pub fn push_unsettled(&mut self, rank: Rank) -> usize {
        self.ranks.push(rank);
        self.ranks.len() - 1
    }

    pub fn settle(&mut self) {
        self.block_bests.clear();
        self.block_bests.extend(self.ranks.chunks(BLOCK).map(largest));
        self.best = (!self.ranks.is_empty()).then(|| largest(&self.block_bests));
    }

    /// Returns the rank's index.
    pub fn push(&mut self, rank: Rank) -> usize {
        let index = self.push_unsettled(rank);
        match self.block_bests.get_mut(index / BLOCK) {
            Some(best) => *best = rank.max(*best),
            None => self.block_bests.push(rank),
        }
        self.best = self.best.max(Some(rank));
        index
    }

    pub fn replace(&mut self, index: usize, rank: Rank) {
        let old = std::mem::replace(&mut self.ranks[index], rank);
        let block_best = &mut self.block_bests[index / BLOCK];
        *block_best = rank.max(*block_best);
        self.best = self.best.max(Some(rank));
        self.mend(index / BLOCK, old);
    }

    /// Returns the rank that has moved to `index`, if one did.
    pub fn swap_remove(&mut self, index: usize) -> Option<Rank> {
        let last = self.ranks.pop()?;
        self.mend(self.ranks.len() / BLOCK, last);
        (index < self.ranks.len()).then(|| {
            self.replace(index, last);
            last
        })
    }

    /// Finds the bests again, where the rank that left a block was one.
    fn mend(&mut self, block: usize, gone: Rank) {
        if self.block_bests[block] != gone {
            return;
        }
        match self.ranks.chunks(BLOCK).nth(block) {
            Some(ranks) => self.block_bests[block] = largest(ranks),
            None => self.block_bests.truncate(block),
        }
        if self.best == Some(gone) {
            self.best = (!self.ranks.is_empty()).then(|| largest(&self.block_bests));
        }
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn largest(ranks: &[Rank]) -> Rank {
    ranks.iter().fold(Rank::default(), |best, &rank| if rank > best { rank } else { best })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::NodeId;

    #[test]
    fn the_best_survives_any_edits_across_blocks() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut ids = 0..;
        let mut draw = |random: &mut fastrand::Rng| {
            Rank::new(f64::from(random.u8(..4)), random.u16(..), NodeId(ids.next().unwrap()))
        };
        let mut plain: Vec<Rank> = (0..3 * BLOCK + 1).map(|_| draw(&mut random)).collect();
        let mut bag = Bag::default();
        plain.iter().for_each(|&rank| _ = bag.push_unsettled(rank));
        bag.settle();
        while !plain.is_empty() {
            let best = plain.iter().position(|&rank| Some(rank) == bag.best()).unwrap();
            let index = if random.bool() { best } else { random.usize(..plain.len()) };
            match (random.u8(..5), draw(&mut random)) {
                (0, rank) => {
                    assert_eq!(bag.push(rank), plain.len());
                    plain.push(rank);
                }
                (1 | 2, rank) => {
                    bag.replace(index, rank);
                    plain[index] = rank;
                }
                _ => {
                    plain.swap_remove(index);
                    assert_eq!(bag.swap_remove(index), plain.get(index).copied());
                }
            }
            assert_eq!((bag.best(), bag.len()), (plain.iter().copied().max(), plain.len()));
        }
    }
}
