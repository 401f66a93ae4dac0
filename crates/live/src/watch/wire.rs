//! The envelopes in which objects arrive.

use kubefit_model::Text;
use kubefit_model::protobuf::{Encoding, find, unwrapped};
use serde::Deserialize;
use serde::de::value::StrDeserializer;
use serde_json::value::RawValue;

#[derive(Deserialize)]
pub struct Page<'a> {
    pub metadata: Metadata,
    #[serde(borrow)]
    pub items: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub namespace: Text,
    pub name: Text,
    pub resource_version: Text,
    #[serde(rename = "continue")]
    pub next_page: Text,
}

/// Reads just the identity of any object.
pub fn metadata(json: &[u8]) -> serde_json::Result<Metadata> {
    #[derive(Deserialize)]
    struct Any {
        metadata: Metadata,
    }
    serde_json::from_slice(json).map(|Any { metadata }| metadata)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

/// Splits one line of a watch into its type and its object.
pub fn watch_event(line: &[u8]) -> serde_json::Result<(EventType, &[u8])> {
    #[derive(Deserialize)]
    struct Envelope<'a> {
        r#type: EventType,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    // The API server's own layout, recognised without a pass over the object.
    for (change, start) in [
        (EventType::Modified, br#"{"type":"MODIFIED","object":"#.as_slice()),
        (EventType::Added, br#"{"type":"ADDED","object":"#),
    ] {
        if let Some(object) = line.strip_prefix(start).and_then(|rest| rest.strip_suffix(b"}")) {
            return Ok((change, object));
        }
    }
    let Envelope { r#type, object } = serde_json::from_slice(line)?;
    Ok((r#type, object.get().as_bytes()))
}

/// As [`watch_event`], for an event in protobuf.
pub fn protobuf_event(encoding: Encoding, event: &[u8]) -> Option<(EventType, Vec<u8>)> {
    let name = StrDeserializer::<serde_json::Error>::new(str::from_utf8(find(event, 1)?).ok()?);
    let change = EventType::deserialize(name).ok()?;
    let encoding = if change == EventType::Error { Encoding::STATUS } else { encoding };
    Some((change, encoding.object_as_json(unwrapped(find(find(event, 2)?, 1)?)?)?))
}

/// Puts events in protobuf together. Each follows its length, in four bytes.
#[derive(Default)]
pub struct Frames {
    unfinished: Vec<u8>,
}

impl Frames {
    pub fn feed<E>(
        &mut self,
        chunk: &[u8],
        mut each: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.unfinished.extend_from_slice(chunk);
        let mut rest = self.unfinished.as_slice();
        while let Some((length, after)) = rest.split_first_chunk()
            && let Some((event, after)) =
                after.split_at_checked(u32::from_be_bytes(*length) as usize)
        {
            each(event)?;
            rest = after;
        }
        let taken = self.unfinished.len() - rest.len();
        self.unfinished.drain(..taken);
        Ok(())
    }
}

/// Puts lines together from the pieces in which they arrive.
#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    pub fn feed<E>(
        &mut self,
        mut chunk: &[u8],
        mut each: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        while let Some(end) = memchr::memchr(b'\n', chunk) {
            let mut line = &chunk[..end];
            if !self.unfinished.is_empty() {
                self.unfinished.extend_from_slice(line);
                line = &self.unfinished;
            }
            if !line.trim_ascii().is_empty() {
                each(line)?;
            }
            self.unfinished.clear();
            chunk = &chunk[end + 1..];
        }
        self.unfinished.extend_from_slice(chunk);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_is_read_in_any_layout() {
        for line in
            [r#"{"type":"ADDED","object":{"a":1}}"#, r#"{"object": {"a":1}, "type": "ADDED"} "#]
        {
            assert_eq!(
                watch_event(line.as_bytes()).unwrap(),
                (EventType::Added, &br#"{"a":1}"#[..])
            );
        }
    }

    #[test]
    fn lines_are_the_same_however_the_stream_is_cut() {
        let stream = b"first\n\nsecond line\nthird\nunfinish";
        for size in 1..=stream.len() {
            let (mut lines, mut seen) = (Lines::default(), Vec::new());
            for chunk in stream.chunks(size) {
                let keep = |line: &[u8]| String::from_utf8(line.into()).map(|it| seen.push(it));
                lines.feed(chunk, keep).unwrap();
            }
            assert_eq!(seen, ["first", "second line", "third"]);
        }
    }
}
