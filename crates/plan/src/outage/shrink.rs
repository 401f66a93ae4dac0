//! The nodes that can go: each is drained in turn, the emptiest first, and kept if that fails.

use hashbrown::HashMap;
use kubefit_model::{CPU, Key, Kind, MEMORY, Node, Pod, Resources, Text};
use kubefit_place::{Cluster, NodeLoad};

use super::evacuation::join_repeated;
use super::{Evacuator, Move, Outage};
use crate::luck::Lottery;
use crate::notes::Notes;
use crate::queue::Tried;
use crate::scene::Scene;
use crate::world::{instance_type_of, is_control_plane, zone_of};
use crate::{NodeType, NoteKind, Verdict};

#[derive(Clone, Debug, Default)]
pub struct Shrink {
    /// In the order in which to drain and delete them.
    pub removed: Vec<Removal>,
    /// The others, each with the reason why it stays, in whole sentences.
    pub kept: Vec<(Text, String)>,
}

#[derive(Clone, Debug)]
pub struct Removal {
    pub node: Text,
    pub zone: Option<Text>,
    pub instance_type: Option<Text>,
    pub allocatable: Resources,
    /// That of the node type of its instance type.
    pub price: Option<f64>,
    pub moved: usize,
}

impl Shrink {
    pub fn saved(&self) -> Resources {
        let mut sum = Resources::default();
        self.removed.iter().for_each(|it| sum.add(&it.allocatable));
        sum
    }

    /// `None` unless every node that goes has a price.
    pub fn saved_price(&self) -> Option<f64> {
        self.removed.iter().map(|it| it.price).reduce(|sum, it| Some(sum? + it?)).flatten()
    }
}

/// Leaves the cluster without the nodes that go, and also returns the pods that moved.
pub(super) fn shrink(
    scene: &mut Scene,
    tries: &[Tried],
    types: &[NodeType],
    lottery: Lottery,
) -> (Shrink, Vec<Move>) {
    let evacuator = Evacuator::new(scene, tries).sparing_unborn(&scene.batch);
    let candidates = candidates(&scene.world.cluster, types);
    let lottery = lottery.shared(candidates.len());
    let (mut shrink, mut moves) = (Shrink::default(), Vec::new());
    for (mut removal, is_control_plane) in candidates {
        if is_control_plane {
            shrink.kept.push((removal.node, "It is part of the control plane.".into()));
            continue;
        }
        let mark = scene.world.cluster.mark();
        let (outage, notes) = evacuator.clear(scene, lottery, &[removal.node.clone()], &[]);
        if outage.verdict != Verdict::Fits || outage.preempts() {
            scene.world.cluster.rollback(mark);
            shrink.kept.push((removal.node, reason_to_stay(&outage, notes)));
            continue;
        }
        let cluster = &mut scene.world.cluster;
        cluster.commit(mark);
        for pod in cluster.pods_on(&removal.node).filter(|pod| pod.shape.mirror) {
            let name = format!("{}/{}", pod.namespace(), pod.name);
            scene.notes.about(NoteKind::Finding, "These static pods go with their nodes", name);
        }
        let daemons = cluster.pods_on(&removal.node).map(Pod::key);
        let node = Key::global(Kind::Node, removal.node.clone());
        for key in daemons.chain([node]).collect::<Vec<Key>>() {
            cluster.remove(&key);
        }
        scene.notes.absorb(notes);
        removal.moved = outage.moves.len();
        moves.extend(outage.moves);
        shrink.removed.push(removal);
    }
    if !shrink.removed.is_empty() {
        let unchecked = "Nodes that go may hold local data that no pod uses now, or be needed by \
                         CronJobs, rollouts, autoscaling or a failure";
        scene.notes.add(NoteKind::NotChecked, unchecked);
        if !tries.is_empty() {
            let assumed = "The new pods first land as in the order by name; from elsewhere, fewer \
                           nodes may go, so ask again once they run";
            scene.notes.add(NoteKind::Assumed, assumed);
        }
    }
    for removal in shrink.removed.iter().filter(|it| it.price.is_none() && !types.is_empty()) {
        let cause = "No node type is named as the instance type of these, so they have no price";
        scene.notes.about(NoteKind::Finding, cause, removal.node.as_str());
    }
    shrink.kept.sort();
    join_repeated(&mut moves);
    (shrink, moves)
}

/// The emptiest first, then the dearest; each with whether it is part of the control plane.
fn candidates(cluster: &Cluster, types: &[NodeType]) -> Vec<(Removal, bool)> {
    let prices: HashMap<&Text, f64> = types
        .iter()
        .map(|it| (instance_type_of(&it.node).unwrap_or(&it.node.name), it.price))
        .collect();
    let price = |node: &Node| prices.get(instance_type_of(node)?).copied();
    let mut loads: Vec<_> = cluster.nodes().map(|it| (fullness(it), it.node)).collect();
    loads.sort_by(|(a_share, a), (b_share, b)| {
        let dearer = price(b).unwrap_or(0.0).total_cmp(&price(a).unwrap_or(0.0));
        a_share.total_cmp(b_share).then(dearer).then(a.name.cmp(&b.name))
    });
    let candidate = |(_, node): (f64, &Node)| {
        let removal = Removal {
            node: node.name.clone(),
            zone: zone_of(node).map(|(_, zone)| zone.clone()),
            instance_type: instance_type_of(node).cloned(),
            allocatable: node.allocatable.clone(),
            price: price(node),
            moved: 0,
        };
        (removal, is_control_plane(node))
    };
    loads.into_iter().map(candidate).collect()
}

fn fullness(load: NodeLoad) -> f64 {
    let share = |name| {
        load.requested(name).millis() as f64
            / load.node.allocatable.amount(name).millis().max(1) as f64
    };
    share(CPU).max(share(MEMORY))
}

fn reason_to_stay(outage: &Outage, notes: Notes) -> String {
    let stuck = outage.moves.iter().find_map(|it| Some((it, it.pod.outcome.as_ref().err()?)));
    let doubt = notes.finish().into_iter().find(|note| note.kind == NoteKind::Doubt);
    match (stuck, doubt) {
        _ if outage.preempts() => "Its pods would have to preempt others.".into(),
        (Some((it, obstacle)), doubt) if obstacle.sure || doubt.is_none() => {
            format!("{}/{}: {}", it.workload.namespace, it.pod.name, obstacle.message)
        }
        (_, doubt) => doubt.map(|it| it.message).unwrap_or_default(),
    }
}
