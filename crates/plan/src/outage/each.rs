//! Every single failure in turn.

use std::cmp::Reverse;

use kubefit_model::{StableSort, Text};
use kubefit_simulate::{ControlPlane, Failing, Trials, Verdict};

use super::evacuation::{clear, moves};
use crate::answer::{Failure, Failures, Fate};

/// Fails these nodes. The nodes that a shrink has removed are passed over.
pub(super) fn fail(cp: &mut ControlPlane, nodes: &[Text]) -> Vec<Failing> {
    cp.options().has_started_all = true;
    clear(cp, &[], nodes)
}

/// `is_luck` says that no failure is sure.
pub(super) fn fail_each(
    cp: &mut ControlPlane,
    trials: &Trials,
    unit: &str,
    domains: &[(Text, Vec<Text>)],
    is_luck: bool,
) -> Failures {
    let (mut trials, mut cases) = (trials.shared(domains.len()), Vec::new());
    for (name, nodes) in domains {
        let nodes =
            Vec::from_iter(nodes.iter().filter(|it| cp.cluster.node(it).is_some()).cloned());
        if nodes.is_empty() {
            continue;
        }
        let outcome = trials.ask(cp, &mut |cp| fail(cp, &nodes));
        let verdict =
            outcome.verdict().min(if is_luck { Verdict::CannotTell } else { Verdict::DoesNotFit });
        let mut casualties = moves(cp, &outcome, verdict == Verdict::DoesNotFit);
        cp.rollback(outcome.mark);
        cp.notes.absorb(outcome.notes);
        let moved = Fate::Moved.count(&casualties);
        casualties.retain(|moved| moved.fate != Fate::Moved);
        casualties.shrink_to_fit();
        cases.push(Failure { name: name.clone(), nodes: nodes.len(), verdict, moved, casualties });
    }
    cases.stable_sort_by_key(|failure| {
        Reverse((failure.verdict, failure.casualties.len(), failure.moved))
    });
    Failures { unit: unit.into(), cases }
}
