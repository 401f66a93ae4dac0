//! Node loads laid out by resource, for passes over every node.
//!
//! The amounts are whole numbers held as floats, because processors divide floats in vectors and
//! integers one at a time. Below 2^46, which is 70 TB, a floored quotient is the integer one.

use std::cell::OnceCell;

use super::ids::NodeId;
use super::node_set::BLOCK;
use super::slot::Slot;
use kubefit_model::{CPU, MEMORY, Quantity, Text};
use slab::Slab;

const MOST_COLUMNS: usize = 32;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ColumnId(usize);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    Requested(Text),
    /// For scores, a container that requests nothing counts as a small one.
    ScoringCpu,
    ScoringMemory,
}

#[derive(Clone)]
pub(crate) struct Column {
    measure: Measure,
    pub allocatable: Vec<f64>,
    pub requested: Vec<f64>,
    pub free: Vec<f64>,
    /// By block of nodes. Each is found when it is first asked for after a change.
    bounds: Vec<OnceCell<Bounds>>,
}

/// The least and the most among the nodes of a block.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub free: [f64; 2],
    pub allocatable: [f64; 2],
}

/// Only the columns that searches have asked for.
#[derive(Clone, Default)]
pub(crate) struct Columns(Vec<Column>);

impl Measure {
    pub fn resource(&self) -> &str {
        match self {
            Self::Requested(resource) => resource,
            Self::ScoringCpu => CPU,
            Self::ScoringMemory => MEMORY,
        }
    }

    /// An amount in this measure's columns.
    pub fn scale(&self, amount: Quantity) -> f64 {
        let in_millis = self.resource() == CPU;
        // Arithmetic on 128 bits is several times slower, and rarely needed.
        match i64::try_from(amount.millis()) {
            Ok(millis) if in_millis => millis as f64,
            Ok(millis) => (millis / 1000 + i64::from(millis % 1000 > 0)) as f64,
            Err(_) if in_millis => amount.millis() as f64,
            Err(_) => amount.units() as f64,
        }
    }
}

impl Column {
    pub fn bounds(&self, block: usize) -> Bounds {
        let of = |values: &[f64]| {
            let values = values[block * BLOCK..].iter().take(BLOCK);
            values.fold([f64::MAX, f64::MIN], |[least, most], &value| {
                [if value < least { value } else { least }, if value > most { value } else { most }]
            })
        };
        *self.bounds[block]
            .get_or_init(|| Bounds { free: of(&self.free), allocatable: of(&self.allocatable) })
    }

    fn refresh(&mut self, id: NodeId, slot: &Slot, span: usize) {
        let allocatable = slot.allocatable(self.measure.resource());
        let requested = match &self.measure {
            Measure::Requested(resource) => slot.requested.amount(resource),
            Measure::ScoringCpu => slot.scoring_cpu,
            Measure::ScoringMemory => slot.scoring_memory,
        };
        for (values, amount) in [
            (&mut self.allocatable, allocatable),
            (&mut self.requested, requested),
            (&mut self.free, allocatable - requested),
        ] {
            values.resize(span, 0.0);
            values[id.index()] = self.measure.scale(amount);
        }
        self.bounds.resize_with(span.div_ceil(BLOCK), OnceCell::new);
        self.bounds[id.position().0].take();
    }
}

impl Columns {
    pub fn get(&self, id: ColumnId) -> &Column {
        &self.0[id.0]
    }

    pub fn find_or_fill(&mut self, measure: Measure, slots: &Slab<Slot>, span: usize) -> ColumnId {
        let known = self.0.iter().position(|column| column.measure == measure);
        ColumnId(known.unwrap_or_else(|| {
            let zeros = || vec![0.0; span];
            let bounds = vec![OnceCell::new(); span.div_ceil(BLOCK)];
            let mut column =
                Column { measure, allocatable: zeros(), requested: zeros(), free: zeros(), bounds };
            slots.iter().for_each(|(id, slot)| column.refresh(NodeId(id as u32), slot, span));
            self.0.push(column);
            self.0.len() - 1
        }))
    }

    pub fn refresh(&mut self, id: NodeId, slot: &Slot, span: usize) {
        self.0.iter_mut().for_each(|column| column.refresh(id, slot, span));
    }

    pub fn trim(&mut self) -> bool {
        let too_many = self.0.len() > MOST_COLUMNS;
        if too_many {
            self.0.clear();
        }
        too_many
    }
}
