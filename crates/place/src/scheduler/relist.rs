//! After new lists, only what they show is taken as written: etcd may have been restored.

use std::time::Instant;

use super::Scheduler;

impl Scheduler {
    pub(super) fn relisted(&mut self, now: Instant) {
        let tried = self.pending.iter().filter(|(_, it)| it.history.is_some());
        for id in tried.map(|(id, _)| id).collect::<Vec<_>>() {
            if let Some(history) = &mut self.pending[id].history {
                history.victims.clear();
                history.told_refusal = None;
            }
            self.conditions.forget(id);
            self.conditions.review(id);
            self.queue.wake_pod(id);
            self.review_assumption(id, now);
        }
    }
}
