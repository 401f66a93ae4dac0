//! The most that a pod can ask for and still have a node: what the largest eligible one holds
//! beside its daemons.

use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{
    Container, Node, Pod, PodShape, PodSpec, Resource, Size, Text, is_passing_taint,
};
use kubefit_place::Reason;
use kubefit_place::plugins::{Insufficient, VolumeBindingReason, VolumeZoneReason};

use crate::state::State;

const MIB: u64 = 1 << 20;

#[derive(Default)]
pub(crate) struct Caps {
    /// By node: its allocatable, less its daemons.
    rooms: HashMap<Text, Size>,
    /// The types of node that could be added, less the daemons that would run there.
    types: Vec<Node>,
    /// By a pod's constraints: the rooms of its eligible nodes that no other's covers.
    largest: HashMap<Arc<PodShape>, Vec<Size>>,
}

fn less(size: Size, taken: Size) -> Size {
    Size::new(
        size.cpu_millis.saturating_sub(taken.cpu_millis),
        size.memory_bytes.saturating_sub(taken.memory_bytes),
    )
}

fn room_of<'a>(node: &Node, daemons: impl Iterator<Item = &'a Pod>) -> Size {
    daemons
        .fold(Size::of(&node.allocatable), |room, pod| less(room, Size::of(&pod.shape.requests())))
}

impl Caps {
    /// Which nodes a pod may use has changed.
    pub fn forget(&mut self) {
        self.largest.clear();
    }

    pub fn types(&self) -> &[Node] {
        &self.types
    }

    pub fn measure(&mut self, state: &State, types: &[Node]) {
        let mut daemons: HashMap<&str, Vec<&Pod>> = HashMap::new();
        let mut one_of_each = HashMap::new();
        for pod in state.daemons() {
            daemons.entry(pod.node.as_deref().unwrap_or_default()).or_default().push(pod);
            if let Some(owner) = pod.shape.owner.as_ref().filter(|_| !pod.shape.mirror) {
                one_of_each.insert((pod.namespace(), &owner.name), pod);
            }
        }
        let rooms = state.cluster.nodes().map(|load| {
            let daemons = daemons.get(load.node.name.as_str()).into_iter().flatten().copied();
            (load.node.name.clone(), room_of(load.node, daemons))
        });
        let types = types.iter().enumerate().map(|(number, node)| {
            let daemons = one_of_each.values().copied().filter(|pod| pod.spec().may_use(node));
            let room = room_of(node, daemons);
            // No real node has a space in its name.
            let mut node = node.new_like(&format!("type {number}").into());
            for it in Resource::ALL {
                node.allocatable.set(it.name(), it.quantity(it.of(room)));
            }
            node
        });
        let (rooms, types) = (rooms.collect(), types.collect());
        if (&rooms, &types) != (&self.rooms, &self.types) {
            *self = Self { rooms, types, largest: HashMap::new() };
        }
    }

    /// The room that suits a pod of this size best, if none holds it whole. `peers` are its replicas.
    pub fn shortfall(
        &mut self,
        state: &mut State,
        pod: &Pod,
        peers: &[usize],
        desired: Size,
    ) -> Option<Size> {
        if pod.is_daemon() {
            let own_room = |pod: &Pod| {
                let room = self.rooms.get(pod.node.as_ref()?)?;
                Some(room.saturating_add(Size::of(&pod.shape.requests())))
            };
            let peers = peers.iter().filter_map(|&at| state.pods.get(at));
            return closest(
                &peers.filter_map(|known| own_room(&known.pod)).collect::<Vec<_>>(),
                desired,
            );
        }
        // Nearly every pod would fit where it is, and needs no search.
        let home = pod.node.as_ref().and_then(|name| state.cluster.node(name));
        let home = home.filter(|load| pod.spec().may_use(load.node));
        if home
            .and_then(|load| self.rooms.get(&load.node.name))
            .is_some_and(|size| size.covers(desired))
        {
            return None;
        }
        let probe = probe(pod);
        if !self.largest.contains_key(&probe.shape) {
            let largest = self.search(state, &probe);
            self.largest.insert(probe.shape.clone(), largest);
        }
        closest(&self.largest[&probe.shape], desired)
    }

