//! A JSON object as Go's decoder sees it.

use std::fmt;

use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{Flaw, StateError};

/// Fields in their order, with their values as written. Names match in any case, and the last of
/// a name wins. What is left once the known ones are taken is written back untouched.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    /// The object that a file begins with, and what else the file holds that Go would refuse.
    pub(super) fn of_file(bytes: &[u8]) -> Result<(Self, Vec<Flaw>), StateError> {
        let text = decode(bytes);
        let mut flaws = Vec::new();
        if text.starts_with('\u{feff}') {
            flaws.push(Flaw::ByteOrderMark);
        }
        let text = text.trim_start_matches('\u{feff}');
        let mut values = serde_json::Deserializer::from_str(text).into_iter();
        let fields = values.next().ok_or(StateError::Empty)?;
        let fields = fields.map_err(|cause| StateError::Damaged(cause.to_string()))?;
        let end = values.byte_offset();
        if !text[end..].trim_matches([' ', '\t', '\r', '\n']).is_empty() {
            flaws.push(Flaw::TrailingBytes(end));
        }
        Ok((fields, flaws))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let field = self.0.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name));
        field.map(|(_, json)| json.as_str())
    }

    /// Whether the field is there, and is more than `null` or `{}`.
    pub(super) fn has_content(&self, name: &str) -> bool {
        self.get(name).is_some_and(|json| {
            serde_json::from_str::<Option<Self>>(json)
                .map_or(true, |inner| inner.is_some_and(|inner| !inner.is_empty()))
        })
    }

    /// A field that is absent or `null` has its zero value.
    pub(super) fn take<T: DeserializeOwned + Default>(&mut self, name: &str) -> Result<T, String> {
        let value = serde_json::from_str::<Option<T>>(self.get(name).unwrap_or("null"));
        let value = value.map_err(|_| format!("\"{name}\" holds the wrong kind of value"))?;
        self.remove(name);
        Ok(value.unwrap_or_default())
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.0.retain(|(key, _)| !key.eq_ignore_ascii_case(name));
    }

    pub(super) fn with(mut self, name: &str, value: &impl Serialize) -> Self {
        self.0.push((name.to_owned(), to_json(value)));
        self
    }

    pub(super) fn followed_by(mut self, others: &Self) -> Self {
        self.0.extend_from_slice(&others.0);
        self
    }
}

pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("keys are strings or numbers, and raw values were parsed")
}

/// Like Go, this mends bad UTF-8 instead of refusing it.
fn decode(bytes: &[u8]) -> String {
    let unit = match bytes {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return String::from_utf8_lossy(bytes).into_owned(),
    };
    let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16_lossy(&units)
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::{Error, SerializeMap};
        let mut map = serializer.serialize_map(Some(self.0.len()))?;
        for (key, json) in &self.0 {
            let value: &RawValue = serde_json::from_str(json).map_err(S::Error::custom)?;
            map.serialize_entry(key, value)?;
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<String, Box<RawValue>>()? {
            self.0.push((key, value.get().to_owned()));
        }
        Ok(self)
    }
}
