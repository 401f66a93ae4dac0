//! Plans nodes for the pods that wait, as Karpenter does: a pod goes to a node that exists, else to
//! a planned one, which grows while any type holds its pods, else to a new one.

use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{
    HOSTNAME_LABEL, NODES, Node, PODS, Pod, PodShape, Pool, Quantity, Requirement, Resources,
    StableSort, Text, ZONE_LABEL, charge, exceeded, is_cluster_autoscaler, is_karpenter,
};
use kubefit_place::ReasonKind;

use super::choices::Choices;
use super::demand::{Demand, Load};
use super::topology::{Rule, Topology};
use super::{MOST_ADDED, Refusal};
use crate::cause::PoolReason;
use crate::control_plane::ControlPlane;
use crate::controllers::new_node;
use crate::notes::Unknown;
use crate::owners::WorkloadId;
use crate::record::{PodId, PodRecord};

/// Looking at so many offers costs as much as placing a pod.
const OFFERS_A_UNIT: usize = 200;

pub(super) struct Batch<'a> {
    pools: &'a [Pool],
    /// By pool, once it is needed: the load of its daemons, and what its limits leave.
    accounts: Vec<Option<(Load, Resources)>>,
    is_karpenter_down: bool,
    is_cluster_autoscaler_down: bool,
    topology: Topology,
    pub claims: Vec<Claim<'a>>,
    /// What the batch has put on nodes that exist.
    existing: HashMap<Text, Load>,
    /// Replicas come one after another.
    current: Option<Replicas>,
}

/// A node that is planned.
#[derive(Clone)]
pub(super) struct Claim<'a> {
    pub number: usize,
    pub pool: &'a Pool,
    pub choices: Choices,
    pods: usize,
    position: usize,
    hostname: Text,
    load: Load,
    /// The replicas, by their first, for which it has no more room.
    is_full_for: Option<PodId>,
}

struct Replicas {
    first: PodId,
    shape: Arc<PodShape>,
    load: Load,
    /// Each with what it leaves of each pool.
    demands: Vec<(Demand, Vec<Result<Choices, PoolReason>>)>,
    selecting: Vec<usize>,
    /// The nodes that refuse them only for want of other pods.
    nodes: Vec<Text>,
    refusal: Option<Arc<Refusal>>,
}

/// One pod, at one of its demands.
struct Attempt<'a> {
    id: PodId,
    replicas: &'a Replicas,
    required: &'a [Requirement],
    choices: &'a [Result<Choices, PoolReason>],
    rules: Vec<Rule>,
}

impl<'a> Batch<'a> {
    pub fn new(cp: &mut ControlPlane, pools: &'a [Pool], pods: &[(PodId, Pod)]) -> Self {
        let unlike = pods.chunk_by(|a, b| a.1.shape == b.1.shape).map(|pods| &pods[0].1);
        let demands = Vec::from_iter(
            unlike.flat_map(|pod| demands(cp, pod).into_iter().take(1).map(move |it| (pod, it))),
        );
        let topology = Topology::new(cp, pools, demands.iter().map(|(pod, demand)| (*pod, demand)));
        let effort = cp.pods().len() / OFFERS_A_UNIT;
        cp.effort += effort;
        Self {
            pools,
            accounts: vec![None; pools.len()],
            is_karpenter_down: is_down(cp, is_karpenter),
            is_cluster_autoscaler_down: is_down(cp, is_cluster_autoscaler),
            topology,
            claims: Vec::new(),
            existing: HashMap::new(),
            current: None,
        }
    }

    pub fn add(&mut self, cp: &mut ControlPlane, id: PodId, pod: &Pod) -> Result<(), Arc<Refusal>> {
        let current = self.current.take().filter(|it| it.shape == pod.shape);
        let mut replicas = current.unwrap_or_else(|| self.study(cp, id, pod));
        if replicas.refusal.is_none() {
            replicas.refusal = self.place(cp, id, pod, &replicas).err().map(Arc::new);
        }
        self.current.insert(replicas).refusal.clone().map_or(Ok(()), Err)
    }

