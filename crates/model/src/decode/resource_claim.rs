//! ResourceClaims and their templates, and what a pod says of its own.

use std::sync::Arc;

use super::Options;
use super::device::{config, selectors};
use super::envelope::envelope;
use super::fault::{Read, require};
use super::node::{condition_holds, tolerations};
use super::reader::{Reader, fields};
use super::selector::node_selector;
use crate::{
    AllocatedDevice, ClaimSpec, ClaimTemplate, DeviceAllocation, DeviceConstraint, DeviceName,
    DeviceRequest, PodClaim, Quantity, ResourceClaim, Resources, Text,
};

const MOST_REQUESTS: usize = 32;
const MOST_ALTERNATIVES: usize = 8;

pub(super) fn claim(r: &mut Reader, options: &Options) -> Read<ResourceClaim> {
    let mut it = ResourceClaim::default();
    let metadata = envelope!(r {
        "spec" => it.spec = spec(r)?,
        "status" => fields!(r {
            "allocation" => it.allocation = r.optional(allocation)?.map(Arc::new),
            "reservedFor" => it.reserved_for = r.list(consumer)?,
            "devices" => r.items(|r| conditions(r, &mut it.conditions))?,
        }),
    });
    Ok(ResourceClaim {
        namespace: metadata.namespace(options),
        name: metadata.name,
        uid: metadata.uid,
        version: metadata.version,
        deleting: metadata.deleting,
        owner_uid: metadata.controller.map(|(_, uid)| uid),
        ..it
    })
}

pub(super) fn template(r: &mut Reader, options: &Options) -> Read<ClaimTemplate> {
    let mut it = Arc::default();
    let metadata = envelope!(r { "spec" => it = r.field("spec", spec)? });
    let namespace = metadata.namespace(options);
    Ok(ClaimTemplate { namespace, name: metadata.name, version: metadata.version, spec: it })
}

fn spec(r: &mut Reader) -> Read<Arc<ClaimSpec>> {
    let (at, mut it) = (r.offset(), ClaimSpec::default());
    fields!(r {
        "devices" => fields!(r {
            "requests" => it.requests = r.list(request)?,
            "constraints" => it.constraints = r.list(constraint)?,
            "config" => it.config = r.list(config)?,
        }),
    });
    let longest = it.requests.len().max(it.constraints.len());
    require(longest <= MOST_REQUESTS, at, "can have at most 32 requests and 32 constraints")?;
    let is_request = |name: &Text| {
        it.requests.iter().flatten().any(|it| it.is_among(std::slice::from_ref(name)))
    };
    let is_sound = it.constraints.iter().flat_map(|it| &it.requests).all(is_request);
    require(is_sound, at, "has a constraint on a request that it lacks")?;
    Ok(Arc::new(it))
}

fn request(r: &mut Reader) -> Read<Vec<DeviceRequest>> {
    // In v1beta1, the fields of `exactly` are the request's own.
    let (at, own, mut ways) = (r.offset(), way(&mut r.clone())?, Vec::new());
    fields!(r {
        "exactly" => ways.extend(r.optional(way)?.map(|it| DeviceRequest { name: own.name.clone(), ..it })),
        "firstAvailable" => ways.extend(r.list(way)?.into_iter().map(|it| {
            DeviceRequest { name: format!("{}/{}", own.name, it.name).into(), ..it }
        })),
    });
    if ways.is_empty() {
        ways.push(own);
    } else {
        let bare =
            DeviceRequest { name: own.name.clone(), count: Some(1), ..DeviceRequest::default() };
        require(
            own == bare,
            at,
            "has fields beside `exactly` or `firstAvailable` that belong within it",
        )?;
    }
    require(ways.iter().all(|it| !it.class.is_empty()), at, "needs a deviceClassName")?;
    require(ways.len() <= MOST_ALTERNATIVES, at, "can have at most 8 entries in firstAvailable")?;
    ways.shrink_to_fit();
    Ok(ways)
}

fn way(r: &mut Reader) -> Read<DeviceRequest> {
    let (mut it, mut count, mut takes_all) = (DeviceRequest::default(), None, false);
    fields!(r {
        "name" => it.name = r.text()?,
        "deviceClassName" => it.class = r.text()?,
        "selectors" => it.selectors = selectors(r)?,
        "count" => count = r.count()?,
        "allocationMode" => takes_all = r.choice(&[("ExactCount", false), ("All", true)])? == Some(true),
        "adminAccess" => it.admin_access = r.boolean()?,
        "capacity" => it.capacity = r.field("requests", Reader::resources)?,
        "tolerations" => {
            it.tolerations_json = r.clone().bare()?.into();
            it.tolerations = tolerations(r)?;
        },
    });
    Ok(DeviceRequest { count: (!takes_all).then(|| count.unwrap_or(1).max(1)), ..it })
}

