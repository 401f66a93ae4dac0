//! A VPA's status is written when it has changed, and only then.

use std::time::Duration;

use kubefit_model::{AutoscalerStatus, StableSort};
use kubefit_size::AutoscalerId;

use crate::listed::Listed;
use crate::recommend::Draft;
use crate::state::Vertical;
use crate::tracked::{Estimate, Tracked};
use crate::{Autoscaler, Decision, seconds};

impl Autoscaler {
    pub(crate) fn report(&mut self, at: usize, drafts: &[Draft], now: Duration) {
        let vertical = &self.state.verticals[at];
        // One write will do, once the checkpoint or the target's scale has been answered.
        let is_storing = vertical.histories.iter().any(Tracked::is_waiting);
        if is_storing && vertical.unstored.is_empty() || vertical.aim.is_awaited() {
            return;
        }
        let recommendations = self.recommendations(vertical, drafts);
        let mut conditions = self.conditions(vertical, drafts, !recommendations.is_empty());
        let vertical = &mut self.state.verticals[at];
        let (generation, held) = (vertical.object.generation, &mut vertical.object.status);
        for new in &mut conditions {
            let same = held
                .conditions
                .iter()
                .find(|condition| condition.kind == new.kind && condition.holds == new.holds);
            new.since = same.map_or(Some(seconds(now)), |condition| condition.since);
        }
        // An older definition of the resource drops the generation.
        let is_observed = [0, generation].contains(&held.observed_generation);
        if !is_observed || vertical.listed != recommendations || held.conditions != conditions {
            (held.observed_generation, held.conditions) = (generation, conditions.to_vec());
            vertical.listed = recommendations;
            vertical.delivery.is_behind = true;
        }
        self.queue_status(at);
    }

    fn recommendations(&self, vertical: &Vertical, drafts: &[Draft]) -> Vec<Listed> {
        // Stock VPA's updater applies whatever the status has.
        let is_applied_whole = self.state.has_stock_vpa && vertical.is_active();
        let recommend = |draft: &Draft| {
            let shown = |estimate: Estimate| {
                [0, 1]
                    .map(|it| estimate[it].filter(|_| !(is_applied_whole && draft.is_steered[it])))
            };
            Listed {
                container: vertical.histories[draft.at].name.clone(),
                bounded: shown(draft.bounded),
                uncapped: shown(draft.desired_size).map(|it| Some(it?.target)),
            }
        };
        let mut all: Vec<_> = drafts.iter().map(recommend).collect();
        all.retain(|listed| listed.bounded != [None; 2]);
        // Missing metrics change nothing, so what stood there stays until we know better.
        let unmeasured = vertical.listed.iter().filter(|it| {
            let name = &it.container;
            !vertical
                .histories
                .iter()
                .any(|tracked| tracked.name == *name && tracked.published.is_some())
                && vertical.has(name)
                && !vertical.object.container_policy(name).is_some_and(|policy| policy.off)
        });
        all.extend(unmeasured.cloned());
        all.stable_sort_by(|a, b| a.container.cmp(&b.container));
        all
    }

    fn queue_status(&mut self, at: usize) {
        let Vertical { id, delivery, .. } = &mut self.state.verticals[at];
        if delivery.is_behind && !delivery.is_queued && !delivery.is_in_flight {
            delivery.is_queued = true;
            self.statuses.push_back(id.clone());
        }
    }

    pub(crate) fn next_status(&mut self) -> Option<Decision> {
        while let Some(id) = self.statuses.pop_front().filter(|_| !self.is_stopping) {
            let Some(at) = self.state.find(&id) else { continue };
            let Vertical { delivery, object, listed, is_ours, .. } = &mut self.state.verticals[at];
            let is_due = *is_ours && delivery.is_behind;
            (delivery.is_queued, delivery.is_behind) = (false, false);
            if is_due {
                delivery.is_in_flight = true;
                let recommendations = listed.iter().map(Listed::in_full).collect();
                let (observed_generation, conditions) =
                    (object.generation, object.status.conditions.clone());
                let status = AutoscalerStatus { observed_generation, recommendations, conditions };
                return Some(Decision::WriteStatus(id, status));
            }
        }
        None
    }

    /// One that failed is tried again in the next pass.
    pub(crate) fn status_written(&mut self, id: &AutoscalerId, is_written: bool) {
        let Some(at) = self.state.find(id) else { return };
        let delivery = &mut self.state.verticals[at].delivery;
        delivery.is_in_flight = false;
        if is_written {
            self.queue_status(at);
        } else {
            delivery.is_behind = true;
        }
    }
}
