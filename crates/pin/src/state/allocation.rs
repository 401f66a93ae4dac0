//! The files in which the kubelet records each pod's resources, for resizing in place.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::IgnoredAny;

use super::checksum::{self, Checksum};
use super::fields::{Fields, to_json};
use super::{Parsed, StateError};
use kubefit_model::CollectSorted;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocationLayout {
    /// Up to 1.31. Its checksum covers how quantities stood in memory, which JSON loses.
    Bare,
    /// Since 1.32: the content is a string, under a checksum of that string.
    Wrapped,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AllocationState {
    pub layout: AllocationLayout,
    /// The UIDs of the pods that it lists.
    pub pods: BTreeSet<String>,
    /// The content of a wrapped file, as JSON.
    pub data: String,
    unknown: Fields,
}

impl AllocationState {
    /// The file up to 1.32, then the two since 1.33.
    pub const FILES: [&str; 3] =
        ["pod_status_manager_state", "allocated_pods_state", "actuated_pods_state"];

    pub fn parse(bytes: &[u8]) -> Result<Parsed<Self>, StateError> {
        let (mut unknown, flaws) = Fields::of_file(bytes)?;
        let stored = unknown.take("checksum").map_err(StateError::Damaged)?;
        if unknown.get("version").is_some() {
            return Err(StateError::UnknownLayout("it has a \"version\"".to_owned()));
        }
        let (state, checksum) = if unknown.get("data").is_some() {
            let data: String = unknown.take("data").map_err(StateError::UnknownLayout)?;
            let checksum = Checksum::compare(stored, checksum::of_text(&data));
            let pods = serde_json::from_str(&data)
                .map_err(|cause| format!("\"data\": {cause}"))
                .and_then(|mut content| take_pods(&mut content))
                .map_err(match checksum {
                    Checksum::Holds => StateError::UnknownLayout,
                    _ => StateError::Damaged,
                })?;
            (Self { layout: AllocationLayout::Wrapped, pods, data, unknown }, checksum)
        } else {
            let pods = take_pods(&mut unknown).map_err(StateError::UnknownLayout)?;
            unknown.remove("resizeStatusEntries");
            if !unknown.is_empty() {
                return Err(StateError::UnknownLayout("it has no \"data\"".to_owned()));
            }
            let (layout, data) = (AllocationLayout::Bare, String::new());
            (Self { layout, pods, data, unknown }, Checksum::CannotTell)
        };
        Ok(Parsed { state, checksum, flaws, older_half: None })
    }

    /// The file, with its content as it was read.
    pub fn encode(&self) -> Result<Vec<u8>, StateError> {
        if self.layout == AllocationLayout::Bare {
            return Err(StateError::UnknownLayout("its checksum cannot be computed".to_owned()));
        }
        let checksum = checksum::of_text(&self.data);
        let file = Fields::default().with("data", &self.data).with("checksum", &checksum);
        Ok(to_json(&file.followed_by(&self.unknown)).into_bytes())
    }
}

fn take_pods(content: &mut Fields) -> Result<BTreeSet<String>, String> {
    let mut pods: BTreeMap<String, IgnoredAny> = content.take("entries")?;
    pods.append(&mut content.take("allocationEntries")?);
    Ok(pods.into_keys().collect_sorted())
}
