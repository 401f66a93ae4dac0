//! What is free once the pods that a report includes, and that have left, are taken off it.

use std::collections::BTreeSet;

use kubefit_pin::{Counts, PerNumaNode, TopologyScope};

use super::account::{NumaAccount, ReportedPod};
use super::needs::{Needs, is_memory};
use kubefit_model::{CPU, CollectSorted, Pod, StableSort, Text};

const MOST_LAYOUTS: usize = 64;

/// Every possible set of free amounts by zone.
pub(super) struct Layouts {
    pub all: Vec<Vec<Counts>>,
    /// More may be free than any of them shows.
    pub is_understated: bool,
}

impl NumaAccount {
    /// `finished` are further holders that the report lists.
    pub(super) fn layouts_without(&self, departed: &[&ReportedPod], finished: &[&Text]) -> Layouts {
        let mut layouts = self.free_without(departed, finished);
        if let Some(memory) = self.machine.memory() {
            for layout in &mut layouts.all {
                layout[memory].groups = self.groups(layout, departed);
            }
        }
        layouts
    }

    /// The memory manager keeps a finished pod's entry until it admits the next, and drops it first.
    /// CPUs are released within seconds, and a static pod's UID has no hyphens.
    pub(super) fn finished_holders(&self, pods: &[&Pod]) -> Vec<&Text> {
        let holders = || self.report.zones.iter().flat_map(|zone| &zone.holders);
        let is_finished = |uid: &&Text| {
            uid.contains('-')
                && pods.iter().all(|pod| pod.uid != **uid)
                && holders().all(|(other, held)| other != *uid || held.get(CPU).is_none())
        };
        holders().map(|(uid, _)| uid).filter(is_finished).collect()
    }

    /// Reports do not tell the memory manager's groups. A NUMA node in use serves alone, unless a pod
    /// is there whose memory no single one could hold.
    fn groups(&self, layout: &[Counts], departed: &[&ReportedPod]) -> PerNumaNode {
        let zones = 0..layout[0].free.len();
        let kinds = || (0..layout.len()).filter(|&it| is_memory(&self.machine.resources[it]));
        let is_used =
            |zone: &usize| kinds().any(|it| layout[it].free[*zone] < layout[it].capacity[*zone]);
        let mut groups: PerNumaNode =
            zones.clone().map(|zone| u64::from(is_used(&zone)) << zone).collect();
        let is_wide = |amounts: &Vec<u64>| {
            kinds().any(|it| layout[it].capacity.iter().all(|all| *all < amounts[it]))
        };
        for (reported, _) in self.aligned().filter(|(it, is_included)| {
            *is_included && !departed.iter().any(|gone| gone.is(&it.pod))
        }) {
            let Some(needs) = &reported.needs else { continue };
            if self.pieces(needs).iter().chain(needs.0.iter().map(|it| &it.1)).any(is_wide) {
                let is_listed = |zone: usize| {
                    kinds().any(|it| self.listed(&reported.pod.uid, it).nth(zone) > Some(0))
                };
                let own = zones.clone().filter(|zone| {
                    if self.report.lists_holders { is_listed(*zone) } else { is_used(zone) }
                });
                let mask = own.clone().fold(0, |mask, zone| mask | 1 << zone);
                own.for_each(|zone| groups[zone] = mask);
            }
        }
        groups
    }

    fn free_without(&self, departed: &[&ReportedPod], finished: &[&Text]) -> Layouts {
        let mut layouts = Layouts { all: vec![self.machine.counts.clone()], is_understated: false };
        if self.report.lists_holders {
            let uids: BTreeSet<&Text> = departed
                .iter()
                .map(|it| &it.pod.uid)
                .chain(finished.iter().copied())
                .collect_sorted();
            for (resource, counts) in layouts.all[0].iter_mut().enumerate() {
                for uid in &uids {
                    let listed = self.listed(uid, resource);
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
