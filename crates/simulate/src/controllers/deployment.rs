//! Deployments and Argo Rollouts; and ReplicaSets, which are Deployments that replace nothing.

use super::strategy::Pace;
use super::{departures, pods, successor};
use crate::control_plane::ControlPlane;
use crate::record::Revision::{Current, Outdated};
use crate::record::{ControllerId, PodRecord, State};

/// When the replicas change with the template, the controller first scales the old pods.
pub(super) fn begin(cp: &mut ControlPlane, id: ControllerId, shrinks: bool) {
    let (controller, members) = (cp.controller(id), cp.members(id));
    let (replicas, pace, current, old) =
        (controller.replicas, controller.pace(), members.live(Current), members.live(Outdated));
    let model = members.live_of(Outdated).last();
    departures::delete(cp, id, Outdated, old.saturating_sub(replicas.saturating_sub(current)));
    departures::delete(cp, id, Current, current.saturating_sub(replicas) * usize::from(shrinks));
    let Some(model) = model.filter(|_| !matches!(pace, Some(Pace::Recreate | Pace::OnDelete)))
    else {
        return;
    };
    for number in current + old..replicas {
        let name = smol_str::format_smolstr!("{}-old-{number}", cp.controller(id).id.name);
        let copy = successor::copy(cp, model, name);
        cp.add_pod(PodRecord { is_unhealthy: false, ..copy });
    }
}

pub(super) fn reconcile(cp: &mut ControlPlane, id: ControllerId) {
    let (controller, members) = (cp.controller(id), cp.members(id));
    let (replicas, current, old) =
        (controller.replicas, members.live(Current), members.live(Outdated));
    match controller.pace() {
        None => {}
        Some(Pace::Recreate) if old > 0 => departures::delete(cp, id, Outdated, old),
        Some(Pace::Recreate) if members.count(Outdated, State::Terminating) > 0 => {
            let leaving = pods::in_states(cp, id, &[State::Terminating]);
            cp.work.for_kubelets.extend(leaving);
        }
        Some(Pace::Rolling { surge, unavailable }) if old > 0 => {
            let more = (replicas + surge)
                .saturating_sub(current + old)
                .min(replicas.saturating_sub(current));
            let (needed, ready) =
                (replicas.saturating_sub(unavailable), members.count(Current, State::Ready));
            let (spare, available) = (
                (old + ready).saturating_sub(needed),
                ready + members.count(Outdated, State::Ready),
            );
            pods::add(cp, id, more);
            departures::delete_unready(cp, id, Outdated, spare);
            departures::delete_ready(cp, id, Outdated, available.saturating_sub(needed));
        }
        Some(_) => pods::add(cp, id, replicas.saturating_sub(current + old)),
    }
    pods::create_planned(cp, id);
}
