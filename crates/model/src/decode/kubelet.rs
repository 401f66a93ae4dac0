//! KubeletConfiguration. As in the kubelet, an unknown field is passed over.

use std::collections::BTreeMap;

use super::fault::{Fault, Read, excerpt};
use super::reader::{Reader, fields};
use crate::{KubeletConfig, Quantity, Text, Threshold};

pub(super) const KIND: &str = "KubeletConfiguration";
const NO_THRESHOLD: Threshold = Threshold::Amount(Quantity::ZERO);

pub(super) fn config(json: &str) -> Read<KubeletConfig> {
    let r = &mut Reader::new(json);
    let mut it = KubeletConfig::default();
    let (mut eviction, mut merges_defaults) = (None, false);
    fields!(r {
        "cpuManagerPolicy" => name(r, &mut it.cpu_policy)?,
        "cpuManagerPolicyOptions" => it.cpu_options = map(r, scalar)?,
        "reservedSystemCPUs" => it.reserved_cpus = scalar(r)?,
        "kubeReserved" | "systemReserved" => for (resource, amount) in map(r, Reader::quantity)? {
            *it.reserved.entry(resource).or_default() += amount;
        },
        "evictionHard" => {
            eviction = r.optional(|r| r.field("memory.available", |r| r.optional(threshold)))?
        },
        "mergeDefaultEvictionSettings" => merges_defaults = r.boolean()?,
        "memoryManagerPolicy" => name(r, &mut it.memory_policy)?,
        "reservedMemory" => it.reserved_memory = r.list(reservation)?.concat(),
        "topologyManagerPolicy" => name(r, &mut it.topology_policy)?,
        "topologyManagerScope" => name(r, &mut it.topology_scope)?,
        "topologyManagerPolicyOptions" => it.topology_options = map(r, scalar)?,
        "userNamespaces" => {
            let ids = r.field("idsPerPod", |r| r.optional(|r| r.integer(i64::MIN..=i64::MAX)))?;
            it.ids_per_pod = ids.unwrap_or(it.ids_per_pod);
        },
        "featureGates" => it.feature_gates = map(r, Reader::boolean)?,
    });
    r.finish()?;
    it.unquoted = unquoted(json)?;
    match eviction {
        Some(Some(threshold)) => it.eviction_memory = threshold,
        // Setting any threshold drops the defaults of the others.
        Some(None) if !merges_defaults => it.eviction_memory = NO_THRESHOLD,
        _ => {}
    }
    Ok(it)
}

fn unquoted(json: &str) -> Read<Vec<String>> {
    let mut found = Vec::new();
    Reader::new(json).fields(|r, field| match field {
        "reservedSystemCPUs" => {
            found.extend(is_bare(r).then(|| field.to_owned()));
            r.skip()
        }
        "cpuManagerPolicyOptions"
        | "topologyManagerPolicyOptions"
        | "kubeReserved"
        | "systemReserved"
        | "evictionHard" => r.fields(|r, key| {
            found.extend(is_bare(r).then(|| format!("{field}.{key}")));
            r.skip()
        }),
        _ => r.skip(),
    })?;
    Ok(found)
}

fn is_bare(r: &mut Reader) -> bool {
    matches!(r.peek(), b't' | b'f' | b'0'..=b'9')
}

/// An empty name leaves the default.
fn name(r: &mut Reader, name: &mut Text) -> Read<()> {
    if let Some(given) = r.non_empty_text()? {
        *name = given;
    }
    Ok(())
}

/// Quotes that are missing make an answer, not bad input.
fn scalar(r: &mut Reader) -> Read<Text> {
    if is_bare(r) { r.bare().map(Into::into) } else { r.text() }
}

fn map<'a, T>(
    r: &mut Reader<'a>,
    read: impl Fn(&mut Reader<'a>) -> Read<T>,
) -> Read<BTreeMap<Text, T>> {
    let mut map = BTreeMap::new();
    r.fields(|r, key| read(r).map(|value| drop(map.insert(key.into(), value))))?;
    Ok(map)
}

fn threshold(r: &mut Reader) -> Read<Threshold> {
    let (at, text) = (r.offset(), r.clone().string_or_skip()?);
    let Some(percent) = text.strip_suffix('%') else { return r.quantity().map(Threshold::Amount) };
    r.skip()?;
    match percent.parse::<f32>() {
        // Both ends turn the threshold off.
        Ok(0.0 | 100.0) => Ok(NO_THRESHOLD),
        Ok(percent @ 0.0..100.0) => Ok(Threshold::Share(percent / 100.0)),
        _ => Err(Fault::in_field(at, format!("must be 0% to 100%, not {}", excerpt(&text)))),
    }
}

fn reservation(r: &mut Reader) -> Read<Vec<(u32, Text, Quantity)>> {
    let (mut node, mut limits) = (0, BTreeMap::new());
    fields!(r {
        "numaNode" => node = r.integer(0..=u32::MAX)?,
        "limits" => limits = map(r, Reader::quantity)?,
    });
    Ok(limits.into_iter().map(|(resource, amount)| (node, resource, amount)).collect())
}
