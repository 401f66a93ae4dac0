//! One thing that must be written, and seen to hold, before a pod is bound.

use std::time::Duration;

use kubefit_model::{Key, Node, Profile, Text};

use crate::Cluster;
use crate::scheduler::{ClaimWrite, Decision, VolumeWrite};

#[derive(Clone, PartialEq, Eq)]
pub(in crate::scheduler) enum Write {
    Volume(Box<VolumeWrite>),
    Claim(Box<ClaimWrite>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Progress {
    Unwritten,
    Written,
    Bound,
}

pub(super) enum Fault {
    /// The provisioner took the node off the claim, which asks for another.
    GaveUp(Text),
    Other(String),
}

pub(super) trait Step: Send {
    /// Its plugin and its work, as kube-scheduler's errors name them.
    fn heading(&self) -> &'static str;

    /// From its write to its end.
    fn timeout(&self, profile: &Profile) -> Duration;

    fn write(&self, cluster: &Cluster) -> Write;

    fn set_written(&mut self, is_written: bool);

    /// Judged only by what the API server has shown.
    fn progress(&mut self, cluster: &Cluster, node: &Node) -> Result<Progress, Fault>;

    /// The object that is written, and that carries the reservation until then.
    fn written_key(&self) -> Key;

    /// That one, and any other whose changes bear on it.
    fn followed(&self, _cluster: &Cluster) -> Vec<Key> {
        vec![self.written_key()]
    }

    /// Though it is done, the watch may not show the written object yet.
    fn keeps_reservation(&self) -> bool {
        false
    }

    /// It has something made on the node, which cannot be taken back.
    fn provisions(&self) -> bool {
        false
    }

    fn ties_to(&self, _cluster: &Cluster, _node: &Text) -> bool {
        false
    }

    /// What frees the pod to go elsewhere, once this step has failed.
    fn undoing(&self, _cluster: &Cluster) -> Option<Decision> {
        None
    }
}
