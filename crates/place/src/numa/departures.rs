//! What is free once the pods that a report includes, and that have left, are taken off it.

use kubefit_pin::{Counts, TopologyScope};

use super::account::{NumaAccount, ReportedPod};
use super::needs::Needs;
use kubefit_model::StableSort;

const MOST_LAYOUTS: usize = 64;

/// Every possible set of free amounts by zone.
pub(super) struct Layouts {
    pub all: Vec<Vec<Counts>>,
    /// More may be free than any of them shows.
    pub is_understated: bool,
}

impl NumaAccount {
    pub(super) fn layouts_without(&self, departed: &[&ReportedPod]) -> Layouts {
        let mut layouts = Layouts { all: vec![self.machine.counts.clone()], is_understated: false };
        if self.report.lists_holders {
            for (resource, counts) in layouts.all[0].iter_mut().enumerate() {
                for reported in departed {
                    let listed = self.listed(&reported.pod, resource);
                    let zones = counts.free.iter_mut().zip(&self.machine.allocatable[resource]);
                    zones
                        .zip(listed)
                        .for_each(|((free, all), held)| *free = (*free + held).min(*all));
                }
            }
            return layouts;
        }
        let departed = departed.iter().filter_map(|reported| reported.needs.as_ref());
        let mut pieces: Vec<Vec<u64>> =
            departed.clone().flat_map(|needs| self.pieces(needs)).collect();
        // The largest have the fewest places that they could have come from.
        pieces.stable_sort_by(|a, b| b.cmp(a));
        for piece in &pieces {
            let mut next = Vec::new();
            for layout in layouts.all.iter().flat_map(|it| self.origins(it, piece)) {
                if !next.contains(&layout) {
                    next.push(layout);
                }
            }
            match next.len() {
                1..=MOST_LAYOUTS => layouts.all = next,
                _ => layouts.is_understated = true,
            }
        }
        // No zone can hold more than all the pods that stay.
        for (resource, allocatable) in self.machine.allocatable.iter().enumerate() {
            let gone =
                departed.clone().map(|needs| needs.lasting(resource)).fold(0, u64::saturating_add);
            let staying = self.machine.used(resource).saturating_sub(gone);
            for layout in &mut layouts.all {
                let zones = layout[resource].free.iter_mut().zip(allocatable);
                zones.for_each(|(free, all)| *free = all.saturating_sub(staying).max(*free));
            }
        }
        layouts
    }

    /// The parts of a pod that were each aligned as one.
    fn pieces(&self, needs: &Needs) -> Vec<Vec<u64>> {
        match self.machine.manager.scope {
            TopologyScope::Container => needs.lasting_amounts().cloned().collect(),
            TopologyScope::Pod => {
                vec![(0..self.machine.resources.len()).map(|it| needs.lasting(it)).collect()]
            }
        }
    }

    /// The layout with the piece given back, for each zone that can have held it.
    fn origins(&self, layout: &[Counts], piece: &[u64]) -> Vec<Vec<Counts>> {
        let allocatable = &self.machine.allocatable;
        let Some(first) = piece.iter().position(|amount| *amount > 0) else {
            return vec![layout.to_vec()];
        };
        let has_held = |&zone: &usize| {
            layout[first].free[zone].saturating_add(piece[first]) <= allocatable[first][zone]
        };
        let give_back = |zone: usize| {
            let mut layout = layout.to_vec();
            for ((counts, all), amount) in layout.iter_mut().zip(allocatable).zip(piece) {
                counts.free[zone] = counts.free[zone].saturating_add(*amount).min(all[zone]);
            }
            layout
        };
        (0..allocatable[first].len()).filter(has_held).map(give_back).collect()
    }
}
