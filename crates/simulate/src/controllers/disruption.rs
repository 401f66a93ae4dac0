//! What takes pods off their nodes: a drain through the Eviction API, a failure, or a taint.

use std::sync::Arc;

use kubefit_model::{
    CORDON_TAINT, Effect, Key, Kind, Node, Operator, PODS, Phase, Quantity, Requirement,
    StableSort, Taint, Text, UNREACHABLE_TAINT, WorkloadKind,
};

use super::successor::lose;
use crate::api_server;
use crate::cause::{Blocked, Cause};
use crate::control_plane::ControlPlane;
use crate::notes::{Remark, Unknown};
use crate::owners::WorkloadId;
use crate::record::{End, PodId, PodRecord, State};

fn taint(key: &'static str, effect: Effect) -> Taint {
    Taint { key: Text::new_static(key), value: Text::default(), effect }
}

/// The pods on the node that are neither static nor a DaemonSet's, by name.
fn tenants(cp: &ControlPlane, node: &str) -> Vec<PodId> {
    let mut pods = Vec::from_iter(cp.cluster.pods_on(node).filter(|pod| !pod.is_daemon()));
    pods.stable_sort_by_key(|pod| (pod.namespace(), &pod.name));
    pods.into_iter().filter_map(|pod| cp.find(pod.namespace(), &pod.name)).collect()
}

/// The node stays, and so does its topology domain.
fn close(cp: &mut ControlPlane, name: &str, taints: &[Taint]) -> Vec<PodId> {
    let Some(mut node) = cp.cluster.node(name).map(|load| load.node.clone()) else {
        return Vec::new();
    };
    node.taints.retain(|it| !taints.contains(it));
    node.taints.extend_from_slice(taints);
    node.cordoned |= taints[0].key == CORDON_TAINT;
    // A pod that tolerates the taints has not moved if it lands here again.
    node.allocatable.set(PODS, Quantity::ZERO);
    cp.cluster.put(node);

    for (object, _) in cp
        .facts
        .unreadable
        .clone()
        .iter()
        .filter(|(_, it)| it.kind == Kind::Pod && it.node.as_deref() == Some(name))
    {
        cp.doubt(Unknown::Unreadable, object);
    }
    tenants(cp, name)
}

pub fn drain(cp: &mut ControlPlane, node: &str) {
    let cordon = taint(CORDON_TAINT, Effect::NoSchedule);
    let pods = close(cp, node, std::slice::from_ref(&cordon));
    cp.notes.add(Remark::Drain);
    if cp.facts.unlisted.contains(&Kind::Pdb) {
        cp.doubt(Unknown::Unlisted, &WorkloadId::named(Kind::Pdb.name()));
    } else if cp.facts.is_partial && cp.pdbs.all.is_empty() && !pods.is_empty() {
        cp.doubt(Unknown::AbsentBudgets, &WorkloadId::default());
    }
    for (object, _) in cp.facts.unreadable.clone().iter().filter(|(_, it)| it.kind == Kind::Pdb) {
        cp.doubt(Unknown::Unreadable, object);
    }
    for id in pods {
        if cp.pod(id).controller.is_some() && cp.pod(id).pod.spec().tolerates(&cordon) {
            cp.notes.about(Remark::ToleratesCordon, cp.workload_of(id));
        }
        cp.edit(id, |record| record.end = Some(End::Drained));
        match cp.pod(id).state {
            State::Terminating => cp.work.for_kubelets.push(id),
            _ => cp.work.draining.push(id),
        }
    }
}

/// Someone is taken to delete the Node in the end, so its pods do go. No node with one of the
/// `labels` is left, or can be added.
pub fn fail(cp: &mut ControlPlane, nodes: &[Text], labels: &[(Text, Text)]) {
    let has_label =
        |node: &&Node| labels.iter().any(|(key, value)| node.labels.get(key) == Some(value));
    let added = cp.added().iter().map(|it| &it.node).filter(has_label).map(|node| &node.name);
    let nodes =
        &Vec::from_iter(nodes.iter().chain(added.filter(|name| !nodes.contains(name))).cloned());
    for (key, value) in labels {
        cp.make_unavailable(Requirement {
            operator: Operator::NotIn,
            ..Requirement::equals(key.clone(), value.clone())
        });
    }
    let taints =
        [Effect::NoSchedule, Effect::NoExecute].map(|effect| taint(UNREACHABLE_TAINT, effect));
    let pods = Vec::from_iter(nodes.iter().flat_map(|node| close(cp, node, &taints)));
    for &id in &pods {
        let (PodRecord { pod, state, controller, .. }, workload) = (cp.pod(id), cp.workload_of(id));
        if *state == State::Terminating {
            api_server::remove(cp, id);
            continue;
        }
        let kind = controller.map(|id| cp.controller(id).kind);
        if kind.is_some() && (outlasts(cp, id, &taints[1]) || pod.spec().tolerates(&taints[0])) {
            cp.doubt(Unknown::ToleratesUnreachable, &workload);
        }
        if kind == Some(Some(WorkloadKind::StatefulSet)) {
            cp.notes.about(Remark::NodeDeleted, workload);
        }
        lose(cp, id, End::Evicted, true);
    }
    if !nodes.is_empty() {
        cp.notes.add(Remark::Failure);
    }
    let down = Vec::from_iter(
        cp.facts.control_plane_nodes.iter().filter(|it| nodes.contains(it)).cloned(),
    );
    if down.len() * 2 >= cp.facts.control_plane_nodes.len() {
        for node in down.into_iter().map(WorkloadId::named) {
            match pods.is_empty() {
                true => cp.notes.about(Remark::ControlPlaneDown, node),
                false => cp.doubt(Unknown::ControlPlane, &node),
            }
        }
    }
}

