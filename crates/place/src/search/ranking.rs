//! Every node that could take a shape, by score, in cells.
//!
//! The nodes of a cell are alike to each rule that looks beyond one node: they share their coarse
//! domains, their counts in the fine ones, and their signatures. So those rules need to see only
//! the best node of each cell, and the cell's size.

use std::sync::Arc;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::bag::Bag;
use super::rank::Rank;
use super::rule::{OUT, Scope, View};
use super::setup::Rules;
use crate::state::{NodeId, Partition};

const NO_CELL: u32 = u32::MAX;
/// Nodes in one pass of every rule, so that their totals stay in the fastest cache.
const STRIDE: usize = 512;

type Signature = SmallVec<[i64; 6]>;

#[derive(Clone, Copy)]
struct Position {
    cell: u32,
    index: u32,
}

const ABSENT: Position = Position { cell: NO_CELL, index: 0 };

pub(super) struct Ranking {
    partition: Arc<Partition>,
    /// By class: the cell of a node whose fine counts are all zero.
    plain_cells: Vec<u32>,
    /// By plain cell and fine counts.
    counted_cells: HashMap<Signature, u32>,
    /// Those past `cell_count` are empty, and wait to be used again.
    cells: Vec<Bag>,
    cell_count: usize,
    positions: Vec<Position>,
}

impl Ranking {
    pub fn new(
        rules: &Rules,
        view: View<'_>,
        partition: Arc<Partition>,
        spare: Option<Self>,
    ) -> Self {
        let (mut cells, mut positions) =
            spare.map(|it| (it.cells, it.positions)).unwrap_or_default();
        cells.truncate(8);
        cells.iter_mut().for_each(Bag::clear);
        positions.resize(partition.class_of.len(), ABSENT);
        let (plain_cells, counted_cells) = Default::default();
        let mut ranking =
            Self { partition, plain_cells, counted_cells, cells, cell_count: 0, positions };
        ranking.classify(rules, view);
        ranking.fill(rules, view);
        ranking
    }

    /// The best rank in each cell, and the cell's size.
    pub fn cells(&self) -> impl Iterator<Item = (Rank, usize)> {
        self.cells[..self.cell_count].iter().filter_map(|bag| Some((bag.best()?, bag.len())))
    }

    /// Whether counts have wandered through so many cells that starting again is cheaper.
    pub fn is_cluttered(&self) -> bool {
        self.counted_cells.len() > 2 * self.positions.len() + 64
    }

    /// Scores a node again, and moves it to the cell that it now belongs in.
    pub fn refresh(&mut self, rules: &Rules, view: View<'_>, node: NodeId) {
        let Some(class) = self.partition.class(node) else { return };
        let mut total = [if self.plain_cells[class] == NO_CELL { OUT } else { 0.0 }];
        score_nodes(rules, view, node.index(), &mut total);
        let rank = Rank::new(total[0], view.state.nodes.luck()[node.index()], node);
        let cell = if total[0] == OUT { NO_CELL } else { self.cell_of(view, node, class) };
        let before = self.positions[node.index()];
        if let Some(bag) = self.cells.get_mut(before.cell as usize) {
            if before.cell == cell {
                return bag.replace(before.index as usize, rank);
            }
            if let Some(moved) = bag.swap_remove(before.index as usize) {
                self.positions[moved.node().index()].index = before.index;
            }
        }
        let index = self.cells.get_mut(cell as usize).map_or(0, |bag| bag.push(rank));
        self.positions[node.index()] = Position { cell, index: index as u32 };
    }

    /// Asks the rules that read only traits about one node of each class.
    fn classify(&mut self, rules: &Rules, view: View<'_>) {
        let by_traits = || rules.filters.iter().filter(|(_, it)| it.scope() == Scope::Traits);
        let mut cells: HashMap<Signature, u32> = HashMap::new();
        for &node in &Arc::clone(&self.partition).examples {
            if !by_traits().all(|(_, filter)| filter.passes(view, node)) {
                self.plain_cells.push(NO_CELL);
                continue;
            }
            let domains = view.probes.iter().map(|probe| match probe.domain(node) {
                Some(_) if probe.is_fine() => 0,
                domain => domain.map_or(-1, i64::from),
            });
            let traits = rules.relative_scores.iter().map(|it| it.2.signature(view.node(node)));
            let signature = domains.chain(traits).collect();
            let cell = *cells.entry(signature).or_insert_with(|| self.new_cell());
            self.plain_cells.push(cell);
        }
    }

    /// The one pass over all nodes.
    fn fill(&mut self, rules: &Rules, view: View<'_>) {
        let partition = Arc::clone(&self.partition);
        let mut counted = Vec::new();
        for probe in view.probes.iter().filter(|probe| probe.is_fine()) {
            probe.occupied_domains().for_each(|domain| probe.list_members(domain, &mut counted));
        }
        counted.sort_unstable();
        counted.dedup();
        let mut counted = counted.into_iter().peekable();
        let (mut totals, mut cells) = ([0.0; STRIDE], [NO_CELL; STRIDE]);
        for (first, classes) in (0..).step_by(STRIDE).zip(partition.class_of.chunks(STRIDE)) {
            let end = first + classes.len();
            let (totals, cells) = (&mut totals[..classes.len()], &mut cells[..classes.len()]);
            for ((total, cell), &class) in totals.iter_mut().zip(&mut *cells).zip(classes) {
                *cell = self.plain_cells.get(class as usize).map_or(NO_CELL, |&cell| cell);
                *total = if *cell == NO_CELL { OUT } else { 0.0 };
            }
            score_nodes(rules, view, first, totals);
            while let Some(node) = counted.next_if(|node| node.index() < end) {
                let at = node.index() - first;
                if totals[at] != OUT {
                    cells[at] = self.cell_of(view, node, classes[at] as usize);
                }
            }
            let luck = &view.state.nodes.luck()[first..end];
            let scored = totals.iter().zip(&*cells).zip(luck).zip(first as u32..);
            for ((((&total, &cell), &luck), node), position) in
                scored.zip(&mut self.positions[first..end])
            {
                *position = if total == OUT {
                    ABSENT
                } else {
                    let rank = Rank::new(total, luck, NodeId(node));
                    Position { cell, index: self.cells[cell as usize].push_unsettled(rank) as u32 }
                };
            }
        }
        self.cells.iter_mut().for_each(Bag::settle);
    }

    fn cell_of(&mut self, view: View<'_>, node: NodeId, class: usize) -> u32 {
        let plain = self.plain_cells[class];
        let fine = view.probes.iter().filter(|probe| probe.is_fine());
        let mut signature: Signature = fine.map(|it| it.count(node).unwrap_or(0).into()).collect();
        if signature.iter().all(|&count| count == 0) {
            return plain;
        }
        signature.push(plain.into());
        self.counted_cells.get(&signature).copied().unwrap_or_else(|| {
            let cell = self.new_cell();
            self.counted_cells.insert(signature, cell);
            cell
        })
    }

    fn new_cell(&mut self) -> u32 {
        self.cell_count += 1;
        if self.cells.len() < self.cell_count {
            self.cells.push(Bag::default());
        }
        self.cell_count as u32 - 1
    }
}

/// Runs the filters and scores that depend on one node alone, from the node `first` on.
fn score_nodes(rules: &Rules, view: View<'_>, first: usize, totals: &mut [f64]) {
    for (_, filter) in rules.filters.iter().filter(|(_, it)| it.scope() == Scope::Node) {
        filter.sweep(view, first, totals);
    }
    for (_, weight, score) in &rules.node_scores {
        score.add(view.state, first, *weight as f64, totals);
    }
}
