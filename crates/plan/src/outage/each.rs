//! Every single failure, or every single drain, in turn.

use std::cmp::Reverse;

use kubefit_model::StableSort;
use kubefit_simulate::{ControlPlane, Failing, Trials, Verdict};

use super::evacuation::{clear, moves};
use super::impact::impacts;
use super::selection::Domain;
use crate::answer::{Failure, Failures, Fate, Harm, ScaleUp};

/// What befalls one domain.
pub(crate) type Event = fn(&mut ControlPlane, &Domain) -> Vec<Failing>;

pub(crate) fn fail(cp: &mut ControlPlane, domain: &Domain) -> Vec<Failing> {
    cp.options().has_started_all = true;
    clear(cp, &format!("fail {}", domain.name), &[], domain)
}

pub(crate) fn drain(cp: &mut ControlPlane, domain: &Domain) -> Vec<Failing> {
    cp.options().has_started_all = true;
    clear(cp, &format!("drain {}", domain.name), &domain.nodes, &Domain::default())
}

/// `is_luck` says that no failure is sure. The nodes that a shrink has removed are passed over.
pub(super) fn try_each(
    cp: &mut ControlPlane,
    trials: &Trials,
    event: Event,
    unit: &str,
    domains: &[Domain],
    is_luck: bool,
) -> Failures {
    let had = cp.added().len();
    let cases = trials.each(cp, domains.len(), &|cp, trials, at| {
        let Domain { name, nodes, labels } = &domains[at];
        let nodes =
            Vec::from_iter(nodes.iter().filter(|it| cp.cluster.node(it).is_some()).cloned());
        if nodes.is_empty() {
            return None;
        }
        let domain = Domain { name: name.clone(), nodes, labels: labels.clone() };
        let outcome = trials.ask(cp, &|cp| event(cp, &domain));
        let verdict =
            outcome.verdict().min(if is_luck { Verdict::CannotTell } else { Verdict::DoesNotFit });
        let mut casualties = moves(cp, &outcome, verdict == Verdict::DoesNotFit);
        let (impacts, added) =
            (impacts(cp, &outcome.failing, domain.is_zone()), ScaleUp::of(&cp.added()[had..]));
        cp.rollback(outcome.mark);
        cp.notes.absorb(outcome.notes);
        let moved = Fate::Moved.count(&casualties);
        casualties.retain(|moved| moved.fate != Fate::Moved);
        casualties.shrink_to_fit();
        Some(Failure {
            name: domain.name,
            nodes: domain.nodes.len(),
            verdict,
            moved,
            casualties,
            impacts,
            added,
        })
    });
    let mut cases = Vec::from_iter(cases.into_iter().flatten());
    cases.stable_sort_by_key(|failure| {
        let count =
            |is_so: fn(&Harm) -> bool| failure.impacts.iter().filter(|it| is_so(&it.harm)).count();
        let (down, below) =
            (count(|it| *it == Harm::Down), count(|it| matches!(it, Harm::BelowBudget(_))));
        Reverse((failure.verdict, down, below, failure.casualties.len(), failure.moved))
    });
    Failures { unit: unit.into(), cases }
}
