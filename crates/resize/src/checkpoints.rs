//! Histories come from checkpoints, go back into them, and end with their VPA.

use std::collections::BTreeMap;
use std::mem::replace;
use std::time::Duration;

use hashbrown::HashMap;
use kubefit_model::{Checkpoint, Key, Kind, Sample, Size, Text};
use kubefit_size::{
    AutoscalerId, Fidelity, History, NextWrites, Pass, Setting, Urgency, Write, Writer,
};

use crate::tracked::Tracked;
use crate::{Autoscaler, Decision};

/// A VPA that is deleted and made again within so many intervals keeps its history.
const INTERVALS_OF_GRACE: u32 = 3;
/// So many checkpoints are written in a pass, however slow the API server is.
const LEAST_WRITES: usize = 10;

/// A namespace and a name.
type Name = (Text, Text);

#[derive(Default)]
pub(crate) struct Checkpoints {
    pub writer: Writer,
    /// The VPA and the `resourceVersion` of each that is sound.
    sound: HashMap<Name, (Text, u64)>,
    damaged: BTreeMap<Name, String>,
    /// The histories that have no VPA, or none yet.
    unclaimed: HashMap<AutoscalerId, Vec<Tracked>>,
    /// Our VPAs that were seen to be deleted, and when.
    gone: HashMap<AutoscalerId, Duration>,
    /// The writer has nothing more in this pass, and nothing in flight.
    pub is_idle: bool,
}

impl Checkpoints {
    /// For a VPA that has appeared.
    pub fn claim(&mut self, id: &AutoscalerId) -> Vec<Tracked> {
        self.gone.remove(id);
        self.unclaimed.remove(id).unwrap_or_default()
    }

    pub fn orphan(&mut self, id: &AutoscalerId, histories: Vec<Tracked>, ours: Option<Duration>) {
        self.writer.suspend(id);
        self.unclaimed.insert(id.clone(), histories);
        self.gone.extend(ours.map(|deleted| (id.clone(), deleted)));
    }

    /// What is wrong with the checkpoint that has a container's usual name.
    pub fn damage(&self, id: &AutoscalerId, container: &str) -> Option<&str> {
        if self.damaged.is_empty() {
            return None;
        }
        let name = kubefit_size::checkpoint_name(&id.name, container, |_| true);
        self.damaged.get(&(id.namespace.clone(), name)).map(String::as_str)
    }
}

impl Autoscaler {
    pub(crate) fn checkpoint_changed(&mut self, checkpoint: &Checkpoint) {
        let Checkpoint { namespace, name, container, .. } = checkpoint;
        let (history, fidelity) = match History::restore(&checkpoint.stored) {
            Ok(restored) => restored,
            Err(damage) => return self.checkpoint_damaged(namespace, name, &damage.to_string()),
        };
        let mut is_its_own = false;
        if fidelity == Fidelity::UnreadableAnnotation {
            let cause = "its annotation is damaged, or from a later release of kubefit";
            self.checkpoint_damaged(namespace, name, cause);
        } else {
            let key = (namespace.clone(), name.clone());
            self.checkpoints.damaged.remove(&key);
            is_its_own = self.checkpoints.writer.adopt(checkpoint);
            let known = self.checkpoints.sound.entry(key).or_default();
            let (_, before) = replace(known, (checkpoint.autoscaler.clone(), checkpoint.version));
            // A restore of etcd has undone a write, so the history in memory is the newer one.
            if is_its_own && checkpoint.version < before {
                let id = AutoscalerId { namespace: namespace.clone(), name: known.0.clone() };
                self.checkpoints.writer.changed(&id, container, Urgency::Urgent);
            }
            is_its_own &= (1..checkpoint.version).contains(&before);
        }

        let id = AutoscalerId { namespace: namespace.clone(), name: checkpoint.autoscaler.clone() };
        let is_deciding = self.is_deciding();
        let (all, is_written_here) = match self.state.find(&id) {
            Some(at) => {
                let vertical = &mut self.state.verticals[at];
                (&mut vertical.histories, is_deciding && vertical.is_ours)
            }
            None => (self.checkpoints.unclaimed.entry(id.clone()).or_default(), false),
        };
        let tracked = Tracked::find_or_add(all, container);
        let (held, found) = (tracked.history.basis().span, history.basis().span);
        let is_later = found.map(|it| it.1) > held.map(|it| it.1);
        let is_earlier = found.zip(held).is_some_and(|(found, held)| found.0 < held.0);
        if held.is_none() || !is_written_here && (is_its_own || is_later) {
            tracked.restore(history);
        } else if is_written_here && (is_later || is_earlier) {
            // It is no echo of our own write: the last leader's flush, or a history put in by hand.
            let peak = tracked.history.memory_peak_of_the_week();
            let limits = tracked.history.needed_limits(Size::default());
            tracked.restore(history);
            tracked.history.raise_limits(limits);
            if peak > tracked.history.memory_peak_of_the_week() {
                let time = held.map_or(0, |(_, last)| last);
                let sample = Sample { time, memory_bytes: Some(peak), ..Sample::default() };
                tracked.add(&sample, Setting::default());
                self.checkpoints.writer.changed(&id, container, Urgency::Urgent);
            }
        }
    }

