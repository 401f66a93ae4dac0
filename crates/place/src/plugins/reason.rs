//! What every plugin tells about each of its reasons.

use std::borrow::Cow;

use kubefit_model::{Plugin, Text};

/// What a reason depends on, and so what could overcome it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReasonKind {
    /// The node or the pod as they are, whatever else runs.
    Node,
    Resources,
    /// Some other pod, on the node or in its topology domain.
    OtherPod,
    /// The absence of other pods, which may yet come.
    AbsentPods,
    Storage,
    Devices,
}

pub trait PluginReason {
    /// `None` for what stops a pod before the plugins see it, and for what only a kubelet checks.
    fn plugin(&self) -> Option<Plugin>;

    fn kind(&self) -> ReasonKind;

    /// As kube-scheduler words it.
    fn message(&self) -> Cow<'static, str>;

    /// The names and numbers that kube-scheduler leaves out.
    fn detail(&self) -> String;

    /// Whether evicting pods from the node could remove it.
    fn may_yield_to_preemption(&self) -> bool {
        self.kind() == ReasonKind::OtherPod
    }

    /// What has run out, if more replicas can use it up.
    fn scarce(&self) -> Option<&str> {
        None
    }

    /// Nodes are counted together where this is equal, and so is their plugin.
    fn group(&self) -> Text {
        match self.message() {
            Cow::Borrowed(message) => Text::new_static(message),
            Cow::Owned(message) => message.into(),
        }
    }
}