    fn study(&mut self, cp: &mut ControlPlane, first: PodId, pod: &Pod) -> Replicas {
        let with_choices = |demand: Demand| {
            let choose = |pool: &Pool| match pool.is_of_karpenter() {
                true if self.is_karpenter_down => Err(PoolReason::AutoscalerDown),
                true if demand.names_nodes() => Err(PoolReason::NodeName),
                false if self.is_cluster_autoscaler_down => Err(PoolReason::AutoscalerDown),
                _ => demand.choices(cp, pod, pool),
            };
            let choices = self.pools.iter().map(choose).collect();
            (demand, choices)
        };
        let demands = Vec::from_iter(demands(cp, pod).into_iter().map(with_choices));
        let refusal = cp.pod(first).cause.as_ref().and_then(|cause| cause.refusal());
        let awaits = |reason: &kubefit_place::Reason| reason.kind() == ReasonKind::AbsentPods;
        let mut nodes = Vec::new();
        if refusal.is_some_and(|it| it.reasons.iter().any(|(reason, _)| awaits(reason))) {
            let all = cp.cluster.survey(pod, &cp.facts.profile(pod)).nodes;
            cp.effort += all.len() / 10;
            nodes.extend(
                all.into_iter()
                    .filter(|node| node.reasons.iter().all(awaits))
                    .map(|node| node.name),
            );
        }
        let selecting = self.topology.selecting(cp, &pod.shape);
        Replicas {
            first,
            shape: Arc::clone(&pod.shape),
            load: Load::of(pod),
            demands,
            selecting,
            nodes,
            refusal: None,
        }
    }

    fn place(
        &mut self,
        cp: &mut ControlPlane,
        id: PodId,
        pod: &Pod,
        replicas: &Replicas,
    ) -> Result<(), Refusal> {
        let mut reasons = Vec::new();
        for (demand, choices) in &replicas.demands {
            let rules = self.topology.rules(pod, demand, &replicas.selecting);
            let attempt = Attempt {
                id,
                replicas,
                required: &demand.labels[..demand.required],
                choices,
                rules,
            };
            if self.place_on_existing(cp, &attempt) || self.place_on_planned(cp, &attempt) {
                return Ok(());
            }
            reasons.clear();
            for position in 0..self.pools.len() {
                match self.plan_node(cp, position, &attempt) {
                    Ok(()) => return Ok(()),
                    Err(reason) => reasons.push(reason),
                }
            }
        }
        let (all, may_suit) = (self.pools.iter().zip(reasons), |pool| {
            replicas.demands.iter().any(|it| it.0.may_suit(cp, pod, pool))
        });
        let (open, known): (Vec<_>, Vec<_>) = all.partition(|(pool, reason)| {
            pool.is_open && reason.may_depend_on_types() && may_suit(pool)
        });
        let known = known.into_iter().filter(|(pool, _)| !pool.is_inferred);
        Err(Refusal {
            reasons: known.map(|(pool, reason)| (pool.spec.name.clone(), reason)).collect(),
            open: open.into_iter().map(|(pool, _)| pool.spec.name.clone()).collect(),
        })
    }

    fn place_on_existing(
        &mut self,
        cp: &ControlPlane,
        Attempt { replicas, required, rules, .. }: &Attempt,
    ) -> bool {
        let takes = |name: &&Text| {
            let Some(node) = cp.cluster.node(name) else { return false };
            let mut load = self.existing.get(*name).cloned().unwrap_or_default();
            let is_free = load.conflict(&replicas.load).is_none();
            load.add(&replicas.load);
            let taken = |resource: &str| {
                if resource == PODS {
                    Quantity::from_units(node.pods as i128)
                } else {
                    node.requested(resource)
                }
            };
            let allows = |&rule: &Rule| {
                self.topology
                    .choose(
                        rule,
                        required,
                        Vec::from_iter(node.node.labels.get(self.topology.key(rule)).cloned()),
                    )
                    .is_some()
            };
            is_free
                && load
                    .requests
                    .iter()
                    .all(|(it, amount)| amount + taken(it) <= node.node.allocatable.amount(it))
                && rules.iter().all(allows)
        };
        let Some(node) = replicas.nodes.iter().find(takes).and_then(|name| cp.cluster.node(name))
        else {
            return false;
        };
        self.existing.entry_ref(&node.node.name).or_default().add(&replicas.load);
        self.topology.record(&replicas.selecting, rules, |key| node.node.labels.get(key).cloned());
        true
    }

