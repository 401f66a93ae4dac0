//! Where usage comes from, and the histories that it makes.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use kubefit_input::Usage;
use kubefit_live::prometheus;
use kubefit_model::{ContainerId, Resource, Sample};
use kubefit_plan::{Current, Workloads};
use kubefit_report::Trace;
use kubefit_size::{Backtest, DAY, History, Setting};

use crate::checkpoints::Checkpoints;
use crate::failure::Failure;
use crate::inputs::is_standard_input;

#[derive(Default)]
pub struct Sources {
    pub files: Vec<PathBuf>,
    pub prometheus: Option<prometheus::Source>,
    pub stored: Checkpoints,
    /// Whether to keep an outline of the usage, for drawing.
    pub traced: bool,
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
    has_unheard: bool,
}

impl Sources {
    pub fn read(
        &self,
        workloads: &Workloads,
        backtest: impl Fn(&ContainerId, Option<&Current>) -> Option<Backtest>,
    ) -> Result<Usage<Track>, Failure> {
        let stored = &self.stored;
        let open = |id: &ContainerId| {
            let key = stored.continued_by(id);
            let history = key.map(|key| stored.histories[key].clone()).unwrap_or_default();
            // An ambiguous name is refused later, where it is looked up again.
            let current = workloads.find(id).ok().flatten();
            let memory_request =
                current.as_ref().map_or(0, |it| it.amounts(Resource::Memory).request);
            Track {
                setting: Setting { memory_request, ..Setting::default() },
                overlap: history.basis().span.map(|span| Overlap {
                    span,
                    end: 0,
                    has_unheard: false,
                }),
                history,
                replay: backtest(id, current.as_ref()).map(|it| Box::new((it, History::default()))),
                trace: self.traced.then(Trace::default),
            }
        };
        let mut usage = match &self.prometheus {
            Some(source) => prometheus::read(source, open, Track::add)?,
            None if self.files.is_empty() => {
                Usage { containers: BTreeMap::new(), notes: vec![], is_partial: false }
            }
            None => kubefit_input::read_usage_among(
                &self.files,
                &|name| workloads.has_name(name),
                open,
                Track::add,
            )?,
        };
        let continued: HashSet<_> =
            usage.containers.keys().filter_map(|id| stored.continued_by(id)).collect();
        for (id, history) in stored.histories.iter().filter(|(id, _)| !continued.contains(id)) {
            let track = Track { history: history.clone(), ..Track::default() };
            usage.containers.insert(id.clone(), track);
        }
        usage.notes.extend_from_slice(&stored.notes);
        if usage.containers.is_empty() {
            let lines =
                ["there is no usage to size from".to_owned()].into_iter().chain(usage.notes);
            return Err(Failure::Usage {
                cause: lines.collect::<Vec<_>>().join("\n  note: "),
                help: "check that the input has samples of CPU or memory",
            });
        }
        Ok(usage)
    }

    pub fn can_be_read_again(&self) -> bool {
        self.files.iter().all(|path| !is_standard_input(path) && (path.is_file() || path.is_dir()))
    }
}

/// Usage that names no namespace may be of any.
pub fn keep_to(namespace: &str, usage: &mut Usage<Track>) -> Result<(), Failure> {
    let all = usage.containers.len();
    usage.containers.retain(|id, _| id.namespace.is_empty() || id.namespace == namespace);
    if usage.containers.is_empty() {
        return Err(Failure::Usage {
            cause: format!("none of the usage is of the namespace {namespace}"),
            help: "check -n, or leave it out",
        });
    }
    if usage.containers.len() < all {
        usage.notes.push(format!("Only the usage of the namespace {namespace} is wanted."));
    }
    Ok(())
}

impl Track {
    pub fn has_usage_too_old_to_add(&self) -> bool {
        self.overlap.as_ref().is_some_and(|it| it.has_unheard)
    }

    pub fn has_checkpoint_beyond_its_usage(&self) -> bool {
        self.overlap.as_ref().is_some_and(|it| it.span.1 - it.end > DAY)
    }

    fn add(&mut self, sample: &Sample) {
        let is_news = self.history.add_with(sample, self.setting);
        if let Some(overlap) = &mut self.overlap {
            overlap.end = overlap.end.max(sample.time);
            overlap.has_unheard |=
                !is_news && (self.history.backfill(sample) || sample.time < overlap.span.0);
        }
        if let Some(trace) = &mut self.trace {
            trace.add(sample);
        }
        if let Some((backtest, history)) = self.replay.as_deref_mut() {
            backtest.add(history, sample);
        }
    }
}
