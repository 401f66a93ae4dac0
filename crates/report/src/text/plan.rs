//! A plan, from its verdict to its notes.

use kubefit_plan::{NodeUse, Plan, Verdict, Victim};

use super::notes::is_refusal;
use super::page::Page;
use super::style::PLAIN;
use super::words::{count, number};
use super::{
    headroom, loads, notes, outage, placements, purchase, rollouts, shrink, unplaced, victims,
};
use crate::wording::Worded;

pub fn plan(plan: &Plan) -> Page {
    page(plan, &plan.nodes)
}

/// For a format that draws the nodes.
pub fn plan_without_loads(plan: &Plan) -> Page {
    page(plan, &[])
}

fn page(plan: &Plan, loads: &[NodeUse]) -> Page {
    let mut page = Page::new(plan.verdict, &summary(plan));
    outage::warn(&mut page, plan);
    victims::warn(&mut page, plan.victims());
    notes::opening(&mut page, plan.verdict, &plan.notes);
    for (at, note) in plan.notes.iter().filter(|it| is_refusal(it)).enumerate() {
        if at == 0 {
            page.heading("What the API server refuses");
        }
        page.paragraph("  - ", PLAIN, &note.message());
    }
    purchase::print(&mut page, plan.purchase.as_ref());
    unplaced::print(&mut page, plan);
    outage::print(&mut page, plan);
    plan.shrink.iter().for_each(|it| shrink::print(&mut page, it));
    headroom::print(&mut page, &plan.headroom);
    rollouts::print(&mut page, &plan.rollouts);
    victims::print(&mut page, with_preemptors(plan));
    page.drawings();
    placements::print(&mut page, plan);
    loads::print(&mut page, loads);
    notes::closing(&mut page, plan.verdict, &plan.notes);
    page
}

fn with_preemptors(plan: &Plan) -> Vec<(&Victim, String)> {
    let mut victims = Vec::new();
    for (workload, pod) in plan.pods().filter(|(_, pod)| !pod.victims.is_empty()) {
        let node = pod.outcome.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
        let preemptor = format!("{}/{}{node}", workload.namespace, pod.name);
        victims.extend(pod.victims.iter().map(|victim| (victim, preemptor.clone())));
    }
    victims
}

fn summary(plan: &Plan) -> String {
    let mut answers = Vec::from_iter(plan.shrink.as_ref().map(shrink::tally));
    answers.extend(outage::tallies(plan));
    answers.extend(headroom::tally(&plan.headroom));
    answers.extend(rollouts::tally(&plan.rollouts));

    let has_outages = plan.outage.is_some() || plan.failures.is_some();
    let buys = plan.purchase.as_ref().is_some_and(|it| it.packed.nodes() > 0);
    let tells_placing = match plan.shrink {
        Some(_) => plan.pods().any(|(_, pod)| pod.outcome.is_err()),
        None => plan.pods().next().is_some(),
    };
    let refused = Vec::from_iter(plan.notes.iter().filter(|it| is_refusal(it)));
    if buys || answers.is_empty() && refused.is_empty() || (tells_placing && !has_outages) {
        answers.insert(0, purchase::qualify(placing(plan), plan.purchase.as_ref()));
    }
    if !refused.is_empty() {
        let objects = count(refused.iter().map(|note| note.subjects.len()).sum(), "object");
        answers.insert(0, format!("the API server refuses {objects} of -f"));
    }
    let all = answers.join("; ");
    match plan.verdict {
        Verdict::CannotTell => format!("{all}, but the doubts below could change that."),
        _ => format!("{all}."),
    }
}

fn placing(plan: &Plan) -> String {
    let all = plan.pods().count();
    let unplaced = plan.pods().filter(|(_, pod)| pod.outcome.is_err()).count();
    let outcome = match (unplaced, all) {
        (_, 0) => match plan.nodes.iter().map(|node| node.pods).sum() {
            0 => "nothing in the input asks for a pod".to_owned(),
            1 => "the only pod already has a node".to_owned(),
            running => format!("all {} pods already have a node", number(running)),
        },
        (0, 1) => "the pod to place has a node".to_owned(),
        (0, _) => format!("all {} pods to place have a node", number(all)),
        (_, 1) => "the pod to place has no node".to_owned(),
        _ if unplaced == all => format!("none of the {} pods to place has a node", number(all)),
        (1, _) => format!("1 of the {} pods to place has no node", number(all)),
        _ => format!("{} of the {} to place have no node", number(unplaced), count(all, "pod")),
    };
    match plan.victims().count() {
        0 => outcome,
        preempted => format!("{}, and then {outcome}", victims::tally(preempted)),
    }
}
