//! Makes the pins fit what the containers ask for and what the machine has, moving as little as it can.

use kubefit_model::StableSort;

use super::{Notice, Pinner};
use crate::CpuSet;

impl Pinner {
    pub(super) fn settle(&mut self) {
        let usable = self.policy.topology().online().difference(self.policy.reserved());
        for pin in self.pins.values_mut().filter(|pin| !pin.cpus.is_subset(&usable)) {
            pin.cpus = pin.cpus.intersection(&usable);
        }
        let mut misfits = Vec::new();
        for (id, running) in &self.running {
            let held = self.pins.get(&running.holder).map(|pin| pin.cpus.len());
            if running.wanted == 0 {
                self.pins.remove(&running.holder);
            } else if held != Some(running.wanted) {
                let held = held.unwrap_or(0);
                misfits.push(((held == 0, running.wanted.saturating_sub(held)), id.clone()));
            }
        }
        // Those that lack least come first. One that fails gives up its CPUs, which may save the rest.
        misfits.stable_sort_by_key(|(rank, _)| *rank);
        for (_, id) in &misfits {
            self.fit(id);
        }
        let running = &self.running;
        self.pins.retain(|holder, pin| {
            !pin.cpus.is_empty() || running.values().any(|running| running.holder == *holder)
        });
        self.shared = match self.unheld() {
            // Only strict-cpu-reservation can leave none, and no CPUs would mean all of them.
            unheld if unheld.is_empty() => self.policy.reserved().clone(),
            unheld => unheld,
        };
        self.bind_memory();
    }

    fn unheld(&self) -> CpuSet {
        self.policy
            .all_cpus()
            .difference(&self.pins.values().flat_map(|pin| pin.cpus.iter()).collect())
    }

    fn fit(&mut self, id: &str) {
        let (running, unheld) = (&self.running[id], self.unheld());
        let (holder, wanted) = (&running.holder, running.wanted);
        let known = self.pins.get(holder);
        let mut pin = known.cloned().unwrap_or_default();
        let kept = match pin.cpus.len() {
            0 => None,
            held if held > wanted => self.policy.shrink(&pin.cpus, &pin.first, wanted).ok(),
            _ => self.policy.grow(&pin.cpus, &unheld, wanted).ok(),
        };
        let outcome = kept.clone().map(Ok).unwrap_or_else(|| {
            // As in the kubelet, it may have the CPUs of its pod's init containers, which have ended.
            let reusable =
                self.held_in_pod(holder, false).difference(&self.held_in_pod(holder, true));
            self.policy.allocate(&unheld.union(&pin.cpus), &reusable, wanted)
        });
        let container = running.name.clone();
        let was_waiting = known.is_some_and(|pin| pin.cpus.is_empty() && pin.first.is_empty());
        self.notices.extend(match &outcome {
            Ok(cpus) => Some(Notice::Pinned { container, cpus: cpus.clone() }),
            Err(why) => {
                (!was_waiting).then(|| Notice::Unpinned { container, why: why.to_string() })
            }
        });
        pin.cpus = outcome.unwrap_or_default();
        pin.first = pin.first.intersection(&pin.cpus);
        if kept.is_none() || pin.first.is_empty() {
            pin.first = pin.cpus.clone();
        }
        pin.sandbox.clone_from(&running.sandbox);
        self.pins.insert(holder.clone(), pin);
    }
}
