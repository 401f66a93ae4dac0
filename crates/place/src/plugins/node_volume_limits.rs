//! A node attaches only so many volumes of each CSI driver, and some drivers must be installed first.

use std::borrow::Cow;

use kubefit_model::{Plugin, Pod, PodVolume, Text};

use crate::plugins::reason::{PluginReason, ReasonKind};
use crate::search::{Filter, Objections, Scope, Setup, View};
use crate::state::{NodeId, State};
use crate::{Changes, Reason};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Attachable {
    driver: Text,
    /// The namespace of a claim whose volume is not known yet; `id` is then the claim's name.
    awaited_in: Option<Text>,
    id: Text,
}

struct Installed(Vec<Text>);

struct WithinLimits {
    /// The pod's, sorted and distinct.
    volumes: Vec<Attachable>,
    /// No node refuses while its pods name no more volumes than this, the new pod's included.
    least_room: usize,
}

pub(super) fn prepare(setup: &mut Setup<'_>) {
    let volumes = distinct(attachables(setup.state, setup.pod));
    let drivers = volumes.iter().map(|volume| &volume.driver);
    let required = Vec::from_iter(
        drivers
            .filter(|name| {
                setup.state.storage.driver(name).is_some_and(|driver| driver.must_be_installed)
            })
            .cloned(),
    );
    if setup.filters() && !required.is_empty() {
        setup.add_filter(Installed(required));
    }
    let rooms = volumes.iter().filter_map(|it| setup.state.storage.least_attach_room(&it.driver));
    if let Some(least_room) = rooms.min().filter(|_| setup.filters()) {
        setup.add_filter(WithinLimits { volumes, least_room });
    }
}

fn distinct(volumes: impl Iterator<Item = Attachable>) -> Vec<Attachable> {
    let mut volumes: Vec<Attachable> = volumes.collect();
    volumes.sort_unstable();
    volumes.dedup();
    volumes
}

fn attachables(state: &State, pod: &Pod) -> impl Iterator<Item = Attachable> {
    pod.spec().volumes.iter().filter_map(|volume| {
        if let PodVolume::Disk(disk) = volume {
            let driver = Text::new_static(disk.kind.csi_driver()?);
            return Some(Attachable {
                driver,
                awaited_in: None,
                id: kubefit_model::masked(&disk.id),
            });
        }
        let claim = state.storage.claim(pod.namespace(), &volume.claim_name(&pod.name)?)?;
        if let Some(volume) = claim.spec.volume.as_ref().and_then(|it| state.storage.volume(it)) {
            let handle = volume.handle.clone()?;
            return Some(Attachable { driver: handle.driver, awaited_in: None, id: handle.id });
        }
        let driver = state.storage.class(claim.class())?.driver().into();
        let awaited_in = Some(claim.namespace.clone());
        Some(Attachable { driver, awaited_in, id: claim.name.clone() })
    })
}

/// Volumes that are still attached to the node, whether or not a pod uses them.
fn attachments(state: &State, node: &Text) -> impl Iterator<Item = Attachable> {
    state.storage.attachments(node).filter_map(|attachment| {
        let id = state.storage.volume(attachment.volume.as_ref()?)?.handle.as_ref()?.id.clone();
        Some(Attachable { driver: attachment.driver.clone(), awaited_in: None, id })
    })
}

impl Filter for Installed {
    fn scope(&self) -> Scope {
        Scope::Node
    }

    fn queueing_hint(&self) -> Changes {
        Changes::STORAGE
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        let installed = view
            .state
            .storage
            .csi_node(&view.node(node).name)
            .map_or(&[][..], |node| &node.drivers);
        if let Some(driver) = self.0.iter().find(|driver| !installed.contains(driver)) {
            objections.raise(|| Reason::DriverMissing(DriverMissing(driver.clone())));
        }
    }
}

impl Filter for WithinLimits {
    fn scope(&self) -> Scope {
        Scope::Node
    }

    /// A pod that arrives with the same volume leaves nothing new to attach.
    fn queueing_hint(&self) -> Changes {
        Changes::POD_REMOVED | Changes::POD_ADDED | Changes::STORAGE
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        if view.state.nodes.volumes(node) + self.volumes.len() <= self.least_room {
            return;
        }
        let (state, name) = (view.state, &view.node(node).name);
        for (driver, limit) in state.storage.csi_node(name).iter().flat_map(|node| &node.limits) {
            let of_driver = |volume: &Attachable| volume.driver == *driver;
            let wanted = self.volumes.iter().filter(|volume| of_driver(volume));
            // Most nodes are far from the limit, and their pods need not be read.
            let at_most = state.nodes.volumes(node) + state.storage.attachments(name).count();
            if at_most + self.volumes.len() <= *limit as usize || wanted.clone().next().is_none() {
                continue;
            }
            let used = state.pods_on(node).flat_map(|pod| attachables(state, pod));
            let used = distinct(used.filter(of_driver));
            let needs = wanted.filter(|volume| used.binary_search(volume).is_err()).count() as u32;
            let attached = used.into_iter().chain(attachments(state, name).filter(of_driver));
            let attached = distinct(attached).len() as u32;
            if needs > 0 && attached + needs > *limit {
                let (driver, limit) = (driver.clone(), *limit);
                objections
                    .raise(|| Reason::AttachLimit(AttachLimit { driver, limit, attached, needs }));
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttachLimit {
    pub driver: Text,
    pub limit: u32,
    pub attached: u32,
    pub needs: u32,
}

impl PluginReason for AttachLimit {
    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin::NodeVolumeLimits)
    }

    fn kind(&self) -> ReasonKind {
        ReasonKind::OtherPod
    }

    fn message(&self) -> Cow<'static, str> {
        "node(s) exceed max volume count".into()
    }

    fn detail(&self) -> String {
        let Self { driver, limit, attached, needs } = self;
        format!("needs {needs} more {driver} volume(s), {attached} of {limit} attached")
    }

    fn scarce(&self) -> Option<&str> {
        Some("volume attachments")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DriverMissing(pub Text);

impl PluginReason for DriverMissing {
    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin::NodeVolumeLimits)
    }

    fn kind(&self) -> ReasonKind {
        ReasonKind::Node
    }

    fn message(&self) -> Cow<'static, str> {
        format!("{} CSI driver is not installed on the node", self.0).into()
    }

    fn detail(&self) -> String {
        format!("its CSINode lacks the driver {}", self.0)
    }

    /// No eviction helps, but kube-scheduler looks for victims here, and its message shows that.
    fn may_yield_to_preemption(&self) -> bool {
        true
    }
}
