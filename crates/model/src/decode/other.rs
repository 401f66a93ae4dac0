//! Kinds that are not modelled: their identity, and the pods that may come of them.

use serde_json::Value;

use super::Options;
use super::envelope::{generated_name, version};
use super::fault::Read;
use super::operands::{pods_of, unsupported};
use super::podless::makes_no_pods;
use super::reader::{Reader, loose_fields};
use crate::{
    GROUP_STATUS, NodeGroup, Other, PodGroup, TEMPLATE_HASH_ANNOTATION, Text, stable_hash,
};

/// Fails only on malformed JSON.
pub(super) fn other(r: &mut Reader, group: &Text, kind: &Text, options: &Options) -> Read<Other> {
    let mut it = Other { group: group.clone(), kind: kind.clone(), ..Other::default() };
    let (start, mut name_prefix, mut recorded_hash) = (r.clone(), Text::default(), None);
    loose_fields!(r {
        "metadata" => loose_fields!(r {
            "name" => it.name = r.string_or_skip()?.into(),
            "generateName" => name_prefix = r.string_or_skip()?.into(),
            "namespace" => it.namespace = r.string_or_skip()?.into(),
            "resourceVersion" => it.version = version(r)?,
            "annotations" => {
                recorded_hash = u64::from_str_radix(&r.loose_field(TEMPLATE_HASH_ANNOTATION)?, 16).ok()
            },
        }),
    });
    let json = start.up_to(r.offset());
    if it.name.is_empty() && !name_prefix.is_empty() {
        it.name = generated_name(&name_prefix, json);
    }
    if kind == "ConfigMap" && it.name == GROUP_STATUS {
        let object: Value = serde_json::from_str(json).unwrap_or_default();
        it.node_groups = NodeGroup::all_in(object["data"]["status"].as_str().unwrap_or_default());
    }
    if (&**group, &**kind, &*it.name) == ("scheduling.volcano.sh", "Queue", "default") {
        let object: Value = serde_json::from_str(json).unwrap_or_default();
        let has_quota = object["spec"]["capability"].as_object().is_some_and(|it| !it.is_empty());
        it.unsupported = has_quota.then(|| PodGroup::describe_queue("default"));
    }
    it.may_make_pods = !makes_no_pods(group, kind);
    if !it.may_make_pods {
        return Ok(it);
    }
    let lacks_namespace = it.namespace.is_empty();
    if lacks_namespace {
        it.namespace = options.default_namespace.into();
    }
    let object = serde_json::from_str(json).unwrap_or_default();
    it.pods = pods_of(&it, &object).unwrap_or_default();
    it.pods.iter_mut().for_each(|pods| pods.namespace_assumed = lacks_namespace);
    it.unsupported = unsupported(&it, &object);
    it.spec_hash = recorded_hash.unwrap_or_else(|| spec_hash(object));
    Ok(it)
}

fn spec_hash(mut object: Value) -> u64 {
    if let Value::Object(fields) = &mut object {
        fields.retain(|key, _| !matches!(&**key, "apiVersion" | "kind" | "metadata" | "status"));
    }
    settle(&mut object);
    stable_hash(&object.to_string())
}

/// As the API server stores it: without nulls, and with `1.0` as `1`.
fn settle(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(settle);
            fields.sort_keys();
        }
        Value::Array(items) => items.iter_mut().for_each(settle),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|it| it.fract() == 0.0) {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}
