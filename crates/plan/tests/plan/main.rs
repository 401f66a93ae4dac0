//! `plan` and `explain`, asked about small clusters written as YAML.

mod capacity;
mod control_plane;
mod devices;
mod doubts;
mod expansion;
mod explain;
mod fixes;
mod gangs;
mod luck;
mod manifests;
mod numa;
mod outages;
mod preemption;
mod purchase;
mod quotas;
mod releases;
mod rollouts;
mod shrink;
mod sizing;
mod storage;
mod stored;
mod unlisted;
mod updates;
