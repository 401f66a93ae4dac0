//! The one KubeSchedulerConfiguration in a file.

use std::path::Path;

use kubefit_model::{SchedulerConfig, decode};

use crate::item::{Header, OwnedItem, Piece};
use crate::limits::ByteLimit;
use crate::text::Window;
use crate::{Error, documents, source};

const KIND: &str = "KubeSchedulerConfiguration";

pub fn read(path: &Path) -> Result<SchedulerConfig, Error> {
    if !source::is_stdin(path) && path.is_dir() {
        return Err(Error::new(format!("this is a folder, not a {KIND} file")));
    }
    let mut reader = ByteLimit::default().meter(source::open(path)?.0);
    let (mut found, mut first) = (None, None);
    documents::split(&mut Window::open(&mut reader)?, &mut |piece| {
        let Piece::Item(item) = piece else { return Ok(()) };
        if Header::of(item.json).kind.as_deref() == Some(KIND) {
            if found.replace(OwnedItem::new(item)).is_some() {
                let error = Error::new(format!("the file holds a second {KIND}"));
                return Err(error.at(item.place).help("list all the profiles in one"));
            }
        } else if item.json.starts_with(b"{") {
            first.get_or_insert_with(|| OwnedItem::new(item));
        }
        Ok(())
    })?;
    // The decoder says best what is wrong with a document of another kind.
    let document =
        found.or(first).ok_or_else(|| Error::new(format!("the file holds no {KIND}")))?;
    document.item().decode(decode::scheduler_config)
}
