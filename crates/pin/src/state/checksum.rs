//! The kubelet hashes a debug print of the Go value that it decoded, not the file's bytes.

use std::collections::BTreeMap;
use std::fmt::Display;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Fields;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checksum {
    Holds,
    /// It is 0 or absent, in a layout where the kubelet then skips the check.
    Skipped,
    Fails {
        stored: u64,
        computed: u64,
    },
    /// It covers something that the file does not show, or that kubefit does not know.
    CannotTell,
}

impl Checksum {
    /// Whether the kubelet accepts it, if that can be told.
    pub fn verdict(self) -> Option<bool> {
        match self {
            Self::Holds | Self::Skipped => Some(true),
            Self::Fails { .. } => Some(false),
            Self::CannotTell => None,
        }
    }

    pub(super) fn compare(stored: u64, computed: u64) -> Self {
        if stored == computed { Self::Holds } else { Self::Fails { stored, computed } }
    }
}

/// What decides how Go prints a value.
#[derive(Clone, Copy)]
pub(super) enum GoType {
    Text,
    Number,
    /// In JSON, as base64.
    Bytes,
    List(&'static GoType),
    Map(&'static GoType),
    MapByNumber(&'static GoType),
    Pointer(&'static GoType),
    Struct(&'static [GoField]),
}

/// Its key in JSON, its name and type as printed, and its type.
pub(super) type GoField = (&'static str, &'static str, GoType);

pub(super) fn of_text(text: &str) -> u64 {
    hash(&format!("(string){text}"))
}

pub(super) fn of_value(type_name: &str, kind: GoType, json: &str) -> u64 {
    hash(&format!("({type_name}){}", print(kind, json)))
}

pub(super) fn of_checkpoint(type_name: &str, members: &[GoField], fields: &Fields) -> u64 {
    let printed = members.iter().map(|(key, label, kind)| {
        // The kubelet decodes into a value whose own maps are already made.
        let is_map = matches!(kind, GoType::Map(_) | GoType::MapByNumber(_));
        let json = fields.get(key).unwrap_or(if is_map { "{}" } else { "null" });
        format!("{label}{}", print(*kind, json))
    });
    hash(&format!("(*state.{type_name}){{{} Checksum:(checksum.Checksum)0}}", spaced(printed)))
}

fn print(kind: GoType, json: &str) -> String {
    let printed = match kind {
        GoType::Text => Some(serde_json::from_str(json).unwrap_or_default()),
        GoType::Number => Some(if json == "null" { "0" } else { json }.to_owned()),
        GoType::Bytes => serde_json::from_str::<String>(json)
            .ok()
            .and_then(|text| BASE64_STANDARD.decode(text).ok())
            .map(|bytes| format!("[{}]", spaced(bytes.iter().map(u8::to_string)))),
        GoType::List(item) => serde_json::from_str::<Vec<&RawValue>>(json)
            .ok()
            .map(|items| format!("[{}]", spaced(items.iter().map(|it| print(*item, it.get()))))),
        GoType::Map(value) => print_map::<String>(*value, json),
        GoType::MapByNumber(value) => print_map::<i64>(*value, json),
        GoType::Pointer(target) => (json != "null").then(|| format!("<*>{}", print(*target, json))),
        GoType::Struct(members) => {
            let fields: Fields = serde_json::from_str(json).unwrap_or_default();
            let printed = members.iter().map(|(key, label, kind)| {
                format!("{label}{}", print(*kind, fields.get(key).unwrap_or("null")))
            });
            Some(format!("{{{}}}", spaced(printed)))
        }
    };
    printed.unwrap_or_else(|| "<nil>".to_owned())
}

fn print_map<'a, K: Deserialize<'a> + Ord + Display>(
    kind: GoType,
    json: &'a str,
) -> Option<String> {
    let map: BTreeMap<K, &RawValue> = serde_json::from_str(json).ok()?;
    let items = map.iter().map(|(key, value)| format!("{key}:{}", print(kind, value.get())));
    Some(format!("map[{}]", spaced(items)))
}

fn spaced(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(" ")
}

/// FNV-1a in 32 bits; the `fnv` crate has only 64.
fn hash(text: &str) -> u64 {
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(16_777_619);
    text.bytes().fold(2_166_136_261, step).into()
}
