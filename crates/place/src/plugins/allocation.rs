//! What the two scores of resource use share: which resources count, and the pass over columns.

use kubefit_model::{CPU, EPHEMERAL_STORAGE, MEMORY, PODS, Quantity, Resources};
use smallvec::SmallVec;

use crate::state::{ColumnId, Measure, State, whole};

/// One resource that a score weighs.
pub(super) struct Factor {
    column: ColumnId,
    pub needs: f64,
    pub weight: f64,
}

/// A factor, with its columns cut to the nodes of one pass.
#[derive(Clone, Copy)]
pub(super) struct Lane<'a> {
    allocatable: &'a [f64],
    requested: &'a [f64],
    needs: f64,
    pub weight: f64,
}

impl Factor {
    /// `None` for an optional resource, such as a GPU, that the pod does not ask for.
    pub fn new(
        state: &mut State,
        measure: Measure,
        asked: &Resources,
        weight: i32,
    ) -> Option<Self> {
        let resource = measure.resource();
        let needs = whole(resource, asked.amount(resource));
        let always = [CPU, MEMORY, EPHEMERAL_STORAGE].contains(&resource);
        (resource != PODS && (always || needs > Quantity::ZERO)).then(|| Self {
            needs: measure.scale(needs),
            column: state.nodes.column_for(measure.clone()),
            weight: weight.into(),
        })
    }
}

impl Lane<'_> {
    /// What the node at `index` would hold with the pod on it, and what it can hold.
    #[inline(always)]
    pub fn load(&self, index: usize) -> (f64, f64) {
        (self.requested[index] + self.needs, self.allocatable[index])
    }

    /// As [`Self::load`], without the pod.
    #[inline(always)]
    pub fn present_load(&self, index: usize) -> (f64, f64) {
        (self.requested[index], self.allocatable[index])
    }

    #[inline(always)]
    fn cut(self, length: usize) -> Self {
        let (allocatable, requested) = (&self.allocatable[..length], &self.requested[..length]);
        Self { allocatable, requested, ..self }
    }
}

pub(super) fn lanes<'a>(
    state: &'a State,
    factors: &[Factor],
    first: usize,
) -> SmallVec<[Lane<'a>; 4]> {
    let lane = |&Factor { column, needs, weight }: &Factor| {
        let column = state.nodes.column(column);
        let (allocatable, requested) = (&column.allocatable[first..], &column.requested[first..]);
        Lane { allocatable, requested, needs, weight }
    };
    factors.iter().map(lane).collect()
}

/// A score for the node at an index of the lanes. It should not branch, so that it vectorises.
pub(super) trait Formula {
    fn score(&self, lanes: &[Lane<'_>], index: usize) -> f64;
}

/// Adds `weight` times the score to each total.
#[inline(always)]
pub(super) fn add_scores(
    formula: &impl Formula,
    lanes: &[Lane<'_>],
    weight: f64,
    totals: &mut [f64],
) {
    let length = totals.len();
    // The compiler unrolls the lanes, and so vectorises the nodes, only if it knows their number.
    match *lanes {
        [a, b] => add_each(formula, &[a.cut(length), b.cut(length)], weight, totals),
        [a, b, c] => {
            add_each(formula, &[a.cut(length), b.cut(length), c.cut(length)], weight, totals)
        }
        _ => add_each(formula, lanes, weight, totals),
    }
}

#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "one index for all columns drops the bounds checks")]
fn add_each(formula: &impl Formula, lanes: &[Lane<'_>], weight: f64, totals: &mut [f64]) {
    for index in 0..totals.len() {
        totals[index] += weight * formula.score(lanes, index);
    }
}

/// `f64::min` without its care for NaN, which costs several instructions.
#[inline(always)]
pub(super) fn lesser(one: f64, other: f64) -> f64 {
    if one < other { one } else { other }
}