    /// Those with the fewest pods come first.
    fn place_on_planned(&mut self, cp: &mut ControlPlane, attempt: &Attempt) -> bool {
        self.claims.stable_sort_by_key(|claim| claim.pods);
        for at in 0..self.claims.len() {
            if self.claims[at].is_full_for == Some(attempt.replicas.first) {
                continue;
            }
            match self.narrowed(cp, &self.claims[at], attempt) {
                Ok(choices) => {
                    self.commit(at, choices, attempt);
                    return true;
                }
                // Which zone a pod may go to changes with each replica.
                Err(PoolReason::Topology(key)) if key != HOSTNAME_LABEL => {}
                Err(_) => self.claims[at].is_full_for = Some(attempt.replicas.first),
            }
        }
        false
    }

    fn plan_node(
        &mut self,
        cp: &mut ControlPlane,
        position: usize,
        attempt: &Attempt,
    ) -> Result<(), PoolReason> {
        let (pool, all, number) =
            (&self.pools[position], attempt.choices[position].clone()?, self.claims.len());
        let (load, remaining) = self.accounts[position]
            .get_or_insert_with(|| {
                (daemons(cp, pool), pool.remaining(cp.cluster.nodes().map(|it| it.node)))
            })
            .clone();
        let hostname = format!("planned node {number}").into();
        let mut claim = Claim {
            number,
            pool,
            choices: all,
            pods: 0,
            position,
            hostname,
            load,
            is_full_for: None,
        };
        let smallest = self.narrowed(cp, &claim, attempt)?.cheapest(pool);
        claim.choices.retain_types(pool, |node| exceeded(node, &remaining).is_none());
        let choices = self.narrowed(cp, &claim, attempt).map_err(|reason| {
            match exceeded(&smallest.base, &remaining) {
                Some(resource) => {
                    PoolReason::Limit(resource.clone(), pool.spec.limits.amount(resource))
                }
                None => reason,
            }
        })?;
        let (name, subject) = (pool.spec.name.clone(), cp.subject(attempt.id));
        let mut hopes = |unknown: Unknown| cp.hopes(unknown, &WorkloadId::named(name.clone()));
        if pool.is_inferred && !hopes(Unknown::PoolGrows)
            || pool.is_backed_off && !hopes(Unknown::GroupBackoff)
        {
            return Err(PoolReason::Idle);
        } else if cp.added().len() + number >= MOST_ADDED {
            return Err(PoolReason::Limit(NODES.into(), Quantity::from_units(MOST_ADDED as i128)));
        }
        let zones = |choices: &Choices| choices.values(pool, ZONE_LABEL).len();
        if pool.has_random_zone
            && zones(&claim.choices) < zones(&Choices::all(pool))
            && cp.unavailable().is_empty()
        {
            cp.doubt(Unknown::GroupZone(name), &subject);
        }
        self.charge(position, &choices);
        self.claims.push(claim);
        self.commit(number, choices, attempt);
        Ok(())
    }

    /// A planned node counts as the largest that it could become. Karpenter counts the nodes
    /// themselves only between batches.
    fn charge(&mut self, position: usize, choices: &Choices) {
        let (pool, mut most) = (&self.pools[position], charge(&Node::default()));
        let Some((_, remaining)) = self.accounts[position].as_mut().filter(|it| !it.1.is_empty())
        else {
            return;
        };
        choices.iter(pool).for_each(|offer| most.raise_to(&offer.base.capacity));
        if !pool.is_group {
            most.remove(NODES);
        }
        *remaining =
            remaining.iter().map(|(name, left)| (name, left - most.amount(name))).collect();
    }