    fn search(&self, State { cluster, profile, .. }: &mut State, probe: &Pod) -> Vec<Size> {
        let mark = cluster.mark();
        self.types.iter().for_each(|node| _ = cluster.put(node.clone()));
        let survey = cluster.survey(probe, profile);
        cluster.rollback(mark);
        let mut largest: Vec<Size> = Vec::new();
        for node in survey.nodes.iter().filter(|node| !node.reasons.iter().any(lasts)) {
            let of_type =
                || Some(Size::of(&self.types.iter().find(|it| it.name == node.name)?.allocatable));
            let Some(room) = self.rooms.get(&node.name).copied().or_else(of_type) else { continue };
            if !largest.iter().any(|size| size.covers(room)) {
                largest.retain(|size| !room.covers(*size));
                largest.push(room);
            }
        }
        largest
    }
}

/// Whether the node would refuse the pod even if it were empty and well.
fn lasts(reason: &Reason) -> bool {
    match reason {
        Reason::Taint(taint) => !is_passing_taint(&taint.key),
        Reason::Insufficient(Insufficient { needs, allocatable, .. }) => needs > allocatable,
        Reason::NodeAffinity(_)
        | Reason::FeatureMissing(_)
        | Reason::VolumeBinding(VolumeBindingReason::VolumeElsewhere(_))
        | Reason::VolumeZone(VolumeZoneReason::OtherZone { .. }) => true,
        Reason::Unqueued(_)
        | Reason::Cordoned
        | Reason::OtherNodeNamed(_)
        | Reason::PortInUse(_)
        | Reason::VolumeRestrictions(_)
        | Reason::AttachLimit(_)
        | Reason::DriverMissing(_)
        | Reason::VolumeBinding(_)
        | Reason::VolumeZone(_)
        | Reason::Spread(_)
        | Reason::InterPodAffinity(_)
        | Reason::Devices(_)
        | Reason::KeptForGang(_)
        | Reason::Misaligned(_) => false,
    }
}

/// Only what ties the pod to some nodes, so that many pods share one answer.
fn probe(pod: &Pod) -> Pod {
    let (spec, mut requests) = (pod.spec(), pod.shape.requests());
    Resource::ALL.iter().for_each(|resource| requests.remove(resource.name()));
    let spec = PodSpec {
        containers: vec![Container { requests, ..Container::default() }],
        node_selector: spec.node_selector.clone(),
        node_affinity: spec.node_affinity.clone(),
        tolerations: spec.tolerations.clone(),
        volumes: spec.volumes.clone(),
        node_features: spec.node_features.clone(),
        ..PodSpec::default()
    };
    let namespace = if spec.volumes.is_empty() { Text::default() } else { pod.namespace().clone() };
    let shape = Arc::new(PodShape { namespace, spec, ..PodShape::default() });
    Pod { shape, ..Pod::default() }
}

/// Too little memory kills, and too little CPU only slows down, so memory counts more.
fn closest(rooms: &[Size], desired: Size) -> Option<Size> {
    let worth = |room: &Size| {
        let share = |resource: Resource| {
            (resource.of(*room) as f64 / resource.of(desired).max(1) as f64).min(1.0)
        };
        share(Resource::Cpu) * share(Resource::Memory).powi(2)
    };
    let best = rooms.iter().max_by(|a, b| worth(a).total_cmp(&worth(b)));
    best.copied().filter(|_| !rooms.iter().any(|room| room.covers(desired)))
}

/// The most that any one of the `desired_sizes` gets out of `available`: the small ones stay whole, and
/// the large ones share the rest. `None` if all fit, or if nothing is left to share.
pub(crate) fn ceiling(
    resource: Resource,
    desired_sizes: &mut [u64],
    mut available: u64,
) -> Option<u64> {
    desired_sizes.sort_unstable();
    for (done, &desired) in desired_sizes.iter().enumerate() {
        let share = available / (desired_sizes.len() - done) as u64;
        if desired > share {
            let step = if resource == Resource::Memory { MIB } else { 1 };
            return Some(share - share % step).filter(|it| *it > 0);
        }
        available -= desired;
    }
    None
}
