//! A kind that is not built in names its pods in its scale subresource.

use std::time::Duration;

use kubefit_model::{Selector, Target};
use kubefit_size::AutoscalerId;

use crate::state::State;
use crate::{Autoscaler, Decision};

const SCALE_LIFETIME: Duration = Duration::from_secs(600);

impl Autoscaler {
    pub(crate) fn look_up_scale(&mut self, at: usize, now: Duration) {
        let vertical = &mut self.state.verticals[at];
        let (aim, target) = (&mut vertical.aim, &vertical.object.target);
        let is_due = aim.looked_up.is_none_or(|then| now.abs_diff(then) >= SCALE_LIFETIME);
        let is_named = !target.kind.is_empty() && !target.name.is_empty();
        if aim.kind.is_none() && is_named && is_due && !aim.is_looking_up {
            aim.is_looking_up = true;
            self.outbox.push_back(Decision::LookUpScale(vertical.id.clone(), target.clone()));
        }
    }

    /// A failure keeps the selector that was known, and is tried again in the next pass.
    pub(crate) fn scale_found(
        &mut self,
        id: &AutoscalerId,
        target: &Target,
        result: Result<Selector, String>,
        now: Duration,
    ) {
        let Some(at) = self.state.find(id) else { return };
        let State { verticals, targets, .. } = &mut self.state;
        if verticals[at].object.target != *target {
            return;
        }
        let aim = &mut verticals[at].aim;
        aim.is_looking_up = false;
        let cause = match result {
            Ok(selector) if selector.selects_everything() => "it has no selector".into(),
            Ok(selector) => {
                (aim.looked_up, aim.fault) = (Some(now), None);
                return targets.select(at, &id.namespace, aim, Some(selector));
            }
            Err(cause) => cause,
        };
        let Target { kind, name, .. } = target;
        let fault = format!("the scale subresource of {kind} {name} names no pods: {cause}");
        aim.fault = aim.selector.is_none().then_some(fault);
    }
}
