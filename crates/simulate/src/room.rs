//! Whether a run that went well left so much room that no other order could go badly.
//!
//! A pod is refused only once every node that suits it is too full. If the others together cannot
//! fill those nodes so far, their order does not matter. Sizes are in shares of a typical node.
//!
//! Among many pods this is an estimate. It allows for a tenth more than the usual order sent to a
//! pool or a zone, and 64 pods besides; or it finds that a fifth as much is still free there, after
//! room for one more of the pod on each node.

use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{HOSTNAME_LABEL, PODS, Pod, PodShape, Quantity, Resources, Text};
use kubefit_place::plugins::SpreadReason;
use kubefit_place::{NodeLoad, Reason, ReasonKind};

use crate::control_plane::ControlPlane;
use crate::record::{End, State};

/// Beyond so many shapes, those that select nodes alike are judged as one, by the largest.
const SHAPES_JUDGED_SINGLY: usize = 64;
/// Among many pods, other orders send about as much to some nodes as the usual one did. This much
/// more is allowed for: a share of that, and a number of the largest pods.
const STRAY_SHARE: f64 = 1.1;
const STRAY_PODS: f64 = 64.0;
/// Or else the run must have left this share of what it sent there free, after room for one more
/// such pod on every node.
const SPARE_SHARE: f64 = 0.2;

/// Pods that suit the same nodes.
struct Group {
    /// The one with the most replicas.
    pod: Pod,
    requests: Resources,
    /// How many nodes its pods could bar to each other.
    barred: usize,
}

#[derive(Default)]
struct Load {
    /// A typical node: the first that took each resource.
    scale: Resources,
    total: f64,
    largest: f64,
    by_node: HashMap<Text, Traffic>,
}

/// What a run did to a node.
#[derive(Default)]
struct Traffic {
    added: Resources,
    /// Of the pods that came or left, and of the latter alone.
    size: f64,
    size_left: f64,
}

/// Sums over the nodes of a zone that suit a pod.
#[derive(Default)]
struct Domain {
    /// Before the run. A node without any adds nothing.
    slack: f64,
    /// After it, with the old pods still there. A node without any counts against the others.
    slack_after: f64,
    traffic: f64,
    /// The pod's own replicas may bar so many nodes, which count for nothing.
    passed_over: usize,
}

pub(crate) fn is_roomy(cp: &mut ControlPlane) -> bool {
    if cp.work.is_contested {
        return false;
    }
    let (mut load, mut shapes) = (Load::default(), Vec::<(Group, f64)>::new());
    let (mut positions, mut has_departures) = (HashMap::<*const PodShape, usize>::new(), false);
    for record in cp.touched().into_iter().map(|id| cp.pod(id)) {
        let is_placed = record.turn > 0 && record.is_bound();
        // Until it goes, an old pod holds room that it no longer shows.
        let has_left = record.end == Some(End::Deleted) && record.state >= State::Terminating;
        let Some(node) = record
            .pod
            .node
            .as_ref()
            .filter(|_| is_placed || has_left)
            .and_then(|it| cp.cluster.node(it))
        else {
            continue;
        };
        let at = *positions.entry(Arc::as_ptr(&record.pod.shape)).or_insert_with(|| {
            let mut requests = record.pod.shape.held(cp.cluster.release());
            requests.set(PODS, Quantity::from_units(1));
            let size = load.size(&requests, &node);
            shapes.push((
                Group { pod: Pod { node: None, ..record.pod.clone() }, requests, barred: 0 },
                size,
            ));
            shapes.len() - 1
        });
        let (group, size) = &mut shapes[at];
        let traffic = load.by_node.entry_ref(&node.node.name).or_default();
        (load.total, load.largest) = (load.total + *size, load.largest.max(*size));
        traffic.size += *size;
        traffic.size_left += if has_left { *size } else { 0.0 };
        has_departures |= has_left;
        if is_placed {
            traffic.added.add(&group.requests);
            group.barred += 1;
        }
    }
    let mut groups =
        Vec::from_iter(shapes.into_iter().map(|(group, _)| group).filter(|group| group.barred > 0));
    // Like pods without rules about each other fill the same room in any order.
    if !has_departures
        && matches!(&groups[..], [only] if only.barred == 1 || keys(&only.pod).next().is_none())
    {
        return true;
    }
    groups.iter_mut().filter(|it| !is_exclusive(&it.pod)).for_each(|group| group.barred = 0);
    if groups.len() > SHAPES_JUDGED_SINGLY {
        groups = merge(groups);
    }
    groups.iter().all(|group| has_room(cp, &load, group))
}

/// The topology keys of its required rules about other pods.
fn keys(pod: &Pod) -> impl Iterator<Item = &Text> {
    let spec = pod.spec();
    let terms = spec
        .affinity
        .required
        .iter()
        .chain(&spec.anti_affinity.required)
        .map(|term| &term.topology_key);
    terms.chain(spec.spread.iter().filter(|it| it.required).map(|spread| &spread.topology_key))
}

