//! What a pod asks of a new node, and which offers of a pool could give that.

use kubefit_model::{
    Effect, HOSTNAME_LABEL, HostPort, NODE_NAME_FIELD, NodeSelector, NodeTerm, PODS, Pod, PodSpec,
    PodTerm, Pool, Quantity, Requirement, Resources, Selector, Spread, StableSort, Taint, Weighted,
    ZONE_LABEL, is_well_known, values_within,
};

use super::choices::Choices;
use crate::api_server::pvcs::claims_of;
use crate::cause::PoolReason;
use crate::control_plane::ControlPlane;

/// cluster-autoscaler adds no node for a pod below this priority.
const EXPENDABLE_BELOW: i32 = -10;
const NAME_KEYS: [&str; 2] = [HOSTNAME_LABEL, NODE_NAME_FIELD];

/// Karpenter takes preferences as requirements, and gives them up one by one.
#[derive(Clone, Default)]
pub(super) struct Demand {
    /// Those that it cannot give up come first, up to `required`.
    pub labels: Vec<Requirement>,
    pub required: usize,
    pub affinity: Vec<PodTerm>,
    pub anti_affinity: Vec<PodTerm>,
    pub spread: Vec<Spread>,
    volumes: Vec<NodeSelector>,
    heeds_soft_taints: bool,
}

/// What some pods take of a node.
#[derive(Clone, Default)]
pub(super) struct Load {
    pub requests: Resources,
    ports: Vec<HostPort>,
}

impl Load {
    pub fn of(pod: &Pod) -> Self {
        let mut requests = pod.shape.requests();
        requests.set(PODS, Quantity::from_units(1));
        Self { requests, ports: pod.spec().host_ports().cloned().collect() }
    }

    pub fn add(&mut self, other: &Self) {
        self.requests.add(&other.requests);
        self.ports.extend_from_slice(&other.ports);
    }

    pub fn conflict<'a>(&self, other: &'a Self) -> Option<&'a HostPort> {
        other.ports.iter().find(|port| self.ports.iter().any(|held| held.conflicts_with(port)))
    }

    pub fn fits(&self, room: &Resources) -> bool {
        self.requests.iter().all(|(name, amount)| amount <= room.amount(name))
    }
}

fn heaviest_last<T: Clone>(preferred: &[Weighted<T>]) -> Vec<T> {
    let mut all = Vec::from_iter(preferred);
    all.stable_sort_by_key(|it| it.weight);
    all.into_iter().map(|it| it.term.clone()).collect()
}

impl Demand {
    /// The most exacting first. Only Karpenter reads preferences.
    pub fn all(cp: &ControlPlane, pod: &Pod, has_preferences: bool) -> Vec<Self> {
        let spec = pod.spec();
        let mut terms = spec
            .node_affinity
            .required
            .as_ref()
            .map_or_else(|| vec![NodeTerm::default()], |it| it.terms.clone());
        let mut wishes =
            [&spec.affinity.preferred, &spec.anti_affinity.preferred].map(|it| heaviest_last(it));
        let mut nodes = heaviest_last(&spec.node_affinity.preferred);
        let (mut soft, hard): (Vec<Spread>, Vec<Spread>) =
            spec.spread.iter().cloned().partition(|it| !it.required);
        let mut heeds_soft_taints = has_preferences
            && cp
                .facts
                .pools
                .iter()
                .flat_map(|pool| &pool.spec.taints)
                .any(|it| it.effect == Effect::PreferNoSchedule);
        if !has_preferences {
            (wishes, nodes, soft) = Default::default();
        }
        terms.reverse();
        let (volumes, mut all) = (volume_reach(cp, pod), Vec::new());
        while let Some(term) = terms.last() {
            let mut labels = [
                Selector::from(&spec.node_selector).requirements,
                term.labels.clone(),
                term.names.clone(),
            ]
            .concat();
            let required = labels.len();
            labels.extend(nodes.last().iter().flat_map(|term| term.labels.clone()));
            all.push(Self {
                labels,
                required,
                affinity: [&spec.affinity.required[..], &wishes[0]].concat(),
                anti_affinity: [&spec.anti_affinity.required[..], &wishes[1]].concat(),
                spread: [&hard[..], &soft].concat(),
                volumes: volumes.clone(),
                heeds_soft_taints,
            });
            let is_relaxed = terms.len() > 1 && terms.pop().is_some()
                || wishes.iter_mut().any(|it| it.pop().is_some())
                || nodes.pop().is_some()
                || soft.pop().is_some()
                || std::mem::take(&mut heeds_soft_taints);
            if !is_relaxed {
                break;
            }
        }
        all
    }

    pub fn names_nodes(&self) -> bool {
        self.labels[..self.required].iter().any(|it| NAME_KEYS.contains(&it.key.as_str()))
    }

