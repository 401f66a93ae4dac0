//! The files in which the kubelet records the devices of pods: by claim, and by device plugin.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::checksum::{self, GoType};
use super::fields::to_json;
use super::{Checksum, Fields, Parsed, StateError};

/// `dra_manager_state`, as it is written since 1.32.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClaimState {
    /// Its content as JSON. An earlier layout has none.
    pub data: Option<String>,
}

impl ClaimState {
    pub const FILE: &str = "dra_manager_state";

    pub fn parse(bytes: &[u8]) -> Result<Parsed<Self>, StateError> {
        let (mut fields, flaws) = Fields::of_file(bytes)?;
        let data: Option<String> = fields.take("Data").map_err(StateError::Damaged)?;
        let stored: Option<u32> = fields.take("Checksum").map_err(StateError::Damaged)?;
        let checksum = match (&data, stored) {
            // The kubelet decodes into an empty checkpoint, whose own checksum then stands.
            (None, None) => Checksum::Skipped,
            (data, stored) => {
                let computed = crc32fast::hash(data.as_deref().unwrap_or_default().as_bytes());
                Checksum::compare(stored.unwrap_or(0).into(), computed.into())
            }
        };
        if let (Some(data), Checksum::Holds) = (&data, checksum) {
            serde_json::from_str::<Fields>(data)
                .map_err(|cause| StateError::Damaged(format!("\"Data\": {cause}")))?;
        }
        Ok(Parsed { state: Self { data }, checksum, flaws, older_half: None })
    }

    pub fn encode(data: &str) -> Vec<u8> {
        let file = Fields::default()
            .with("Data", &data)
            .with("Checksum", &crc32fast::hash(data.as_bytes()));
        to_json(&file).into_bytes()
    }
}

/// The device plugins' checkpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceState {
    /// The NUMA nodes of each container's devices, by pod UID and name. A device may have none.
    pub numa_nodes: BTreeMap<(String, String), BTreeSet<u32>>,
    fields: Fields,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "PodUID")]
    pod: String,
    #[serde(rename = "ContainerName")]
    container: String,
    #[serde(rename = "DeviceIDs")]
    devices: Option<BTreeMap<i64, serde::de::IgnoredAny>>,
}

const TEXTS: GoType = GoType::List(&GoType::Text);
const ENTRY: GoType = GoType::Struct(&[
    ("PodUID", "PodUID:(string)", GoType::Text),
    ("ContainerName", "ContainerName:(string)", GoType::Text),
    ("ResourceName", "ResourceName:(string)", GoType::Text),
    ("DeviceIDs", "DeviceIDs:(checkpoint.DevicesPerNUMA)", GoType::MapByNumber(&TEXTS)),
    ("AllocResp", "AllocResp:([]uint8)", GoType::Bytes),
]);
const DATA: GoType = GoType::Struct(&[
    ("PodDeviceEntries", "PodDeviceEntries:([]checkpoint.PodDevicesEntry)", GoType::List(&ENTRY)),
    ("RegisteredDevices", "RegisteredDevices:(map[string][]string)", GoType::Map(&TEXTS)),
]);

impl DeviceState {
    pub const FILE: &str = "device-plugins/kubelet_internal_checkpoint";

    pub fn parse(bytes: &[u8]) -> Result<Parsed<Self>, StateError> {
        let (fields, flaws) = Fields::of_file(bytes)?;
        let stored = fields.clone().take("Checksum").map_err(StateError::Damaged)?;
        let computed = checksum::of_value(
            "checkpoint.checkpointData",
            DATA,
            fields.get("Data").unwrap_or("null"),
        );
        let mut data: Fields = fields.clone().take("Data").map_err(StateError::Damaged)?;
        let entries: Vec<Entry> =
            data.take("PodDeviceEntries").map_err(StateError::UnknownLayout)?;
        let mut numa_nodes = BTreeMap::<_, BTreeSet<u32>>::new();
        for Entry { pod, container, devices } in entries {
            let nodes =
                devices.unwrap_or_default().into_keys().filter_map(|node| u32::try_from(node).ok());
            numa_nodes.entry((pod, container)).or_default().extend(nodes);
        }
        let checksum = Checksum::compare(stored, computed);
        Ok(Parsed { state: Self { numa_nodes, fields }, checksum, flaws, older_half: None })
    }

    /// The file as it was read, less what stood around its JSON.
    pub fn encode(&self) -> Vec<u8> {
        to_json(&self.fields).into_bytes()
    }
}
