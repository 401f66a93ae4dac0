//! `plan` and `explain`, asked about small clusters written as YAML.

mod doubts;
mod expansion;
mod explain;
mod fixes;
mod manifests;
mod numa;
mod preemption;
mod purchase;
mod quotas;
mod rollouts;
mod sizing;
mod storage;
mod unlisted;
mod updates;
