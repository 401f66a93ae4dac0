//! Two pods on a node cannot hold the same host port.

use std::borrow::Cow;

use kubefit_model::{HostPort, Plugin};

use crate::plugins::reason::{PluginReason, ReasonKind};
use crate::search::{Filter, Objections, Scope, Setup, View};
use crate::state::NodeId;
use crate::{Changes, Reason};

struct PortsFree(Vec<HostPort>);

pub(super) fn prepare(setup: &mut Setup<'_>) {
    let ports: Vec<HostPort> = setup.pod.spec().host_ports().cloned().collect();
    if setup.filters() && !ports.is_empty() {
        setup.add_filter(PortsFree(ports));
    }
}

impl Filter for PortsFree {
    fn scope(&self) -> Scope {
        Scope::Node
    }

    fn queueing_hint(&self) -> Changes {
        Changes::POD_REMOVED
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        let taken = &view.state.nodes.slot(node).ports;
        for port in self.0.iter().filter(|port| taken.iter().any(|held| port.conflicts_with(held)))
        {
            objections.raise(|| Reason::PortInUse(port.clone()));
        }
    }
}

impl PluginReason for HostPort {
    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin::NodePorts)
    }

    fn kind(&self) -> ReasonKind {
        ReasonKind::OtherPod
    }

    fn message(&self) -> Cow<'static, str> {
        "node(s) didn't have free ports for the requested pod ports".into()
    }

    fn detail(&self) -> String {
        let protocol = format!("{:?}", self.protocol).to_uppercase();
        format!("host port {}/{protocol} is taken", self.port)
    }

    fn scarce(&self) -> Option<&str> {
        Some("host ports")
    }
}
