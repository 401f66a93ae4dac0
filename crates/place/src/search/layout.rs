//! Which cell each node starts in. Most shapes agree on this, so they share it.

use std::sync::Arc;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::extension_points::{OUT, Scope, View};
use super::setup::Plugins;
use crate::state::{NodeId, Partition};

const MOST_LAYOUTS: usize = 16;

pub(super) type Signature = SmallVec<[i64; 6]>;

pub(super) struct Layout {
    partition: Arc<Partition>,
    /// `None` for a class whose traits rule it out.
    cell_of_class: Vec<Option<u32>>,
    pub members: Vec<Vec<NodeId>>,
    /// By node: its index among its cell's members.
    indices: Vec<u32>,
    /// By node: zero, or [`OUT`] if it is in no cell.
    pub first_totals: Vec<f64>,
}

/// The layouts that were used last, the latest at the end.
#[derive(Default)]
pub(super) struct Layouts(Vec<Arc<Layout>>);

impl Layout {
    fn new(partition: Arc<Partition>, cell_of_class: Vec<Option<u32>>) -> Self {
        let span = partition.class_of.len();
        let cells = cell_of_class.iter().flatten().max().map_or(0, |last| *last as usize + 1);
        let (mut indices, mut first_totals) = (vec![0; span], vec![OUT; span]);
        let mut members = vec![Vec::new(); cells];
        for node in (0..span as u32).map(NodeId) {
            if let Some(cell) = partition.class(node).and_then(|class| cell_of_class[class]) {
                let members = &mut members[cell as usize];
                (indices[node.index()], first_totals[node.index()]) = (members.len() as u32, 0.0);
                members.push(node);
            }
        }
        Self { partition, cell_of_class, members, indices, first_totals }
    }

    /// The node's cell, and its index among the members.
    pub fn position(&self, node: NodeId) -> Option<(usize, usize)> {
        let cell = self.cell_of_class[self.partition.class(node)?]?;
        Some((cell as usize, self.indices[node.index()] as usize))
    }
}

impl Layouts {
    /// `partition` must be by the traits that the plugins read.
    pub fn find(
        &mut self,
        plugins: &Plugins,
        view: View<'_>,
        partition: Arc<Partition>,
    ) -> Arc<Layout> {
        let cell_of_class = classify(plugins, view, &partition);
        let is_it = |layout: &Arc<Layout>| {
            Arc::ptr_eq(&layout.partition, &partition) && layout.cell_of_class == cell_of_class
        };
        let layout = match self.0.iter().rposition(is_it) {
            Some(at) => self.0.remove(at),
            None => Arc::new(Layout::new(partition, cell_of_class)),
        };
        if self.0.len() >= MOST_LAYOUTS {
            self.0.remove(0);
        }
        self.0.push(Arc::clone(&layout));
        layout
    }
}

/// Asks the plugins that read only traits about one node of each class.
fn classify(plugins: &Plugins, view: View<'_>, partition: &Partition) -> Vec<Option<u32>> {
    let by_traits = || plugins.filters.iter().filter(|(_, it)| it.scope() == Scope::Traits);
    let mut cells: HashMap<Signature, u32> = HashMap::new();
    let cell_of = |&node: &NodeId| {
        by_traits().all(|(_, filter)| filter.passes(view, node)).then(|| {
            let domains = view.probes.iter().map(|probe| match probe.domain(node) {
                Some(_) if probe.is_fine() => 0,
                domain => domain.map_or(-1, i64::from),
            });
            let traits = plugins.relative_scores.iter().map(|it| it.2.signature(view.node(node)));
            let next = cells.len() as u32;
            *cells.entry(domains.chain(traits).collect()).or_insert(next)
        })
    };
    partition.examples.iter().map(cell_of).collect()
}
