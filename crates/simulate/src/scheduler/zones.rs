//! Puts a pod on its node, and makes its volumes.

use kubefit_model::Pod;
use kubefit_place::{Changes, Placement};

use crate::api_server::pvcs::{confine, may_be_in, provision_shared, unzoned_volumes};
use crate::control_plane::ControlPlane;

/// A provisioner that does not wait for the pod picks any zone. This supposes the node's, and for
/// such a volume returns whether any other would have done as well.
pub fn assume(cp: &mut ControlPlane, pod: Pod, placement: &Placement) -> Option<bool> {
    cp.work.changes |= Changes::POD_ADDED;
    cp.work.neighbours.add(&pod.shape);
    if pod.spec().volumes.is_empty() {
        cp.work.changes |= cp.cluster.assume(pod, placement);
        return None;
    }
    let is_safe = settle_zone(cp, &pod, &placement.node);
    cp.work.changes |= cp.cluster.assume(pod.clone(), placement);
    provision_shared(&mut cp.cluster, &pod, placement);
    is_safe
}

fn settle_zone(
    ControlPlane { cluster, facts, .. }: &mut ControlPlane,
    pod: &Pod,
    node: &str,
) -> Option<bool> {
    let volumes = unzoned_volumes(cluster, pod);
    let (first, profile) = (volumes.first()?, facts.profile(pod));
    let (mut zones, mut fitting) = (0, 0);
    for (key, zone) in &facts.zones {
        if may_be_in(cluster, first, zone) {
            let mark = cluster.mark();
            confine(cluster, &volumes, key, zone);
            zones += 1;
            fitting += usize::from(cluster.choose(pod, &profile).is_ok());
            cluster.rollback(mark);
        }
    }
    if let Some((key, zone)) = cluster.node(node).and_then(|load| load.node.zone()) {
        let zone = zone.clone();
        confine(cluster, &volumes, key, &zone);
    }
    // Two volumes of one pod can also land apart.
    Some(zones <= 1 || (fitting == zones && volumes.len() == 1))
}
