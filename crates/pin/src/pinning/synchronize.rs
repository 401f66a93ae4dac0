//! Taking stock after a break. The runtime knows best: it shows where each container really runs.

use std::collections::{BTreeMap, BTreeSet};

use kubefit_model::{CollectSorted, StableSort};

use super::{Container, Pin, Pinner, Running, Sandbox};
use crate::CpuSet;
use crate::checkup::Holder;

impl Pinner {
    /// `containers` are those that have not ended.
    pub fn synchronize(&mut self, sandboxes: &[Sandbox], containers: Vec<Container>) {
        let by_id: BTreeMap<&str, &Sandbox> =
            sandboxes.iter().map(|it| (it.id.as_str(), it)).collect_sorted();
        self.running.clear();
        for container in containers {
            let Some(sandbox) = by_id.get(container.sandbox.as_str()) else { continue };
            let holder =
                Holder { pod: Some(sandbox.uid.clone()), container: container.name.clone() };
            self.running
                .insert(container.id.clone(), Running::new(holder, sandbox, container, false));
        }
        let stored = std::mem::take(&mut self.pins);
        self.adopt_pins_in_force(&stored);

        // The rest of the store is for containers between two runs, or that never got their pin.
        let has_container = |id: &str| self.running.values().any(|running| running.sandbox == id);
        let alive =
            sandboxes.iter().filter(|sandbox| sandbox.is_running || has_container(&sandbox.id));
        let alive: BTreeMap<&String, &String> = alive.map(|it| (&it.uid, &it.id)).collect_sorted();
        for (holder, pin) in stored {
            let Some(&sandbox) = holder.pod.as_ref().and_then(|uid| alive.get(uid)) else {
                continue;
            };
            let is_running = self.running.values().any(|running| running.holder == holder);
            let mut rivals =
                self.pins.iter().filter(|(other, _)| is_running || other.pod != holder.pod);
            let is_free = rivals.all(|(_, other)| other.cpus.is_disjoint(&pin.cpus));
            if is_free && !pin.cpus.is_empty() {
                self.pins.entry(holder).or_insert(Pin { sandbox: sandbox.clone(), ..pin });
            }
        }
        self.settle();
    }

    fn adopt_pins_in_force(&mut self, stored: &BTreeMap<Holder, Pin>) {
        let in_force =
            self.running.values().filter_map(|it| Some((it, &it.applied.as_ref()?.cpus)));
        let (shared, mut pinned): (Vec<_>, Vec<_>) = in_force.partition(|(it, _)| it.wanted == 0);
        let pools: BTreeSet<&CpuSet> = shared.iter().map(|(_, cpus)| *cpus).collect_sorted();
        let is_stored = |running: &Running, cpus: &CpuSet| {
            stored.get(&running.holder).is_some_and(|pin| pin.cpus == *cpus)
        };
        // A container that was resized meanwhile has a pin of another size.
        pinned.retain(|&(running, cpus)| {
            let looks_pinned =
                cpus.len() == running.wanted || cpus.is_disjoint(self.policy.reserved());
            is_stored(running, cpus) || looks_pinned && !pools.contains(cpus)
        });
        pinned.stable_sort_by_key(|&(running, cpus)| {
            (!is_stored(running, cpus), cpus.len() != running.wanted)
        });
        let mut taken = CpuSet::new();
        for (running, cpus) in pinned {
            let cpus = cpus.difference(&taken);
            taken.extend(cpus.iter());
            let first =
                stored.get(&running.holder).map_or(&cpus, |pin| &pin.first).intersection(&cpus);
            if !cpus.is_empty() {
                self.pins.insert(
                    running.holder.clone(),
                    Pin { cpus, first, sandbox: running.sandbox.clone() },
                );
            }
        }
    }
}
