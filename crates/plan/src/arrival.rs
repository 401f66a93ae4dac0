//! The orders in which pods of equal priority may reach the scheduler.

use kubefit_model::{CPU, MEMORY, Pod};

use crate::batch::{Batch, Group};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Arrival {
    #[default]
    ByName,
    /// It scatters small pods over the room that large ones need.
    SmallestFirst,
    LargestFirst,
    WorkloadsShuffled(u64),
    PodsShuffled(u64),
}

impl Arrival {
    /// The two extremes come first, in case there is work left for no more.
    pub fn of_trial(trial: usize, seed: u64) -> Self {
        match trial {
            1 => Self::SmallestFirst,
            2 => Self::LargestFirst,
            _ if trial % 2 == 1 => Self::WorkloadsShuffled(seed),
            _ => Self::PodsShuffled(seed),
        }
    }

    /// The batch's pods, each with its group. A group's pods keep their order.
    pub fn order(self, batch: &Batch) -> Vec<(&Group, usize)> {
        let first = |group: &Group| &batch.pods[group.pods.start].pod;
        let mut groups: Vec<_> = batch.groups.iter().filter(|it| !it.pods.is_empty()).collect();
        groups.sort_by_key(|group| (&first(group).name, &group.id));
        match self {
            Self::ByName | Self::PodsShuffled(_) => {}
            Self::SmallestFirst | Self::LargestFirst => {
                let sizes: Vec<_> = groups.iter().map(|group| size(first(group))).collect();
                let largest = [0, 1].map(|at| sizes.iter().map(|it| it[at]).fold(1.0, f64::max));
                let shares = sizes.iter().map(|it| it[0] / largest[0] + it[1] / largest[1]);
                let mut sized: Vec<_> = shares.zip(groups).collect();
                let sign = if self == Self::SmallestFirst { 1.0 } else { -1.0 };
                sized.sort_by(|a, b| (sign * a.0).total_cmp(&(sign * b.0)));
                groups = sized.into_iter().map(|(_, group)| group).collect();
            }
            Self::WorkloadsShuffled(seed) => fastrand::Rng::with_seed(seed).shuffle(&mut groups),
        }
        let mut left: Vec<_> = groups.iter().map(|group| group.pods.clone()).collect();
        let turns = left.iter().enumerate();
        let mut turns: Vec<usize> =
            turns.flat_map(|(at, it)| it.clone().map(move |_| at)).collect();
        if let Self::PodsShuffled(seed) = self {
            fastrand::Rng::with_seed(seed).shuffle(&mut turns);
        }
        turns.into_iter().filter_map(|at| Some((groups[at], left[at].next()?))).collect()
    }
}

fn size(pod: &Pod) -> [f64; 2] {
    let requests = pod.shape.requests();
    [CPU, MEMORY].map(|name| requests.amount(name).millis() as f64)
}
