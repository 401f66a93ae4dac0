//! Finding or making a volume for each of a pod's claims.

use std::collections::BTreeMap;

use kubefit_model::{Kind, Node, Object, PodVolume, Pvc, Quantity, StorageCapacity, Volume};
use kubefit_place::VolumeChoice;

use super::{Filter, Host, Question};

const NO_VOLUME: &str = "node(s) didn't find available persistent volumes to bind";

fn claims<'a>(question: &Question<'a>) -> Vec<&'a Pvc> {
    let pod = question.pod;
    let names = pod.spec().volumes.iter().filter_map(|volume| volume.claim_name(&pod.name));
    names.filter_map(|name| question.claim(pod, &name)).collect()
}

fn unusable(question: &Question, volume: &PodVolume) -> Option<String> {
    let (pod, ephemeral) = (question.pod, matches!(volume, PodVolume::Ephemeral { .. }));
    let (namespace, name) = (pod.namespace(), volume.claim_name(&pod.name)?);
    let subject = format!("persistentvolumeclaim \"{name}\"");
    Some(match question.claim(pod, &name) {
        None if ephemeral => {
            format!("waiting for ephemeral volume controller to create the {subject}")
        }
        None => format!("{subject} not found"),
        Some(claim) if claim.lost => {
            let volume = claim.spec.volume.as_deref().unwrap_or_default();
            format!("{subject} bound to non-existent persistentvolume \"{volume}\"")
        }
        Some(claim) if claim.deleting => format!("{subject} is being deleted"),
        Some(claim) if ephemeral && claim.owner_uid.as_ref() != Some(&pod.uid) => format!(
            "PVC {namespace}/{name} was not created for pod {namespace}/{} (pod is not owner)",
            pod.name
        ),
        Some(_) => return None,
    })
}

pub fn blocker(question: &Question) -> Option<String> {
    let ready = |claim: &Pvc| match claim.spec.volume {
        Some(_) => claim.bind_completed,
        None => question.class(claim).is_some_and(|class| class.waits_for_consumer),
    };
    question.pod.spec().volumes.iter().find_map(|volume| unusable(question, volume)).or_else(|| {
        (!claims(question).into_iter().all(ready))
            .then(|| "pod has unbound immediate PersistentVolumeClaims".into())
    })
}

pub fn filter<'a>(question: &'a Question) -> Filter<'a> {
    Box::new(|host| {
        let mut bound = claims(question).into_iter().filter_map(Pvc::bound_volume);
        let of_bound = bound.find_map(|name| match question.volume(name) {
            None => {
                Some("node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)")
            }
            Some(volume) if reaches(volume, host.node) => None,
            Some(_) => Some("node(s) didn't match PersistentVolume's node affinity"),
        });
        let of_unbound = volumes_on(question, host.node).err();
        of_bound.into_iter().chain(of_unbound).map(String::from).collect()
    })
}

fn reaches(volume: &Volume, node: &Node) -> bool {
    volume.node_affinity.as_ref().is_none_or(|affinity| affinity.matches(node))
}

/// What the pod's unbound claims would get on the node.
pub fn volumes_on(question: &Question, node: &Node) -> Result<Vec<VolumeChoice>, &'static str> {
    let unbound = claims(question).into_iter().filter(|claim| claim.bound_volume().is_none());
    let (mut to_make, mut open): (Vec<&Pvc>, Vec<&Pvc>) =
        unbound.partition(|claim| claim.selected_node.is_some());
    if to_make.iter().any(|claim| claim.selected_node.as_ref() != Some(&node.name)) {
        return Err(NO_VOLUME);
    }
    open.sort_by_key(|claim| claim.spec.size);
    let (mut choices, mut taken) = (Vec::new(), Vec::new());
    for claim in open {
        let Some(volume) = existing_volume(question, claim, node, &taken) else {
            to_make.push(claim);
            continue;
        };
        taken.push(volume);
        choices.push(VolumeChoice::Bind { claim: claim.name.clone(), volume: volume.name.clone() });
    }
    for (position, claim) in to_make.iter().enumerate() {
        let class = question.class(claim).filter(|class| class.can_provision()).ok_or(NO_VOLUME)?;
        if class.topologies.as_ref().is_some_and(|allowed| !allowed.matches(node)) {
            return Err(NO_VOLUME);
        }
        let driver = question.find(Kind::CsiDriver, "", &class.provisioner);
        if matches!(driver, Some(Object::CsiDriver(driver)) if driver.reports_capacity)
            && !has_room(question, claim, &to_make[..position], node)
        {
            return Err("node(s) did not have enough free storage");
        }
        choices.push(VolumeChoice::Provision { claim: claim.name.clone() });
    }
    Ok(choices)
}

