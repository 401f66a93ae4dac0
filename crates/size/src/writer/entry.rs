//! What has been stored of one VPA, and what has not.

use std::time::Duration;

use kubefit_model::Text;

use super::{Pass, Urgency, Write};

const ROUTINE_INTERVAL: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Entry {
    pub is_loaded: bool,
    /// In the order of their containers. A map would take a kilobyte for each VPA.
    pub slots: Vec<(Text, Slot)>,
    /// One at a time, so that an older state cannot overtake a newer one.
    pub batch: Option<Batch>,
    /// When it was last written whole, and by which batch.
    written: Option<(Duration, u64)>,
    attempted: Option<(Duration, u64)>,
    failures_in_a_row: u32,
}

pub(super) struct Batch {
    pub serial: u64,
    pub left: usize,
    pub has_failed: bool,
}

/// One container. A revision is the serial number of a change.
#[derive(Default)]
pub(super) struct Slot {
    pub name: Option<Text>,
    pub exists: bool,
    pub changed: u64,
    urgent: u64,
    stored: u64,
    written: Option<Duration>,
}

impl Entry {
    pub fn slot(&mut self, container: &Text) -> &mut Slot {
        let at = self.slots.binary_search_by(|it| it.0.cmp(container)).unwrap_or_else(|at| {
            self.slots.reserve_exact(1);
            self.slots.insert(at, (container.clone(), Slot::default()));
            at
        });
        &mut self.slots[at].1
    }

    /// Returns the name that the container had been given, and never used.
    pub fn adopt(&mut self, container: &Text, name: &Text, at: Option<Duration>) -> Option<Text> {
        let written = at.map(|at| (at, 0));
        self.written = [self.written, written].into_iter().flatten().min();
        let slot = self.slot(container);
        (slot.exists, slot.written) = (true, at);
        slot.name.replace(name.clone())
    }

    pub fn is_urgent(&self) -> bool {
        self.slots.iter().any(|(_, slot)| slot.is_urgent())
    }

    pub fn is_due(&self, pass: Pass, now: Duration) -> bool {
        self.is_loaded
            && self.batch.is_none()
            && self.slots.iter().any(|(_, slot)| slot.is_due(pass, now))
    }

    /// The least goes first. One that keeps failing waits its turn, or it would use up the
    /// minimum of every short pass.
    pub fn turn(&self) -> (bool, Option<(Duration, u64)>) {
        match self.failures_in_a_row {
            0 | 1 => (!self.is_urgent(), self.written),
            _ => (true, self.attempted),
        }
    }

    /// Returns the batch if this was its last write.
    pub fn finish(&mut self, write: &Write, is_stored: bool, now: Duration) -> Option<Batch> {
        let batch = self.batch.as_mut().filter(|batch| batch.serial == write.batch)?;
        let (_, slot) = self.slots.iter_mut().find(|it| it.0 == write.container)?;
        if is_stored && slot.name.as_ref() == Some(&write.name) {
            (slot.exists, slot.stored, slot.written) = (true, write.revision, Some(now));
        } else {
            batch.has_failed = true;
        }
        batch.left -= 1;
        let batch = self.batch.take_if(|batch| batch.left == 0)?;
        self.attempted = Some((now, batch.serial));
        if batch.has_failed {
            self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        } else {
            (self.written, self.failures_in_a_row) = (self.attempted, 0);
        }
        Some(batch)
    }
}

impl Slot {
    pub fn change(&mut self, revision: u64, urgency: Urgency) {
        self.changed = revision;
        if urgency == Urgency::Urgent {
            self.urgent = revision;
        }
    }

    pub fn lose_name(&mut self, revision: u64) {
        (self.name, self.exists, self.written, self.changed) = (None, false, None, revision);
    }

    pub fn is_due(&self, pass: Pass, now: Duration) -> bool {
        #[cfg(test)]
        super::tests::count_visit();
        // A time far ahead comes from a wrong clock, and must not hold writes up.
        let is_rested = self.written.is_none_or(|at| now.abs_diff(at) >= ROUTINE_INTERVAL);
        self.changed > self.stored && (pass.is_flush || is_rested || self.is_urgent())
    }

    fn is_urgent(&self) -> bool {
        self.urgent > self.stored
    }
}
