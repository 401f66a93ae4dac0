//! All that a real cluster leaves to chance: which pod reaches the scheduler first, which old pod
//! goes first, and how long kubelets take.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use kubefit_model::{Pod, Size};

/// To rank by both resources.
const BYTES_LIKE_A_MILLICORE: u64 = 4 << 20;

/// The usual order is trial 0, in which pods come by name.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Order {
    pub trial: usize,
    pub seed: u64,
}

impl Order {
    /// Pods of a lower rank come first. The two extremes are tried before any shuffle: small pods
    /// first, which scatter over the room that large ones need, and the reverse.
    pub fn rank(self, pod: &Pod, workload: &impl Hash) -> u64 {
        match self.trial {
            0 => 0,
            1 => weight(Size::of(&pod.shape.requests())),
            2 => u64::MAX - weight(Size::of(&pod.shape.requests())),
            _ if self.ranks_each_pod() => self.shuffled(&(workload, &pod.name)),
            _ => self.shuffled(workload),
        }
    }

    pub fn ranks_each_pod(self) -> bool {
        self.trial > 2 && self.trial.is_multiple_of(2)
    }

    /// Among old pods that a controller holds equal, those of a lower rank go first. The usual
    /// order takes the youngest; the extremes start from the node with the least `room` and the most.
    pub fn departure_rank(self, pod: &Pod, room: Size) -> (i64, u64) {
        match self.trial {
            0 => (-pod.created, weight(room)),
            1 => (0, weight(room)),
            2 => (0, u64::MAX - weight(room)),
            _ => (0, self.shuffled(&pod.name)),
        }
    }

    /// Controllers race for what is left of a quota.
    pub fn reverses_controllers(self) -> bool {
        self.trial % 2 == 1
    }

    /// Whether each pod starts or ends before the scheduler takes the next. Otherwise the scheduler
    /// empties its queue first, as it mostly does.
    pub fn has_prompt_kubelets(self) -> bool {
        self.trial.is_multiple_of(5)
    }

    fn shuffled(self, value: &impl Hash) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one((self.seed, value))
    }
}

fn weight(size: Size) -> u64 {
    size.cpu_millis.saturating_add(size.memory_bytes / BYTES_LIKE_A_MILLICORE)
}
