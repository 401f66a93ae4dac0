//! Documents that would pass as objects of an unknown kind, and hide the objects that were meant.

use kubefit_model::{Kind, decode};

use crate::item::Item;
use crate::unreadable::is_stored;
use crate::{Error, infer, sniff};
use kubefit_model::json;

pub fn refuse(item: Item<'_>, kind: &str, api_version: Option<&str>) -> Result<(), Error> {
    let is_in = |group: &str| api_version.is_none_or(|version| version.starts_with(group));
    let error = match kind {
        "Kustomization" if is_in("kustomize.config.k8s.io/") => sniff::kustomization(),
        "Template" if item.field("objects").is_some() && !is_stored(item) => {
            Error::new("this is an OpenShift template; render it first").help("use `oc process`")
        }
        "Status" if is_in("v1") && item.field("code").is_some() => {
            let message = json::text_at(item.json, &["message"]).unwrap_or_default();
            Error::new(format!("this is an error from the API server, not objects: {message}"))
        }
        _ if sniff::has_hole(kind.as_bytes())
            || api_version.is_some_and(|version| sniff::has_hole(version.as_bytes())) =>
        {
            Error::template()
        }
        _ => match infer::kind_named(kind) {
            Some(meant) if !matches!(decode::kind_of(api_version, meant), Kind::Other { .. }) => {
                Error::new(format!("{kind:?} is not a kind")).help(format!("write {meant}"))
            }
            _ if is_misspelled(item, kind, api_version) => {
                let version = api_version.unwrap_or_default();
                Error::new(format!("{version} has no kind {kind:?}")).help("check its spelling")
            }
            _ => return Ok(()),
        },
    };
    Err(error.at(item.field("kind").unwrap_or(item).place))
}

/// Only a custom resource, whose group has a dot, can be an unknown kind that holds pods.
fn is_misspelled(item: Item<'_>, kind: &str, api_version: Option<&str>) -> bool {
    let holds_pods = ["containers", "template", "jobTemplate"]
        .iter()
        .any(|key| json::get(item.json, &["spec", key]).is_some());
    api_version.is_some_and(|version| !version.contains('.'))
        && item.has_name()
        && (holds_pods || !kind.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}