fn existing_volume<'a>(
    question: &Question<'a>,
    claim: &Pvc,
    node: &Node,
    taken: &[&Volume],
) -> Option<&'a Volume> {
    let spec = &claim.spec;
    let suits = |volume: &Volume| {
        volume.class == claim.class()
            && volume.size >= spec.size
            && (volume.block, &volume.attributes_class) == (spec.block, &spec.attributes_class)
            && !volume.deleting
            && taken.iter().all(|other| other.name != volume.name)
    };
    let suitable: Vec<&Volume> = question
        .all(Kind::Volume)
        .filter_map(|object| match object {
            Object::Volume(volume) if suits(volume) => Some(&**volume),
            _ => None,
        })
        .collect();
    let promised = |it: &&&Volume| it.claim.as_ref().is_some_and(|owner| owner.names(claim));
    if let Some(volume) = suitable.iter().find(promised) {
        return Some(*volume).filter(|volume| reaches(volume, node));
    }
    let on_offer = |volume: &&Volume| {
        volume.claim.is_none()
            && volume.available
            && reaches(volume, node)
            && spec.selector.as_ref().is_none_or(|selector| selector.matches(&volume.labels))
            && spec.access_modes.iter().all(|mode| volume.access_modes.contains(mode))
    };
    suitable.into_iter().filter(on_offer).min_by_key(|volume| (volume.size, &volume.name))
}

/// Whether one pool has room for the claim on top of the pod's `earlier` ones.
fn has_room(question: &Question, claim: &Pvc, earlier: &[&Pvc], node: &Node) -> bool {
    let siblings = earlier.iter().filter(|other| other.class() == claim.class());
    let needs = siblings.fold(claim.spec.size, |sum, other| sum + other.spec.size);
    question.all(Kind::StorageCapacity).any(|object| {
        let Object::StorageCapacity(pool) = object else { return false };
        pool.class == claim.class()
            && serves(pool, node)
            && pool.largest_volume.or(pool.capacity).is_some_and(|most| claim.spec.size <= most)
            && pool.capacity.is_none_or(|size| needs + spoken_for(question, pool) <= size)
    })
}

fn serves(pool: &StorageCapacity, node: &Node) -> bool {
    pool.nodes.as_ref().is_some_and(|nodes| nodes.matches(&node.labels))
}

/// The size of other pods' volumes that are being made in the pool.
fn spoken_for(question: &Question, pool: &StorageCapacity) -> Quantity {
    let (own, mut total) = (claims(question), Quantity::ZERO);
    for object in question.all(Kind::Pvc) {
        if let Object::Pvc(claim) = object
            && claim.class() == pool.class
            && claim.bound_volume().is_none()
            && !own.contains(&&**claim)
            && let Some(name) = &claim.selected_node
            && let Some(Object::Node(node)) = question.find(Kind::Node, "", name)
            && serves(pool, node)
        {
            total += claim.spec.size;
        }
    }
    total
}

pub fn scores(question: &Question, feasible: &[&Host]) -> Vec<i64> {
    let shape = question.profile.volume_shape.as_deref().unwrap_or(&[(0, 10), (100, 0)]);
    let score = |host: &&Host| {
        let choices = volumes_on(question, host.node).unwrap_or_default();
        let binds = choices.iter().any(|choice| matches!(choice, VolumeChoice::Bind { .. }));
        let mut classes = BTreeMap::<&str, (i128, i128)>::new();
        for choice in &choices {
            let claim = question.claim(question.pod, choice.claim()).unwrap();
            let size = match choice {
                VolumeChoice::Bind { volume, .. } => Some(question.volume(volume).unwrap().size),
                VolumeChoice::Provision { .. } => {
                    reported(question, claim, host.node).filter(|_| !binds)
                }
            };
            let Some(size) = size else { continue };
            let (requested, has) = classes.entry(claim.class()).or_default();
            (*requested, *has) =
                (*requested + claim.spec.size.units(), size.units() + if binds { *has } else { 0 });
        }
        let each = classes.values().map(|&(requested, has)| {
            super::resources::read_off(
                shape,
                if requested > has { 100 } else { requested * 100 / has } as i32,
            )
        });
        (f64::from(each.sum::<i32>()) / classes.len().max(1) as f64).round() as i64
    };
    feasible.iter().filter(|_| question.version.minor >= 37).map(score).collect()
}

fn reported(question: &Question, claim: &Pvc, node: &Node) -> Option<Quantity> {
    let driver = question.find(Kind::CsiDriver, "", &question.class(claim)?.provisioner);
    let reports = matches!(driver, Some(Object::CsiDriver(driver)) if driver.reports_capacity);
    question.all(Kind::StorageCapacity).filter(|_| reports).find_map(|object| match object {
        Object::StorageCapacity(pool)
            if pool.class == claim.class()
                && serves(pool, node)
                && pool.largest_volume.or(pool.capacity) >= Some(claim.spec.size) =>
        {
            Some(pool.capacity.unwrap_or_default())
        }
        _ => None,
    })
}
