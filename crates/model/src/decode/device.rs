//! DeviceClasses, ResourceSlices and DeviceTaintRules, in every version of `resource.k8s.io`.

use super::envelope::envelope;
use super::fault::{Read, require};
use super::reader::{Reader, fields};
use super::selector::node_selector;
use crate::{
    Attribute, Device, DeviceCapacity, DeviceClass, DeviceConfig, DeviceTaintRule, Effect, Reach,
    RequestPolicy, ResourceSlice, Resources, Taint, Text,
};

pub(super) fn class(r: &mut Reader) -> Read<DeviceClass> {
    let mut it = DeviceClass::default();
    let metadata = envelope!(r {
        "spec" => fields!(r {
            "extendedResourceName" => it.extended_resource = r.non_empty_text()?,
            "selectors" => it.selectors = selectors(r)?,
            "config" => it.config = r.list(config)?,
        }),
    });
    Ok(DeviceClass {
        name: metadata.name,
        version: metadata.version,
        created: metadata.created,
        ..it
    })
}

pub(super) fn selectors(r: &mut Reader) -> Read<Vec<Text>> {
    r.list(|r| {
        let (at, expression) =
            (r.offset(), r.field("cel", |r| r.field("expression", Reader::text))?);
        require(!expression.is_empty(), at, "needs cel.expression").map(|()| expression)
    })
}

pub(super) fn config(r: &mut Reader) -> Read<DeviceConfig> {
    let mut it = DeviceConfig::default();
    fields!(r { "requests" => it.requests = r.texts()?, "opaque" => it.opaque = r.bare()?.into() });
    Ok(it)
}

pub(super) fn slice(r: &mut Reader) -> Read<ResourceSlice> {
    let (at, mut it) = (r.offset(), ResourceSlice::default());
    let metadata = envelope!(r {
        "spec" => fields!(r {
            "driver" => it.driver = r.text()?,
            "pool" => fields!(r {
                "name" => it.pool = r.text()?,
                "generation" => it.generation = r.integer(0..=i64::MAX)?,
                "resourceSliceCount" => it.pool_size = r.integer(0..=usize::MAX)?,
            }),
            "devices" => it.devices = r.list(|r| device(r, Device::default()))?,
            "sharedCounters" => it.counters = r.list(counters)?,
            key @ ("nodeName" | "nodeSelector" | "allNodes") => reach(r, key, &mut it.reach)?,
        }),
    });
    require(!it.driver.is_empty() && !it.pool.is_empty(), at, "needs a driver and a pool")?;
    Ok(ResourceSlice { name: metadata.name, version: metadata.version, ..it })
}

fn reach(r: &mut Reader, key: &str, reach: &mut Reach) -> Read<()> {
    let stated = match key {
        "nodeName" => r.non_empty_text()?.map(Reach::Node),
        "nodeSelector" => node_selector(r)?.map(|it| Reach::Selected(it.into())),
        _ => r.boolean()?.then_some(Reach::AllNodes),
    };
    stated.into_iter().for_each(|stated| *reach = stated);
    Ok(())
}

fn device(r: &mut Reader, mut it: Device) -> Read<Device> {
    fields!(r {
        "name" => it.name = r.text()?,
        // In v1beta1, all else is one level down.
        "basic" => it = device(r, std::mem::take(&mut it))?,
        "attributes" => it.attributes = entries(r, attribute)?,
        "capacity" => it.capacity = entries(r, |r| capacity(r).map(Some))?,
        "taints" => it.taints = r.filtered_list(taint)?,
        "consumesCounters" => it.consumes = r.list(counters)?,
        "allowMultipleAllocations" => it.is_shareable = r.boolean()?,
        "bindsToNode" => it.binds_to_node = r.boolean()?,
        "bindingConditions" => it.binding_conditions = r.texts()?,
        "bindingFailureConditions" => it.failure_conditions = r.texts()?,
        key @ ("nodeName" | "nodeSelector" | "allNodes") => reach(r, key, &mut it.reach)?,
    });
    Ok(it)
}

fn entries<T>(r: &mut Reader, read: fn(&mut Reader) -> Read<Option<T>>) -> Read<Vec<(Text, T)>> {
    let mut all = Vec::new();
    r.fields(|r, name| read(r).map(|value| all.extend(value.map(|it| (name.into(), it)))))?;
    all.shrink_to_fit();
    Ok(all)
}

fn attribute(r: &mut Reader) -> Read<Option<Attribute>> {
    let mut it = None;
    fields!(r {
        "bool" => it = Some(Attribute::Bool(r.boolean()?)),
        // A float would round it.
        "int" => it = r.bare()?.parse().ok().map(Attribute::Int),
        "string" => it = Some(Attribute::String(r.text()?)),
        "version" => it = Some(Attribute::Version(r.text()?)),
    });
    Ok(it)
}

fn capacity(r: &mut Reader) -> Read<DeviceCapacity> {
    let mut it = DeviceCapacity::default();
    fields!(r {
        "value" => it.value = r.quantity()?,
        "requestPolicy" => it.policy = r.optional(policy)?.map(Box::new),
    });
    Ok(it)
}

fn policy(r: &mut Reader) -> Read<RequestPolicy> {
    let mut it = RequestPolicy::default();
    fields!(r {
        "default" => it.default = r.optional(Reader::quantity)?,
        "validValues" => it.values = r.list(Reader::quantity)?,
        "validRange" => fields!(r {
            "min" => it.min = r.quantity()?,
            "max" => it.max = r.optional(Reader::quantity)?,
            "step" => it.step = r.optional(Reader::quantity)?,
        }),
    });
    Ok(it)
}

fn counters(r: &mut Reader) -> Read<(Text, Resources)> {
    let (mut set, mut amounts) = (Text::default(), Vec::new());
    fields!(r {
        "name" | "counterSet" => set = r.text()?,
        "counters" => amounts = entries(r, |r| r.field("value", Reader::quantity).map(Some))?,
    });
    Ok((set, amounts.into_iter().collect()))
}

/// `None` for any other effect than these two, which is only for information.
fn taint(r: &mut Reader) -> Read<Option<Taint>> {
    let (mut key, mut value, mut effect) = (Text::default(), Text::default(), None);
    fields!(r {
        "key" => key = r.text()?,
        "value" => value = r.text()?,
        "effect" => effect = match &*r.string()? {
            "NoSchedule" => Some(Effect::NoSchedule),
            "NoExecute" => Some(Effect::NoExecute),
            _ => None,
        },
    });
    Ok(effect.map(|effect| Taint { key, value, effect }))
}

pub(super) fn taint_rule(r: &mut Reader) -> Read<DeviceTaintRule> {
    let mut it = DeviceTaintRule::default();
    let selector = |r: &mut Reader| {
        let mut names = [None, None, None];
        fields!(r {
            "driver" => names[0] = r.non_empty_text()?,
            "pool" => names[1] = r.non_empty_text()?,
            "device" => names[2] = r.non_empty_text()?,
        });
        Ok(names)
    };
    let metadata = envelope!(r {
        "spec" => fields!(r {
            "deviceSelector" => it.selector = r.optional(selector)?,
            "taint" => it.taint = taint(r)?,
        }),
    });
    Ok(DeviceTaintRule { name: metadata.name, version: metadata.version, ..it })
}
