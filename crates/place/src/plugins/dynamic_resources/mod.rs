//! Every claim of the pod must have devices that the node can reach, or be able to get them.

mod allocator;
mod claims;
mod reason;

use std::sync::Arc;

use kubefit_model::{
    AllocatedDevice, ClaimSpec, DeviceAllocation, DeviceConfig, NODE_NAME_FIELD, NodeSelector,
    NodeTerm, Pod, Quantity, Reach, Requirement, Text,
};
use smallvec::SmallVec;

use self::allocator::{Ask, Wanted, allocate, share};
pub use self::claims::RequestMapping;
pub(crate) use self::claims::{
    Need, claims_of, existing, extended_claim, extended_claim_name, served_resources,
};
pub use self::reason::DeviceReason;
use crate::search::{Filter, NodeScore, OUT, Objections, Scope, Setup, View};
use crate::state::{NodeId, State};
use crate::{Changes, ClaimChoice, Placement, Reason};

/// The most alternatives that a request can have.
const BEST_RANK: f64 = 8.0;

struct Allocatable {
    allocated: Vec<Arc<DeviceAllocation>>,
    open: Vec<Wanted>,
    /// Each extended resource that devices serve on the nodes that do not list it, and its class.
    served: Vec<((Text, Text), Wanted)>,
}

pub(super) fn prepare(setup: &mut Setup<'_>) {
    let served = served_resources(setup.state, setup.pod);
    if !setup.filters() || served.is_empty() && setup.pod.spec().resource_claims.is_empty() {
        return;
    }
    setup.reads_devices();
    let it = match Allocatable::new(setup.state, setup.pod, served) {
        Ok(it) => Arc::new(it),
        Err(reason) => return setup.block(reason.into(), Changes::CLAIMS | Changes::DEVICES),
    };
    for node in it.allocated.iter().filter_map(|allocation| allocation.only_node()) {
        setup.narrow(setup.state.nodes.find_existing(node).into_iter().collect());
    }
    let wanted = || it.open.iter().chain(it.served.iter().map(|it| &it.1));
    let requests = || wanted().flat_map(|it| it.spec.requests.iter().flatten());
    if requests().map(|it| u64::from(it.count.unwrap_or(33))).sum::<u64>() > 32
        || wanted()
            .flat_map(|it| it.matches.iter().flatten())
            .any(|it| it.iter().any(Result::is_err))
    {
        setup.may_err();
    }
    if setup.scores() && requests().any(|it| it.name.contains('/')) {
        setup.add_node_score(Arc::clone(&it));
    }
    setup.add_filter(it);
}

impl From<DeviceReason> for Reason {
    fn from(reason: DeviceReason) -> Self {
        Self::Devices(Box::new(reason))
    }
}

fn wanted(state: &mut State, spec: Arc<ClaimSpec>) -> Result<Wanted, DeviceReason> {
    let mut matches = |way: &kubefit_model::DeviceRequest| {
        let missing = || DeviceReason::Missing("DeviceClass", way.class.clone());
        state.devices.matches(way, state.release).ok_or_else(missing)
    };
    let matches = spec.requests.iter().map(|ways| ways.iter().map(&mut matches).collect());
    Ok(Wanted { matches: matches.collect::<Result<_, _>>()?, spec })
}

impl Allocatable {
    fn new(state: &mut State, pod: &Pod, served: Vec<(Text, Text)>) -> Result<Self, DeviceReason> {
        let mut it = Self { allocated: Vec::new(), open: Vec::new(), served: Vec::new() };
        let (claims, extended) = (claims_of(state, pod)?, extended_claim_name(pod));
        for resource in served.into_iter().filter(|_| claims.iter().all(|it| it.0 != extended)) {
            let spec = Arc::new(extended_claim(pod, &[&resource]).0);
            it.served.push((resource, wanted(state, spec)?));
        }
        for (_, need) in claims {
            match need {
                Need::Allocated(allocation) => it.allocated.push(allocation),
                Need::Open(spec) => it.open.push(wanted(state, spec)?),
            }
        }
        Ok(it)
    }

    fn served_on(
        &self,
        state: &State,
        node: NodeId,
    ) -> impl Iterator<Item = &((Text, Text), Wanted)> {
        let slot = state.nodes.slot(node);
        self.served.iter().filter(|((resource, _), _)| slot.allocatable(resource) == Quantity::ZERO)
    }

    fn wanted_on(&self, state: &State, node: NodeId) -> SmallVec<[&Wanted; 4]> {
        self.open.iter().chain(self.served_on(state, node).map(|it| &it.1)).collect()
    }
}

impl Filter for Arc<Allocatable> {
    fn scope(&self) -> Scope {
        Scope::Node
    }

