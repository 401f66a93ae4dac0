//! A workload's strategy, in whole pods.

use kubefit_model::{Share, Workload, WorkloadKind};

use crate::record::Controller;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Rolling {
        surge: usize,
        unavailable: usize,
    },
    /// Every old pod goes before a new one is made.
    Recreate,
    Paused,
    /// From the last pod, but for the first `partition`.
    Ordinals {
        partition: u32,
        /// `None` in a release without `maxUnavailable`.
        unavailable: Option<usize>,
    },
    OnDelete,
}

impl Pace {
    pub fn of(workload: &Workload, replicas: usize) -> Self {
        let strategy = &workload.rollout;
        let hundredths = |share: Option<Share>, default| match share.unwrap_or(default) {
            Share::Count(count) => count as usize * 100,
            Share::Percent(percent) => replicas * percent as usize,
        };
        let (surge, unavailable) = match workload.kind {
            _ if workload.replaces_on_delete() => return Self::OnDelete,
            _ if strategy.paused == Some(true) => return Self::Paused,
            _ if strategy.recreate => return Self::Recreate,
            WorkloadKind::StatefulSet => {
                let unavailable =
                    strategy.max_unavailable.map(|share| (hundredths(None, share) / 100).max(1));
                return Self::Ordinals { partition: strategy.partition, unavailable };
            }
            WorkloadKind::DaemonSet => (
                hundredths(strategy.max_surge, Share::Count(0)),
                hundredths(strategy.max_unavailable, Share::Count(1)).div_ceil(100),
            ),
            _ => (
                hundredths(strategy.max_surge, Share::Percent(25)),
                hundredths(strategy.max_unavailable, Share::Percent(25)) / 100,
            ),
        };
        // Where both round to zero, the controller lets one pod go.
        Self::Rolling {
            surge: surge.div_ceil(100),
            unavailable: unavailable.max(usize::from(surge == 0)),
        }
    }

    /// Whether old pods stay until someone acts.
    pub fn is_held(self) -> bool {
        matches!(self, Self::Paused | Self::OnDelete | Self::Ordinals { partition: 1.., .. })
    }
}

impl Controller {
    /// `None` until it is applied.
    pub fn pace(&self) -> Option<Pace> {
        self.goal
            .as_ref()
            .and(self.object.as_ref())
            .map(|workload| Pace::of(workload, self.replicas))
    }
}
