//! The history that each container's usage makes, going on from its checkpoint if it has one.

use std::collections::HashSet;

use kubefit_model::{ContainerId, Resource, Sample, Usage};
use kubefit_size::{Backtest, Checkpoints, DAY, History, Setting, Trace};

use super::answer::Current;
use super::workloads::Workloads;
use crate::error::Error;

/// Makes a container's track. A reader then gives it each sample with [`Track::add`].
pub type Open<'a> = &'a dyn Fn(&ContainerId) -> Track;

type Reader<'a, E> = &'a dyn Fn(&Workloads, Open) -> Result<Usage<Track>, E>;

/// Where usage comes from. `E` is its reader's error.
pub struct Source<'a, E> {
    pub read: Reader<'a, E>,
    pub can_be_read_again: bool,
    pub stored: &'a Checkpoints,
    /// Whether to keep an outline of the usage, for drawing.
    pub is_traced: bool,
}

#[derive(Default)]
pub struct Track {
    pub history: History,
    setting: Setting,
    /// With a history of its own: one from a checkpoint may know what comes later.
    pub replay: Option<Box<(Backtest, History)>>,
    pub trace: Option<Trace>,
    /// How the usage lies to the checkpoint that it goes on from.
    overlap: Option<Overlap>,
}

struct Overlap {
    /// The checkpoint's first and last sample.
    span: (i64, i64),
    /// The usage's last.
    end: i64,
    /// Some usage is not in the checkpoint, and is too old to be added.
    has_usage_left_out: bool,
}

impl<E: From<Error>> Source<'_, E> {
    /// `backtest` makes a container's, if it is to have one.
    pub fn tracks(
        &self,
        workloads: &Workloads,
        backtest: impl Fn(&ContainerId, Option<&Current>) -> Option<Backtest>,
    ) -> Result<Usage<Track>, E> {
        let stored = self.stored;
        let open = |id: &ContainerId| {
            let key = stored.continued_by(id);
            let history = key.map(|key| stored.histories[key].clone()).unwrap_or_default();
            // An ambiguous name is refused later, where it is looked up again.
            let current = workloads.find(id).ok().flatten();
            let memory_request =
                current.as_ref().map_or(0, |current| current.amounts(Resource::Memory).request);
            Track {
                setting: Setting { memory_request, ..Setting::default() },
                overlap: history.basis().span.map(|span| Overlap {
                    span,
                    end: 0,
                    has_usage_left_out: false,
                }),
                history,
                replay: backtest(id, current.as_ref()).map(|it| Box::new((it, History::default()))),
                trace: self.is_traced.then(Trace::default),
            }
        };
        let mut usage = (self.read)(workloads, &open)?;
        let continued: HashSet<_> =
            usage.containers.keys().filter_map(|id| stored.continued_by(id)).collect();
        for (id, history) in stored.histories.iter().filter(|(id, _)| !continued.contains(id)) {
            let track = Track { history: history.clone(), ..Track::default() };
            usage.containers.insert(id.clone(), track);
        }
        usage.notes.extend_from_slice(&stored.notes);
        if usage.containers.is_empty() {
            return Err(Error::NoUsage { notes: usage.notes }.into());
        }
        Ok(usage)
    }
}

/// Usage that names no namespace may be of any.
pub fn keep_to(namespace: &str, usage: &mut Usage<Track>) -> Result<(), Error> {
    let all = usage.containers.len();
    usage.containers.retain(|id, _| id.namespace.is_empty() || id.namespace == namespace);
    if usage.containers.is_empty() {
        return Err(Error::NoUsageInNamespace(namespace.into()));
    }
    if usage.containers.len() < all {
        usage.notes.push(format!("Only the usage of the namespace {namespace} is wanted."));
    }
    Ok(())
}

impl Track {
    pub fn has_usage_too_old_to_add(&self) -> bool {
        self.overlap.as_ref().is_some_and(|it| it.has_usage_left_out)
    }

    pub fn has_checkpoint_beyond_its_usage(&self) -> bool {
        self.overlap.as_ref().is_some_and(|overlap| overlap.span.1 - overlap.end > DAY)
    }

    pub fn add(&mut self, sample: &Sample) {
        let is_new = self.history.add_with(sample, self.setting);
        if let Some(overlap) = &mut self.overlap {
            overlap.end = overlap.end.max(sample.time);
            overlap.has_usage_left_out |=
                !is_new && (self.history.backfill(sample) || sample.time < overlap.span.0);
        }
        if let Some(trace) = &mut self.trace {
            trace.add(sample);
        }
        if let Some((backtest, history)) = self.replay.as_deref_mut() {
            backtest.add(history, sample);
        }
    }
}
