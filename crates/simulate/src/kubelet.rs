//! The kubelets: they admit, start and end pods. That of an unreachable node does none of it.

use std::sync::Arc;

use kubefit_model::{OS_LABEL, Text};

use crate::api_server::{self, pvcs};
use crate::cause::Cause;
use crate::control_plane::ControlPlane;
use crate::notes::Unknown;
use crate::record::{PodId, PodRecord, Revision, State};

/// Returns whether there was anything to do.
pub(crate) fn step(cp: &mut ControlPlane) -> bool {
    let has_work = !cp.work.for_kubelets.is_empty();
    for id in std::mem::take(&mut cp.work.for_kubelets) {
        match cp.pod(id).state {
            State::Terminating if unreachable_node(cp, id).is_none() => api_server::remove(cp, id),
            State::Unready => start(cp, id),
            _ => {}
        }
    }
    has_work
}

pub(crate) fn unreachable_node(cp: &ControlPlane, id: PodId) -> Option<&Text> {
    let name = cp.pod(id).pod.node.as_ref()?;
    cp.cluster.node(name).is_some_and(|load| load.node.is_unreachable()).then_some(name)
}

fn start(cp: &mut ControlPlane, id: PodId) {
    if let Some(node) = unreachable_node(cp, id).cloned() {
        // A daemon is of no use on such a node, and nothing misses it.
        let cause = (!cp.pod(id).pod.is_daemon()).then(|| Arc::new(Cause::Unreachable(node)));
        return cp.edit(id, |record| record.cause = cause);
    }
    match admit(cp, id).and_then(|()| attach(cp, id)) {
        Err(cause) => cp.edit(id, |record| record.cause = Some(Arc::new(cause))),
        Ok(()) => cp.edit(id, |record| {
            record.cause.take_if(|it| matches!(**it, Cause::Attached(..)));
            record.state = if record.is_unhealthy { State::Unready } else { State::Ready };
        }),
    }
}

/// What the scheduler does not look at.
fn admit(cp: &mut ControlPlane, id: PodId) -> Result<(), Cause> {
    let pod = &cp.pod(id).pod;
    let (spec, Some(node)) = (pod.spec(), &pod.node) else { return Ok(()) };
    if cp.facts.systems.is_empty() && spec.os.is_none() && spec.security.unsafe_sysctls.is_empty() {
        return Ok(());
    }
    let system = cp.cluster.node(node).and_then(|load| load.node.labels.get(OS_LABEL));
    if spec.os.is_some() && system.is_some() && spec.os.as_ref() != system {
        return Err(Cause::OtherSystem(node.clone()));
    }
    // The scheduler might as well have chosen such a node.
    let is_other = |node: &&kubefit_model::Node| {
        node.labels.get(OS_LABEL).map(Text::as_str) != spec.os.as_deref()
    };
    let may_stray = match &spec.os {
        _ if pod.is_daemon() => false,
        Some(_) => cp.facts.systems.iter().filter(is_other).any(|node| spec.may_use(node)),
        None => {
            system.is_some_and(|it| it != "linux")
                && spec.node_selector.is_empty()
                && spec.node_affinity.required.is_none()
        }
    };
    let is_allowed = |name: &&Text| {
        let running = cp.cluster.pods_on(node).filter(|it| it.ready);
        running.flat_map(|pod| &pod.spec().security.unsafe_sysctls).any(|it| it == *name)
    };
    let sysctl = spec.security.unsafe_sysctls.iter().find(|it| !is_allowed(it)).cloned();
    for unknown in
        sysctl.map(Unknown::Sysctl).into_iter().chain(may_stray.then_some(Unknown::OtherSystem))
    {
        cp.doubt(unknown, &cp.subject(id));
    }
    Ok(())
}

/// The scheduler lets a pod go to another node than the one that its ReadWriteOnce volume is on.
fn attach(cp: &mut ControlPlane, id: PodId) -> Result<(), Cause> {
    let pod = &cp.pod(id).pod;
    let held = pvcs::claims_of(&cp.cluster, pod).filter(|claim| !pvcs::is_shared(claim)).find_map(
        |claim| {
            let users = cp.claim_users.get(&(claim.namespace.clone(), claim.name.clone()))?;
            let is_elsewhere =
                |record: &&PodRecord| record.pod.node != pod.node && record.cause.is_none();
            let holder = users.iter().map(|id| cp.pod(*id)).find(is_elsewhere)?;
            let attaches = claim
                .bound_volume()
                .and_then(|it| cp.cluster.volume(it))
                .is_some_and(|volume| volume.handle.is_some());
            Some((
                claim.name.clone(),
                holder.pod.node.clone()?,
                holder.revision == Revision::Outdated,
                attaches,
            ))
        },
    );
    let Some((claim, node, is_outdated, attaches)) = held else { return Ok(()) };
    let (unknown, subject) = (Unknown::SharedClaim(claim.clone()), cp.subject(id));
    if !is_outdated {
        cp.doubt(unknown, &subject);
    } else if attaches || !cp.hopes(unknown, &subject) {
        cp.work.attaching.push(id);
        return Err(Cause::Attached(claim, node));
    }
    Ok(())
}

/// For a pod that something waits for: one that is starting, or whose like was not ready, may
/// become ready. Returns whether it does.
pub(crate) fn recover(cp: &mut ControlPlane, id: PodId) -> bool {
    let record = cp.pod(id);
    let may = record.cause.is_none()
        && !(record.is_stored && record.is_unhealthy)
        && unreachable_node(cp, id).is_none();
    let does = may && cp.hopes(Unknown::Readiness, &cp.subject(id));
    if does {
        cp.edit(id, |record| record.state = State::Ready);
    }
    does
}
