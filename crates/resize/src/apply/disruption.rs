//! When a pod may be evicted, or have a container restarted.

use std::collections::VecDeque;
use std::time::Duration;

use super::Pass;
use super::candidate::{Candidate, Replicas};
use super::waiting::Wait;

const DEFAULT_MIN_REPLICAS: u32 = 2;
/// At most one in so many of a workload's pods is down at a time, but always one may be.
const ONE_IN: usize = 4;
const MOST_A_MINUTE: usize = 10;

/// The times of the latest disruptions.
#[derive(Default)]
pub(super) struct Rate(VecDeque<Duration>);

impl Rate {
    fn is_spent(&self, now: Duration) -> bool {
        self.0.len() == MOST_A_MINUTE && now.saturating_sub(self.0[0]) < Duration::from_secs(60)
    }

    pub fn count(&mut self, now: Duration) {
        if self.0.len() == MOST_A_MINUTE {
            self.0.pop_front();
        }
        self.0.push_back(now);
    }
}

impl Pass<'_> {
    pub(super) fn may_disrupt(&self, candidate: &Candidate) -> Result<(), Wait> {
        let Candidate { pod, autoscaler, update, replicas: Replicas { live, unready }, .. } =
            candidate;
        let least = update.min_replicas.unwrap_or(DEFAULT_MIN_REPLICAS);
        if *live < least as usize {
            return Err(Wait::FewReplicas(least));
        }
        let disrupted = self.promised.disrupted.get(pod.namespace()).map_or(&[][..], Vec::as_slice);
        // A pod that is down already makes no workload less available.
        if pod.ready {
            for pdb in self.state.cluster.pdbs(pod.namespace()).filter(|pdb| pdb.selects(pod)) {
                let spent = disrupted.iter().filter(|(_, other)| pdb.selects(other)).count();
                if usize::try_from(pdb.allowed.unwrap_or(0)).unwrap_or(0) <= spent {
                    return Err(Wait::Pdb(pdb.name.clone()));
                }
            }
        }
        let ours = disrupted.iter().filter(|(id, _)| id == autoscaler).count();
        let missing = self.applier.controller_of(pod).replicas.saturating_sub(*live);
        let down = if pod.ready { ours.max(missing) + unready } else { ours };
        if down >= (live / ONE_IN).max(1) || self.applier.rate.is_spent(self.now) {
            return Err(Wait::Turn);
        }
        Ok(())
    }
}
