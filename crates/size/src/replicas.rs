//! What is remembered of each pod: which samples were counted, and the day's memory peak.

use kubefit_model::ReplicaId;
use serde::{Deserialize, Serialize};

use crate::{DAY, HOUR, MOST, TIMES};

/// Keeps a checkpoint's annotation within the API server's 256 KiB.
const MOST_REPLICAS: usize = 3000;
const NEVER: i64 = -1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Replicas {
    /// The hour of the latest sample of any replica.
    hour: i64,
    /// In the order of their ids.
    all: Vec<Replica>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Replica {
    id: u64,
    pub last_cpu: i64,
    pub last_memory: i64,
    pub last_kill: i64,
    /// Memory counts once for each window, by its peak.
    pub window: Option<Window>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Window {
    pub end: i64,
    pub used: u64,
    /// What an OOM kill showed to be needed.
    pub needed: u64,
}

impl Window {
    pub fn peak(&self) -> u64 {
        self.used.max(self.needed)
    }
}

impl Replicas {
    /// `None` for a sample so old that its replica may have been counted and forgotten.
    pub fn find(&mut self, ReplicaId(id): ReplicaId, time: i64) -> Option<&mut Replica> {
        if time / HOUR > self.hour {
            self.hour = time / HOUR;
            let horizon = self.horizon();
            self.all.retain(|replica| replica.id == id || replica.last_seen() >= horizon);
        }
        let at = match self.all.binary_search_by_key(&id, |replica| replica.id) {
            Ok(at) => at,
            Err(_) if time < self.horizon() => return None,
            // Replicas that share an entry count by the highest of their peaks.
            Err(at) if self.all.len() >= MOST_REPLICAS => at.min(self.all.len() - 1),
            Err(at) => {
                // It may have been forgotten, and what is that old may have been counted.
                let [last_cpu, last_memory, last_kill] = [NEVER.max(self.horizon() - 1); 3];
                self.all.reserve_exact(1);
                self.all.insert(at, Replica { id, last_cpu, last_memory, last_kill, window: None });
                at
            }
        };
        Some(&mut self.all[at])
    }

    fn horizon(&self) -> i64 {
        self.hour * HOUR - DAY
    }

    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.all.iter().filter_map(|replica| replica.window.as_ref())
    }

    /// Those with a sample in the hour before `time`.
    pub fn active(&self, time: i64) -> usize {
        self.all.iter().filter(|replica| replica.last_seen() > time - HOUR).count()
    }

    pub fn is_sound(&self) -> bool {
        let is_sound = |it: &Window| (0..TIMES.end + DAY).contains(&it.end) && it.peak() <= MOST;
        (0..=TIMES.end / HOUR).contains(&self.hour)
            && self.all.is_sorted_by(|a, b| a.id < b.id)
            && self.windows().all(is_sound)
    }
}

impl Replica {
    fn last_seen(&self) -> i64 {
        self.last_cpu.max(self.last_memory).max(self.last_kill)
    }
}
