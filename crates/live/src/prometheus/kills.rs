//! Counts an OOM kill once, however many metrics tell of it.

use hashbrown::HashMap;
use kubefit_model::Text;

use super::queries::KillMetric;

/// A restart is seen up to the kubelet's longest back-off after its kill, and a scrape later.
const LATEST_REPORT: i64 = 7 * 60;

/// The namespace, the pod and the container.
pub(super) type Victim = [Text; 3];

#[derive(Default)]
pub(super) struct Kills(HashMap<Victim, Run>);

/// Reports that follow each other closely. They are of as many kills as one witness saw.
#[derive(Default)]
struct Run {
    last: i64,
    seen: [u32; KillMetric::ALL.len()],
}

impl Kills {
    /// Reports must come in the order of time.
    pub fn is_new(&mut self, victim: &Victim, time: i64, metric: KillMetric) -> bool {
        let run = self.0.entry(victim.clone()).or_default();
        if time - run.last > LATEST_REPORT {
            *run = Run::default();
        }
        let is_ahead = run.seen.iter().all(|&other| other <= run.seen[metric as usize]);
        run.seen[metric as usize] += 1;
        run.last = time;
        is_ahead
    }

    pub fn forget_before(&mut self, time: i64) {
        self.0.retain(|_, run| time - run.last <= LATEST_REPORT);
    }
}
