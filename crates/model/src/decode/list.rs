//! One page of a typed list, as the API server sends it.

use super::fault::Read;
use super::reader::{Reader, fields};
use super::{Options, as_text, read_value};
use crate::{Kind, Object, Text};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct ListMetadata {
    pub version: Text,
    /// The `continue` token; empty on the last page.
    pub next_page: Text,
}

/// Decodes the items in the same pass that finds them. `None` if anything is wrong: the caller
/// then splits the list, and learns from [`super::object`] which item is bad and why.
pub fn list(kind: &Kind, json: &[u8]) -> Option<(Vec<Object>, ListMetadata)> {
    read_list(&mut Reader::new(&as_text(json)), kind).ok()
}

fn read_list(r: &mut Reader, kind: &Kind) -> Read<(Vec<Object>, ListMetadata)> {
    let (mut objects, mut metadata) = (Vec::new(), ListMetadata::default());
    let options = Options::default();
    fields!(r {
        "metadata" => fields!(r {
            "resourceVersion" => metadata.version = r.text()?,
            "continue" => metadata.next_page = r.text()?,
        }),
        "items" => r.items(|r| read_value(r, kind, &options).map(|object| objects.push(object)))?,
    });
    r.finish().map(|()| (objects, metadata))
}
