//! Decides which checkpoints to write, when, and under which names. It does no I/O and reads no
//! clock: times are given to it, counted from the Unix epoch.
//!
//! The driver reports changes, begins a pass, and calls [`Writer::next`] whenever it has room.
//! It stores each [`Write`] from the history as it is then, or later, and reports the outcome.

mod entry;
mod names;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use kubefit_model::{Checkpoint, Text};

use entry::{Batch, Entry};
use names::Names;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AutoscalerId {
    pub namespace: Text,
    pub name: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Written at most every ten minutes.
    Routine,
    /// It raises a recommendation, which waits until it is stored.
    Urgent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pass {
    pub deadline: Duration,
    /// This many checkpoints are attempted even after the deadline.
    pub minimum: usize,
    /// Writes every change, however recent the last write.
    pub is_flush: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    pub autoscaler: AutoscalerId,
    pub container: Text,
    pub name: Text,
    /// Otherwise it must be created, so that the server refuses a name that another holds.
    pub exists: bool,
    revision: u64,
    batch: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NextWrites {
    /// What is due of one VPA. The writes may run side by side.
    Write(Vec<Write>),
    /// Ask again once a write in flight has finished.
    Wait,
    Done,
    DeadlineMet {
        autoscalers_left: usize,
    },
}

#[derive(Default)]
pub struct Writer {
    entries: HashMap<AutoscalerId, Entry>,
    names: Names,
    pass: Option<Pass>,
    queue: VecDeque<AutoscalerId>,
    /// Checkpoints handed out in this pass.
    attempted: usize,
    in_flight: usize,
    /// Numbers changes, batches and passes, so that a late outcome is never taken for a new one.
    serial: u64,
    pass_serial: u64,
}

impl Writer {
    /// Until this is called, the VPA's history counts as still loading, and none of it is written.
    pub fn loaded(&mut self, autoscaler: &AutoscalerId) {
        self.entry(autoscaler).is_loaded = true;
    }

    /// None of it is written until it is [`Self::loaded`] again.
    pub fn suspend(&mut self, autoscaler: &AutoscalerId) {
        self.entry(autoscaler).is_loaded = false;
    }

    /// Its container's history will be written under its name. Returns false, and only reserves
    /// the name, if the container has another checkpoint already.
    pub fn adopt(&mut self, checkpoint: &Checkpoint) -> bool {
        let Checkpoint { namespace, name, container, .. } = checkpoint;
        let id = AutoscalerId { namespace: namespace.clone(), name: checkpoint.autoscaler.clone() };
        let slot = self.entry(&id).slot(container);
        if slot.name.as_ref() == Some(name) {
            slot.exists = true;
            return true;
        }
        let is_first = !slot.exists;
        self.reserve(namespace, name);
        if is_first {
            let seconds = checkpoint.stored.updated.and_then(|time| u64::try_from(time).ok());
            let unused = self.entry(&id).adopt(container, name, seconds.map(Duration::from_secs));
            unused.inspect(|unused| self.names.free(namespace, unused));
            self.names.give(name, &id, container);
        }
        is_first
    }

    /// The name is another recommender's, or a damaged checkpoint's, and is never written to.
    /// A container that had it gets another.
    pub fn reserve(&mut self, namespace: &Text, name: &Text) {
        if let Some((autoscaler, container)) = self.names.reserve(namespace, name) {
            let revision = self.next_serial();
            self.entry(&autoscaler).slot(&container).lose_name(revision);
        }
    }

    /// The object of that name is gone. If it was a container's, it is written again.
    pub fn deleted(&mut self, namespace: &Text, name: &Text) {
        self.reserve(namespace, name);
        self.names.free(namespace, name);
    }

    /// Returns the names of its checkpoints, which stay reserved until they are [`Self::deleted`].
    pub fn forget(&mut self, autoscaler: &AutoscalerId) -> Vec<Text> {
        let slots = self.entries.remove(autoscaler).into_iter().flat_map(|entry| entry.slots);
        let names: Vec<_> = slots.filter_map(|(_, slot)| slot.name).collect();
        for name in &names {
            self.names.reserve(&autoscaler.namespace, name);
        }
        names
    }

    /// The next pass takes it up.
    pub fn changed(&mut self, autoscaler: &AutoscalerId, container: &Text, urgency: Urgency) {
        let revision = self.next_serial();
        self.entry(autoscaler).slot(container).change(revision, urgency);
    }

    /// Whether all its urgent changes are stored.
    pub fn may_publish(&self, autoscaler: &AutoscalerId) -> bool {
        !self.entries.get(autoscaler).is_some_and(Entry::is_urgent)
    }

    /// Replaces the pass that was running, whose writes in flight still count. Returns how many
    /// VPAs are due.
    pub fn begin(&mut self, pass: Pass, now: Duration) -> usize {
        let due = self.entries.iter().filter(|(_, entry)| entry.is_due(pass, now));
        let mut due: Vec<_> = due.map(|(id, entry)| (entry.turn(), id)).collect();
        due.sort_unstable();
        self.queue = due.into_iter().map(|(_, id)| id.clone()).collect();
        (self.pass, self.attempted, self.pass_serial) = (Some(pass), 0, self.next_serial());
        self.queue.len()
    }

    pub fn next(&mut self, now: Duration) -> NextWrites {
        while let Some(pass) = self.pass
            && let Some(id) = self.queue.pop_front()
        {
            let serial = self.next_serial();
            let Some(entry) = self.entries.get_mut(&id).filter(|entry| entry.is_due(pass, now))
            else {
                continue;
            };
            if now >= pass.deadline && self.attempted >= pass.minimum {
                self.queue.push_front(id);
                return NextWrites::DeadlineMet { autoscalers_left: self.queue.len() };
            }
            let due = entry.slots.iter_mut().filter(|(_, slot)| slot.is_due(pass, now));
            let writes = due.map(|(container, slot)| Write {
                autoscaler: id.clone(),
                container: container.clone(),
                name: slot.name.get_or_insert_with(|| self.names.choose(&id, container)).clone(),
                exists: slot.exists,
                revision: slot.changed,
                batch: serial,
            });
            let writes: Vec<_> = writes.collect();
            entry.batch = Some(Batch { serial, left: writes.len(), has_failed: false });
            self.attempted += writes.len();
            self.in_flight += writes.len();
            return NextWrites::Write(writes);
        }
        if self.in_flight > 0 { NextWrites::Wait } else { NextWrites::Done }
    }

    /// To be called once for each write. One that failed is tried again in the next pass.
    pub fn finished(&mut self, write: Write, is_stored: bool, now: Duration) {
        self.in_flight = self.in_flight.saturating_sub(1);
        let Some(entry) = self.entries.get_mut(&write.autoscaler) else { return };
        let Some(batch) = entry.finish(&write, is_stored, now) else { return };
        // It may have changed meanwhile, or a pass may have begun and found it busy.
        let may_go_again = !batch.has_failed || batch.serial < self.pass_serial;
        if may_go_again && self.pass.is_some_and(|pass| entry.is_due(pass, now)) {
            if entry.is_urgent() {
                self.queue.push_front(write.autoscaler);
            } else {
                self.queue.push_back(write.autoscaler);
            }
        }
    }

    fn entry(&mut self, autoscaler: &AutoscalerId) -> &mut Entry {
        self.entries.entry(autoscaler.clone()).or_default()
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}
