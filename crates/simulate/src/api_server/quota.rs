//! ResourceQuota: what is used of each, and which new pods and claims they refuse.

use kubefit_model::{Kind, Pod, PodShape, PodVolume, Pvc, Quantity, Quota, Resources};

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
) {
    cp.quotas.clear();
    for quota in quotas {
        cp.quotas.entry(quota.namespace.clone()).or_default().push(quota);
    }
    let recorded = cp.quotas.clone();
    cp.quotas.values_mut().flatten().for_each(|quota| quota.used = Resources::default());
    for pod in pods {
        let Some(quotas) = cp.quotas.get_mut(pod.namespace()) else { continue };
        for (quota, before) in quotas.iter_mut().zip(&recorded[pod.namespace()]) {
            let mut charge = quota.pod_charge(pod.spec());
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
    quotas().try_for_each(|quota| check(quota, &quota.pod_charge(&shape.spec), false))
}

pub(super) fn charge_pod(cp: &mut ControlPlane, shape: &PodShape) {
    cp.book(&shape.namespace, |quota| plus(quota, &quota.pod_charge(&shape.spec)));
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
    cp.book(pod.namespace(), |quota| {
        let (mut used, mut charge) = (quota.used.clone(), quota.pod_charge(pod.spec()));
        claims.iter().for_each(|claim| charge.add(&claim_charge(quota, claim)));
        for (name, amount) in charge.iter() {
            used.set(name, (used.amount(name) - amount).max(Quantity::ZERO));
        }
        used
    });
    cp.work.has_freed_quota = true;
}

pub(crate) fn admit_claim(cp: &mut ControlPlane, claim: &Pvc) -> Result<(), Cause> {
    admit_storage(cp, claim, |quota| claim_charge(quota, claim))
}

/// Charges what a claim that exists asks for beyond its size.
pub(crate) fn grow_claim(cp: &mut ControlPlane, stored: &Pvc, size: Quantity) -> Result<(), Cause> {
    admit_storage(cp, stored, |quota| {
        quota.claim_charge(stored.class(), size).beyond(&claim_charge(quota, stored))
    })
}

fn admit_storage(
    cp: &mut ControlPlane,
    claim: &Pvc,
    charge: impl Fn(&Quota) -> Resources,
) -> Result<(), Cause> {
    let mut quotas = cp.quotas.get(&claim.namespace).into_iter().flatten();
    quotas.try_for_each(|quota| check(quota, &charge(quota), true))?;
    cp.book(&claim.namespace, |quota| plus(quota, &charge(quota)));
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
    let excess = |name: &kubefit_model::Text| Excess {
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