    fn barring<'a>(&self, spec: &PodSpec, taints: &'a [Taint]) -> Option<&'a Taint> {
        taints.iter().find(|taint| {
            (self.heeds_soft_taints || taint.effect != Effect::PreferNoSchedule)
                && !spec.tolerates(taint)
        })
    }

    /// By labels and taints alone.
    pub fn choices(
        &self,
        cp: &ControlPlane,
        pod: &Pod,
        pool: &Pool,
    ) -> Result<Choices, PoolReason> {
        let (spec, mut choices) = (pod.spec(), Choices::all(pool));
        if pool.spec.is_idle {
            return Err(PoolReason::Idle);
        } else if pool.is_group && pod.priority() < EXPENDABLE_BELOW {
            return Err(PoolReason::Expendable);
        } else if let Some(taint) = self.barring(spec, &pool.spec.taints) {
            return Err(PoolReason::Taint(taint.clone()));
        } else if !choices.retain_types(pool, |node| self.barring(spec, &node.taints).is_none()) {
            let taint =
                pool.offers.first().and_then(|offer| self.barring(spec, &offer.base.taints));
            return Err(taint.cloned().map_or(PoolReason::NoTypes, PoolReason::Taint));
        }
        // A preference that the catalog cannot check could change only the price.
        let (required, preferred) = self.labels.split_at(self.required);
        let checked =
            preferred.iter().filter(|it| !(is_well_known(&it.key) && pool.leaves_open(&it.key)));
        if let Some(unmet) = required.iter().chain(checked).find(|it| !choices.narrow(pool, it)) {
            return Err(PoolReason::Requirement(unmet.clone()));
        }
        if let Some(reach) = self.volumes.iter().find(|it| !choices.narrow_to_any(pool, it)) {
            return Err(PoolReason::Volume(
                reach.terms.iter().flat_map(|term| &term.labels).next().cloned(),
            ));
        }
        match cp.unavailable().iter().find(|it| !choices.narrow(pool, it)) {
            Some(down) => Err(PoolReason::Down(down.values.join(",").into())),
            None => Ok(choices),
        }
    }

    /// Whether some type that is not known could have the labels.
    pub fn may_suit(&self, cp: &ControlPlane, pod: &Pod, pool: &Pool) -> bool {
        let reaches =
            self.volumes.iter().filter(|it| it.terms.len() == 1).flat_map(|it| &it.terms[0].labels);
        let own = Selector::from(&pool.spec.labels).requirements;
        let name = Selector::from(&pool.selector).requirements;
        // That of an inferred pool tells only what it has now.
        let stated = pool.spec.requirements.iter().filter(|_| !pool.is_inferred);
        let known = Vec::from_iter(own.iter().chain(&name).chain(stated));
        let mut all = Vec::from_iter(
            self.labels
                .iter()
                .chain(reaches)
                .chain(cp.unavailable())
                .chain(known.iter().copied())
                .cloned(),
        );
        all.iter_mut()
            .filter(|it| it.key.ends_with("/zone"))
            .for_each(|it| it.key = ZONE_LABEL.into());
        let can_hold = |requirement: &Requirement| {
            let key = requirement.key.as_str();
            let is_any = pool.is_group && !NAME_KEYS.contains(&key);
            let is_defined = is_any || is_well_known(key) || known.iter().any(|it| it.key == key);
            if is_defined {
                !values_within(&all, key).is_empty()
            } else {
                requirement.accepts(None)
            }
        };
        !pool.spec.is_idle
            && self.barring(pod.spec(), &pool.spec.taints).is_none()
            && all.iter().all(can_hold)
    }
}

/// Where each of the pod's volumes is, or can be made.
fn volume_reach(cp: &ControlPlane, pod: &Pod) -> Vec<NodeSelector> {
    let mut all = Vec::new();
    for claim in claims_of(&cp.cluster, pod) {
        let Some(volume) = claim.spec.volume.as_ref().and_then(|name| cp.cluster.volume(name))
        else {
            let class = cp.cluster.storage_class(claim.class());
            // No volume that exists already is on a new node.
            let nowhere =
                class.is_some_and(|class| !class.can_provision()).then(NodeSelector::default);
            all.extend(nowhere.or_else(|| class?.topologies.clone()));
            continue;
        };
        let zones = volume.labels.get(ZONE_LABEL).map(|zones| Requirement {
            values: zones.split("__").map(Into::into).collect(),
            ..Requirement::equals(ZONE_LABEL, "")
        });
        all.extend(zones.map(|zones| NodeSelector {
            terms: vec![NodeTerm { labels: vec![zones], names: Vec::new() }],
        }));
        all.extend(volume.node_affinity.clone());
    }
    all
}
