//! ResourceQuota: what is used of each, and which new pods and claims they refuse.

use std::slice::from_ref;
use std::sync::Arc;

use kubefit_model::{
    ClaimSpec, Kind, Pod, PodShape, PodVolume, Pvc, Quantity, Quota, ResourceClaim, Resources, Text,
};

use crate::cause::{Cause, Denial, Excess};
use crate::control_plane::ControlPlane;

/// The one name under which a pod counts even once it has finished.
const POD_OBJECTS: &str = "count/pods";

/// The input may lack pods, and a status may lag, so the larger of the two counts.
pub(crate) fn count_quotas(
    cp: &mut ControlPlane,
    quotas: Vec<Quota>,
    pods: &[Pod],
    claims: &[Pvc],
    device_claims: &[ResourceClaim],
) {
    cp.quotas.clear();
    for quota in quotas {
        cp.quotas.entry(quota.namespace.clone()).or_default().push(quota);
    }
    let recorded = cp.quotas.clone();
    cp.quotas.values_mut().flatten().for_each(|quota| quota.used = Resources::default());
    for pod in pods {
        let Some(quotas) = cp.quotas.get_mut(pod.namespace()) else { continue };
        let devices = cp.cluster.own_claims(&pod.shape);
        for (quota, before) in quotas.iter_mut().zip(&recorded[pod.namespace()]) {
            let mut charge = pod_charge(quota, &pod.shape, &devices);
            if pod.is_finished() {
                charge = charge.iter().filter(|(name, _)| *name == POD_OBJECTS).collect();
            }
            // A pod that is stuck terminating stops counting after its grace period. A status knows.
            if !pod.terminating || before.used.is_empty() {
                quota.used.add(&charge);
            }
        }
    }
    for claim in claims {
        cp.book(&claim.namespace, |quota| plus(quota, &claim_charge(quota, claim)));
    }
    for claim in device_claims {
        cp.book(&claim.namespace, |quota| plus(quota, &quota.device_charge(from_ref(&claim.spec))));
    }
    for (namespace, quotas) in &mut cp.quotas {
        quotas
            .iter_mut()
            .zip(&recorded[namespace])
            .for_each(|(quota, before)| quota.used.raise_to(&before.used));
    }
}

pub(super) fn check_pod(cp: &ControlPlane, shape: &PodShape) -> Result<(), Cause> {
    let quotas = || cp.quotas.get(&shape.namespace).into_iter().flatten();
    // A LimitRange that could not be listed may state what a container does not.
    for quota in quotas().filter(|_| !cp.facts.unlisted.contains(&Kind::LimitRange)) {
        let lacks = quota.unstated(&shape.spec).into_iter();
        let unstated = Vec::from_iter(
            lacks.map(|(name, who)| (name.clone(), who.into_iter().map(Into::into).collect())),
        );
        if !unstated.is_empty() {
            let (quota, exceeded) = (quota.name.clone(), Vec::new());
            return Err(Cause::Quota(Denial { quota, is_of_claim: false, unstated, exceeded }));
        }
    }
    let devices = cp.cluster.own_claims(shape);
    quotas().try_for_each(|quota| check(quota, &pod_charge(quota, shape, &devices), false))
}

/// A pod whose claims a quota refuses never runs either.
fn pod_charge(quota: &Quota, shape: &PodShape, devices: &[Arc<ClaimSpec>]) -> Resources {
    let mut charge = quota.pod_charge(&shape.spec);
    charge.add(&quota.device_charge(devices));
    charge
}

pub(super) fn charge_pod(cp: &mut ControlPlane, shape: &PodShape) {
    let devices = cp.cluster.own_claims(shape);
    cp.book(&shape.namespace, |quota| plus(quota, &pod_charge(quota, shape, &devices)));
}

/// Gives back what a deleted pod held, with the claims that go when it does.
pub(super) fn release(cp: &mut ControlPlane, pod: &Pod) {
    if !cp.quotas.contains_key(pod.namespace()) {
        return;
    }
    let own = pod.spec().volumes.iter().filter(|it| matches!(it, PodVolume::Ephemeral { .. }));
    let names = own.filter_map(|volume| volume.claim_name(&pod.name));
    let claims: Vec<Pvc> =
        names.filter_map(|it| cp.cluster.claim(pod.namespace(), &it)).cloned().collect();
    let devices = cp.cluster.own_claims(&pod.shape);
    cp.book(pod.namespace(), |quota| {
        let (mut used, mut charge) = (quota.used.clone(), pod_charge(quota, &pod.shape, &devices));
        claims.iter().for_each(|claim| charge.add(&claim_charge(quota, claim)));
        for (name, amount) in charge.iter() {
            used.set(name, (used.amount(name) - amount).max(Quantity::ZERO));
        }
        used
    });
    cp.work.has_freed_quota = true;
}

pub(crate) fn admit_claim(cp: &mut ControlPlane, claim: &Pvc) -> Result<(), Cause> {
    admit(cp, &claim.namespace, |quota| claim_charge(quota, claim))
}

pub(crate) fn admit_devices(cp: &mut ControlPlane, claim: &ResourceClaim) -> Result<(), Cause> {
    admit(cp, &claim.namespace, |quota| quota.device_charge(from_ref(&claim.spec)))
}

/// Charges what a claim that exists asks for beyond its size.
pub(crate) fn grow_claim(cp: &mut ControlPlane, stored: &Pvc, size: Quantity) -> Result<(), Cause> {
    admit(cp, &stored.namespace, |quota| {
        quota.claim_charge(stored.class(), size).beyond(&claim_charge(quota, stored))
    })
}

fn admit(
    cp: &mut ControlPlane,
    namespace: &Text,
    charge: impl Fn(&Quota) -> Resources,
) -> Result<(), Cause> {
    let mut quotas = cp.quotas.get(namespace).into_iter().flatten();
    quotas.try_for_each(|quota| check(quota, &charge(quota), true))?;
    cp.book(namespace, |quota| plus(quota, &charge(quota)));
    Ok(())
}

fn claim_charge(quota: &Quota, claim: &Pvc) -> Resources {
    quota.claim_charge(claim.class(), claim.spec.size)
}

fn plus(quota: &Quota, charge: &Resources) -> Resources {
    let mut used = quota.used.clone();
    used.add(charge);
    used
}

fn check(quota: &Quota, charge: &Resources, is_of_claim: bool) -> Result<(), Cause> {
    let excess = |name: &Text| Excess {
        resource: name.clone(),
        requested: charge.amount(name),
        used: quota.used.amount(name),
        hard: quota.hard.amount(name),
    };
    let exceeded: Vec<Excess> = quota.exceeded_by(charge).map(excess).collect();
    match exceeded.is_empty() {
        true => Ok(()),
        false => Err(Cause::Quota(Denial {
            quota: quota.name.clone(),
            is_of_claim,
            unstated: Vec::new(),
            exceeded,
        })),
    }
}
