//! PodGroups, in the three APIs by which training jobs ask to start whole or not at all.

use crate::{Key, Kind, PodShape, Text};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum GroupApi {
    #[default]
    Kubernetes,
    SchedulerPlugins,
    Volcano,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodGroup {
    pub api: GroupApi,
    pub namespace: Text,
    pub name: Text,
    pub version: u64,
    /// How many must run together, less those that have succeeded.
    pub min_members: usize,
    /// Volcano's `minTaskMember`.
    pub min_by_task: Vec<(Text, usize)>,
    /// All its members must be on nodes with one value of this label.
    pub topology_key: Option<Text>,
    /// What it asks for and kubefit lacks, each with whether it must not start without that.
    pub unsupported: Vec<(String, bool)>,
    /// Volcano's controller makes no pods until a scheduler moves its phase on.
    pub awaits_admission: bool,
}

/// How a pod names its PodGroup.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Membership {
    pub api: GroupApi,
    /// Empty where a Workload or the Job controller defines the group, which is not modelled.
    pub name: Text,
    /// Volcano's name for its role.
    pub task: Text,
}

impl PodGroup {
    pub fn key(&self) -> Key {
        Key::new(Kind::PodGroup(self.api), self.namespace.clone(), self.name.clone())
    }

    /// For the list of what is unsupported.
    pub(crate) fn describe_queue(name: &str) -> String {
        format!("the queue {name:?}, with its quota")
    }
}

impl PodShape {
    pub fn group(&self) -> Option<Key> {
        let Membership { api, name, .. } = self.spec.group.as_deref()?;
        Some(Key::new(Kind::PodGroup(*api), self.namespace.clone(), name.clone()))
    }
}
