//! The smallest changes that let a pod fit, each tried on the engine and undone.

mod new_node;
mod remedy;
mod room;
mod trial;

use std::collections::BTreeSet;

use hashbrown::HashSet;
use kubefit_model::{CollectSorted, Pod, StableSort, Text};
use kubefit_place::plugins::{Insufficient, SpreadReason};
use kubefit_place::{NodeVerdict, Reason};

use crate::answer::Fix;
use kubefit_simulate::ControlPlane;
use remedy::remedies;
use trial::{Found, NODES_TRIED, Remedy, Trial};

const MOST_FIXES: usize = 6;
const MOST_STEPS: usize = 6;
const SURVEYS_A_NODE: usize = 24;

pub(crate) fn find(cp: &mut ControlPlane, pod: &Pod, nodes: &[NodeVerdict]) -> Vec<Fix> {
    let mut found = Vec::new();
    let start = Trial { pod: pod.clone(), steps: Vec::new(), moved: Vec::new() };
    for node in closest(nodes) {
        let mut search =
            Search { cp, node: &node.name, surveys: SURVEYS_A_NODE, found: &mut found };
        search.mend(&start, &node.reasons);
    }
    found.extend(new_node::find(cp, pod, nodes));
    smallest(found)
}

/// For each set of reasons, the node that lacks least; those with the fewest reasons first.
fn closest(nodes: &[NodeVerdict]) -> Vec<&NodeVerdict> {
    let mut nodes: Vec<&NodeVerdict> = nodes.iter().collect();
    nodes.sort_by_cached_key(|node| {
        (node.reasons.len(), node.reasons.iter().map(shortfall).sum::<u32>())
    });
    let mut seen = HashSet::new();
    let outline = |reason: &Reason| {
        let is_too_small =
            matches!(reason, Reason::Insufficient(lack) if lack.needs > lack.allocatable);
        (reason.group(), is_too_small)
    };
    let unlike = nodes
        .into_iter()
        .filter(|node| seen.insert(node.reasons.iter().map(outline).collect::<Vec<_>>()));
    unlike.take(NODES_TRIED).collect()
}

/// In thousandths of what is needed.
fn shortfall(reason: &Reason) -> u32 {
    match reason {
        Reason::Insufficient(Insufficient { needs, free, .. }) => {
            ((*needs - *free).millis() * 1000 / needs.millis().max(1)).clamp(0, 1000) as u32
        }
        Reason::Spread(SpreadReason::Skew { skew, max_skew, .. }) => {
            skew.abs_diff(*max_skew).min(1000)
        }
        _ => 0,
    }
}

struct Search<'a> {
    cp: &'a mut ControlPlane,
    node: &'a Text,
    surveys: usize,
    found: &'a mut Vec<Found>,
}

impl Search<'_> {
    /// Tries each remedy for the first reason, then goes on with the reasons that are left.
    fn mend(&mut self, trial: &Trial, reasons: &[Reason]) {
        let Some(reason) = reasons.first() else { return };
        for Remedy { step, change } in remedies(self.cp, &trial.pod, self.node, reason) {
            if trial.steps.len() == MOST_STEPS || trial.steps.iter().any(|it| it.text == step.text)
            {
                continue;
            }
            let mark = self.cp.cluster.mark();
            let mut next = trial.clone();
            next.steps.push(step);
            change.make(self.cp, &mut next);
            match landing(self.cp, &next) {
                Landing::On(node) => self.found.push(Found { steps: next.steps, node }),
                Landing::Refused if self.surveys > 0 => {
                    self.surveys -= 1;
                    let survey =
                        self.cp.cluster.survey(&next.pod, &self.cp.facts.profile(&next.pod));
                    let left = survey.nodes.into_iter().find(|node| node.name == *self.node);
                    self.mend(&next, &left.map(|node| node.reasons).unwrap_or_default());
                }
                Landing::Refused | Landing::StrandsOthers => {}
            }
            self.cp.cluster.rollback(mark);
        }
    }
}

enum Landing {
    On(Text),
    Refused,
    StrandsOthers,
}

/// Leaves the pods on their nodes if the trial's pod fits; the caller rolls back.
fn landing(cp: &mut ControlPlane, trial: &Trial) -> Landing {
    let Ok(placement) = cp.cluster.choose(&trial.pod, &cp.facts.profile(&trial.pod)) else {
        return Landing::Refused;
    };
    cp.cluster.assume(trial.pod.clone(), &placement);
    for pod in &trial.moved {
        match cp.cluster.choose(pod, &cp.facts.profile(pod)) {
            Ok(elsewhere) => cp.cluster.assume(pod.clone(), &elsewhere),
            Err(_) => return Landing::StrandsOthers,
        };
    }
    Landing::On(placement.node)
}

/// Drops each fix that repeats a cheaper one's advice, or only adds steps to it.
fn smallest(mut found: Vec<Found>) -> Vec<Fix> {
    found.stable_sort_by_key(|it| {
        (it.steps.len(), it.steps.iter().map(|step| step.cost).sum::<u32>())
    });
    let mut offered: Vec<BTreeSet<&str>> = Vec::new();
    let mut fixes = Vec::new();
    for Found { steps, node } in found {
        let kinds: BTreeSet<&str> = steps.iter().map(|step| step.kind).collect_sorted();
        if fixes.len() < MOST_FIXES && !offered.iter().any(|cheaper| cheaper.is_subset(&kinds)) {
            offered.push(kinds);
            fixes.push(Fix { steps: steps.into_iter().map(|step| step.text).collect(), node });
        }
    }
    fixes
}
