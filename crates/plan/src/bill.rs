//! The cheapest cluster that holds the same pods: after the nodes that can go, cheaper ones take the
//! place of those that are left, a pool, a zone or a node at a time.

use std::collections::BTreeMap;

use kubefit_model::{
    CPU, CollectSorted, MEMORY, NODE_POOL_LABEL, Node, NodePool, NodeType, Pool, PriceList,
    StableSort, Text, is_well_known,
};
use kubefit_simulate::controllers::{disruption, new_node};
use kubefit_simulate::{ControlPlane, Remark, Topic, Trials, Unknown, Verdict, WorkloadId, run};

use crate::answer::{Basket, Bill, BillStep, BlockedSaving, Cost, Move, Shrink, Stay};
use crate::node_types::NodeTypes;
use crate::outage::moves;
use crate::outage::shrink::{group_at_minimum, is_immovable, vacate};
use crate::purchase;

const MOST_AT_ONCE: usize = 50;
const MOST_TRIES: usize = 60;
/// A smaller share of what the nodes cost is not worth moving their pods.
const LEAST_SAVING: f64 = 0.02;

/// Of the nodes of the input, without those that the plan has added.
pub(crate) fn cost(cp: &ControlPlane, prices: &PriceList) -> Cost {
    let (all, added) = (
        total(cp.cluster.nodes().map(|load| load.node), prices),
        total(cp.added().iter().map(|it| &it.node), prices),
    );
    Cost { nodes: all.nodes - added.nodes, price: all.price - added.price }
}

fn total<'a>(nodes: impl Iterator<Item = &'a Node>, prices: &PriceList) -> Cost {
    nodes.fold(Cost::default(), |sum, node| Cost {
        nodes: sum.nodes + 1,
        price: sum.price + prices.price(node).unwrap_or(0.0),
    })
}

/// `shrink` has been carried out. So are the steps that this finds, whose pods are added to `moved`.
pub(crate) fn lower(
    cp: &mut ControlPlane,
    trials: &Trials,
    types: &NodeTypes,
    now: Cost,
    shrink: &Shrink,
    moved: &mut Vec<Move>,
) -> Bill {
    remark(cp, &types.prices);
    let mut bill = Bill { now, ..Bill::default() };
    if !shrink.removed.is_empty() {
        let removed =
            shrink.removed.iter().map(|it| (it.node.clone(), it.instance_type.clone())).collect();
        bill.steps.push(BillStep {
            added: Basket::default(),
            removed,
            saved: shrink
                .removed
                .iter()
                .filter_map(|it| it.price)
                .fold(0.0, |sum, price| sum + price),
        });
    }
    let mut classes: BTreeMap<_, Vec<Node>> = BTreeMap::new();
    for (name, why) in &shrink.kept {
        let Some((node, price)) = cp
            .cluster
            .node(name)
            .and_then(|load| Some((load.node, types.prices.price(load.node)?)))
        else {
            continue;
        };
        match why {
            Stay::ControlPlane => {}
            why if is_blocker(why) => {
                bill.blocked.push(BlockedSaving { node: name.clone(), price, why: why.clone() })
            }
            _ => classes
                .entry((node.pool().cloned(), node.is_spot(), node.new_like(name).taints))
                .or_default()
                .push(node.clone()),
        }
    }
    bill.blocked.stable_sort_by(|a, b| b.price.total_cmp(&a.price));
    let (mut trials, mut tries) = (trials.shared(MOST_TRIES).until_failure(), 0);
    for members in classes.values() {
        let on_sale = on_sale(cp, types, members);
        for old in sets(members) {
            if old.iter().all(|node| cp.cluster.node(&node.name).is_some()) && tries < MOST_TRIES {
                tries += 1;
                bill.steps.extend(replace(cp, &mut trials, &old, &on_sale, &types.prices, moved));
            }
        }
    }
    Bill { cheapest: total(cp.cluster.nodes().map(|load| load.node), &types.prices), ..bill }
}

fn is_blocker(why: &Stay) -> bool {
    match why {
        Stay::ControlPlane | Stay::Mark(..) | Stay::MinSize(..) => true,
        Stay::Preempts => false,
        Stay::Pod(moved) => is_immovable(moved),
        Stay::Doubt(note) => {
            !matches!(note.topic, Topic::Unknown(Unknown::Luck(..) | Unknown::Architecture(_)))
        }
    }
}

