//! New claims: their admission, and the volume controller's answer, which binds or provisions those
//! that do not wait for a pod.

use kubefit_model::{
    AccessMode, NodeSelector, NodeTerm, Pod, Pvc, PvcRef, PvcSpec, Requirement, Text, Volume,
    VolumeHandle,
};
use kubefit_place::{Cluster, Placement, VolumeChoice};

use super::quota;
use crate::cause::Cause;
use crate::control_plane::ControlPlane;
use crate::facts::Facts;

/// Marks a volume whose provisioner has yet to pick a zone.
const UNZONED: &str = "kubefit/unzoned";

pub(crate) fn learn_volume(facts: &mut Facts, volume: &Volume) {
    if let Some(claim) = &volume.claim {
        facts
            .reserved_volumes
            .insert((claim.namespace.clone(), claim.name.clone()), volume.name.clone());
    } else if volume.available {
        let spare = facts.spare_volumes.entry(volume.class.clone()).or_default();
        spare.insert((volume.size, volume.name.clone()));
    }
}

pub(super) fn create_from(
    cp: &mut ControlPlane,
    namespace: &Text,
    name: Text,
    template: &PvcSpec,
    owner_uid: Option<Text>,
) -> Result<(), Cause> {
    let (uid, spec) = (format!("new-{name}").into(), template.clone());
    create(cp, Pvc { namespace: namespace.clone(), name, uid, spec, owner_uid, ..Pvc::default() })
}

pub(crate) fn create(cp: &mut ControlPlane, mut claim: Pvc) -> Result<(), Cause> {
    let admitted = cp.facts.admission.admit_claim(&claim.namespace, &mut claim.spec);
    admitted.map_err(|rejection| Cause::Invalid(rejection.to_string()))?;
    quota::admit_claim(cp, &claim)?;
    settle(cp, claim);
    Ok(())
}

/// Puts the claim in the cluster, as it would be once the controller had seen it.
pub(crate) fn settle(ControlPlane { cluster, facts, .. }: &mut ControlPlane, claim: Pvc) {
    let class = cluster.storage_class(claim.class());
    let waits = class.is_some_and(|class| class.waits_for_consumer);
    let volume = match &claim.spec.volume {
        _ if claim.bind_completed => None,
        Some(name) => cluster.volume(name).filter(|volume| serves(volume, &claim)).cloned(),
        None => best_spare(facts, cluster, &claim, waits).cloned().or_else(|| {
            let provisions = !waits && class.is_some_and(|class| class.can_provision());
            provisions.then(|| provisioned(cluster, &claim))
        }),
    };
    match volume {
        Some(volume) => bind(cluster, claim, volume),
        None => _ = cluster.put(claim),
    }
}

fn best_spare<'a>(
    facts: &Facts,
    cluster: &'a Cluster,
    claim: &Pvc,
    waits: bool,
) -> Option<&'a Volume> {
    let usable = |name: &Text| cluster.volume(name).filter(|volume| serves(volume, claim));
    let reserved = facts.reserved_volumes.get(&(claim.namespace.clone(), claim.name.clone()));
    reserved.and_then(usable).or_else(|| {
        let spare = facts.spare_volumes.get(claim.class()).filter(|_| !waits)?;
        let large_enough = spare.range((claim.spec.size, Text::default())..);
        let selector = claim.spec.selector.as_ref();
        large_enough
            .filter_map(|(_, name)| usable(name))
            .find(|volume| selector.is_none_or(|it| it.matches(&volume.labels)))
    })
}

fn serves(volume: &Volume, claim: &Pvc) -> bool {
    volume.claim.as_ref().map_or(volume.available, |holder| holder.names(claim))
        && !volume.deleting
        && volume.size >= claim.spec.size
        && volume.block == claim.spec.block
        && claim.spec.access_modes.iter().all(|mode| volume.access_modes.contains(mode))
}

pub(crate) fn is_shared(claim: &Pvc) -> bool {
    let many = |mode: &_| matches!(mode, AccessMode::ReadWriteMany | AccessMode::ReadOnlyMany);
    claim.spec.access_modes.iter().any(many)
}

/// The volume that the claim's class would make.
pub fn provisioned(cluster: &Cluster, claim: &Pvc) -> Volume {
    let class = cluster.storage_class(claim.class());
    let name = Text::from(format!("new-volume-for-{}/{}", claim.namespace, claim.name));
    Volume {
        labels: (!is_shared(claim)).then_some((UNZONED, "")).into_iter().collect(),
        class: claim.class().into(),
        size: claim.spec.size,
        access_modes: claim.spec.access_modes.clone(),
        block: claim.spec.block,
        node_affinity: class.and_then(|class| class.topologies.clone()),
        handle: class.map(|class| VolumeHandle { driver: class.driver().into(), id: name.clone() }),
        name,
        ..Volume::default()
    }
}

pub fn bind(cluster: &mut Cluster, mut claim: Pvc, mut volume: Volume) {
    let (namespace, name, uid) = (claim.namespace.clone(), claim.name.clone(), claim.uid.clone());
    volume.claim = Some(PvcRef { namespace, name, uid });
    volume.available = false;
    claim.spec.volume = Some(volume.name.clone());
    claim.bind_completed = true;
    claim.selected_node = None;
    cluster.put(volume);
    cluster.put(claim);
}

pub(crate) fn claims_of<'a>(cluster: &'a Cluster, pod: &'a Pod) -> impl Iterator<Item = &'a Pvc> {
    let names = pod.spec().volumes.iter().filter_map(|volume| volume.claim_name(&pod.name));
    names.filter_map(|name| cluster.claim(pod.namespace(), &name))
}

/// The pod's new volumes that could be made in any zone.
pub(crate) fn unzoned_volumes(cluster: &Cluster, pod: &Pod) -> Vec<Volume> {
    let volumes = claims_of(cluster, pod).filter_map(|claim| cluster.volume(claim.bound_volume()?));
    volumes.filter(|volume| volume.labels.get(UNZONED).is_some()).cloned().collect()
}

pub(crate) fn confine(cluster: &mut Cluster, volumes: &[Volume], key: &str, zone: &Text) {
    for mut volume in volumes.iter().cloned() {
        let anywhere = || NodeSelector { terms: vec![NodeTerm::default()] };
        for term in &mut volume.node_affinity.get_or_insert_with(anywhere).terms {
            term.labels.push(Requirement::equals(key, zone.clone()));
        }
        volume.labels.remove(UNZONED);
        cluster.put(volume);
    }
}

/// Whether the volume's class lets it be made in the zone.
pub(crate) fn may_be_in(cluster: &Cluster, volume: &Volume, zone: &Text) -> bool {
    volume.node_affinity.as_ref().is_none_or(|allowed| {
        let in_zone =
            |node: &kubefit_model::Node| node.zone().is_some_and(|(_, have)| have == zone);
        cluster.nodes().any(|load| in_zone(load.node) && allowed.matches(load.node))
    })
}

/// Finishes provisioning the claims that many nodes can mount, which would otherwise hold every
/// later pod to the node of the first.
pub(crate) fn provision_shared(cluster: &mut Cluster, pod: &Pod, placement: &Placement) {
    for choice in &placement.volumes {
        if let VolumeChoice::Provision { claim } = choice
            && let Some(claim) = cluster.claim(pod.namespace(), claim)
            && is_shared(claim)
        {
            let (claim, volume) = (claim.clone(), provisioned(cluster, claim));
            bind(cluster, claim, volume);
        }
    }
}
