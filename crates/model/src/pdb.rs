//! Limits on how many pods may be disrupted at once.

use crate::{Pod, Selector, Share, Text};

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pdb {
    pub namespace: Text,
    pub name: Text,
    pub version: u64,
    /// `None` selects no pod; an empty selector, every pod of the namespace.
    pub selector: Option<Selector>,
    pub limit: Option<PdbLimit>,
    /// `unhealthyPodEvictionPolicy: AlwaysAllow`.
    pub lets_unready_go: bool,
    /// `status.disruptionsAllowed`; absent from a manifest, and where it is of an older spec.
    pub allowed: Option<i32>,
    /// Pods whose eviction is already counted in `allowed`.
    pub disrupted_pods: Vec<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PdbLimit {
    MinAvailable(Share),
    MaxUnavailable(Share),
}

impl Pdb {
    /// Of a pod in the budget's namespace.
    pub fn selects(&self, pod: &Pod) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(&pod.shape.labels))
    }

    /// How many of `expected` pods the disruption controller wants healthy.
    pub fn desired_healthy(&self, expected: u32) -> u32 {
        let count = |share| match share {
            Share::Count(count) => count,
            Share::Percent(percent) => {
                (u64::from(expected) * u64::from(percent.min(100))).div_ceil(100) as u32
            }
        };
        match self.limit {
            Some(PdbLimit::MinAvailable(share)) => count(share),
            Some(PdbLimit::MaxUnavailable(share)) => expected.saturating_sub(count(share)),
            // The controller then expects no pods, and allows no disruption.
            None => expected,
        }
    }

    /// Whether the controller takes the expected pods from their owners' scale.
    pub fn needs_scale(&self) -> bool {
        !matches!(self.limit, None | Some(PdbLimit::MinAvailable(Share::Count(_))))
    }

    /// What the disruption controller would allow with this many pods, all healthy.
    pub fn allowed_among(&self, pods: u32) -> u32 {
        pods.saturating_sub(self.desired_healthy(pods))
    }
}
