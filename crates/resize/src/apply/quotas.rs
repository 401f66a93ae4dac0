//! Whether a namespace's LimitRanges and ResourceQuotas allow a new size.

use kubefit_model::{OverQuota, Pod, PodSpec, Quota, Resources, Text};

use super::commitments::{Charges, Promised};
use super::waiting::Wait;
use crate::state::State;

/// What it takes from the quotas to give the pod `spec`, or to replace it with one that has it.
pub(super) fn admit_change(
    state: &State,
    promised: &Promised,
    pod: &Pod,
    spec: &PodSpec,
) -> Result<Charges, Wait> {
    if let (_, Some(refusal)) = state.admission.admitted(pod.namespace(), spec) {
        return Err(Wait::Forbidden(refusal));
    }
    let charge = |quota: &Quota| {
        let mut quota = quota.clone();
        if let Some(taken) = promised.quota.get(&(quota.namespace.clone(), quota.name.clone())) {
            quota.used.add(taken);
        }
        match quota.admit_resize(pod.spec(), spec) {
            Ok(charge) => Ok((quota.name, charge)),
            Err(OverQuota::Exceeded { resource, .. } | OverQuota::Unstated { resource, .. }) => {
                Err(Wait::Quota(quota.name, resource))
            }
        }
    };
    state.quotas_in(pod.namespace()).map(charge).collect()
}

/// Whether there is room for a new pod once those that it replaces are gone. Until then the API
/// server may refuse it, and its controller tries again.
pub(super) fn admit_new(state: &State, namespace: &Text, spec: &PodSpec, leaving: &[&Pod]) -> bool {
    state.admission.admitted(namespace, spec).1.is_none()
        && state.quotas_in(namespace).all(|quota| {
            let empty = Quota { used: Resources::default(), ..quota.clone() };
            let freed = leaving.iter().filter_map(|pod| empty.admit_pod(pod.spec()).ok());
            let used = freed.fold(quota.used.clone(), |used, freed| used.beyond(&freed));
            Quota { used, ..empty }.admit_pod(spec).is_ok()
        })
}