fn remark(cp: &mut ControlPlane, prices: &PriceList) {
    let mut remarks = Vec::new();
    for node in cp.cluster.nodes().map(|load| load.node) {
        let remark = prices.price(node).map_or(Some(Remark::NoPrice), |_| {
            prices.overstates(node).then_some(Remark::SpotPrice)
        });
        remarks.extend(remark.map(|remark| (remark, WorkloadId::named(node.name.clone()))));
    }
    for (id, record) in cp.pods().filter(|(_, it)| it.is_bound() && !it.pod.is_daemon()) {
        let requests = record.pod.shape.requests();
        if [CPU, MEMORY].iter().all(|name| requests.amount(name).millis() == 0) {
            remarks.push((Remark::NoRequests, cp.workload_of(id)));
        }
    }
    remarks.into_iter().for_each(|(remark, subject)| cp.notes.about(remark, subject));
}

/// What their pool allows, at their capacity type.
fn on_sale(cp: &mut ControlPlane, types: &NodeTypes, members: &[Node]) -> Vec<NodeType> {
    let (members, sources) = (Vec::from_iter(members), &cp.facts.pool_sources);
    let stated =
        members[0].labels.get(NODE_POOL_LABEL).and_then(|name| sources.node_pools.get(name));
    let spec = stated.cloned().unwrap_or_else(|| NodePool::like(&members));
    let pool = Pool::of(
        &spec,
        &members,
        &types.all,
        &sources.zones(&Vec::from_iter(cp.cluster.nodes().map(|load| load.node))),
    );
    if stated.is_none() {
        cp.notes.add(Remark::LikePresentNodes);
    }
    // Where the catalog cannot tell which types the pool allows, only its present ones are sure.
    let is_checked =
        !spec.requirements.iter().any(|it| is_well_known(&it.key) && pool.leaves_open(&it.key));
    let node_type = |offer: &kubefit_model::Offer| {
        let is_sure =
            |name: &&Text| is_checked || members.iter().any(|it| it.instance_type() == Some(name));
        let mut node = pool.node(offer, offer.base.instance_type().filter(is_sure)?);
        if members[0].labels.get(NODE_POOL_LABEL).is_none() {
            node.labels.remove(NODE_POOL_LABEL);
        }
        // The values that pods have chosen.
        members[0]
            .labels
            .iter()
            .filter(|(key, _)| pool.leaves_open(key))
            .for_each(|(key, value)| node.labels.set(key.clone(), value.clone()));
        (node.is_spot() == members[0].is_spot()).then_some(NodeType { node, price: offer.price? })
    };
    pool.offers.iter().filter_map(node_type).collect()
}

/// The larger first.
fn sets(members: &[Node]) -> Vec<Vec<&Node>> {
    let mut all = Vec::from_iter(members);
    all.stable_sort_by_key(|node| node.zone());
    let zones =
        all.chunk_by(|a, b| a.zone() == b.zone()).flat_map(|zone| zone.chunks(MOST_AT_ONCE));
    let mut sets = Vec::from_iter(
        Some(&all[..])
            .filter(|all| all.len() <= MOST_AT_ONCE)
            .into_iter()
            .chain(zones)
            .chain(all.chunks(1))
            .map(<[_]>::to_vec),
    );
    sets.stable_sort_by_key(|set| std::cmp::Reverse(set.len()));
    let mut seen = hashbrown::HashSet::new();
    sets.retain(|set| seen.insert((&set[0].name, set.len())));
    sets
}

fn replace(
    cp: &mut ControlPlane,
    trials: &mut Trials,
    old: &[&Node],
    on_sale: &[NodeType],
    prices: &PriceList,
    moved: &mut Vec<Move>,
) -> Option<BillStep> {
    let (names, price) = (
        Vec::from_iter(old.iter().map(|node| node.name.clone())),
        total(old.iter().copied(), prices).price,
    );
    let (added, new) = purchase::nodes_for(cp, on_sale, price * (1.0 - LEAST_SAVING), &|cp| {
        _ = vacate(cp, &names)
    })?;
    if new.len() < old.len() && group_at_minimum(cp, old[0], old.len() - new.len()).is_some() {
        return None;
    }
    let outcome = trials.ask(cp, &|cp| {
        new.iter().for_each(|node| new_node::join(cp, node.clone()));
        new_node::serve(cp, &new.iter().map(|node| node.name.clone()).collect_sorted());
        run(cp);
        vacate(cp, &names)
    });
    let mut moves = moves(cp, &outcome, outcome.is_refused);
    if outcome.verdict() != Verdict::Fits || moves.iter().any(|it| !it.pod.victims.is_empty()) {
        cp.rollback(outcome.mark);
        return None;
    }
    names.iter().for_each(|name: &Text| disruption::delete_node(cp, name));
    cp.commit(outcome.mark);
    moved.append(&mut moves);
    let removed =
        old.iter().map(|node| (node.name.clone(), node.instance_type().cloned())).collect();
    Some(BillStep { saved: price - added.price(), added, removed })
}