fn is_exclusive(pod: &Pod) -> bool {
    pod.spec().host_ports().next().is_some() || keys(pod).any(|key| key == HOSTNAME_LABEL)
}

fn merge(groups: Vec<Group>) -> Vec<Group> {
    let (mut merged, mut positions) = (Vec::<Group>::new(), HashMap::new());
    for group in &groups {
        let spec = group.pod.spec();
        let rules = (
            Vec::from_iter(keys(&group.pod)),
            spec.affinity.required.len(),
            spec.anti_affinity.required.len(),
        );
        let key = (
            &spec.node_selector,
            &spec.node_affinity.required,
            &spec.tolerations,
            &spec.volumes,
            spec.scheduler(),
            rules,
        );
        let at = *positions.entry(key).or_insert(merged.len());
        match merged.get_mut(at) {
            None => merged.push(Group {
                pod: group.pod.clone(),
                requests: group.requests.clone(),
                ..*group
            }),
            Some(all) => {
                all.requests.raise_to(&group.requests);
                if group.barred > all.barred {
                    (all.pod, all.barred) = (group.pod.clone(), group.barred);
                }
            }
        }
    }
    merged
}

impl Load {
    fn size(&mut self, requests: &Resources, node: &NodeLoad) -> f64 {
        self.scale.fill_from(
            &node.node.allocatable.iter().filter(|(_, amount)| *amount > Quantity::ZERO).collect(),
        );
        requests.iter().map(|(name, amount)| self.share(name, amount)).fold(0.0, f64::max)
    }

    fn share(&self, name: &str, amount: Quantity) -> f64 {
        amount.millis() as f64 / self.scale.amount(name).millis().max(1) as f64
    }

    /// How much the node could take from others, without what was `added`, and still take this.
    fn slack(&self, node: &NodeLoad, requests: &Resources, added: Option<&Resources>) -> f64 {
        let spare = |(name, needs): (&Text, Quantity)| {
            let taken = if name == PODS {
                Quantity::from_units(node.pods as i128)
            } else {
                node.requested(name)
            };
            let free = node.node.allocatable.amount(name) - taken
                + added.map_or(Quantity::ZERO, |resources| resources.amount(name));
            self.share(name, free - needs)
        };
        requests
            .iter()
            .filter(|(_, needs)| *needs > Quantity::ZERO)
            .map(spare)
            .fold(f64::INFINITY, f64::min)
    }
}

/// A spread over zones needs the room in each of them.
fn has_room(cp: &mut ControlPlane, load: &Load, group: &Group) -> bool {
    let Group { pod, requests, barred } = group;
    let spec = pod.spec();
    let wide = Vec::from_iter(keys(pod).filter(|key| *key != HOSTNAME_LABEL));
    let zones =
        cp.facts.zones.iter().filter(|(key, _)| wide.first().is_some_and(|it| it == key)).count();
    let is_apart =
        spec.anti_affinity.required.iter().any(|term| term.topology_key != HOSTNAME_LABEL);
    if !spec.affinity.required.is_empty() || is_apart || wide.len() > usize::from(zones > 0) {
        return false;
    }
    let profile = cp.facts.profile(pod);
    let mut domains: HashMap<Option<Text>, Domain> = HashMap::new();
    let is_full = |reason: &Reason| {
        reason.kind() == ReasonKind::Resources
            || matches!(reason, Reason::Spread(SpreadReason::Skew { key, .. }) if key != HOSTNAME_LABEL)
    };
    for name in cp.candidates.of(spec, &cp.cluster).iter() {
        let Some(node) = cp.cluster.node(name) else { continue };
        let zone = wide.first().and_then(|key| node.node.labels.get(key)).cloned();
        if domains.get(&zone).is_some_and(|domain| domain.slack >= load.total) {
            continue;
        }
        let traffic = load.by_node.get(name);
        let slack = load.slack(&node, requests, traffic.map(|traffic| &traffic.added));
        let slack_after =
            traffic.map_or(slack, |traffic| load.slack(&node, requests, None) - traffic.size_left);
        let suits = (slack >= 0.0 || zones > 0)
            && cp
                .cluster
                .reasons_on(name, pod, &profile)
                .is_some_and(|all| all.iter().all(is_full));
        if !suits {
            continue;
        }
        let domain = domains.entry(zone).or_default();
        domain.traffic += traffic.map_or(0.0, |traffic| traffic.size);
        if domain.passed_over < *barred {
            domain.passed_over += 1;
        } else {
            domain.slack += slack.max(0.0);
            domain.slack_after += slack_after;
        }
        if domains.len() >= zones.max(1)
            && domains.values().all(|domain| domain.slack >= load.total)
        {
            return true;
        }
    }
    let strays = STRAY_PODS * load.largest;
    let is_enough = |domain: &Domain| {
        domain.slack >= load.total.min(STRAY_SHARE * domain.traffic + strays)
            || domain.slack_after >= SPARE_SHARE * domain.traffic + strays
    };
    !domains.is_empty() && domains.values().all(is_enough)
}