    fn queueing_hint(&self) -> Changes {
        Changes::DEVICES | Changes::NODE_TRAITS | Changes::NODE_ROOM
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        let (wanted, node) = (self.wanted_on(view.state, node), view.node(node));
        if !self.allocated.iter().all(|allocation| allocation.reaches(node)) {
            objections.raise(|| DeviceReason::Elsewhere.into());
        } else if let Err(failure) = allocate(view.state.devices.inventory(), node, &wanted) {
            objections.raise(|| failure.reason().into());
        }
    }

    fn reserve(
        &self,
        View { state, .. }: View<'_>,
        node: NodeId,
        pod: &Pod,
        placement: &mut Placement,
    ) {
        let wanted = self.wanted_on(state, node);
        let asks = allocate(state.devices.inventory(), state.nodes.node(node), &wanted)
            .unwrap_or_default();
        let (mut open, extended) = (0..self.open.len(), extended_claim_name(pod));
        let mut claims = claims_of(state, pod).unwrap_or_default();
        let mut served = Vec::from_iter(self.served_on(state, node).map(|it| it.0.clone()));
        let is_extended = !served.is_empty();
        if claims.iter().any(|it| it.0 == extended) {
            served = served_resources(state, pod);
            served.retain(|it| state.nodes.slot(node).allocatable(&it.0) == Quantity::ZERO);
        }
        let (spec, mappings) = extended_claim(pod, &Vec::from_iter(&served));
        claims.extend(is_extended.then(|| (extended.clone(), Need::Open(Arc::new(spec)))));
        for (claim, need) in claims {
            let (spec, allocation) = match need {
                Need::Allocated(allocation) => {
                    let stored = state.devices.claim(pod.namespace(), &claim);
                    (stored.map(|it| Arc::clone(&it.spec)).unwrap_or_default(), allocation)
                }
                Need::Open(spec) => {
                    let own = open.next().map_or(self.open.len()..usize::MAX, |at| at..at + 1);
                    let asks = asks.iter().filter(|ask| own.contains(&ask.claim));
                    (spec, Arc::new(allocation(state, &placement.node, asks)))
                }
            };
            let mappings = if claim == extended { mappings.clone() } else { Vec::new() };
            placement.claims.push(ClaimChoice { claim, spec, allocation, mappings });
        }
    }
}

fn allocation<'a>(
    state: &State,
    node: &Text,
    asks: impl Iterator<Item = &'a Ask<'a>>,
) -> DeviceAllocation {
    let (mut it, mut term, mut is_local) =
        (DeviceAllocation::default(), NodeTerm::default(), false);
    for Ask { request, devices, .. } in asks {
        let config =
            state.devices.classes.get(&request.class).into_iter().flat_map(|class| &class.config);
        let own = |config: &DeviceConfig| DeviceConfig {
            requests: vec![request.name.clone()],
            ..config.clone()
        };
        it.class_config.extend(config.map(own));
        for stock in devices.iter().map(|&id| &state.devices.inventory().devices[id]) {
            is_local |= stock.device().binds_to_node;
            match stock.reach() {
                Reach::Selected(selector) if selector.terms.len() == 1 => {
                    let NodeTerm { labels, names } = &selector.terms[0];
                    term.labels.extend(Vec::from_iter(
                        labels.iter().filter(|it| !term.labels.contains(it)).cloned(),
                    ));
                    term.names.extend(Vec::from_iter(
                        names.iter().filter(|it| !term.names.contains(it)).cloned(),
                    ));
                }
                reach => is_local |= *reach != Reach::AllNodes,
            }
            it.devices.push(AllocatedDevice {
                request: request.name.clone(),
                name: stock.name(),
                admin_access: request.admin_access,
                share: share(stock, request).filter(|_| stock.is_shareable),
                binding_conditions: stock.device().binding_conditions.clone(),
                failure_conditions: stock.device().failure_conditions.clone(),
            });
        }
    }
    if is_local {
        term = NodeTerm {
            labels: Vec::new(),
            names: vec![Requirement::equals(NODE_NAME_FIELD, node.clone())],
        };
    }
    it.nodes = (term != NodeTerm::default()).then(|| NodeSelector { terms: vec![term] });
    it
}

/// The earlier the alternatives that a node meets, the higher it scores.
impl NodeScore for Arc<Allocatable> {
    fn add(&self, state: &State, first: usize, weight: f64, totals: &mut [f64]) {
        for (node, total) in
            (first as u32..).map(NodeId).zip(totals).filter(|(_, total)| **total != OUT)
        {
            let wanted = self.wanted_on(state, node);
            let asks = allocate(state.devices.inventory(), state.nodes.node(node), &wanted)
                .unwrap_or_default();
            let ranked = asks.iter().filter(|ask| ask.request.name.contains('/'));
            let (points, count) = ranked.fold((0.0, 0.0), |(sum, count), it| {
                (sum + BEST_RANK - it.rank as f64, count + 1.0)
            });
            *total += weight * (100.0 * points / (BEST_RANK * f64::max(count, 1.0))).floor();
        }
    }
}
