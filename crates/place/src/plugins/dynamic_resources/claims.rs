//! A pod's claims: those that it names, those made for it, and the one for its extended resources.

use std::sync::Arc;

use kubefit_model::{
    ClaimSpec, Container, DeviceAllocation, DeviceRequest, Feature, Pod, PodClaim, ResourceClaim,
    Text,
};

use super::DeviceReason;
use crate::state::{State, countable};

const MOST_CONSUMERS: usize = 256;

/// All that a search reads of a claim. Pods whose claims agree in it share one search.
#[derive(Clone, PartialEq)]
pub(crate) enum Need {
    Allocated(Arc<DeviceAllocation>),
    Open(Arc<ClaimSpec>),
}

/// Which request of the claim for extended resources serves a container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestMapping {
    pub container: Text,
    pub resource: Text,
    pub request: Text,
}

/// Each once, with its name. The claim for extended resources counts only once it is allocated.
pub(crate) fn claims_of(state: &State, pod: &Pod) -> Result<Vec<(Text, Need)>, DeviceReason> {
    let mut claims: Vec<(Text, Need)> = Vec::new();
    for entry in &pod.spec().resource_claims {
        let claim = resolve(state, pod, entry)?;
        claims.extend(claim.filter(|(name, _)| claims.iter().all(|it| it.0 != *name)));
    }
    let extended = state.devices.claim(pod.namespace(), &extended_claim_name(pod));
    if let Some(claim) = extended.filter(|claim| claim.allocation.is_some()) {
        claims.push(usable(claim, pod)?);
    }
    Ok(claims)
}

/// Those that exist, usable or not.
pub(crate) fn existing<'a>(state: &'a State, pod: &Pod) -> Vec<&'a ResourceClaim> {
    let entries = pod.spec().resource_claims.iter();
    let names = entries
        .flat_map(|it| [pod.claim_name(it).flatten().cloned(), Some(simulated_name(pod, it))]);
    let names = names.flatten().chain([extended_claim_name(pod)]);
    names.filter_map(|name| state.devices.claim(pod.namespace(), &name)).collect()
}

fn resolve(
    state: &State,
    pod: &Pod,
    entry: &PodClaim,
) -> Result<Option<(Text, Need)>, DeviceReason> {
    let (devices, name) = (&state.devices, pod.claim_name(entry));
    match name.map(|name| name.map(|name| (name, devices.claim(pod.namespace(), name)))) {
        Some(None) => Ok(None),
        Some(Some((name, Some(claim)))) => {
            let is_foreign = claim.owner_uid.as_ref() != Some(&pod.uid);
            if entry.is_template && is_foreign && !devices.is_simulated {
                return Err(DeviceReason::NotOwned(name.clone()));
            }
            usable(claim, pod).map(Some)
        }
        _ if entry.is_template && devices.is_simulated => {
            let template = devices.template(pod.namespace(), &entry.source);
            let missing = || DeviceReason::Missing("ResourceClaimTemplate", entry.source.clone());
            let spec = Arc::clone(&template.ok_or_else(missing)?.spec);
            let name = simulated_name(pod, entry);
            match devices.claim(pod.namespace(), &name) {
                Some(claim) => usable(claim, pod).map(Some),
                None => Ok(Some((name, Need::Open(spec)))),
            }
        }
        Some(Some((name, None))) => Err(DeviceReason::Missing("ResourceClaim", name.clone())),
        None => Err(DeviceReason::NotMade(entry.name.clone())),
    }
}

fn usable(claim: &ResourceClaim, pod: &Pod) -> Result<(Text, Need), DeviceReason> {
    let name = claim.name.clone();
    match (&claim.allocation, claim.binding_failure()) {
        _ if claim.deleting => Err(DeviceReason::Deleting(name)),
        _ if claim.reserved_for.len() >= MOST_CONSUMERS && !claim.is_reserved_for(pod) => {
            Err(DeviceReason::InUse(name))
        }
        (_, Some(condition)) => Err(DeviceReason::BindingFailed(name, condition.clone())),
        (Some(allocation), _) => Ok((name, Need::Allocated(Arc::clone(allocation)))),
        (None, _) => Ok((name, Need::Open(Arc::clone(&claim.spec)))),
    }
}

/// No real name has a slash.
fn simulated_name(pod: &Pod, entry: &PodClaim) -> Text {
    format!("{}/{}", pod.name, entry.name).into()
}

/// It follows from the pod, so that a scheduler that was killed finds the claim that it made.
pub(crate) fn extended_claim_name(pod: &Pod) -> Text {
    let recorded = pod.made_claims.as_ref().and_then(|it| it.for_extended_resources.clone());
    recorded.unwrap_or_else(|| {
        let start = format!("{:.200}", pod.name);
        format!("{}-extended-resources-{:.8}", start.trim_end_matches('.'), pod.uid).into()
    })
}

/// The pod's extended resources that a DeviceClass serves, each with the newest such class.
pub(crate) fn served_resources(state: &State, pod: &Pod) -> Vec<(Text, Text)> {
    let classes = &state.devices.classes;
    if classes.is_empty() || !state.release.has(Feature::DeviceClassResources) {
        return Vec::new();
    }
    let served = |(resource, _): (&Text, _)| {
        let serving = classes.values().rev().filter(|class| class.serves(resource));
        Some((resource.clone(), serving.max_by_key(|class| class.created)?.name.clone()))
    };
    countable(&pod.shape.requests()).iter().filter_map(served).collect()
}

/// A request for each container that lasts. Init containers borrow from those that start after
/// them, and share one request for the rest.
pub(crate) fn extended_claim(
    pod: &Pod,
    served: &[&(Text, Text)],
) -> (ClaimSpec, Vec<RequestMapping>) {
    let (mut spec, mut mappings) = (ClaimSpec::default(), Vec::new());
    let inits = pod.spec().init_containers.iter().map(|it| (it, it.sidecar));
    let all: Vec<(&Container, bool)> =
        inits.chain(pod.spec().containers.iter().map(|it| (it, true))).collect();
    for (number, (resource, class)) in served.iter().enumerate() {
        let (mut requests, mut rest) = (Vec::<(Text, i128)>::new(), 0);
        let rest_name = Text::from(format!("init-containers-request-{number}"));
        for (at, &(container, lasts)) in all.iter().enumerate().rev() {
            let mut lacks = container.requests.amount(resource).units();
            let mut map = |request: &Text| {
                let (container, resource) = (container.name.clone(), resource.clone());
                mappings.push(RequestMapping { container, resource, request: request.clone() });
            };
            if lasts && lacks > 0 {
                requests.insert(0, (format!("container-{at}-request-{number}").into(), lacks));
            }
            for (name, count) in &requests {
                if lacks > 0 {
                    map(name);
                    lacks -= count;
                }
            }
            if lacks > 0 {
                map(&rest_name);
                rest = rest.max(lacks);
            }
        }
        requests.extend((rest > 0).then_some((rest_name, rest)));
        spec.requests.extend(requests.into_iter().map(|(name, count)| {
            let count = Some(count.try_into().unwrap_or(u32::MAX));
            vec![DeviceRequest { name, class: class.clone(), count, ..DeviceRequest::default() }]
        }));
    }
    (spec, mappings)
}
