//! The one KubeletConfiguration in a file: bare, among kubeadm's other documents, in kubeadm's
//! ConfigMap, or as a kubelet's `/configz` serves it.

use std::io::Read;
use std::path::Path;

use kubefit_model::{KubeletConfig, decode};

use crate::item::{Header, Item, Piece};
use crate::limits::ByteLimit;
use crate::text::Window;
use crate::{Error, documents, source};
use kubefit_model::json;

const KIND: &str = "KubeletConfiguration";
const FIELDS_THAT_TELL: [&str; 3] =
    ["cpuManagerPolicy", "memoryManagerPolicy", "reservedSystemCPUs"];

pub fn read(path: &Path) -> Result<KubeletConfig, Error> {
    if !source::is_stdin(path) && path.is_dir() {
        return Err(Error::new(format!("this is a folder, not a {KIND} file")));
    }
    find(&mut ByteLimit::default().meter(source::open(path)?.0), true)?.ok_or_else(|| {
        Error::new(format!("the file holds no {KIND}"))
            .help("give the file that the kubelet's --config names, or the output of its /configz")
    })
}

fn find(reader: &mut dyn Read, opens_maps: bool) -> Result<Option<KubeletConfig>, Error> {
    let mut found = None;
    documents::split(&mut Window::open(reader)?, &mut |piece| {
        let Piece::Item(item) = piece else { return Ok(()) };
        if let Some(config) = config_in(item, opens_maps)?
            && found.replace(config).is_some()
        {
            let error = Error::new(format!("the file holds a second {KIND}"));
            return Err(error.at(item.place).help("keep only the one that this node uses"));
        }
        Ok(())
    })?;
    Ok(found)
}

fn config_in(item: Item<'_>, opens_maps: bool) -> Result<Option<KubeletConfig>, Error> {
    let decoded = |item: Item<'_>| item.decode(decode::kubelet_config).map(Some);
    match Header::of(item.json).kind.as_deref() {
        Some(KIND) => decoded(item),
        Some("ConfigMap") if opens_maps => match json::text_at(item.json, &["data", "kubelet"]) {
            Some(text) => find(&mut text.as_bytes(), false)
                .map_err(|error| error.context(Some("counted from data.kubelet".into()))),
            None => Ok(None),
        },
        None if FIELDS_THAT_TELL.iter().any(|key| item.field(key).is_some()) => decoded(item),
        None => item.field("kubeletconfig").map_or(Ok(None), decoded),
        Some(_) => Ok(None),
    }
}
