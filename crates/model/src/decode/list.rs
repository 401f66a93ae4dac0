//! One page of a typed list, as the API server sends it.

use super::fault::Read;
use super::reader::{Reader, fields};
use super::{Error, Options, as_text, object, read_value};
use crate::{Kind, Object, Text};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct ListMetadata {
    pub version: Text,
    /// The `continue` token; empty on the last page.
    pub next_page: Text,
}

/// Decodes the items in the same pass that finds them. A bad item spoils no other: `each` gets
/// its error and its JSON.
pub fn list(
    kind: &Kind,
    json: &[u8],
    mut each: impl FnMut(Result<Object, (Error, &[u8])>),
) -> Result<ListMetadata, Error> {
    let json = as_text(json);
    let options = Options::default();
    let mut item = |r: &mut Reader| {
        let start = r.clone();
        if let Ok(object) = read_value(r, kind, &options) {
            each(Ok(object));
            return Ok(());
        }
        *r = start.clone();
        r.skip()?;
        let json = start.up_to(r.offset()).as_bytes();
        each(object(kind, json, &options).map_err(|error| (error, json)));
        Ok(())
    };
    let mut page = |r: &mut Reader| -> Read<ListMetadata> {
        let mut metadata = ListMetadata::default();
        fields!(r {
            "metadata" => fields!(r {
                "resourceVersion" => metadata.version = r.text()?,
                "continue" => metadata.next_page = r.text()?,
            }),
            "items" => r.items(&mut item)?,
        });
        r.finish().map(|()| metadata)
    };
    page(&mut Reader::new(&json))
        .map_err(|fault| fault.explain(&json, format!("{}List", kind.name())))
}