    pub(crate) fn checkpoint_damaged(&mut self, namespace: &Text, name: &Text, cause: &str) {
        let key = (namespace.clone(), name.clone());
        self.checkpoints.writer.reserve(namespace, name);
        self.checkpoints.sound.remove(&key);
        let report = format!("checkpoint {namespace}/{name} is left as it is: {cause}");
        if self.checkpoints.damaged.insert(key, report.clone()).as_ref() != Some(&report) {
            self.outbox.push_back(Decision::Warn(report));
        }
    }

    pub(crate) fn checkpoint_deleted(&mut self, Key { namespace, name, .. }: &Key) {
        let key = (namespace.clone(), name.clone());
        self.checkpoints.writer.deleted(namespace, name);
        self.checkpoints.damaged.remove(&key);
        let Some((autoscaler, _)) = self.checkpoints.sound.remove(&key) else { return };
        let id = AutoscalerId { namespace: namespace.clone(), name: autoscaler };
        // Whoever deletes the checkpoints of a VPA that is gone wants its history gone.
        let Some(histories) = self.checkpoints.unclaimed.get_mut(&id) else { return };
        histories.retain(|tracked| {
            kubefit_size::checkpoint_name(&id.name, &tracked.name, |_| true) != *name
        });
        if histories.is_empty() {
            self.checkpoints.unclaimed.remove(&id);
            self.checkpoints.writer.forget(&id);
        }
    }

    /// Asks again in each pass, until the watch shows that they are gone.
    pub(crate) fn remove_orphans(&mut self, now: Duration) {
        let Checkpoints { gone, sound, unclaimed, writer, .. } = &mut self.checkpoints;
        let grace = self.settings.interval.saturating_mul(INTERVALS_OF_GRACE);
        let mut due: HashMap<_, _> = gone.extract_if(|_, at| now.abs_diff(*at) >= grace).collect();
        if due.is_empty() {
            return;
        }
        for ((namespace, name), (autoscaler, version)) in sound.iter() {
            let id = AutoscalerId { namespace: namespace.clone(), name: autoscaler.clone() };
            let Some(&deleted) = due.get(&id) else { continue };
            gone.insert(id, deleted);
            if self.is_leading {
                let key = Key::new(Kind::Checkpoint, namespace.clone(), name.clone());
                self.outbox.push_back(Decision::DeleteCheckpoint(key, *version));
            }
        }
        for (id, _) in due.drain().filter(|(id, _)| !gone.contains_key(id)) {
            unclaimed.remove(&id);
            writer.forget(&id).iter().for_each(|name| writer.deleted(&id.namespace, name));
        }
    }

    pub(crate) fn begin_writing(&mut self, now: Duration) {
        let is_flush = self.is_stopping;
        let deadline = if is_flush { Duration::MAX } else { now + self.settings.interval };
        self.checkpoints.writer.begin(Pass { deadline, minimum: LEAST_WRITES, is_flush }, now);
        self.checkpoints.is_idle = false;
    }

    /// Puts the next VPA's checkpoints in the outbox, if any are due.
    pub(crate) fn write_checkpoints(&mut self, now: Duration) {
        while self.outbox.is_empty() {
            let step = self.checkpoints.writer.next(now);
            self.checkpoints.is_idle = step == NextWrites::Done;
            let NextWrites::Write(writes) = step else { return };
            for write in writes {
                match self.checkpoint_for(&write, now) {
                    Some(it) => self.outbox.push_back(Decision::WriteCheckpoint(write, it)),
                    None => self.checkpoints.writer.finished(write, false, now),
                }
            }
        }
    }

    fn checkpoint_for(&mut self, write: &Write, now: Duration) -> Option<Box<Checkpoint>> {
        let AutoscalerId { namespace, name: autoscaler } = write.autoscaler.clone();
        let at = self.state.find(&write.autoscaler)?;
        let histories = &mut self.state.verticals[at].histories;
        let tracked = histories.iter_mut().find(|tracked| tracked.name == write.container)?;
        tracked.mark_stored();
        let known = self.checkpoints.sound.get(&(namespace.clone(), write.name.clone()));
        Some(Box::new(Checkpoint {
            version: known.filter(|_| write.exists).map_or(0, |it| it.1),
            namespace,
            name: write.name.clone(),
            autoscaler,
            container: write.container.clone(),
            stored: tracked.history.store(crate::seconds(now)),
            ..Checkpoint::default()
        }))
    }

    pub(crate) fn checkpoint_written(
        &mut self,
        write: Write,
        result: Result<u64, String>,
        now: Duration,
    ) {
        let (id, container) = (write.autoscaler.clone(), write.container.clone());
        if let Ok(version) = result {
            let key = (id.namespace.clone(), write.name.clone());
            let known = self.checkpoints.sound.entry(key).or_default();
            *known = (id.name.clone(), version.max(known.1));
        }
        self.checkpoints.writer.finished(write, result.is_ok(), now);
        let Some(at) = self.state.find(&id) else { return };
        let vertical = &mut self.state.verticals[at];
        let had_failed = vertical.unstored.remove(&container).is_some();
        let has_failed = result.is_err();
        if let Err(cause) = result {
            Tracked::find_or_add(&mut vertical.histories, &container).mark_unstored();
            vertical.unstored.insert(container, cause);
        }
        let is_released = self.checkpoints.writer.may_publish(&id)
            && vertical.histories.iter_mut().fold(false, |any, tracked| tracked.release() | any);
        if vertical.is_ours && (is_released || had_failed != has_failed) {
            self.publish(at, now);
        }
    }
}
