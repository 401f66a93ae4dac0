//! The two records that `kubefit snapshot` puts around a cluster's objects.

use kubefit_model::{
    Kind, SNAPSHOT_END, SNAPSHOT_START, SNAPSHOT_VERSION, SNAPSHOT_VERSION_1, Version, decode,
};
use serde::Deserialize;

use crate::error::{Error, Place};
use crate::item::Item;

/// What the records of one file have said so far.
#[derive(Default)]
pub struct Frame {
    /// Where the snapshot starts whose end is still to come.
    open: Option<Place>,
    unlisted: Vec<Kind>,
    pub has_version_1: bool,
    pub server_version: Option<Version>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct End {
    unlisted: Vec<Unlisted>,
    #[serde(default)]
    kubernetes_version: serde_json::Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Unlisted {
    api_version: String,
    kind: String,
}

impl Frame {
    pub fn take(&mut self, item: Item<'_>, api_version: &str, kind: &str) -> Result<(), Error> {
        let refuse = |error: Error| Err(error.at(item.place));
        self.has_version_1 |= api_version == SNAPSHOT_VERSION_1;
        if ![SNAPSHOT_VERSION_1, SNAPSHOT_VERSION].contains(&api_version) {
            let cause = format!(
                "this snapshot has the format {api_version}, and this kubefit reads only \
                 {SNAPSHOT_VERSION_1} and {SNAPSHOT_VERSION}"
            );
            return refuse(Error::new(cause).help("use a newer kubefit, or take it with this one"));
        }
        match (kind, self.open.take()) {
            (SNAPSHOT_START, None) => self.open = Some(item.place),
            (SNAPSHOT_START, Some(start)) => return Err(no_end(start)),
            (SNAPSHOT_END, None) => return refuse(Error::cut_short("the snapshot has no start")),
            (SNAPSHOT_END, Some(_)) => {
                let Ok(End { unlisted, kubernetes_version }) = serde_json::from_slice(item.json)
                else {
                    return refuse(Error::new(
                        "`unlisted` must be a list, with an `apiVersion` and a `kind` in each item",
                    ));
                };
                let kind = |it: &Unlisted| match it.kind.as_str() {
                    // The HorizontalPodAutoscalers that KEDA has made of them are there all the same.
                    "ScaledObject" => {
                        Kind::Other { group: "keda.sh".into(), kind: it.kind.as_str().into() }
                    }
                    _ => decode::kind_of(Some(&it.api_version), &it.kind),
                };
                let version = kubernetes_version.as_str().and_then(|text| text.parse().ok());
                self.server_version = self.server_version.max(version);
                self.unlisted.extend(unlisted.iter().map(kind));
            }
            _ => return refuse(Error::new(format!("{api_version} has no kind {kind:?}"))),
        }
        Ok(())
    }

    /// The kinds that could not be listed, if every snapshot in the file is whole.
    pub fn finish(self) -> Result<Vec<Kind>, Error> {
        self.open.map_or(Ok(self.unlisted), |start| Err(no_end(start)))
    }
}

fn no_end(start: Place) -> Error {
    Error::cut_short(&format!("the snapshot that starts here has no {SNAPSHOT_END}")).at(start)
}
