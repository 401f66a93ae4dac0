//! NodeResourceTopologies, of `v1alpha1` and `v1alpha2`.

use super::envelope::envelope;
use super::fault::{Fault, Read, excerpt};
use super::reader::{Reader, fields};
use crate::node_topology::PLUGIN_ATTRIBUTE;
use crate::{
    CollectSorted, FINGERPRINT_ATTRIBUTE, HOLDER_PREFIX, HOLDERS_ATTRIBUTE, NodeTopology, NumaZone,
    POLICY_ATTRIBUTE, Resources, SCOPE_ATTRIBUTE, StableSort, Text, TopologyPolicy as Policy,
    TopologyScope as Scope, ZoneResource,
};

const OLD_POLICIES: &[(&str, (Policy, Scope))] = &[
    ("None", (Policy::None, Scope::Container)),
    ("BestEffort", (Policy::BestEffort, Scope::Container)),
    ("BestEffortContainerLevel", (Policy::BestEffort, Scope::Container)),
    ("BestEffortPodLevel", (Policy::BestEffort, Scope::Pod)),
    ("Restricted", (Policy::Restricted, Scope::Container)),
    ("RestrictedContainerLevel", (Policy::Restricted, Scope::Container)),
    ("RestrictedPodLevel", (Policy::Restricted, Scope::Pod)),
    ("SingleNUMANode", (Policy::SingleNumaNode, Scope::Container)),
    ("SingleNUMANodeContainerLevel", (Policy::SingleNumaNode, Scope::Container)),
    ("SingleNUMANodePodLevel", (Policy::SingleNumaNode, Scope::Pod)),
];

pub(super) fn node_topology(r: &mut Reader) -> Read<NodeTopology> {
    let (mut it, mut old) = (NodeTopology::default(), Vec::new());
    let (mut policy, mut scope) = (None, None);
    let metadata = envelope!(r {
        "topologyPolicies" => old = r.filtered_list(old_policy)?,
        "attributes" => pairs(r, |name, value| {
            match name {
                POLICY_ATTRIBUTE => policy = value.choice(Policy::NAMES)?,
                SCOPE_ATTRIBUTE => scope = value.choice(Scope::NAMES)?,
                FINGERPRINT_ATTRIBUTE => it.fingerprint = value.non_empty_text()?,
                _ if name == PLUGIN_ATTRIBUTE.0 => {
                    it.is_pinned_by_plugin = value.string()? == PLUGIN_ATTRIBUTE.1;
                }
                _ if name == HOLDERS_ATTRIBUTE.0 => {
                    it.lists_holders = value.string()? == HOLDERS_ATTRIBUTE.1;
                }
                _ => {}
            }
            Ok(())
        })?,
        "zones" => it.zones = r.filtered_list(zone)?,
    });
    it.zones.stable_sort_by_key(|zone| zone.id);
    let old = old.first().copied().unwrap_or_default();
    let (policy, scope) = (policy.unwrap_or(old.0), scope.unwrap_or(old.1));
    Ok(NodeTopology { name: metadata.name, version: metadata.version, policy, scope, ..it })
}

/// Some exporters write the kubelet's own word here.
fn old_policy(r: &mut Reader) -> Read<Option<(Policy, Scope)>> {
    let plain = r.clone().choice(Policy::NAMES);
    match plain {
        Ok(policy) => r.skip().map(|()| policy.map(|it| (it, Scope::Container))),
        Err(_) => r.choice(OLD_POLICIES),
    }
}

/// A list of names and values.
fn pairs(r: &mut Reader, mut read: impl FnMut(&str, &mut Reader) -> Read<()>) -> Read<()> {
    r.items(|r| {
        let (mut name, mut value) = (Text::default(), None);
        fields!(r {
            "name" => name = r.text()?,
            "value" => value = Some(r.defer()?),
        });
        value.map_or(Ok(()), |mut value| read(&name, &mut value))
    })
}

fn zone(r: &mut Reader) -> Read<Option<NumaZone>> {
    let (mut it, at) = (NumaZone::default(), r.offset());
    let (mut name, mut kind) = (Text::default(), Text::default());
    fields!(r {
        "name" => name = r.text()?,
        "type" => kind = r.text()?,
        "resources" => it.resources = r.list(resource)?.into_iter().collect_sorted(),
        "costs" => pairs(r, |name, value| {
            let cost = value.integer(i64::MIN..=i64::MAX)?;
            it.costs.extend(zone_id(name).map(|id| (id, cost)));
            Ok(())
        })?,
        "attributes" => pairs(r, |name, value| {
            if let Some(uid) = name.strip_prefix(HOLDER_PREFIX) {
                it.holders.insert(uid.into(), holding(&value.string()?));
            }
            Ok(())
        })?,
    });
    if !kind.is_empty() && !kind.eq_ignore_ascii_case("Node") {
        return Ok(None);
    }
    it.id = zone_id(&name).ok_or_else(|| {
        Fault::new(at, format!("the zone {} has no number", excerpt(&name)))
            .help("name a NUMA node like node-0".to_owned())
    })?;
    Ok(Some(it))
}

fn zone_id(name: &str) -> Option<u32> {
    name.rsplit(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}

/// An amount that cannot be read is never given back, which is safe.
fn holding(text: &str) -> Resources {
    let amounts = text.split(',').filter_map(|it| it.split_once('='));
    amounts.filter_map(|(name, amount)| Some((name, amount.parse().ok()?))).collect()
}

/// The earliest exporters had no `available`, and gave that count as `allocatable`.
fn resource(r: &mut Reader) -> Read<(Text, ZoneResource)> {
    let (mut name, mut capacity, mut allocatable, mut available) = Default::default();
    fields!(r {
        "name" => name = r.text()?,
        "capacity" => capacity = r.optional(Reader::quantity)?,
        "allocatable" => allocatable = r.optional(Reader::quantity)?,
        "available" => available = r.optional(Reader::quantity)?,
    });
    let available = available.or(allocatable).or(capacity).unwrap_or_default();
    let allocatable = allocatable.or(capacity).unwrap_or_default().max(available);
    let capacity = capacity.unwrap_or_default().max(allocatable);
    Ok((name, ZoneResource { capacity, allocatable, available }))
}
