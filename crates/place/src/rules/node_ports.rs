//! Two pods on a node cannot hold the same host port.

use kubefit_model::HostPort;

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

fn clash(one: &HostPort, other: &HostPort) -> bool {
    (one.port, one.protocol) == (other.port, other.protocol)
        && (one.address.is_none() || other.address.is_none() || one.address == other.address)
}

impl Filter for PortsFree {
    fn scope(&self) -> Scope {
        Scope::Node
    }

    fn woken_by(&self) -> Changes {
        Changes::POD_REMOVED
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        let taken = &view.state.nodes.slot(node).ports;
        for port in self.0.iter().filter(|port| taken.iter().any(|held| clash(port, held))) {
            objections.raise(|| Reason::PortInUse(port.clone()));
        }
    }
}
