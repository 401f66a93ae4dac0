//! Writes the fields that `decode` reads as JSON, and skips the others by their length.
//!
//! That is about a tenth of a production pod. A decoder of its own would save one pass over that
//! tenth, and would have to repeat every rule of the other.

use std::io::Write;

use super::schema::{self, Schema, Type};
use super::{Value, find, next_field};
use crate::{ANNOTATION_PREFIX, Kind, WorkloadKind};

/// Of others' annotations, only short values are ever read.
const LONGEST_ANNOTATION: usize = 512;

/// How to read a kind of object in protobuf.
#[derive(Clone, Copy)]
pub struct Encoding(Schema);

impl Encoding {
    pub const STATUS: Self = Self(schema::STATUS);

    /// For the kinds that are large or many. A ReplicaSet's template hash covers only what is read.
    pub fn of(kind: &Kind) -> Option<Self> {
        Some(Self(match kind {
            Kind::Pod => schema::POD,
            Kind::Node => schema::NODE,
            Kind::Workload(WorkloadKind::ReplicaSet) => schema::REPLICA_SET,
            Kind::Pvc => schema::CLAIM,
            _ => return None,
        }))
    }

    /// `None` if the message is malformed.
    pub fn object_as_json(self, object: &[u8]) -> Option<Vec<u8>> {
        let mut json = Json(Vec::with_capacity(2048));
        json.message(object, self.0).map(|()| json.0)
    }

    pub fn list_as_json(self, mut list: &[u8]) -> Option<Vec<u8>> {
        let mut json = Json(br#"{"metadata":"#.to_vec());
        json.message(find(list, 1)?, schema::LIST_METADATA)?;
        json.0.extend(br#","items":["#);
        while !list.is_empty() {
            if let (2, Value::Bytes(item)) = next_field(&mut list)? {
                json.message(item, self.0)?;
                json.0.push(b',');
            }
        }
        json.close(b']');
        json.close(b'}');
        Some(json.0)
    }
}

struct Json(Vec<u8>);

impl Json {
    fn message(&mut self, message: &[u8], schema: Schema) -> Option<()> {
        self.0.push(b'{');
        self.fields(message, schema).map(|()| self.close(b'}'))
    }

    /// Each ends in a comma. The API server writes the entries of a list or a map one after another.
    fn fields(&mut self, mut message: &[u8], schema: Schema) -> Option<()> {
        let mut open: Option<(u32, u8)> = None;
        while !message.is_empty() {
            let (number, value) = next_field(&mut message)?;
            let Some((_, name, own)) = schema.iter().find(|field| field.0 == number) else {
                continue;
            };
            let own = match (own, value) {
                (Type::Text | Type::Time, Value::Bytes([])) => continue,
                (Type::Only(passes, _), Value::Bytes(bytes)) if !passes(bytes) => continue,
                (Type::Only(_, inner), _) => inner,
                _ => own,
            };
            self.end_field(open.take_if(|(open, _)| *open != number));
            if let (Type::Inline(schema), Value::Bytes(bytes)) = (own, value) {
                self.fields(bytes, schema)?;
                continue;
            }
            if open.is_none() {
                self.0.push(b'"');
                self.0.extend_from_slice(name.as_bytes());
                self.0.extend_from_slice(b"\":");
                let brackets = match own {
                    Type::List(_) => Some(b"[]"),
                    Type::Labels | Type::Annotations | Type::Resources => Some(b"{}"),
                    _ => None,
                };
                self.0.extend(brackets.map(|[opening, _]| opening));
                open = brackets.map(|&[_, closing]| (number, closing));
            }
            self.value(own, value)?;
            self.0.push(b',');
        }
        self.end_field(open);
        Some(())
    }

    fn end_field(&mut self, open: Option<(u32, u8)>) {
        if let Some((_, closing)) = open {
            self.close(closing);
            self.0.push(b',');
        }
    }

    /// For a list or a map, one entry.
    fn value(&mut self, own: &Type, value: Value) -> Option<()> {
        match (own, value) {
            (Type::Text | Type::TextEvenIfEmpty, Value::Bytes(text)) => self.text(text),
            (Type::Integer, Value::Number(number)) => {
                serde_json::to_writer(&mut self.0, &(number as i64)).ok()
            }
            (Type::Flag, Value::Number(flag)) => {
                serde_json::to_writer(&mut self.0, &(flag != 0)).ok()
            }
            (Type::Time, Value::Bytes(mut time)) => {
                let (1, Value::Number(seconds)) = next_field(&mut time)? else { return None };
                let time = jiff::Timestamp::from_second(seconds as i64).unwrap_or_default();
                write!(self.0, "\"{time}\"").ok()
            }
            (Type::Quantity, Value::Bytes(quantity)) => self.text(find(quantity, 1)?),
            (Type::Labels | Type::Annotations | Type::Resources, Value::Bytes(entry)) => {
                let [key, value] = [1, 2].map(|number| find(entry, number).unwrap_or_default());
                self.text(key)?;
                self.0.push(b':');
                let is_unread = value.len() > LONGEST_ANNOTATION
                    && !key.starts_with(ANNOTATION_PREFIX.as_bytes());
                match own {
                    Type::Resources => self.value(&Type::Quantity, Value::Bytes(value)),
                    Type::Annotations if is_unread => self.text(b""),
                    _ => self.text(value),
                }
            }
            (Type::Message(schema), Value::Bytes(message)) => self.message(message, schema),
            (Type::List(item), _) => self.value(item, value),
            _ => None,
        }
    }

    fn text(&mut self, text: &[u8]) -> Option<()> {
        let needs_escape =
            |any: bool, &byte: &u8| any | (byte < b' ') | (byte == b'"') | (byte == b'\\');
        if text.iter().fold(false, needs_escape) {
            return serde_json::to_writer(&mut self.0, &String::from_utf8_lossy(text)).ok();
        }
        self.0.push(b'"');
        self.0.extend_from_slice(text);
        self.0.push(b'"');
        Some(())
    }

    fn close(&mut self, closing: u8) {
        self.0.pop_if(|last| *last == b',');
        self.0.push(closing);
    }
}
