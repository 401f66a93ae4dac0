//! Topology spread.

use std::collections::{BTreeMap, BTreeSet};

use kubefit_model::{
    HOSTNAME_LABEL, Kind, Node, Object, Requirement, Selector, Spread, WorkloadKind, ZONE_LABEL,
};

use super::{Filter, Host, Question, first_of, traits};

/// The hard or the soft constraints, each with the selector that it counts by.
fn constraints(question: &Question, required: bool) -> Vec<Spread> {
    let mut constraints = question.pod.spec().spread.clone();
    for constraint in &mut constraints {
        for key in &constraint.match_label_keys {
            if let Some(selector) = &mut constraint.selector
                && let Some(value) = question.pod.shape.labels.get(key)
            {
                selector.requirements.push(Requirement::equals(key.clone(), value.clone()));
            }
        }
    }
    if constraints.is_empty() {
        constraints = defaults(question);
    }
    constraints.retain(|constraint| constraint.required == required);
    constraints
}

fn defaults(question: &Question) -> Vec<Spread> {
    let selector = kin(question);
    if selector.selects_everything() {
        return Vec::new();
    }
    let system = [(HOSTNAME_LABEL, 3), (ZONE_LABEL, 5)].map(|(key, max_skew)| Spread {
        topology_key: key.into(),
        max_skew,
        required: false,
        ..Spread::default()
    });
    let listed = question.profile.default_spread.clone().unwrap_or(system.into());
    listed.into_iter().map(|it| Spread { selector: Some(selector.clone()), ..it }).collect()
}

/// The pods that share all of this one's Services, and its controller.
fn kin(question: &Question) -> Selector {
    let shape = &question.pod.shape;
    let mut requirements = Vec::new();
    for object in question.all(Kind::Service) {
        if let Object::Service(service) = object
            && service.namespace == shape.namespace
            && shape.labels.include(&service.selector)
        {
            requirements.extend(Selector::from(&service.selector).requirements);
        }
    }
    use WorkloadKind::{ReplicaSet, ReplicationController, StatefulSet};
    if let Some(owner) = &shape.owner
        && let Some(kind @ (ReplicaSet | ReplicationController | StatefulSet)) =
            owner.workload_kind()
        && let Some(Object::Workload(workload)) =
            question.find(Kind::Workload(kind), &shape.namespace, &owner.name)
        && let Some(selector) = &workload.selector
    {
        // Its plain labels replace the Services' labels of the same keys.
        if kind == ReplicationController {
            requirements.retain(|old| selector.requirements.iter().all(|new| new.key != old.key));
        }
        requirements.extend(selector.requirements.iter().cloned());
    }
    Selector { requirements }
}

fn matching_on(question: &Question, constraint: &Spread, host: &Host) -> i32 {
    let Some(selector) = constraint.selector.as_ref().filter(|it| !it.selects_everything()) else {
        return 0;
    };
    let peers = host.pods.iter().filter(|pod| pod.namespace() == question.pod.namespace());
    peers.filter(|pod| !pod.terminating && selector.matches(&pod.shape.labels)).count() as i32
}

fn has_every_key(constraints: &[Spread], node: &Node) -> bool {
    constraints.iter().all(|constraint| node.labels.get(&constraint.topology_key).is_some())
}

fn domain<'a>(constraint: &Spread, node: &'a Node) -> &'a str {
    node.labels.get(&constraint.topology_key).map_or("", |value| value)
}

/// Matching pods in each domain, on the nodes that count. Those have all of `needed`'s keys.
fn pod_counts<'a>(
    question: &Question<'a>,
    constraint: &Spread,
    needed: &[Spread],
) -> BTreeMap<&'a str, i32> {
    let (spec, mut counts) = (question.pod.spec(), BTreeMap::new());
    for host in &question.hosts {
        if has_every_key(needed, host.node)
            && (!constraint.honor_node_affinity || traits::selects(spec, host.node))
            && (!constraint.honor_taints || traits::tolerates(spec, host.node))
        {
            *counts.entry(domain(constraint, host.node)).or_default() +=
                matching_on(question, constraint, host);
        }
    }
    counts
}

pub fn filter<'a>(question: &'a Question) -> Filter<'a> {
    let hard = constraints(question, true);
    let counts: Vec<_> = hard.iter().map(|it| pod_counts(question, it, &hard)).collect();
    first_of(move |host| {
        hard.iter().zip(&counts).find_map(|(constraint, counts)| {
            let Some(domain) = host.node.labels.get(&constraint.topology_key) else {
                return Some(
                    "node(s) didn't match pod topology spread constraints (missing required label)",
                );
            };
            let too_few_domains = (counts.len() as i32) < constraint.min_domains;
            let fewest = if too_few_domains { 0 } else { *counts.values().min()? };
            let labels = &question.pod.shape.labels;
            let itself = constraint.selector.as_ref().is_some_and(|it| it.matches(labels));
            let here = counts.get(domain.as_str()).unwrap_or(&0) + i32::from(itself);
            (here - fewest > constraint.max_skew)
                .then_some("node(s) didn't match pod topology spread constraints")
        })
    })
}

pub fn scores(question: &Question, feasible: &[&Host]) -> Vec<i64> {
    let soft = constraints(question, false);
    if soft.is_empty() {
        return Vec::new();
    }
    // The system's defaults must work in clusters that have no zones.
    let system = question.pod.spec().spread.is_empty() && question.profile.default_spread.is_none();
    let needed = if system { &[][..] } else { &soft };
    let mut ranked: Vec<&Host> = feasible.to_vec();
    ranked.retain(|host| has_every_key(needed, host.node));

    let mut crowding = vec![0.0; ranked.len()];
    for constraint in &soft {
        let by_node = constraint.topology_key == HOSTNAME_LABEL;
        let domains: BTreeSet<&str> = ranked.iter().map(|it| domain(constraint, it.node)).collect();
        let weight = (if by_node { ranked.len() } else { domains.len() } as f64 + 2.0).ln();
        let counts = pod_counts(question, constraint, needed);
        for (host, crowding) in ranked.iter().zip(&mut crowding) {
            let Some(domain) = host.node.labels.get(&constraint.topology_key) else { continue };
            let in_domain = counts.get(domain.as_str()).copied().unwrap_or(0);
            let count = if by_node { matching_on(question, constraint, host) } else { in_domain };
            *crowding += f64::from(count) * weight + f64::from(constraint.max_skew - 1);
        }
    }
    let crowding = crowding.iter().map(|crowding| crowding.round() as i64);
    let (least, most) = (crowding.clone().min().unwrap_or(0), crowding.clone().max().unwrap_or(0));
    let mut scores =
        crowding.map(|here| if most == 0 { 100 } else { 100 * (most + least - here) / most });
    let next = |host: &&Host| {
        if has_every_key(needed, host.node) { scores.next().unwrap() } else { 0 }
    };
    feasible.iter().map(next).collect()
}
