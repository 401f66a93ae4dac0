//! A strategy in whole pods, and the bolder ones to try when it stalls.

use kubefit_model::{Share, Workload, WorkloadKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pace {
    Rolling {
        surge: usize,
        unavailable: usize,
    },
    /// Every old pod goes before a new one is made.
    Recreate,
    Paused,
    /// One pod at a time from the last, but for the first `partition`.
    Ordinals {
        partition: usize,
    },
    OnDelete,
}

impl Pace {
    pub fn of(workload: &Workload, replicas: usize) -> Self {
        let strategy = &workload.rollout;
        if workload.replaces_on_delete() {
            return Self::OnDelete;
        }
        if workload.kind == WorkloadKind::StatefulSet {
            return Self::Ordinals { partition: strategy.partition as usize };
        }
        if strategy.paused == Some(true) {
            return Self::Paused;
        }
        if strategy.recreate {
            return Self::Recreate;
        }
        let hundredths = |share: Option<Share>| match share.unwrap_or(Share::Percent(25)) {
            Share::Count(count) => count as usize * 100,
            Share::Percent(percent) => replicas * percent as usize,
        };
        let surge = hundredths(strategy.max_surge).div_ceil(100);
        // Where both round to zero, the controller lets one pod go.
        let unavailable = (hundredths(strategy.max_unavailable) / 100).max(usize::from(surge == 0));
        Self::Rolling { surge, unavailable }
    }

    /// What keeps old pods in place, as a sentence.
    pub fn hold(self) -> Option<String> {
        match self {
            Self::Paused => Some("It is paused, and replaces no pod until it is resumed.".into()),
            Self::OnDelete => Some("A pod is replaced only once you delete it.".into()),
            Self::Ordinals { partition: partition @ 1.. } => {
                Some(format!("The pods below its partition of {partition} stay as they are."))
            }
            _ => None,
        }
    }

    /// The smallest change first, each with its wording.
    pub fn bolder(self, replicas: usize) -> Vec<(Self, String)> {
        let (surge, unavailable) = match self {
            Self::Rolling { surge, unavailable } => (surge, unavailable),
            Self::Ordinals { partition: 0 } => {
                let words = "set updateStrategy.type to OnDelete, and delete all its pods at once";
                return vec![(Self::Recreate, words.into())];
            }
            _ => return Vec::new(),
        };
        let mut paces = Vec::new();
        let mut more = 0;
        while unavailable + more <= replicas {
            let raised = unavailable + more;
            if more > 0 {
                let words = format!("set maxUnavailable to {raised}");
                paces.push((Self::Rolling { surge, unavailable: raised }, words));
            }
            if surge > 0 && raised > 0 {
                let words = format!("set maxSurge to 0 and maxUnavailable to {raised}");
                paces.push((Self::Rolling { surge: 0, unavailable: raised }, words));
            }
            more += (more / 2).max(1);
        }
        paces.push((Self::Recreate, "set strategy.type to Recreate".into()));
        paces
    }
}