    /// What the node could still become with the pod on it.
    fn narrowed(
        &self,
        cp: &mut ControlPlane,
        claim: &Claim,
        Attempt { replicas, required, choices, rules, .. }: &Attempt,
    ) -> Result<Choices, PoolReason> {
        let (pool, mut load) = (claim.pool, claim.load.clone());
        let (by_node, wider): (Vec<Rule>, Vec<Rule>) =
            rules.iter().partition(|&&rule| self.topology.key(rule) == HOSTNAME_LABEL);
        if by_node.into_iter().any(|rule| {
            self.topology.choose(rule, required, vec![claim.hostname.clone()]).is_none()
        }) {
            return Err(PoolReason::Topology(HOSTNAME_LABEL.into()));
        } else if let Some(port) = load.conflict(&replicas.load) {
            return Err(PoolReason::Port(port.port));
        }
        load.add(&replicas.load);
        let mut left = claim.choices.clone();
        if !left.intersect(choices[claim.position].as_ref().map_err(Clone::clone)?) {
            return Err(PoolReason::NoTypes);
        }
        cp.effort += left.offers.count_ones(..) / OFFERS_A_UNIT;
        if !left.retain_types(pool, |node| load.fits(&node.allocatable)) {
            let mut largest = Resources::default();
            claim
                .choices
                .iter(pool)
                .filter(|_| claim.pods == 0)
                .for_each(|offer| largest.raise_to(&offer.base.allocatable));
            let room = largest.beyond(&claim.load.requests);
            let lacking = replicas
                .load
                .requests
                .beyond(&room)
                .iter()
                .next()
                .map(|(name, _)| (name.clone(), room.amount(name)));
            return Err(PoolReason::TooLarge(lacking));
        }
        for rule in wider {
            let key = self.topology.key(rule);
            let domain = self
                .topology
                .choose(rule, required, left.values(pool, key))
                .ok_or_else(|| PoolReason::Topology(key.clone()))?;
            left.narrow(pool, &Requirement::equals(key.clone(), domain));
        }
        match pool
            .spec
            .min_values
            .iter()
            .find(|(key, least)| !pool.is_open && left.values(pool, key).len() < *least)
        {
            Some((key, least)) => Err(PoolReason::MinValues(key.clone(), *least)),
            None => Ok(left),
        }
    }

    fn commit(&mut self, at: usize, choices: Choices, Attempt { replicas, rules, .. }: &Attempt) {
        let claim = &mut self.claims[at];
        claim.choices = choices;
        claim.load.add(&replicas.load);
        claim.pods += 1;
        let domain = |key: &str| match key {
            HOSTNAME_LABEL => Some(claim.hostname.clone()),
            _ => {
                <[Text; 1]>::try_from(claim.choices.values(claim.pool, key)).ok().map(|[only]| only)
            }
        };
        self.topology.record(&replicas.selecting, rules, domain);
    }
}

/// One that has no pod in the input runs elsewhere, as on a managed control plane.
fn is_down(cp: &ControlPlane, is_autoscaler: fn(&Pod) -> bool) -> bool {
    let runs = |record: &PodRecord| {
        let node = record.pod.node.as_ref().and_then(|name| cp.cluster.node(name));
        record.is_bound() && node.is_none_or(|load| !load.node.is_unreachable())
    };
    let mut pods = cp.pods().map(|it| it.1).filter(|it| is_autoscaler(&it.pod)).peekable();
    !cp.facts.buys_nodes && pods.peek().is_some() && !pods.any(runs)
}

fn demands(cp: &ControlPlane, pod: &Pod) -> Vec<Demand> {
    Demand::all(cp, pod, cp.facts.pools.iter().any(|pool| !pool.is_group))
}

/// One sum for the whole pool: of every daemon that could run on any of its nodes.
fn daemons(cp: &ControlPlane, pool: &Pool) -> Load {
    let mut load = Load::default();
    let suits = |pod: &Pod| {
        Demand::all(cp, pod, false).iter().any(|demand| demand.choices(cp, pod, pool).is_ok())
    };
    let static_pods = pool
        .offers
        .first()
        .map(|offer| new_node::static_pods(cp, &pool.node(offer, &pool.spec.name)));
    new_node::daemon_set_pods(cp)
        .filter(suits)
        .chain(static_pods.into_iter().flatten())
        .for_each(|pod| load.add(&Load::of(&pod)));
    load
}
