//! Puts each container's samples in the order of time, and merges those of one pod and moment.

use hashbrown::HashMap;
use kubefit_model::{ContainerId, ReplicaId, Sample};

use super::clusters::{Agreement, Origins};
use super::notes::{Notes, Remark};
use super::pod_name::workload_among;
use super::series::{Owner, spell_id};
use crate::Error;

/// 512 MiB of samples are sorted in one pass, unless a single container has more.
const SAMPLES_A_PASS: usize = (512 << 20) / size_of::<Sample>();

/// Takes a container's index, its id if it starts or starts again, and its next sample.
type Deliver<'a> = &'a mut dyn FnMut(usize, Option<&ContainerId>, &Sample);

pub struct Order<'a> {
    deliver: Deliver<'a>,
    is_workload: &'a dyn Fn(&str) -> bool,
    indexes: HashMap<Box<[u8]>, usize>,
    key: Vec<u8>,
    tracks: Vec<Track>,
    /// How many values have been offered, in all passes.
    pub offered: u64,
}

/// One pod's container.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target {
    index: usize,
    pub replica: ReplicaId,
}

#[derive(Default)]
struct Track {
    id: ContainerId,
    stage: Stage,
    /// The samples of the latest moment or, while gathering, all of them.
    held: Vec<Sample>,
    count: usize,
    is_open: bool,
    repeats: u64,
    agreement: Agreement,
    origins: Origins,
    names_pods: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Streaming,
    Waiting,
    Gathering,
    Done,
}

impl<'a> Order<'a> {
    pub fn new(deliver: Deliver<'a>, is_workload: &'a dyn Fn(&str) -> bool) -> Self {
        Self {
            deliver,
            is_workload,
            indexes: HashMap::new(),
            key: Vec::new(),
            tracks: Vec::new(),
            offered: 0,
        }
    }

    pub fn target(&mut self, Owner { namespace, workload, pod, container }: Owner<'_>) -> Target {
        let workload =
            if workload.is_empty() { workload_among(pod, self.is_workload) } else { workload };
        self.key.clear();
        for part in [namespace, workload, container] {
            self.key.extend_from_slice(part.as_bytes());
            // No text has this byte.
            self.key.push(0xFF);
        }
        let index = self.indexes.get(self.key.as_slice()).copied().unwrap_or_else(|| {
            let [namespace, workload, container] = [namespace, workload, container].map(Into::into);
            let id = ContainerId { namespace, workload, container };
            self.indexes.insert(self.key.as_slice().into(), self.tracks.len());
            self.tracks.push(Track { id, held: Vec::with_capacity(1), ..Track::default() });
            self.tracks.len() - 1
        });
        let replica = if pod.is_empty() { ReplicaId::default() } else { ReplicaId::of(pod) };
        Target { index, replica }
    }

    /// Where its usage went, if it has any: to it, or to the totals of its pod.
    pub fn with_usage(&self, target: Target) -> Option<Target> {
        let Track { id, count, .. } = &self.tracks[target.index];
        if *count > 0 {
            return Some(target);
        }
        let key = [id.namespace.as_bytes(), id.workload.as_bytes(), b"", b""].join(&0xFF);
        let index = *self.indexes.get(key.as_slice())?;
        (self.tracks[index].count > 0).then_some(Target { index, ..target })
    }

    pub fn origins(&mut self, target: Target) -> &mut Origins {
        &mut self.tracks[target.index].origins
    }

    pub fn push(&mut self, Target { index, replica }: Target, sample: Sample) {
        let track = &mut self.tracks[index];
        self.offered += 1;
        match (track.stage, track.held.first().map_or(sample.time, |held| held.time)) {
            (Stage::Streaming, latest) if sample.time < latest => track.postpone(),
            (Stage::Streaming, latest) if sample.time > latest => track.flush(index, self.deliver),
            _ => {}
        }
        track.count += 1;
        if matches!(track.stage, Stage::Streaming | Stage::Gathering) {
            track.held.push(Sample { replica, ..sample });
        }
    }