fn outlasts(cp: &ControlPlane, id: PodId, taint: &Taint) -> bool {
    cp.pod(id)
        .pod
        .spec()
        .tolerations
        .iter()
        .find(|it| it.tolerates(taint))
        .is_some_and(|toleration| !toleration.expires)
}

/// The taint manager evicts the pods that do not tolerate a node's `NoExecute` taints for good. On
/// an unreachable node they never end, so only those matter that are replaced meanwhile.
pub fn evict_by_taints(cp: &mut ControlPlane, name: &Text) {
    let Some(node) = cp.cluster.node(name).map(|load| load.node.clone()) else { return };
    let unreachable = node.is_unreachable().then(|| taint(UNREACHABLE_TAINT, Effect::NoExecute));
    let taints = Vec::from_iter(
        node.taints.iter().filter(|it| it.effect == Effect::NoExecute).chain(&unreachable),
    );
    for id in tenants(cp, name) {
        use WorkloadKind::{Deployment, ReplicaSet, ReplicationController, Rollout};
        let kind = cp.pod(id).controller.and_then(|id| cp.controller(id).kind);
        let matters = unreachable.is_none()
            || matches!(kind, Some(Deployment | ReplicaSet | ReplicationController | Rollout));
        if matters && cp.pod(id).state.is_live() && taints.iter().any(|it| !outlasts(cp, id, it)) {
            lose(cp, id, End::Evicted, false);
        }
    }
}

/// Evicts each pod of a drain that its budget lets go, and returns whether any went.
pub(crate) fn evict_allowed(cp: &mut ControlPlane) -> bool {
    let waiting = std::mem::take(&mut cp.work.draining);
    let before = waiting.len();
    for id in waiting {
        if !cp.pod(id).state.is_live() {
            continue;
        }
        let pdbs = cp.pod(id).pdbs.clone().unwrap_or_default();
        for &at in pdbs.iter() {
            let counted = &cp.pdbs.all[at];
            let is_custom = counted.owners.keys().any(|id| cp.controller(*id).kind.is_none());
            if is_custom && counted.pdb.needs_scale() && counted.pdb.allowed.is_none() {
                cp.doubt(Unknown::BudgetScale, &cp.workload_of(id));
            }
        }
        if refusal(cp, id).is_some() {
            cp.work.draining.push(id);
            continue;
        }
        cp.work.spent.extend(pdbs.iter());
        lose(cp, id, End::Drained, false);
    }
    cp.work.draining.len() < before
}

/// Why the Eviction API does not let the pod go.
pub(crate) fn refusal(cp: &ControlPlane, id: PodId) -> Option<Arc<Cause>> {
    let PodRecord { pod, state, pdbs, .. } = cp.pod(id);
    let is_unready = *state == State::Unready;
    // A pod that has not started may go, whatever its budgets say.
    let pdbs = pdbs
        .as_ref()
        .filter(|_| !(is_unready && cp.pod(id).was_running() && pod.phase == Phase::Pending))?;
    let blocked = match pdbs[..] {
        [at] if is_unready && cp.pdbs.all[at].pdb.lets_unready_go => return None,
        [at] => match cp.allowance(at) {
            Some(1..) => return None,
            Some(0) if is_unready && cp.desired_healthy(at) > Some(0) => return None,
            Some(_) if cp.work.spent.contains(&at) => Blocked::EarlierPodsDown,
            Some(_) => Blocked::NoneAllowed,
            None => Blocked::NoScale,
        },
        _ => Blocked::Several,
    };
    Some(Arc::new(Cause::Pdbs(
        pdbs.iter().map(|&at| cp.pdbs.all[at].pdb.name.clone()).collect(),
        blocked,
    )))
}

/// Of one that has been drained: the pods that are left go with it.
pub fn delete_node(cp: &mut ControlPlane, name: &Text) {
    let pods = cp.cluster.pods_on(name).filter_map(|pod| cp.find(pod.namespace(), &pod.name));
    for id in Vec::from_iter(pods) {
        if cp.pod(id).pod.shape.mirror {
            cp.notes.about(Remark::StaticPodsGo, WorkloadId::of_pod(&cp.pod(id).pod));
        }
        api_server::remove(cp, id);
    }
    cp.work.changes |= cp.cluster.remove(&Key::global(Kind::Node, name.clone()));
}
