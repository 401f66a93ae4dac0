//! Every node that could take a shape, by score, in cells.
//!
//! The nodes of a cell are alike to each plugin that looks beyond one node: they share their coarse
//! domains, their counts in the fine ones, and their signatures. So those plugins need to see only
//! the best node of each cell, and the cell's size.
//!
//! A node whose fine counts are all zero, as most are, stays in the cell that the layout gives it.
//! The others are *counted* nodes, and move between cells of their own.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;
use multiversion::multiversion;

use super::bracket::Bracket;
use super::extension_points::{OUT, Scope, View};
use super::layout::{Layout, Signature};
use super::rank::Rank;
use super::setup::Plugins;
use crate::state::NodeId;

/// Nodes in one pass of every plugin, so that their totals stay in the fastest cache.
const STRIDE: usize = 512;

pub(super) struct Ranking {
    layout: Arc<Layout>,
    /// By node; none for one that is ruled out or counted.
    ranks: Vec<Rank>,
    /// One for each cell of the layout.
    brackets: Vec<Bracket>,
    counted: Counted,
}

#[derive(Default)]
struct Counted {
    /// By fine counts, followed by the layout's cell.
    by_signature: HashMap<Signature, usize>,
    cells: Vec<BTreeSet<Rank>>,
    nodes: HashMap<NodeId, (usize, Rank)>,
}

impl Ranking {
    /// Makes the one pass over all nodes. `ranks` is only a buffer to reuse.
    pub fn new(
        plugins: &Plugins,
        view: View<'_>,
        layout: Arc<Layout>,
        mut ranks: Vec<Rank>,
    ) -> Self {
        ranks.resize(layout.first_totals.len(), Rank::NONE);
        let mut totals = [0.0; STRIDE];
        for (first, ranks) in (0..).step_by(STRIDE).zip(ranks.chunks_mut(STRIDE)) {
            rank_nodes(plugins, view, &layout, first, &mut totals[..ranks.len()], ranks);
        }
        let (mut counted, mut occupied) = (Counted::default(), Vec::new());
        for probe in view.probes.iter().filter(|probe| probe.is_fine()) {
            probe.occupied_domains().for_each(|domain| probe.list_members(domain, &mut occupied));
        }
        for node in occupied {
            if let Some((cell, _)) = layout.position(node) {
                ranks[node.index()] = counted.admit(view, cell, ranks[node.index()]);
            }
        }
        let brackets = layout.members.iter().map(|members| Bracket::new(members, &ranks)).collect();
        Self { layout, ranks, brackets, counted }
    }

    pub fn into_buffer(self) -> Vec<Rank> {
        self.ranks
    }

    /// The best rank in each cell, and the cell's size.
    pub fn cells(&self) -> impl Iterator<Item = (Rank, usize)> {
        let counted = self.counted.cells.iter().filter_map(|it| Some((*it.last()?, it.len())));
        self.brackets.iter().filter_map(Bracket::best).chain(counted)
    }

    /// Whether counts have wandered through so many cells that starting again is cheaper.
    pub fn is_cluttered(&self) -> bool {
        self.counted.cells.len() > 2 * self.ranks.len() + 64
    }

    /// Scores a node again, and moves it to the cell that it now belongs in.
    pub fn refresh(&mut self, plugins: &Plugins, view: View<'_>, node: NodeId) {
        if self.layout.position(node).is_some() {
            let mut rank = [Rank::NONE];
            rank_nodes(plugins, view, &self.layout, node.index(), &mut [0.0], &mut rank);
            self.set(view, node, rank[0]);
        }
    }

    /// Rules a node out until it is refreshed.
    pub fn withhold(&mut self, view: View<'_>, node: NodeId) {
        self.set(view, node, Rank::NONE);
    }

    fn set(&mut self, view: View<'_>, node: NodeId, rank: Rank) {
        let Some((cell, index)) = self.layout.position(node) else { return };
        self.counted.remove(node);
        let rank = self.counted.admit(view, cell, rank);
        self.brackets[cell].set(&self.layout.members[cell], &mut self.ranks, index, rank);
    }
}

impl Counted {
    /// Takes the node if it has any fine count. Returns the rank that is left for its bracket.
    fn admit(&mut self, view: View<'_>, layout_cell: usize, rank: Rank) -> Rank {
        let fine = view.probes.iter().filter(|probe| probe.is_fine());
        let counts = fine.map(|probe| i64::from(probe.count(rank.node()).unwrap_or(0)));
        if rank == Rank::NONE || counts.clone().all(|count| count == 0) {
            return rank;
        }
        let signature = counts.chain([layout_cell as i64]).collect();
        let cell = *self.by_signature.entry(signature).or_insert_with(|| {
            self.cells.push(BTreeSet::new());
            self.cells.len() - 1
        });
        self.cells[cell].insert(rank);
        self.nodes.insert(rank.node(), (cell, rank));
        Rank::NONE
    }

    fn remove(&mut self, node: NodeId) {
        if let Some((cell, rank)) = self.nodes.remove(&node) {
            self.cells[cell].remove(&rank);
        }
    }
}

/// Runs the filters and scores that depend on one node alone, from the node `first` on.
fn rank_nodes(
    plugins: &Plugins,
    view: View<'_>,
    layout: &Layout,
    first: usize,
    totals: &mut [f64],
    ranks: &mut [Rank],
) {
    totals.copy_from_slice(&layout.first_totals[first..][..totals.len()]);
    for (_, filter) in plugins.filters.iter().filter(|(_, it)| it.scope() == Scope::Node) {
        filter.sweep(view, first, totals);
    }
    if totals.iter().all(|&total| total == OUT) {
        return ranks.fill(Rank::NONE);
    }
    for (_, weight, score) in &plugins.node_scores {
        score.add(view.state, first, *weight as f64, totals);
    }
    write_ranks(totals, &view.state.nodes.luck()[first..], first as u32, ranks);
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512bw+avx512vl", "x86_64+avx2"))]
fn write_ranks(totals: &[f64], luck: &[u16], first: u32, ranks: &mut [Rank]) {
    for (offset, ((rank, &total), &luck)) in ranks.iter_mut().zip(totals).zip(luck).enumerate() {
        let ranked = Rank::new(total, luck, NodeId(first + offset as u32));
        *rank = if total >= 0.0 { ranked } else { Rank::NONE };
    }
}
