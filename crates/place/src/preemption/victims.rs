//! The pods that must leave one node: all of lower priority go, then each that can comes back.

use kubefit_model::{Pod, Quantity, Resources, StableSort, Text};

use super::pdbs::Allowances;
use crate::search::{Attempt, Objection};
use crate::state::{NodeId, PodId, importance};

pub(super) struct Victim {
    pub pod: Pod,
    pub violated_budget: Option<Text>,
    requests: Resources,
    /// If not, only its requests matter, and it need not really be taken out of the cluster.
    is_entangled: bool,
}

/// A node with some of its pods lifted off.
struct Clearing<'a, 'b> {
    attempt: &'a mut Attempt<'b>,
    /// The requests of the lifted pods that are still in the cluster.
    lifted: Resources,
}

/// What a node says with its pods of lower priority gone, where only their requests matter.
pub(super) fn objection_without(attempt: &mut Attempt<'_>, node: NodeId) -> Objection {
    let node_pods = attempt.state.by_priority.of(node);
    let first = node_pods.first_below(attempt.pod.priority());
    let sum =
        |held: &[Quantity]| held[first..].iter().fold(Quantity::ZERO, |sum, amount| sum + *amount);
    let lifted: Resources =
        node_pods.resources().map(|(name, held)| (name.as_str(), sum(held))).collect();
    attempt.objection(node, Some(&lifted))
}

/// The victims among the pods of lower priority, the most important first; or what the node says with all gone.
pub(super) fn select(
    attempt: &mut Attempt<'_>,
    allowances: &mut Allowances,
    node: NodeId,
) -> Result<Vec<Victim>, Objection> {
    let (state, priority) = (&*attempt.state, attempt.pod.priority());
    let mut outranked = state.nodes.slot(node).pods.clone();
    outranked.retain(|&id| state.pods.pod(id).priority() < priority);
    let mut suspects: Vec<Victim> = outranked.iter().map(|&id| Victim::new(attempt, id)).collect();
    let seed = attempt.state.victim_seed;
    suspects.stable_sort_by(|a, b| importance(&a.pod, seed).cmp(&importance(&b.pod, seed)));
    let pods: Vec<&Pod> = suspects.iter().map(|suspect| &suspect.pod).collect();
    let violations = allowances.violations(attempt.state, &pods);
    suspects.iter_mut().zip(violations).for_each(|(it, pdb)| it.violated_budget = pdb);
    // Those that a budget protects get the first chance to stay.
    suspects.stable_sort_by_key(|suspect| suspect.violated_budget.is_none());

    let mut clearing = Clearing { attempt, lifted: Resources::default() };
    suspects.iter().for_each(|suspect| clearing.lift(suspect));
    let emptied = clearing.objection(node);
    if !emptied.refuses() {
        suspects.retain(|suspect| {
            clearing.put_back(suspect);
            let must_go = clearing.objection(node).refuses();
            if must_go {
                clearing.lift(suspect);
            }
            must_go
        });
    }
    suspects.iter().for_each(|suspect| clearing.put_back(suspect));
    suspects.stable_sort_by(|a, b| importance(&a.pod, seed).cmp(&importance(&b.pod, seed)));
    if emptied.refuses() { Err(emptied) } else { Ok(suspects) }
}

impl Victim {
    fn new(attempt: &mut Attempt<'_>, id: PodId) -> Self {
        let is_entangled = attempt.is_entangled_with(id);
        let placed = attempt.state.pods.placed(id);
        let requests = attempt.state.shapes.entry(placed.shape).demand.requests.clone();
        Self { pod: placed.pod.clone(), violated_budget: None, requests, is_entangled }
    }
}

impl Clearing<'_, '_> {
    fn lift(&mut self, victim: &Victim) {
        if victim.is_entangled {
            self.attempt.state.remove(&victim.pod.key());
        } else {
            self.lifted.add(&victim.requests);
        }
    }

    fn put_back(&mut self, victim: &Victim) {
        if victim.is_entangled {
            self.attempt.state.put(victim.pod.clone().into());
        } else {
            for (resource, amount) in victim.requests.iter() {
                self.lifted.set(resource, self.lifted.amount(resource) - amount);
            }
        }
    }

    fn objection(&mut self, node: NodeId) -> Objection {
        self.attempt.objection(node, Some(&self.lifted))
    }
}
