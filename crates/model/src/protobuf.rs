//! Protobuf's wire format, and the envelope in which Kubernetes sends an object in it.

mod json;
mod schema;

pub use self::json::Encoding;

pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
const MAGIC: &[u8] = b"k8s\0";
/// The envelope's field for the object.
const RAW: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

/// Takes the next field off the front of a message. `None` if that is cut short or malformed.
#[inline]
pub fn next_field<'a>(message: &mut &'a [u8]) -> Option<(u32, Value<'a>)> {
    let tag = varint(message)?;
    let length = match tag & 7 {
        0 => return Some(((tag >> 3) as u32, Value::Number(varint(message)?))),
        1 => 8,
        2 => varint(message)?.try_into().ok()?,
        5 => 4,
        _ => return None,
    };
    Some(((tag >> 3) as u32, Value::Bytes(message.split_off(..length)?)))
}

#[inline]
fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// The first of that number, if it is a string or a message.
pub fn find(mut message: &[u8], number: u32) -> Option<&[u8]> {
    std::iter::from_fn(|| next_field(&mut message)).find_map(|field| match field {
        (own, Value::Bytes(bytes)) if own == number => Some(bytes),
        _ => None,
    })
}

/// A field that is a string or a message.
pub fn field(number: u32, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = varints([u64::from(number) << 3 | 2, content.as_ref().len() as u64]);
    bytes.extend_from_slice(content.as_ref());
    bytes
}

/// A field that is a whole number or a boolean.
pub fn number(number: u32, value: u64) -> Vec<u8> {
    varints([u64::from(number) << 3, value])
}

fn varints(values: [u64; 2]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for mut value in values {
        while value >= 0x80 {
            bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        bytes.push(value as u8);
    }
    bytes
}

/// The object in an envelope; `None` if this is not one.
pub fn unwrapped(envelope: &[u8]) -> Option<&[u8]> {
    find(envelope.strip_prefix(MAGIC)?, RAW)
}

/// The envelope with more fields in its object. They replace single values, and add to lists.
pub fn merged(envelope: &[u8], fields: &[u8]) -> Option<Vec<u8>> {
    Some([envelope, &field(RAW, [unwrapped(envelope)?, fields].concat())].concat())
}