    /// For a sample that cannot be understood until the rest of its file has been seen.
    pub fn postpone(&mut self, target: Target) {
        let track = &mut self.tracks[target.index];
        self.offered += 1;
        track.count += 1;
        if track.stage == Stage::Streaming {
            track.postpone();
        }
    }

    /// Ends a pass, and chooses the containers that the next one gathers.
    pub fn wants_another_pass(&mut self) -> bool {
        let mut chosen = 0;
        for (index, track) in self.tracks.iter_mut().enumerate() {
            if track.stage != Stage::Waiting {
                track.flush(index, self.deliver);
                (track.stage, track.held) = (Stage::Done, Vec::new());
            }
        }
        for track in self.tracks.iter_mut().filter(|track| track.stage == Stage::Waiting) {
            // The next pass counts them again.
            let count = std::mem::take(&mut track.count);
            if chosen == 0 || chosen + count <= SAMPLES_A_PASS {
                (track.stage, track.held) = (Stage::Gathering, Vec::with_capacity(count));
                chosen += count.max(1);
            }
        }
        chosen > 0
    }

    /// The containers to keep, with their indexes.
    pub fn finish(self, notes: &mut Notes) -> Result<Vec<(usize, ContainerId)>, Error> {
        let mut tracks: Vec<_> = self.tracks.into_iter().enumerate().collect();
        tracks.sort_unstable_by(|(_, a), (_, b)| b.id.cmp(&a.id));
        let mut kept: Vec<(usize, ContainerId)> = Vec::new();
        for (index, Track { id, is_open, repeats, agreement, origins, names_pods, .. }) in tracks {
            if let Some(clusters) = origins.several(agreement) {
                let (label, value) = (&clusters.label, &clusters.values[0]);
                return Err(Error::new(clusters.cause(&id)).help(format!(
                    "keep the rows or series of one, as with `{label}=\"{value}\"` in the query; \
                     if it is all one cluster, drop that column or label"
                )));
            }
            let name = spell_id(&id);
            let is_sibling = |(_, other): &(usize, ContainerId)| {
                (&other.namespace, &other.workload) == (&id.namespace, &id.workload)
            };
            if !is_open {
                notes.add(Remark::NoValues, 1, name);
            } else if id.container.is_empty() && kept.last().is_some_and(is_sibling) {
                notes.add(Remark::WholePod, 1, name);
            } else {
                notes.add(Remark::Repeat, repeats, &name);
                let conflict = if names_pods { Remark::Conflict } else { Remark::Unnamed };
                notes.add(conflict, agreement.differing(), &name);
                kept.push((index, id));
            }
        }
        Ok(kept)
    }
}

impl Track {
    fn postpone(&mut self) {
        let (id, count) = (self.id.clone(), self.count);
        *self = Self { id, count, stage: Stage::Waiting, ..Self::default() };
    }

    fn flush(&mut self, index: usize, deliver: Deliver<'_>) {
        let moment = |sample: &Sample| (sample.time, sample.replica);
        self.held.sort_unstable_by_key(moment);
        for twins in self.held.chunk_by(|a, b| moment(a) == moment(b)) {
            let (before, merged) = (self.agreement.differing(), self.agreement.merge(twins));
            let has_two = |has: fn(&&Sample) -> bool| twins.iter().filter(has).nth(1).is_some();
            let repeats = twins.len() > 1
                && (has_two(|sample| sample.cpu_millis.is_some())
                    || has_two(|sample| sample.memory_bytes.is_some()));
            self.repeats += u64::from(repeats && self.agreement.differing() == before);
            self.names_pods |= merged.replica != ReplicaId::default();
            deliver(index, (!self.is_open).then_some(&self.id), &merged);
            self.is_open = true;
        }
        self.held.clear();
    }
}
