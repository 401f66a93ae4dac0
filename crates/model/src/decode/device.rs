//! The kinds of `resource.k8s.io`.

use super::envelope::envelope;
use super::fault::Read;
use super::reader::{Reader, fields};
use crate::{DeviceClass, Quantity, Resources, Text};

pub(super) fn class(r: &mut Reader) -> Read<DeviceClass> {
    let mut extended_resource = None;
    let metadata = envelope!(r {
        "spec" => extended_resource = r.field("extendedResourceName", Reader::non_empty_text)?,
    });
    Ok(DeviceClass { name: metadata.name, version: metadata.version, extended_resource })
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