fn constraint(r: &mut Reader) -> Read<DeviceConstraint> {
    let (at, mut it) = (r.offset(), DeviceConstraint::default());
    fields!(r {
        "requests" => it.requests = r.texts()?,
        key @ ("matchAttribute" | "distinctAttribute") if r.peek() != b'n' => {
            (it.attribute, it.is_distinct) = (r.text()?, key == "distinctAttribute")
        },
    });
    require(!it.attribute.is_empty(), at, "needs matchAttribute or distinctAttribute").map(|()| it)
}

fn allocation(r: &mut Reader) -> Read<DeviceAllocation> {
    let mut it = DeviceAllocation::default();
    fields!(r {
        "devices" => it.devices = r.field("results", |r| r.list(result))?,
        "nodeSelector" => it.nodes = node_selector(r)?,
    });
    Ok(it)
}

fn result(r: &mut Reader) -> Read<AllocatedDevice> {
    let mut it = AllocatedDevice::default();
    fields!(r {
        "request" => it.request = r.text()?,
        "driver" => it.name.driver = r.text()?,
        "pool" => it.name.pool = r.text()?,
        "device" => it.name.device = r.text()?,
        "adminAccess" => it.admin_access = r.boolean()?,
        "shareID" if r.peek() == b'"' => _ = it.share.get_or_insert_default(),
        "consumedCapacity" if r.peek() == b'{' => it.share = Some(r.resources()?),
        "bindingConditions" => it.binding_conditions = r.texts()?,
        "bindingFailureConditions" => it.failure_conditions = r.texts()?,
    });
    Ok(it)
}

fn consumer(r: &mut Reader) -> Read<(Text, Text)> {
    let (mut name, mut uid) = Default::default();
    fields!(r { "name" => name = r.text()?, "uid" => uid = r.string_or_skip()?.into() });
    Ok((name, uid))
}

fn conditions(r: &mut Reader, all: &mut Vec<(DeviceName, Text)>) -> Read<()> {
    let name = result(&mut r.clone())?.name;
    r.field("conditions", |r| {
        r.items(|r| {
            let (mut kind, mut holds) = (Text::default(), false);
            fields!(r { "type" => kind = r.text()?, "status" => holds = condition_holds(r)? });
            all.extend(holds.then(|| (name.clone(), kind)));
            Ok(())
        })
    })
}

/// An entry of a pod's `spec.resourceClaims`.
pub(super) fn entry(r: &mut Reader) -> Read<PodClaim> {
    let mut it = PodClaim::default();
    fields!(r {
        "name" => it.name = r.text()?,
        key @ ("resourceClaimName" | "resourceClaimTemplateName") if r.peek() != b'n' => {
            (it.source, it.is_template) = (r.text()?, key != "resourceClaimName")
        },
        // Before 1.31.
        "source" => it = PodClaim { name: it.name.clone(), ..entry(r)? },
    });
    Ok(it)
}

/// An entry of a pod's `status.resourceClaimStatuses`.
pub(super) fn made(r: &mut Reader) -> Read<(Text, Option<Text>)> {
    let (mut name, mut claim) = Default::default();
    fields!(r { "name" => name = r.text()?, "resourceClaimName" => claim = r.non_empty_text()? });
    Ok((name, claim))
}

/// Adds what one of a pod's `nodeAllocatableResourceClaimStatuses` takes.
pub(super) fn claimed(r: &mut Reader, sum: &mut Resources) -> Read<()> {
    let (mut containers, mut each) = (0, Resources::default());
    fields!(r {
        "containers" => containers = r.texts()?.len(),
        "resources" => sum.add(&r.reported_resources()?),
        "mapping" | "overhead" => r.items(|r| amounts(r, sum, &mut each))?,
    });
    (0..containers).for_each(|_| sum.add(&each));
    Ok(())
}

fn amounts(r: &mut Reader, for_pod: &mut Resources, for_container: &mut Resources) -> Read<()> {
    let (mut name, mut once, mut each) = (Text::default(), Quantity::ZERO, Quantity::ZERO);
    fields!(r {
        "name" => name = r.text()?,
        "quantity" | "perPod" => once = r.quantity()?,
        "perContainer" => each = r.quantity()?,
    });
    for_pod.add(&[(name.clone(), once)].into_iter().collect());
    for_container.add(&[(name, each)].into_iter().collect());
    Ok(())
}
